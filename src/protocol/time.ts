import {
  firstValueFrom,
  map,
  NEVER,
  Observable,
  type ObservableInput,
  of,
  race,
  switchMap,
  take,
  tap,
  timer,
} from 'rxjs';

/** The longest delay that `setTimeout` takes. With a longer one it fires at once. */
export const MAX_DELAY_MS = 2 ** 31 - 1;

/**
 * Emits once after any delay: synchronously for 0, and never for `Infinity`. It follows RxJS's virtual time, and it keeps
 * the process alive, as befits a wait that a caller depends on. For housekeeping, use `alarm`.
 */
export function after(ms: number): Observable<unknown> {
  if (ms <= 0) return of(0);
  if (ms === Infinity) return NEVER;
  return ms > MAX_DELAY_MS ? timer(MAX_DELAY_MS).pipe(switchMap(() => after(ms - MAX_DELAY_MS))) : timer(ms);
}

/**
 * Calls back after any delay, and does not keep the process alive, which an RxJS timer always does. Returns the function
 * that cancels it, so it can be the teardown of an Observable.
 */
export function alarm(ms: number, callback: () => void): () => void {
  let handle: ReturnType<typeof setTimeout> | undefined;
  const wait = (left: number): void => {
    const next = left > MAX_DELAY_MS ? () => wait(left - MAX_DELAY_MS) : callback;
    handle = setTimeout(next, Math.max(0, Math.min(left, MAX_DELAY_MS)));
    handle.unref?.(); // On workerd a timer is a number.
  };
  if (ms < Infinity) wait(ms);
  return () => clearTimeout(handle);
}

/** As `alarm`, as an Observable that emits once. */
export function unrefTimer(ms: number): Observable<unknown> {
  return new Observable((subscriber) => alarm(ms, () => subscriber.next(0)));
}

/** Waits for a promise, or an Observable's first value, for `ms` at most. Resolves with `undefined` if there is none. */
export function within<T>(ms: number, work: ObservableInput<T>): Promise<T | undefined> {
  return firstValueFrom(race(work, after(ms).pipe(map(() => undefined))), { defaultValue: undefined });
}

/**
 * Emits once, just after the first value of `trigger$`, in the subscriber's async context and not in the trigger's.
 * A promise restores the context. Promises do not run in virtual time, so there a timer comes first.
 */
export function resumeOn(trigger$: Observable<unknown>): Observable<void> {
  return new Observable((subscriber) => {
    const resume = (): void => {
      subscriber.next();
      subscriber.complete();
    };
    // It resumes in `catch`, as `marbles` takes `then` and `await` for code that has left virtual time.
    new Promise((_resolve, reject) => {
      const timer$ = trigger$.pipe(
        take(1),
        tap(reject),
        switchMap(() => timer(0)),
      );
      subscriber.add(timer$.subscribe({ next: resume, error: (error) => subscriber.error(error) }));
    }).catch(resume);
  });
}
