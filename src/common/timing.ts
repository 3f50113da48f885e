import {
  asyncScheduler,
  BehaviorSubject,
  defer,
  filter,
  ignoreElements,
  merge,
  type MonoTypeOperatorFunction,
  NEVER,
  type Observable,
  type ObservableInput,
  type OperatorFunction,
  repeat,
  retry,
  switchMap,
  takeUntil,
  tap,
} from 'rxjs';
import { after, resumeOn } from '../protocol/time.js';

/** An attempt that has worked for this long resets the back-off. */
const HEALTHY_MS = 10_000;

/** Fails unless the source has ended within `ms`. Unlike RxJS's `timeout`, a value does not restart the timer. */
export function failAfter<T>(ms: number, error: () => Error): MonoTypeOperatorFunction<T> {
  return takeUntil(
    after(ms).pipe(
      tap(() => {
        throw error();
      }),
    ),
  );
}

/** The delay after this many consecutive failures: 250 ms at first, then doubling, up to 30 s. */
export function backOffMs(failures: number): number {
  return failures === 0 ? 0 : Math.min(250 * 2 ** (failures - 1), 30_000);
}

/**
 * Resubscribes after each error, with exponential back-off. The back-off resets when an attempt has lasted 10 s past its
 * first value. `wait` replaces the plain delay: it emits to retry, completes to stop, or throws to fail. Each value
 * of `reset$` resets the back-off too.
 */
export function retryWithBackOff<T>(
  wait: (ms: number, error: unknown, failures: number) => ObservableInput<unknown> = after,
  reset$: Observable<unknown> = NEVER,
): MonoTypeOperatorFunction<T> {
  return (source) =>
    defer(() => {
      let failures = 0;
      let workingSince: number | undefined;
      return source.pipe(
        tap(() => (workingSince ??= asyncScheduler.now())),
        retry({
          delay(error: unknown) {
            const healthy = workingSince !== undefined && asyncScheduler.now() - workingSince >= HEALTHY_MS;
            failures = healthy ? 1 : failures + 1;
            workingSince = undefined;
            return wait(backOffMs(failures), error, failures);
          },
        }),
        takeUntil(
          reset$.pipe(
            tap(() => (failures = 0)),
            ignoreElements(),
          ),
        ),
      );
    });
}

/**
 * Runs `work` after each value of the source, one run at a time, in the subscriber's async context. All values that
 * arrive before a run starts share that run. It never completes.
 */
export function coalesce<T>(work: () => ObservableInput<T>): OperatorFunction<unknown, T> {
  return (source) =>
    defer(() => {
      const due$ = new BehaviorSubject(false);
      const runs$ = resumeOn(due$.pipe(filter(Boolean))).pipe(
        switchMap(() => {
          due$.next(false);
          return work();
        }),
        repeat(),
      );
      const requests$ = source.pipe(
        tap(() => due$.next(true)),
        ignoreElements(),
      );
      return merge(runs$, requests$);
    });
}
