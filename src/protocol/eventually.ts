/** A value, or a promise of one. A step that needs no promise stays synchronous, which is fast and works in virtual time. */
export type Eventually<T> = T | PromiseLike<T>;

export function isPromise<T>(value: Eventually<T>): value is PromiseLike<T> {
  return typeof (value as Partial<PromiseLike<T>> | null | undefined)?.then === 'function';
}

export function andThen<T, U>(value: Eventually<T>, next: (value: T) => Eventually<U>): Eventually<U> {
  return isPromise(value) ? Promise.resolve(value).then(next) : next(value);
}

/** Passes the value of `work` to `next`, synchronously if it is not a promise. An error from either goes to `fail`. */
export function attempt<T>(work: () => Eventually<T>, next: (value: T) => void, fail: (error: unknown) => void): void {
  try {
    const value = work();
    if (isPromise(value)) Promise.resolve(value).then(next).then(undefined, fail);
    else next(value);
  } catch (error) {
    fail(error);
  }
}

/** What `work` gives for each item, in order. All are started at once. */
export function all<T, U>(items: readonly T[], work: (item: T, at: number) => Eventually<U>): Eventually<U[]> {
  const outcomes: Eventually<U>[] = [];
  try {
    for (const [at, item] of items.entries()) outcomes.push(work(item, at));
  } catch (error) {
    // Those that are pending must not be left unhandled.
    void Promise.allSettled(outcomes.filter(isPromise));
    throw error;
  }
  return outcomes.some(isPromise) ? Promise.all(outcomes.map(async (outcome) => outcome)) : (outcomes as U[]);
}

/** Ignores a value from user code. If it is a promise, its rejection is handled, so it cannot end the process. */
export function ignoreRejection(value: unknown): void {
  if (isPromise(value)) value.then(undefined, () => undefined);
}
