import { catchError, defer, isObservable, map, NEVER, type Observable, of, switchMap, take } from 'rxjs';
import { REFUSED } from '../common/errors.js';
import { McpError, messageOf } from '../protocol/errors.js';
import { isPromise } from '../protocol/eventually.js';
import type { Answer, ServerQuestion } from '../protocol/messages.js';

/** A result; an `Error`, with which the client refuses; or an Observable or a Promise of one, for a later answer. */
type ScriptedAnswer = object | Error | Observable<object> | Promise<object>;

/** The client's answers in the order of the questions, or a function that is given each question. */
export type Answers = readonly ScriptedAnswer[] | ((question: ServerQuestion) => ScriptedAnswer | undefined);

/** Emits a question's result, or fails to refuse it. It fits both the `answers` option and a client's `onQuestion`. */
export type Answerer = (question: ServerQuestion) => Observable<object>;

/** Converts an array of answers to a function, which keeps its position from one question to the next. */
export function asFunction(answers: Answers = []): (question: ServerQuestion) => ScriptedAnswer | undefined {
  let asked = 0;
  return typeof answers === 'function' ? answers : () => answers[asked++];
}

/** A question that `answers` does not cover stays open, and is passed to `onUnanswered`. */
export function answerer(answers?: Answers, onUnanswered?: (question: ServerQuestion) => void): Answerer {
  const answerTo = asFunction(answers);
  return (question) =>
    defer((): Observable<unknown> | PromiseLike<unknown> => {
      const answer = answerTo(question);
      return isObservable(answer) || isPromise(answer) ? answer : of(answer);
    }).pipe(
      take(1),
      switchMap((answer) => {
        if (answer instanceof Error) throw answer;
        if (answer !== undefined) return of(answer as object);
        onUnanswered?.(question);
        return NEVER;
      }),
    );
}

/** Converts an answer to the `result` or `error` of a JSON-RPC response. */
export function asResponse(answer$: Observable<object>): Observable<Answer> {
  return answer$.pipe(
    map((result) => ({ result })),
    catchError((error) =>
      of({ error: { code: error instanceof McpError ? error.code : REFUSED, message: messageOf(error) } }),
    ),
  );
}
