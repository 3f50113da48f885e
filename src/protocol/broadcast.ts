import { noop, Observable, type Observer, type OperatorFunction, Subject } from 'rxjs';
import { attempt } from './eventually.js';

/** A Subject for users to subscribe to. An error that a subscriber throws is reported, and affects no other. */
export class Broadcast<T> {
  private readonly subject = new Subject<T>();
  readonly values$: Observable<T>;

  constructor(private readonly report: (error: unknown) => void) {
    this.values$ = guarded(this.subject, report);
  }

  get observed(): boolean {
    return this.subject.observed;
  }

  next(value: T): void {
    try {
      this.subject.next(value);
    } catch (error) {
      this.report(error); // A subscriber's teardown threw.
    }
  }
}

/**
 * The same stream, whose subscribers may throw or reject, also behind its `pipe`. RxJS would throw such an error again
 * on a timer, which ends the process.
 */
export function guarded<T>(source: Observable<T>, report: (error: unknown) => void): Observable<T> {
  const safely =
    <V>(handler: ((value: V) => unknown) | null | undefined, observer: unknown) =>
    (value?: V): void =>
      attempt(() => handler?.call(observer, value!), noop, report);
  const plain = new Observable<T>((subscriber) => source.subscribe(subscriber));
  return Object.assign(plain, {
    pipe: (...operators: OperatorFunction<unknown, unknown>[]) =>
      guarded(
        operators.reduce<Observable<unknown>>((stream, operator) => operator(stream), source),
        report,
      ),
    subscribe(given?: Partial<Observer<T>> | Observer<T>['next'], error?: Observer<T>['error'], complete?: () => void) {
      // An operator's own subscriber passes its errors down its stream.
      if (given && 'unsubscribe' in given) return source.subscribe(given as Observer<T>);
      const observer = typeof given === 'object' && given ? given : { next: given, error, complete };
      return source.subscribe({
        next: safely(observer.next, observer),
        error: safely(observer.error ?? report, observer),
        complete: safely<void>(observer.complete, observer),
      });
    },
  });
}
