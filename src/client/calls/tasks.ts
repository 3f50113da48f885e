import {
  catchError,
  concat,
  defer,
  EMPTY,
  filter,
  finalize,
  ignoreElements,
  map,
  merge,
  mergeAll,
  mergeMap,
  type Observable,
  of,
  race,
  repeat,
  startWith,
  Subject,
  switchMap,
  take,
  takeWhile,
  tap,
  throwError,
} from 'rxjs';
import { CANCELLED, INTERNAL_ERROR, McpError } from '../../protocol/errors.js';
import { type Fields, isObject, quote } from '../../protocol/json.js';
import {
  ACKNOWLEDGED,
  CANCELLATION,
  errorResponse,
  isResponse,
  LISTEN,
  notification,
  PROGRESS,
  type RequestId,
  respond,
  type ServerMessage,
  type ServerQuestion,
} from '../../protocol/messages.js';
import { after } from '../../protocol/time.js';
import { retryWithBackOff } from '../../common/timing.js';
import { ConnectionError, isTransient, toResult } from '../errors.js';
import { toErrorObject } from '../transports/parse.js';
import { type Answering, inputResponse, questionsIn } from './rounds.js';

const POLL_MS = 1000;
const MIN_POLL_MS = 10;
/** A task outlives a server's restart, so its requests are retried for about a minute. */
const RETRIES = 8;
const MAX_TOTAL_QUESTIONS = 10_000;

/** The call that became a task. */
interface TaskCall extends Answering {
  readonly id: RequestId;
  readonly progressToken: RequestId | false;
  request(method: string, params: Fields): Observable<ServerMessage>;
  cancel(taskId: string): void;
}

/**
 * Follows a task to its end, as the stream of an ordinary call: a new status message is progress, an input request is
 * a question, and the outcome is the response. Unsubscribing before that cancels the task.
 */
export function followTask(handle: Fields, call: TaskCall): Observable<ServerMessage> {
  const { taskId } = handle;
  if (typeof taskId !== 'string') throw new ConnectionError('malformed', 'The server sent a task with no taskId.');
  const { id, progressToken } = call;
  /** Answered questions stay in it, as a stale state may still list them. */
  const asked = new Set<string>();
  const openKeys$ = new Subject<Set<string>>();
  let lastStatus: unknown;
  let progress = 0;
  let finished = false;

  /** Emits the question. Then it sends the answer, or emits a cancellation if the task withdraws the question first. */
  const ask = (question: ServerQuestion): Observable<ServerMessage> => {
    if (asked.add(question.id).size > MAX_TOTAL_QUESTIONS) {
      throw new ConnectionError('too-large', `The task asked more than ${MAX_TOTAL_QUESTIONS} questions.`);
    }
    const answered$ = inputResponse(question, call).pipe(
      map((inputResponses) => withRetries(call, 'tasks/update', { taskId, inputResponses }).pipe(ignoreElements())),
    );
    const withdrawn$ = openKeys$.pipe(
      filter((keys) => !keys.has(question.id)),
      tap(() => asked.delete(question.id)),
      map(() => of(notification(CANCELLATION, { requestId: question.id }))),
    );
    return concat(of(question), race(answered$, withdrawn$).pipe(take(1), mergeAll()));
  };

  const messagesOf = (task: Fields): Observable<ServerMessage> => {
    const { status, statusMessage: message } = task;
    if (task !== handle && status !== 'working' && status !== 'input_required') {
      const response = responseOf(task, id);
      finished = true;
      return of(response);
    }
    const isProgress = typeof message === 'string' && message !== lastStatus && progressToken !== false;
    lastStatus = message;
    const questions = status === 'input_required' ? questionsIn(task, call.maxQuestions) : [];
    openKeys$.next(new Set(questions.map((question) => question.id)));
    return merge(
      isProgress ? of(notification(PROGRESS, { progressToken, progress: ++progress, message })) : EMPTY,
      ...questions.filter((question) => !asked.has(question.id)).map(ask),
    );
  };

  return statesOf(handle, call).pipe(
    mergeMap(messagesOf),
    takeWhile((message) => !isResponse(message), true),
    finalize(() => finished || call.cancel(taskId)),
  );
}

/** Polls at the interval that the server asks for. A state that the server pushes is emitted at once. */
function statesOf(handle: Fields, call: TaskCall): Observable<Fields> {
  const { taskId } = handle;
  let pollMs = POLL_MS;
  let acknowledgements = 0;
  const pause$ = defer(() => after(pollMs));
  const polls$ = withRetries(call, 'tasks/get', { taskId }).pipe(repeat({ delay: () => pause$ }));
  return call.request(LISTEN, { notifications: { taskIds: [taskId] } }).pipe(
    catchError(() => EMPTY),
    mergeMap((message): (Fields | undefined)[] => {
      if (message.method === 'notifications/tasks') return message.params?.taskId === taskId ? [message.params] : [];
      // The first acknowledgement causes a poll, as the task may have changed before the server began to push.
      return message.method === ACKNOWLEDGED && acknowledgements++ === 0 ? [undefined] : [];
    }),
    startWith(handle),
    switchMap((task) => {
      if (!task) return polls$;
      // A handle has a status, but neither the questions nor the result.
      const incomplete = task === handle && task.status !== 'working';
      return concat(of(task), incomplete ? EMPTY : pause$.pipe(ignoreElements()), polls$);
    }),
    tap(({ pollIntervalMs }) => {
      if (typeof pollIntervalMs === 'number') pollMs = Math.max(pollIntervalMs, MIN_POLL_MS);
    }),
  );
}

function withRetries(call: TaskCall, method: string, params: Fields): Observable<Fields> {
  return call.request(method, params).pipe(
    toResult(),
    retryWithBackOff((ms, error, failures) => {
      const transient = isTransient(error) || (error instanceof McpError && error.code === INTERNAL_ERROR);
      return transient && failures <= RETRIES ? after(ms) : throwError(() => error);
    }),
  );
}

function responseOf({ status, statusMessage, result, error }: Fields, id: RequestId): ServerMessage {
  if (status === 'completed' && isObject(result)) return respond({ id }, result);
  if (status === 'failed') return { jsonrpc: '2.0', id, error: toErrorObject(error ?? statusMessage) };
  if (status === 'cancelled') return errorResponse(id, CANCELLED, 'The task was cancelled.');
  const problem = status === 'completed' ? 'is completed, but has no result' : `has the status ${quote(status)}`;
  throw new ConnectionError('malformed', `The server's task ${problem}.`);
}
