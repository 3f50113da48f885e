import {
  type BackgroundTask,
  type CallState,
  isResponse,
  type McpCall,
  type ServerMessage,
  type ServerQuestion,
  type ServerResponse,
  ToolError,
} from 'mcp-rx';
import {
  BehaviorSubject,
  catchError,
  defer,
  EMPTY,
  filter,
  first,
  map,
  mergeMap,
  type Observable,
  of,
  race,
  repeat,
  retry,
  skip,
  Subscription,
  tap,
  throttle,
} from 'rxjs';
import { INTERNAL_ERROR } from '../protocol/errors.js';
import { stringifyJson } from '../protocol/json.js';
import { type Answer, CANCELLATION, notification } from '../protocol/messages.js';
import { unrefTimer } from '../protocol/time.js';
import { type Repository, RETRY_MS } from './repository.js';
import { fold, type RunState, statusOf } from './state.js';
import type { Lease, TaskChange } from './store.js';
import type { Owner, TaskStatus } from './wire.js';

/** The most that a task's result may hold, and its checkpoints together, in characters of JSON. */
const MAX_STORED = 16 * 2 ** 20;
/** Progress is written this often at most. */
const PROGRESS_MS = 200;

/** One run of a task on this instance, under one lease. It folds the call's messages into the task's record. */
export class Worker implements BackgroundTask {
  /** Closes when this instance has nothing more to do for the task. */
  readonly lifetime = new Subscription();
  handle: object = {};
  /** The state of the call that it runs, once that has reached `detach`. */
  call?: CallState;
  /** The transport whose shutdown waits for the result to be read. A shared store needs none. */
  peer?: McpCall['peer'];
  /** A task is accepted when its handle goes to the client. */
  accepted = false;
  /** The call, and the writing of its states. It closes before the outcome is written. */
  private readonly work = new Subscription();
  private readonly state$: BehaviorSubject<RunState>;
  /** The last status that was emitted, here or by the previous run. */
  private status?: TaskStatus;
  private saved: { readonly count: number; readonly length: number; readonly written?: Promise<void> };
  private closing = false;

  constructor(
    private readonly repository: Repository,
    readonly lease: Lease,
    private readonly task: Pick<Owner, 'name' | 'subject'> & { readonly attempts: number },
    readonly checkpoints: readonly string[] = [],
    previous?: RunState,
  ) {
    this.state$ = new BehaviorSubject(previous ?? {});
    this.status = previous && statusOf(previous);
    this.saved = { count: checkpoints.length, length: checkpoints.join('').length };
    this.lifetime.add(this.work);
  }

  take(messages$: Observable<ServerMessage>): void {
    this.accepted = true;
    this.emit(statusOf(this.state$.value));
    this.lifetime.add(this.stopIfLost());
    this.work.add(this.writeStates());
    this.work.add(messages$.subscribe((message) => this.record(message)));
  }

  answerTo({ id: key }: ServerQuestion): Observable<Answer> {
    const { repository, lease } = this;
    const read = async (): Promise<unknown> => {
      const text = await repository.records.answerTo(lease.id, key);
      return text && repository.tryOpen(lease.id, `answer ${key}`, text);
    };
    return repository.watch(lease.id, 'worker', read).pipe(
      first(Boolean),
      tap(() => this.record(notification(CANCELLATION, { requestId: key }))),
      map((result) => ({ result })),
    );
  }

  confirm(): Promise<void> {
    return this.unlessStopped(this.write({}));
  }

  /** Checkpoints are written in order, so that their positions have no gap. */
  async save(checkpoint: string): Promise<void> {
    const { count, length, written: earlier = Promise.resolve() } = this.saved;
    if (length + checkpoint.length > MAX_STORED) {
      throw new RangeError(`remember: a task's values may hold ${MAX_STORED} characters together. Remember less.`);
    }
    const write$ = this.repository
      .seal(this.lease.id, `checkpoint ${count}`, JSON.stringify(checkpoint))
      .pipe(mergeMap((text) => this.write({ checkpoint: [count, text] })));
    const written = earlier.then(() => this.unlessStopped(write$));
    this.saved = { count: count + 1, length: length + checkpoint.length, written };
    await written;
  }

  /** Deletes a task whose id no client has, so that no other instance runs it. */
  discard(): void {
    defer(() => this.repository.records.delete(this.lease.id))
      .pipe(retry({ delay: () => (this.closing ? EMPTY : unrefTimer(RETRY_MS)) }))
      .subscribe({ complete: () => this.lifetime.unsubscribe() });
  }

  /** Hands the task over if it may run again, and otherwise fails it. It waits for the store and for the cleanups. */
  async shutDown(): Promise<void> {
    const { store, records } = this.repository;
    this.closing = true;
    if (!this.accepted) this.discard();
    else if (!this.work.closed && this.task.attempts > 1 && store.shared) {
      this.lifetime.unsubscribe();
      await records.release(this.lease, true).catch(() => undefined);
    } else this.record(failure('The server shut down before the task ended. Call its tool again.'));
    await new Promise<void>((resolve) => this.lifetime.add(resolve));
    if (this.call) await new Promise<void>(this.call.whenSettled);
  }

  private record(message: ServerMessage): void {
    if (this.work.closed) return;
    if (isResponse(message)) {
      // Before `end`, which releases the call: a shutdown must not see an idle moment.
      const release = this.peer?.delayShutdown?.();
      if (release) this.repository.uncollected.hold(this.lease.id, release);
      return this.end(message);
    }
    const state = fold(this.state$.value, message);
    if (state === this.state$.value) return;
    this.state$.next(state);
    this.emit(statusOf(state));
  }

  /** The record says if the task has been cancelled or taken over, or has expired, which counts as a failure. */
  private stopIfLost(): Subscription {
    const { repository, lease } = this;
    return repository
      .watch(lease.id, 'worker', () => repository.records.get(lease.id))
      .subscribe((task) => {
        if (!task) this.emit('failed');
        if (task?.lease !== lease.number || task.status === 'cancelled') this.lifetime.unsubscribe();
      });
  }

  /** Writes one state at a time, and then the latest, so a slow store costs no memory. A question ends the pause. */
  private writeStates(): Subscription {
    const writeAndPause = ({ statusMessage, questions }: RunState): Observable<unknown> => {
      const pause$ = race(unrefTimer(PROGRESS_MS), this.state$.pipe(filter((now) => now.questions !== questions)));
      return this.writeState(stringifyJson({ statusMessage, questions })).pipe(mergeMap(() => pause$));
    };
    return this.state$
      .pipe(skip(1), throttle(writeAndPause, { leading: true, trailing: true }))
      .subscribe({ error: this.repository.host.report });
  }

  private end({ result, error }: ServerResponse): void {
    const { report } = this.repository.host;
    this.work.unsubscribe();
    const json = stringifyJson(error ? { error } : { result });
    const failInstead = (message: string): void => {
      report(new RangeError(message));
      this.end(failure(message));
    };
    if (json.length > MAX_STORED)
      return failInstead(`The task's result is over ${MAX_STORED} characters. Return a link to it.`);
    if (!this.repository.fits(json))
      return failInstead('The task has run, but the server has no room for its result (maxBytes).');
    const status = error ? 'failed' : 'completed';
    const writing = this.writeState(json, status).subscribe({ next: () => this.emit(status), error: report });
    writing.add(() => this.lifetime.unsubscribe());
    this.lifetime.add(writing);
  }

  private writeState(json: string, status?: TaskChange['status']): Observable<unknown> {
    return this.repository.seal(this.lease.id, 'state', json).pipe(mergeMap((state) => this.write({ state, status })));
  }

  /** Retries until the store accepts the change. If it never will, `stopIfLost` ends the run. */
  private write(change: TaskChange): Observable<unknown> {
    return defer(() => this.repository.records.write(this.lease, change)).pipe(
      catchError(() => of(false)),
      repeat({ delay: RETRY_MS }),
      first(Boolean),
    );
  }

  private unlessStopped(write$: Observable<unknown>): Promise<void> {
    return new Promise((resolve, reject) => {
      const unsubscribe = (): void => reject(new ToolError('The task has ended, or has gone to another instance.'));
      this.lifetime.add(write$.pipe(tap({ unsubscribe })).subscribe({ complete: resolve, error: reject }));
    });
  }

  private emit(status: TaskStatus): void {
    if (status === this.status) return;
    this.status = status;
    this.repository.emit({ taskId: this.lease.id, status, name: this.task.name, subject: this.task.subject });
  }
}

export function failure(message: string): ServerResponse {
  return { jsonrpc: '2.0', id: 0, error: { code: INTERNAL_ERROR, message } };
}
