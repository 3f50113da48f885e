import { catchError, defer, from, isObservable, map, NEVER, type Observable, of, take } from 'rxjs';
import type { QuestionHandler } from 'mcp-rx/client';
import { McpError, messageOf } from '../protocol/errors.js';
import { REFUSED } from '../common/errors.js';
import type { Answer, ErrorObject, ServerQuestion } from '../protocol/messages.js';
import type { Rule } from '../protocol/checks.js';
import { isPromise } from '../protocol/eventually.js';
import { isObject } from '../protocol/json.js';

/** A result; an `Error`, with which the client refuses; or an Observable or a Promise of one, for a later answer. */
export type ScriptedAnswer = object | Error | Observable<object> | Promise<object>;

/** The client's answers in the order of the questions, or a function that is given each question. */
export type Answers = readonly ScriptedAnswer[] | ((question: ServerQuestion) => ScriptedAnswer | undefined);

type Answerer = (question: ServerQuestion) => Observable<Answer>;

export const ANSWERS: Rule = [
  (value) => Array.isArray(value) || typeof value === 'function',
  'an array of answers, or a function from a question to its answer',
];

/** A script in its form as a function. A list keeps its place from one question to the next. */
export function reader(script: Answers = []): (question: ServerQuestion) => ScriptedAnswer | undefined {
  let asked = 0;
  return typeof script === 'function' ? script : () => script[asked++];
}

/** Plays a script. A question that it has no answer to is left open. */
export function answerer(script?: Answers): Answerer {
  const read = reader(script);
  return (question) =>
    defer((): Observable<unknown> => {
      const answer = read(question);
      if (answer === undefined) return NEVER;
      return isObservable(answer) ? answer : isPromise(answer) ? from(answer) : of(answer);
    }).pipe(
      take(1),
      map((result) => (result instanceof Error ? refusal(result) : { result })),
      catchError((error) => of(refusal(error))),
    );
}

/** A script as the client's `onQuestion`. */
export function handlerOf(script?: Answers): QuestionHandler {
  const answer = answerer(script);
  return (question) =>
    answer(question).pipe(
      map(({ result, error }) => {
        if (error) throw new McpError((error as ErrorObject).code, messageOf(error));
        return result as object;
      }),
    );
}

/** What `node:assert`, Vitest and Chai throw, or Jest does. */
export function isAssertion(error: unknown): boolean {
  return isObject(error) && (error.name === 'AssertionError' || 'matcherResult' in error);
}

function refusal(error: unknown): Answer {
  return { error: { code: error instanceof McpError ? error.code : REFUSED, message: messageOf(error) } };
}
