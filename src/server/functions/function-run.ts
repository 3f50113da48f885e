import { type Observable, type Subscriber, Subscription, tap } from 'rxjs';
import { attempt } from '../../protocol/eventually.js';
import type { ServerMessage } from '../../protocol/messages.js';
import type { Execution, ServerCall } from '../execution.js';
import { guardListeners } from './guarded-signal.js';

/**
 * One run of a user's function. The call can end before the function does, when it is cancelled or suspended. The
 * function's cleanups wait for the function.
 */
export class FunctionRun {
  readonly execution: Execution;
  /** `suspended`: the call has ended at a question, and a follow-up request will run it again. */
  state: 'running' | 'returned' | 'cancelled' | 'suspended' = 'running';
  /** How many of its `remember` calls are running their work. */
  remembering = 0;
  private controller?: AbortController;
  /** What the function awaits from its context, and the Observable that it returned. */
  private subscriptions?: Subscription;
  private cleanups?: (() => unknown)[];
  private cleanup: 'waiting' | 'running' | 'done' = 'waiting';
  private afterCleanups?: (() => void)[];
  /** How many questions the function is awaiting. */
  private awaiting = 0;
  private counts?: Map<string, number>;

  /** `isDefinition` is false only for an `around` function. */
  constructor(
    readonly call: ServerCall,
    readonly out: Subscriber<ServerMessage>,
    readonly idPrefix: string,
    readonly isDefinition: boolean,
  ) {
    this.execution = call.execution;
    this.execution.replay?.restart(idPrefix, !!this.execution.task);
    out.add(() => this.end('cancelled'));
  }

  get signal(): AbortSignal {
    if (!this.controller) guardListeners((this.controller = new AbortController()).signal, this.execution.report);
    if (this.interrupted) this.controller.abort();
    return this.controller.signal;
  }

  get interrupted(): boolean {
    return this.state === 'cancelled' || this.state === 'suspended';
  }

  /** Numbers the uses of a name within this run, from 1. */
  count(name: string): number {
    const count = (this.counts?.get(name) ?? 0) + 1;
    (this.counts ??= new Map()).set(name, count);
    return count;
  }

  /** Runs `teardown` when the function returns or is interrupted. */
  addTeardown(teardown: Subscription | (() => void)): void {
    (this.subscriptions ??= this.state === 'running' ? new Subscription() : Subscription.EMPTY).add(teardown);
  }

  /** Cleanups run last in, first out. One that is added after the others have run, runs at once. */
  defer(cleanup: () => unknown): void {
    const finished = this.cleanup === 'done';
    if (finished) this.cleanup = 'waiting';
    if (!this.cleanups || finished) this.whenCleanedUp(this.execution.peer.retain?.('cleanup'));
    (this.cleanups ??= []).push(cleanup);
    if (finished) this.runCleanups();
  }

  /** The function has returned or thrown. `respond` follows its cleanups, unless the call has ended already. */
  settle(respond?: () => void): void {
    const wanted = this.state === 'running';
    this.end('returned');
    const { abandoned } = this.execution;
    if (!this.isDefinition && this.cleanups && abandoned.count > 0) {
      // A lock that an `around` holds must outlast a cancelled tool that still runs. The response does not wait.
      abandoned.wait(() => this.cleanup === 'waiting' && this.runCleanups());
      return wanted ? respond?.() : undefined;
    }
    if (this.cleanup === 'waiting') this.runCleanups();
    if (wanted) this.whenCleanedUp(respond);
  }

  /** Abandons the function at its question. After its cleanups, the stream ends with `input_required`, or with `error`. */
  suspend(error?: Error): void {
    if (this.state !== 'running') return;
    const { execution, out } = this;
    const blocked = this.awaiting > 0;
    this.end('suspended');
    if (blocked) this.settle();
    const respond = (): void =>
      error ? execution.fail(out, error) : execution.finish(out, { resultType: 'input_required' });
    if (this.cleanups) this.whenCleanedUp(respond);
    else respond();
  }

  /** Notes that the function awaits a question, until the returned function is called. */
  markAwaiting(): () => void {
    this.awaiting++;
    if (this.state === 'suspended') this.settle();
    return () => void this.awaiting--;
  }

  /**
   * The first value of `source`. It rejects if the call is cancelled first. If the call is suspended it never settles,
   * because a rejection would run the function's `catch` blocks at every ordinary question.
   */
  promise<T>(source: Observable<T>): Promise<T> {
    const promise = new Promise<T>((resolve, reject) => {
      const abandon = (): void => {
        if (this.state !== 'suspended') reject(callEnded());
      };
      if (this.state !== 'running') return abandon();
      this.addTeardown(source.pipe(tap({ unsubscribe: abandon })).subscribe({ next: resolve, error: reject }));
    });
    // The function may never await it, and an unhandled rejection ends the process.
    promise.catch(() => undefined);
    return this.execution.replay ? this.trackAwait(promise) : promise;
  }

  /** A function may ask, do other work, and await the answer later. Its cleanups must not run during that work. */
  private trackAwait<T>(promise: Promise<T>): Promise<T> {
    const plainThen = promise.then.bind(promise);
    let settled = false;
    const settle = (): boolean => (settled = true);
    void plainThen(settle, settle);
    const then: typeof plainThen = (...handlers) => {
      const unblock = settled ? settle : this.markAwaiting();
      void plainThen(unblock, unblock);
      return plainThen(...handlers);
    };
    // `await` calls `then` only on a promise whose constructor is not Promise.
    return Object.defineProperties(promise, { constructor: { value: undefined }, then: { value: then } });
  }

  private end(state: FunctionRun['state']): void {
    if (this.state !== 'running') return;
    const { execution } = this;
    this.state = state;
    if (this.interrupted || this.cleanups) this.whenCleanedUp(execution.unsettled.add());
    if (state === 'cancelled' && this.isDefinition) this.whenCleanedUp(execution.abandoned.add());
    // A cancelled function that has yet to return still holds its arguments.
    if (state === 'cancelled') this.whenCleanedUp(execution.peer.retain?.('cancelled'));
    this.subscriptions?.unsubscribe();
    if (this.interrupted) this.controller?.abort();
  }

  private whenCleanedUp(callback: (() => void) | undefined): void {
    if (this.cleanup === 'done') callback?.();
    else if (callback) (this.afterCleanups ??= []).push(callback);
  }

  /** A cleanup that fails is reported, and the others still run. */
  private runCleanups(): void {
    const cleanup = this.cleanups?.pop();
    this.cleanup = cleanup ? 'running' : 'done';
    if (!cleanup) return this.afterCleanups?.splice(0).forEach((callback) => callback());
    const failed = (error: unknown): void => {
      this.execution.report(error);
      this.runCleanups();
    };
    attempt(cleanup, () => this.runCleanups(), failed);
  }
}

export function callEnded(): Error {
  return new DOMException('The call has ended.', 'AbortError');
}
