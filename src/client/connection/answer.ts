import { catchError, defer, isObservable, map, type Observable, of, take, takeLast, tap, throwIfEmpty } from 'rxjs';
import { McpError, messageOf, METHOD_NOT_FOUND } from '../../protocol/errors.js';
import { REFUSED } from '../../common/errors.js';
import { isPromise } from '../../protocol/eventually.js';
import { quote } from '../../protocol/json.js';
import type { ErrorObject, ServerQuestion } from '../../protocol/messages.js';
import type { QuestionHandler } from '../options.js';

type Answer = { result: object; error?: undefined } | { error: ErrorObject; result?: undefined };

/** Runs a question's handler. Any failure becomes an error answer, so the stream itself never fails. */
export function answerTo(question: ServerQuestion, handler: QuestionHandler | undefined): Observable<Answer> {
  const controller = new AbortController();
  return defer((): Observable<unknown> | PromiseLike<unknown> => {
    if (!handler) {
      const method = quote(question.method);
      throw new McpError(METHOD_NOT_FOUND, `The client has no onQuestion, so it cannot answer ${method}.`);
    }
    const given = handler(question, { signal: controller.signal });
    return isObservable(given) || isPromise(given) ? given : of(given);
  }).pipe(
    take(1),
    tap({ unsubscribe: () => controller.abort() }),
    // The answer goes on after the completion, so a subscriber that then unsubscribes does not abort the signal.
    takeLast(1),
    throwIfEmpty(() => new Error('onQuestion ended with no answer.')),
    map((result) => {
      if (result === undefined) throw new TypeError('onQuestion returned nothing. Return the answer, or throw.');
      return { result: result as object };
    }),
    catchError((error: unknown) =>
      of({ error: { code: error instanceof McpError ? error.code : REFUSED, message: messageOf(error) } }),
    ),
  );
}
