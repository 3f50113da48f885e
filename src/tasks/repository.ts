import { type ExtensionHost, type McpCall, McpError } from 'mcp-rx';
import { defer, filter, Observable, of, retry, startWith, Subject } from 'rxjs';
import { coalesce } from '../common/timing.js';
import { INTERNAL_ERROR } from '../protocol/errors.js';
import { parseResult, restoreArguments } from '../protocol/integers.js';
import { unrefTimer } from '../protocol/time.js';
import type { StoreUser, TaskRecords, TaskStore } from './store.js';
import { Uncollected } from './uncollected.js';
import type { TaskEvent } from './wire.js';

/** The parts of a record. Each is sealed for its task and its part, so that none can be put in another's place. */
type Part = 'owner' | 'call' | 'state' | `checkpoint ${number}` | `answer ${string}`;

export const RETRY_MS = 500;
/** An answer or a result of this length always fits, so that a full store still finishes ordinary tasks. */
const SMALL_LENGTH = 8192;

/** A server's task records: their store, their encryption, and notifications of their changes. */
export class Repository {
  readonly records: TaskRecords;
  readonly uncollected: Uncollected;
  /** By task, so that a change costs the same among any number of tasks. A value says whether the worker made it. */
  private readonly changes = new Map<string, Subject<boolean>>();

  constructor(
    readonly store: TaskStore,
    readonly host: ExtensionHost,
    readonly settings: StoreUser['settings'] & { readonly pollIntervalMs: number },
    readonly emit: (event: TaskEvent) => void,
    workers: Pick<StoreUser, 'leases' | 'resume'>,
  ) {
    const changed = (id?: string, byWorker = false): void => {
      for (const change$ of id === undefined ? this.changes.values() : [this.changes.get(id)]) change$?.next(byWorker);
    };
    this.uncollected = new Uncollected(settings.pollIntervalMs);
    this.records = store.open({ ...workers, host, settings, changed });
  }

  /** Reads at once, and again after each change of a task. A worker skips its own writes. A failed read is retried. */
  watch<T>(id: string, reader: 'client' | 'worker', read: () => Promise<T>): Observable<T> {
    return new Observable<boolean>((subscriber) => {
      const change$ = this.changes.get(id) ?? new Subject<boolean>();
      this.changes.set(id, change$);
      change$.subscribe(subscriber);
      return () => change$.observed || this.changes.delete(id);
    }).pipe(
      filter((byWorker) => !byWorker || reader === 'client'),
      startWith(false),
      coalesce(() => defer(read).pipe(retry({ delay: () => unrefTimer(RETRY_MS) }))),
    );
  }

  fits(text: string): boolean {
    return text.length <= SMALL_LENGTH || this.records.fits(text);
  }

  /** Encrypts a text for a shared store. For the memory store it is synchronous, so a text that `fits` still does. */
  seal(id: string, part: Part, json: string): Observable<string> {
    return this.store.shared ? defer(() => this.host.seal(json, `task v1 ${id} ${part}`)) : of(json);
  }

  async open<T>(id: string, part: Part, text: string): Promise<T> {
    const wrongSecret = (cause: unknown): never => {
      throw new Error('A task was sealed with another stateSecret. Give every instance the same ones.', { cause });
    };
    const json = this.store.shared ? await this.host.open(text, `task v1 ${id} ${part}`).catch(wrongSecret) : text;
    return restoreArguments(parseResult(json) as T, json);
  }

  /** For a part that counts as absent if it cannot be decrypted. The cause goes to `onError`. */
  tryOpen<T>(id: string, part: Part, text: string, call?: McpCall): Promise<T | undefined> {
    return this.open<T>(id, part, text).catch((error: unknown) => void this.host.report(error, call));
  }
}

/** What a client is told when the store fails. The store itself reports the cause. */
export function unavailable(): never {
  throw new McpError(INTERNAL_ERROR, 'The task store is not available. Send the request again shortly.');
}

export function noRoomFor(what: string, limit: string): string {
  return `The server has no room for ${what} (${limit}). Try again later.`;
}
