import { type ExtensionHost, type McpCall, McpError } from 'mcp-rx';
import { defer, filter, Observable, type OperatorFunction, pipe, retry, startWith, Subject } from 'rxjs';
import { INTERNAL_ERROR, INVALID_PARAMS, INVALID_REQUEST } from '../protocol/errors.js';
import { parseResult, restoreArguments } from '../protocol/integers.js';
import { type Fields, quote, stringifyJson } from '../protocol/json.js';
import { unrefTimer } from '../protocol/time.js';
import { coalesce } from '../common/timing.js';
import type { ClaimedTask, Lease, TaskRecords, TaskStore, TaskStoreEvents } from './store.js';
import { declaresTasks, describe, missingCapability, type Owner, type State, type TaskEvent } from './wire.js';

export interface Settings {
  readonly ttlMs: number;
  readonly pollIntervalMs: number;
  readonly max: number;
}

/** The parts of a record. Each is sealed for its task and its part, so that none can be put in another's place. */
type Part = 'owner' | 'call' | 'state' | `checkpoint ${number}` | `answer ${string}`;

export const RETRY_MS = 500;
/** An answer or a result of this length always fits, so that a full store still finishes ordinary tasks. */
const SMALL_LENGTH = 8192;
const TASK_ID = /^[\da-f-]{36}$/;

/** A server's task records: their store, their encryption, and who may read them. */
export class Ledger {
  readonly records: TaskRecords;
  readonly claimed$ = new Subject<ClaimedTask>();
  readonly lost$ = new Subject<Lease>();
  /** By task. Those who wait for a task are told directly, so a change costs the same among any number. */
  private readonly watchers = new Map<string, Subject<boolean>>();
  /** The room that is reserved for the results that are being sealed. */
  private reserved = 0;

  constructor(
    store: TaskStore,
    readonly host: ExtensionHost,
    readonly settings: Settings,
    readonly tell: (event: TaskEvent) => void,
  ) {
    const events: TaskStoreEvents = {
      changed: (id, byWorker) => {
        for (const watcher of id === undefined ? this.watchers.values() : [this.watchers.get(id)])
          watcher?.next(byWorker);
      },
      claimed: (task) => this.claimed$.next(task),
      lost: (lease) => this.lost$.next(lease),
      failed: (error) => host.report(error),
    };
    this.records = store.open(events, { ttlMs: settings.ttlMs, server: host.identity });
  }

  /** Emits when a task may have changed. With `byClient`, it leaves out what the task's worker writes. */
  changes(id: string, byClient = false): Observable<unknown> {
    return new Observable<boolean>((subscriber) => {
      const watcher = this.watchers.get(id) ?? new Subject<boolean>();
      this.watchers.set(id, watcher);
      watcher.subscribe(subscriber);
      return () => watcher.observed || this.watchers.delete(id);
    }).pipe(filter((byWorker) => !(byClient && byWorker)));
  }

  /** Whether the store has room for this much more sealed text. */
  fits(length: number): boolean {
    return length <= SMALL_LENGTH || length <= this.records.room() - this.reserved;
  }

  /** Seals a task's last state, or gives `undefined` if it does not fit. Sealing is slow, so room is reserved first. */
  async sealIfRoom(id: string, state: State, jsonLength: number): Promise<string | undefined> {
    const base64Length = Math.ceil((jsonLength * 4) / 3);
    if (!this.fits(base64Length)) return undefined;
    this.reserved += base64Length;
    const sealed = await this.seal(id, 'state', state).finally(() => (this.reserved -= base64Length));
    return this.fits(sealed.length) ? sealed : undefined;
  }

  seal(id: string, part: Part, value: unknown): Promise<string> {
    return this.host.seal(stringifyJson(value), `task v1 ${id} ${part}`);
  }

  async open<T>(id: string, part: Part, sealed: string): Promise<T> {
    const json = await this.host.open(sealed, `task v1 ${id} ${part}`).catch((cause: unknown) => {
      throw new Error('A task was sealed with another stateSecret. Give every instance the same ones.', { cause });
    });
    return restoreArguments(parseResult(json) as T, json);
  }

  /** For a part that counts as absent if it does not open. `onError` hears why. */
  tryOpen<T>(id: string, part: Part, sealed: string, call?: McpCall): Promise<T | undefined> {
    return this.open<T>(id, part, sealed).catch((error: unknown) => void this.host.report(error, call));
  }

  /** A task as its client sees it; `undefined` if it is unknown, has expired, or is another subject's. */
  async find(id: string, call: McpCall): Promise<{ owner: Owner; task: ReturnType<typeof describe> } | undefined> {
    const stored = TASK_ID.test(id) ? await orUnavailable(this.records.get(id)) : undefined;
    const owner = stored && (await this.tryOpen<Owner>(id, 'owner', stored.owner, call));
    if (!stored || !owner || owner.subject !== call.auth?.subject) return undefined;
    if (!owner.scopes.every((scope) => call.auth?.scopes?.includes(scope))) {
      const message = `The task needs the scopes "${owner.scopes.join(' ')}". Use a token that has them all.`;
      throw new McpError(INVALID_REQUEST, message);
    }
    const state = stored.state === undefined ? {} : await this.open<State>(id, 'state', stored.state);
    return { owner, task: describe(id, stored, state, this.settings.pollIntervalMs) };
  }

  /** The task that a request names. Whatever keeps it from the caller, the error is the same. */
  async require({ taskId }: Fields, call: McpCall): Promise<NonNullable<Awaited<ReturnType<Ledger['find']>>>> {
    if (!declaresTasks(call)) throw missingCapability(call.method);
    if (typeof taskId !== 'string')
      throw new McpError(INVALID_PARAMS, `taskId must be a string, but it is ${quote(taskId)}.`);
    const found = await this.find(taskId, call);
    if (!found) throw new McpError(INVALID_PARAMS, 'The task is unknown, or has expired. Call its tool again.');
    return found;
  }
}

/** What a client is told when the store fails. The store itself reports the cause. */
export function orUnavailable<T>(work: Promise<T>): Promise<T> {
  return work.catch(() => {
    throw new McpError(INTERNAL_ERROR, 'The task store is not available. Send the request again shortly.');
  });
}

/** Reads at once, and again after each change, one read at a time. A read that fails is retried. */
export function readOnChange<T>(read: () => Promise<T>): OperatorFunction<unknown, T> {
  return pipe(
    startWith(undefined),
    coalesce(() => defer(read).pipe(retry({ delay: () => unrefTimer(RETRY_MS) }))),
  );
}

export function noRoomFor(what: string, limit: string): string {
  return `The server has no room for ${what} (${limit}). Try again later.`;
}
