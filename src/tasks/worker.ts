import {
  type BackgroundTask,
  type CallState,
  isResponse,
  type ServerMessage,
  type ServerQuestion,
  type ServerResponse,
  ToolError,
} from 'mcp-rx';
import {
  catchError,
  connect,
  defer,
  EMPTY,
  finalize,
  first,
  firstValueFrom,
  ignoreElements,
  map,
  merge,
  mergeMap,
  type Observable,
  of,
  repeat,
  ReplaySubject,
  retry,
  Subject,
  takeUntil,
  tap,
  throwIfEmpty,
} from 'rxjs';
import { coalesce } from '../common/timing.js';
import { INTERNAL_ERROR } from '../protocol/errors.js';
import { stringifyJson } from '../protocol/json.js';
import { type Answer, CANCELLATION, notification } from '../protocol/messages.js';
import { unrefTimer } from '../protocol/time.js';
import { type Repository, RETRY_MS } from './repository.js';
import { statesOf } from './state.js';
import type { Lease, TaskChange } from './store.js';
import type { Owner, State, TaskStatus } from './wire.js';

/** The most that a task's result may hold, and its checkpoints together, in characters of JSON. */
const MAX_STORED = 16 * 2 ** 20;

interface Task extends Pick<Owner, 'name' | 'subject'> {
  readonly attempts: number;
  /** What the previous run has stored, if there was one. */
  readonly previous?: { readonly state: State; readonly answered: readonly string[] };
}

/** One run of a task on this instance, under one lease. It stores what the call emits. */
export class Worker implements BackgroundTask {
  /** Emits when this instance has nothing more to do for the task. */
  readonly stopped$ = new ReplaySubject<void>(1);
  handle: object = {};
  /** The state of the call that it runs, once that has reached `detach`. */
  call?: CallState;
  /** A task is accepted when its handle goes to the client. It is ending while its outcome is being written. */
  phase: 'unaccepted' | 'running' | 'ending' = 'unaccepted';
  private closing = false;
  /** The last status that was emitted, here or by the previous run. */
  private status?: TaskStatus;
  /** Messages that the worker adds to those of the call. */
  private readonly injected$ = new Subject<ServerMessage>();
  private saved: { readonly count: number; readonly length: number; readonly written: Promise<void> };

  constructor(
    private readonly repository: Repository,
    readonly lease: Lease,
    private readonly task: Task,
    readonly checkpoints: readonly string[] = [],
  ) {
    this.status = task.previous && statusOf(task.previous.state);
    this.saved = { count: checkpoints.length, length: checkpoints.join('').length, written: Promise.resolve() };
  }

  /** The life of a run: it stores each state until the response, and then that. Losing the task stops it at any point. */
  take(messages$: Observable<ServerMessage>): void {
    this.phase = 'running';
    this.emit(this.status ?? 'working');
    const life$ = merge(messages$, this.injected$).pipe(
      connect((shared$) => merge(this.storeStates(shared$), shared$).pipe(first(isResponse))),
      mergeMap((response) => this.storeOutcome(response)),
      takeUntil(merge(this.stopped$, this.whenLost())),
      finalize(() => this.stopped$.next()),
    );
    life$.subscribe({ error: this.repository.host.report });
  }

  answerTo({ id: key }: ServerQuestion): Observable<Answer> {
    const { repository, lease } = this;
    const read = async (): Promise<unknown> => {
      const text = await repository.records.answerTo(lease.id, key);
      return text && repository.tryOpen(lease.id, `answer ${key}`, text);
    };
    return repository.watch(lease.id, 'worker', read).pipe(
      first(Boolean),
      tap(() => this.injected$.next(notification(CANCELLATION, { requestId: key }))),
      map((result) => ({ result })),
    );
  }

  confirm(): Promise<void> {
    return this.unlessStopped(this.write({}));
  }

  /** Checkpoints are written in order, so that their positions have no gap. */
  async save(checkpoint: string): Promise<void> {
    const { count, length, written } = this.saved;
    if (length + checkpoint.length > MAX_STORED) {
      throw new RangeError(`remember: a task's values may hold ${MAX_STORED} characters together. Remember less.`);
    }
    const write$ = this.repository
      .seal(this.lease.id, `checkpoint ${count}`, JSON.stringify(checkpoint))
      .pipe(mergeMap((text) => this.write({ checkpoint: [count, text] })));
    const next = written.then(() => this.unlessStopped(write$));
    this.saved = { count: count + 1, length: length + checkpoint.length, written: next };
    await next;
  }

  /** Deletes a task whose id no client has, so that no other instance runs it. */
  discard(): void {
    defer(() => this.repository.records.delete(this.lease.id))
      .pipe(retry({ delay: () => (this.closing ? EMPTY : unrefTimer(RETRY_MS)) }))
      .subscribe({ complete: () => this.stopped$.next() });
  }

  /** Hands the task over if it may run again, and otherwise fails it. It waits for the store and for the cleanups. */
  async shutDown(): Promise<void> {
    const { store, records } = this.repository;
    this.closing = true;
    if (this.phase === 'unaccepted') this.discard();
    else if (this.phase === 'running' && this.task.attempts > 1 && store.shared) {
      this.stopped$.next();
      await records.release(this.lease, true).catch(() => undefined);
    } else this.injected$.next(failure('The server shut down before the task ended. Call its tool again.'));
    await firstValueFrom(this.stopped$);
    if (this.call) await new Promise<void>(this.call.whenSettled);
  }

  /** Emits when the task has been cancelled or taken over, or has expired, which counts as a failure. */
  private whenLost(): Observable<unknown> {
    const { repository, lease } = this;
    return repository
      .watch(lease.id, 'worker', () => repository.records.get(lease.id))
      .pipe(
        first((task) => task?.lease !== lease.number || task.status === 'cancelled'),
        tap((task) => task ?? this.emit('failed')),
      );
  }

  /** Changes that come during a write share the next one, so a slow store costs no memory. */
  private storeStates(messages$: Observable<ServerMessage>): Observable<never> {
    const { state = {}, answered = [] } = this.task.previous ?? {};
    let latest = state;
    return statesOf(messages$, state, answered).pipe(
      tap((state) => this.emit(statusOf((latest = state)))),
      coalesce(() => this.writeState(stringifyJson(latest))),
      ignoreElements(),
    );
  }

  private storeOutcome({ result, error }: ServerResponse): Observable<unknown> {
    this.phase = 'ending';
    const json = stringifyJson(error ? { error } : { result });
    const failInstead = (message: string): Observable<unknown> => {
      this.repository.host.report(new RangeError(message));
      return this.storeOutcome(failure(message));
    };
    if (json.length > MAX_STORED)
      return failInstead(`The task's result is over ${MAX_STORED} characters. Return a link to it.`);
    if (!this.repository.fits(json))
      return failInstead('The task has run, but the server has no room for its result (maxBytes).');
    const status = error ? 'failed' : 'completed';
    return this.writeState(json, status).pipe(tap(() => this.emit(status)));
  }

  private writeState(json: string, status?: TaskChange['status']): Observable<unknown> {
    return this.repository.seal(this.lease.id, 'state', json).pipe(mergeMap((state) => this.write({ state, status })));
  }

  /** Retries until the store accepts the change. If it never will, `whenLost` stops the run. */
  private write(change: TaskChange): Observable<unknown> {
    return defer(() => this.repository.records.write(this.lease, change)).pipe(
      catchError(() => of(false)),
      repeat({ delay: RETRY_MS }),
      first(Boolean),
    );
  }

  private async unlessStopped(write$: Observable<unknown>): Promise<void> {
    const replaced = (): Error => new ToolError('The task has ended, or has gone to another instance.');
    await firstValueFrom(write$.pipe(takeUntil(this.stopped$), throwIfEmpty(replaced)));
  }

  private emit(status: TaskStatus): void {
    if (status === this.status) return;
    this.status = status;
    this.repository.emit({ taskId: this.lease.id, status, name: this.task.name, subject: this.task.subject });
  }
}

function statusOf({ questions = {} }: State): TaskStatus {
  return Object.keys(questions).length > 0 ? 'input_required' : 'working';
}

export function failure(message: string): ServerResponse {
  return { jsonrpc: '2.0', id: 0, error: { code: INTERNAL_ERROR, message } };
}
