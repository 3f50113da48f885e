import { finalize, first, ignoreElements, merge, mergeMap, type Observable, race, Subject, takeWhile } from 'rxjs';
import { CANCELLED } from '../../protocol/errors.js';
import { type Fields, isObject, quote } from '../../protocol/json.js';
import {
  CANCELLATION,
  errorResponse,
  isResponse,
  notification,
  PROGRESS,
  type RequestId,
  respond,
  type ServerMessage,
  type ServerQuestion,
} from '../../protocol/messages.js';
import type { Connector } from '../connection/connector.js';
import { type OutgoingRequest, related } from '../connection/outgoing.js';
import { ConnectionError } from '../errors.js';
import { toErrorObject } from '../transports/parse.js';
import { answerAll, questionsIn } from './input-requests.js';
import { statesOf, withRetries } from './task-states.js';

const MAX_TOTAL_QUESTIONS = 10_000;

/**
 * Follows a task to its end, as the stream of an ordinary call: a new status message is progress, an input request is
 * a question, and the outcome is the response. Unsubscribing before that cancels the task.
 */
export function followTask(
  connector: Connector,
  call: OutgoingRequest & { readonly id: RequestId },
  handle: Fields,
): Observable<ServerMessage> {
  const { taskId } = handle;
  if (typeof taskId !== 'string') throw new ConnectionError('malformed', 'The server sent a task with no taskId.');
  const { id, progressToken } = call;
  /** Answered questions stay in it, as a stale state may still list them. */
  const asked = new Set<string>();
  const openKeys$ = new Subject<Set<string>>();
  let lastStatus: unknown;
  let progress = 0;
  let finished = false;

  /** Emits the question. Then it sends the answer, or emits a cancellation if the task withdraws the question first. */
  const ask = (question: ServerQuestion): Observable<ServerMessage> => {
    if (asked.add(question.id).size > MAX_TOTAL_QUESTIONS) {
      throw new ConnectionError('too-large', `The task asked more than ${MAX_TOTAL_QUESTIONS} questions.`);
    }
    const withdrawn$ = openKeys$.pipe(first((keys) => !keys.has(question.id)));
    const outcome$ = race(answerAll([question], call.onQuestion), withdrawn$).pipe(
      mergeMap((outcome) => {
        if (!(outcome instanceof Set)) return update(outcome);
        asked.delete(question.id);
        return [notification(CANCELLATION, { requestId: question.id })];
      }),
    );
    return merge([question], outcome$);
  };

  const update = (inputResponses: Fields): Observable<never> =>
    withRetries(connector, related(call, 'tasks/update', { taskId, inputResponses })).pipe(ignoreElements());

  const messagesOf = (task: Fields): Observable<ServerMessage> | ServerMessage[] => {
    const { status, statusMessage: message } = task;
    if (task !== handle && status !== 'working' && status !== 'input_required') {
      const response = responseOf(task, id);
      finished = true;
      return [response];
    }
    const isProgress = typeof message === 'string' && message !== lastStatus && progressToken !== false;
    lastStatus = message;
    const questions = status === 'input_required' ? questionsIn(task, connector.settings.limits.questions) : [];
    openKeys$.next(new Set(questions.map((question) => question.id)));
    return merge(
      isProgress ? [notification(PROGRESS, { progressToken, progress: ++progress, message })] : [],
      ...questions.filter((question) => !asked.has(question.id)).map(ask),
    );
  };

  return statesOf(connector, call, handle).pipe(
    mergeMap(messagesOf),
    takeWhile((message) => !isResponse(message), true),
    finalize(() => {
      const { current } = connector;
      if (!finished) void current?.inBackground(current.result(related(call, 'tasks/cancel', { taskId })));
    }),
  );
}

function responseOf({ status, statusMessage, result, error }: Fields, id: RequestId): ServerMessage {
  if (status === 'completed' && isObject(result)) return respond({ id }, result);
  if (status === 'failed') return { jsonrpc: '2.0', id, error: toErrorObject(error ?? statusMessage) };
  if (status === 'cancelled') return errorResponse(id, CANCELLED, 'The task was cancelled.');
  const problem = status === 'completed' ? 'is completed, but has no result' : `has the status ${quote(status)}`;
  throw new ConnectionError('malformed', `The server's task ${problem}.`);
}
