import { fromEvent, lastValueFrom, map, NEVER, type Observable, Subject, takeUntil, tap, toArray } from 'rxjs';
import { McpError } from '../protocol/errors.js';
import { parseResult } from '../protocol/integers.js';
import { type Fields, isObject, stringifyJson, withoutUndefined } from '../protocol/json.js';
import {
  isLog,
  isProgress,
  isQuestion,
  isResponse,
  type LogNotification,
  type ProgressNotification,
  type ServerMessage,
  type ServerQuestion,
  type ServerResponse,
} from '../protocol/messages.js';
import type { CallToolResult } from '../protocol/types.js';
import { type Answerer, answerer, type Answers } from './answers.js';

/** All that a client saw of one call to a tool. */
export interface ToolReport<Result = CallToolResult> {
  readonly result: Result;
  readonly progress: Omit<ProgressNotification['params'], 'progressToken'>[];
  readonly logs: LogNotification['params'][];
  readonly questions: Pick<ServerQuestion, 'method' | 'params'>[];
  /** From `callTool(server, …)`: the unexpected error that the result masks. A client never sees it. */
  readonly cause?: unknown;
}

/**
 * Runs a call to its end. It rejects at an unanswered question, which would otherwise wait ten minutes. It also rejects
 * when an assertion fails in `answers`, which would otherwise look like the client's refusal.
 */
export async function report(
  call: (answers: Answerer) => Observable<ServerMessage>,
  answers: Answers | undefined,
  signal?: AbortSignal,
): Promise<ToolReport<Fields>> {
  signal?.throwIfAborted();
  const aborted$ = signal ? fromEvent(signal, 'abort').pipe(map(() => signal.throwIfAborted())) : NEVER;
  const failed$ = new Subject<never>();
  const answer = answerer(answers, ({ method, params }) => {
    const asked = `${method} ${JSON.stringify(params)}`;
    failed$.error(new Error(`The server asked ${asked}, and the answers option has no answer to it.`));
  });
  const messages = await lastValueFrom(
    call((question) => answer(question).pipe(tap({ error: (it) => isAssertion(it) && failed$.error(it) }))).pipe(
      takeUntil(failed$),
      takeUntil(aborted$),
      map(asReceived),
      toArray(),
    ),
  );
  const progress = messages.filter(isProgress).map(({ params }) => ({ ...params, progressToken: undefined }));
  return {
    result: resultOf(messages.find(isResponse)),
    progress: progress.map(withoutUndefined) as ToolReport['progress'],
    logs: messages.filter(isLog).map(({ params }) => params),
    questions: messages.filter(isQuestion).map(({ method, params }) => ({ method, params })),
  };
}

export function resultOf(response: ServerResponse | undefined): Fields {
  if (!response) throw new Error('The call ended without a response.');
  if (response.error) throw new McpError(response.error.code, response.error.message, response.error.data);
  return response.result;
}

/**
 * Copies a message through JSON, as a client receives it. A Date becomes text, and later mutations do not show. An
 * operator's own stream may hold a value that JSON cannot carry, which is returned unchanged.
 */
export function asReceived<T>(message: T): T {
  try {
    return isObject(message) ? (parseResult(stringifyJson(message)) as T) : message;
  } catch {
    return message;
  }
}

/** Recognizes the errors of `node:assert`, Vitest, Chai and Jest. */
function isAssertion(error: unknown): boolean {
  return isObject(error) && (error.name === 'AssertionError' || 'matcherResult' in error);
}
