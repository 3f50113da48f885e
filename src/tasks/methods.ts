import { type Extension, type ExtensionMethod, type McpCall, McpError, type ServerNotification } from 'mcp-rx';
import { distinctUntilChanged, firstValueFrom, map, merge, type Observable, takeWhile } from 'rxjs';
import { INTERNAL_ERROR, INVALID_PARAMS, INVALID_REQUEST } from '../protocol/errors.js';
import { type Fields, isObject, quote, stringifyJson } from '../protocol/json.js';
import { notification } from '../protocol/messages.js';
import { answerError, type QuestionMethod } from '../protocol/questions.js';
import { noRoomFor, type Repository, unavailable } from './repository.js';
import { declaresTasks, describe, missingCapability, type Owner, type State } from './wire.js';

/** For a transport that sets no limit of its own. */
const MAX_LISTENED = 1000;
const EXPIRED = { code: INTERNAL_ERROR, message: 'The task has expired (ttlMs). Call its tool again.' };
const TASK_ID = /^[\da-f-]{36}$/;

interface Found {
  readonly id: string;
  readonly owner: Owner;
  readonly createdAt: number;
  readonly task: ReturnType<typeof describe>;
}

/** What a client can ask about its tasks. */
export function taskMethods(started: () => Repository): Pick<Extension, 'methods' | 'listen'> {
  /** A method on the task that `taskId` names. The error does not reveal whether another subject has that task. */
  const method = (
    run: (found: Found, repository: Repository, params: Fields) => Promise<void> | object,
  ): ExtensionMethod => ({
    nameParam: 'taskId',
    async run(params, { call }) {
      const { taskId } = params;
      if (!declaresTasks(call)) throw missingCapability(call.method);
      if (typeof taskId !== 'string')
        throw new McpError(INVALID_PARAMS, `taskId must be a string, but it is ${quote(taskId)}.`);
      const found = await find(started(), taskId, call);
      if (!found) throw new McpError(INVALID_PARAMS, 'The task is unknown, or has expired. Call its tool again.');
      return run(found, started(), params);
    },
  });

  return {
    methods: {
      'tasks/get': method(({ task }) => task),
      'tasks/update': method(update),
      'tasks/cancel': method(cancel),
    },
    listen({ taskIds }, call) {
      if (taskIds == null) return undefined;
      if (!declaresTasks(call)) throw missingCapability('Listening to taskIds');
      const most = call.peer?.maxSubscriptions ?? MAX_LISTENED;
      if (!Array.isArray(taskIds) || taskIds.length > most || taskIds.some((id) => typeof id !== 'string')) {
        throw new McpError(INVALID_PARAMS, `taskIds must be an array of ${most} strings at most.`);
      }
      return (async () => {
        const updates = new Map<string, Observable<ServerNotification>>();
        // One at a time, as each may hold a large result.
        for (const id of new Set(taskIds as string[])) {
          const found = await find(started(), id, call);
          if (found) updates.set(id, updatesOf(started(), id, found.createdAt, call));
        }
        return { agreed: { taskIds: [...updates.keys()] }, notifications$: merge(...updates.values()) };
      })();
    },
  };
}

/** A task as its client sees it; `undefined` if it is unknown, has expired, or is another subject's. */
async function find(repository: Repository, id: string, call: McpCall): Promise<Found | undefined> {
  const stored = TASK_ID.test(id) ? await repository.records.get(id).catch(unavailable) : undefined;
  const owner = stored && (await repository.tryOpen<Owner>(id, 'owner', stored.owner, call));
  if (!stored || !owner || owner.subject !== call.auth?.subject) return undefined;
  if (!owner.scopes.every((scope) => call.auth?.scopes?.includes(scope))) {
    const message = `The task needs the scopes "${owner.scopes.join(' ')}". Use a token that has them all.`;
    throw new McpError(INVALID_REQUEST, message);
  }
  const state = stored.state === undefined ? {} : await repository.open<State>(id, 'state', stored.state);
  if (stored.status !== 'working') repository.uncollected.release(id);
  const task = describe(id, stored, state, repository.settings.pollIntervalMs);
  return { id, owner, createdAt: stored.createdAt, task };
}

async function update({ id, task }: Found, repository: Repository, { inputResponses }: Fields): Promise<void> {
  const answers: [key: string, text: string][] = [];
  for (const [key, answer] of answersIn(inputResponses ?? {}, task.inputRequests ?? {}))
    answers.push([key, await firstValueFrom(repository.seal(id, `answer ${key}`, stringifyJson(answer)))]);
  if (!repository.fits(answers.map(([, text]) => text).join('')))
    throw new McpError(INTERNAL_ERROR, noRoomFor('this answer', 'maxBytes'));
  if (answers.length > 0) await repository.records.answer(id, answers).catch(unavailable);
}

async function cancel({ id, owner: { name, subject } }: Found, { records, emit }: Repository): Promise<void> {
  if (await records.cancel(id).catch(unavailable)) emit({ taskId: id, status: 'cancelled', name, subject });
}

/** A task's changes, up to a final status. Expiry is sent as `failed`, because a listener does not poll. */
function updatesOf(
  repository: Repository,
  id: string,
  createdAt: number,
  call: McpCall,
): Observable<ServerNotification> {
  const expired = (): Found['task'] => {
    const updatedAt = Math.max(Date.now(), createdAt);
    const task = { status: 'failed', createdAt, updatedAt, ttlMs: updatedAt - createdAt, answered: [] } as const;
    return describe(id, task, { error: EXPIRED }, repository.settings.pollIntervalMs);
  };
  return repository
    .watch(id, 'client', async () => (await find(repository, id, call))?.task ?? expired())
    .pipe(
      takeWhile(({ status }) => status === 'working' || status === 'input_required', true),
      distinctUntilChanged((before, now) => visibleState(before) === visibleState(now)),
      map((task) => notification('notifications/tasks', task)),
    );
}

/** The answers to open questions. Any other key is ignored, as its question may just have timed out. */
function answersIn(given: unknown, open: Readonly<Record<string, { readonly method: string }>>): [string, unknown][] {
  if (!isObject(given)) {
    throw new McpError(
      INVALID_PARAMS,
      `inputResponses must be an object of answers by key, but it is ${quote(given)}.`,
    );
  }
  return Object.entries(open).flatMap(([key, { method }]): [string, unknown][] => {
    if (!Object.hasOwn(given, key)) return [];
    const problem = answerError(method as QuestionMethod, given[key]);
    if (problem) throw new McpError(INVALID_PARAMS, problem);
    return [[key, given[key]]];
  });
}

/** A checkpoint changes a task's time, and nothing that its client could see. */
function visibleState({ status, statusMessage, inputRequests }: Fields): string {
  return JSON.stringify([status, statusMessage, inputRequests]);
}
