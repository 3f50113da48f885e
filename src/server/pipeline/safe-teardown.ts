import { Observable, type Observer } from 'rxjs';

/**
 * Subscribes to a user's Observable. `started` gets the function that unsubscribes, before the first value, so even a
 * synchronous source can be stopped. A teardown that throws is reported: RxJS would throw it at whoever ended the
 * stream, which may be a timer, or another caller's request.
 */
export function subscribeSafely<T>(
  source: Observable<T>,
  observer: Observer<T>,
  started: (stop: () => void) => void,
  report: (error: unknown) => void,
): void {
  new Observable<T>((subscriber) => {
    started(() => {
      try {
        subscriber.unsubscribe();
      } catch (error) {
        report(error);
      }
    });
    source.subscribe(subscriber);
  }).subscribe(observer);
}

/** The same stream, with a teardown that cannot throw. */
export function withSafeTeardown<T>(source: Observable<T>, report: (error: unknown) => void): Observable<T> {
  return new Observable((subscriber) => {
    const observer: Observer<T> = {
      next: (value) => subscriber.next(value),
      error: (error) => subscriber.error(error),
      complete: () => subscriber.complete(),
    };
    subscribeSafely(source, observer, (stop) => subscriber.add(stop), report);
  });
}
