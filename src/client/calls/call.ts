import { catchError, concat, defer, finalize, map, mergeMap, type Observable, of } from 'rxjs';
import { type Fields, quote } from '../../protocol/json.js';
import { isResponse, META, metaOf, type RequestId, type ServerMessage } from '../../protocol/messages.js';
import { after } from '../../protocol/time.js';
import type { Connector } from '../connection/connector.js';
import { type OutgoingRequest, related } from '../connection/outgoing.js';
import { ConnectionError, ErrorResponse, withMayHaveRun } from '../errors.js';
import type { HeaderParams } from './header-params.js';
import { answerAll, questionsIn } from './input-requests.js';
import { followTask } from './tasks.js';

/** Without a limit, a question that changes in every round would be asked forever. */
const MAX_ROUNDS = 100;
/** The delay before the next round when the server has asked no question, and only needs more time. */
const IDLE_ROUND_MS = 250;

/**
 * A call as one stream, whichever requests carry it. An `input_required` result is replaced by its questions and the
 * follow-up request, and a task's handle by the task's messages. The response has `id`.
 */
export function sendCall(
  connector: Connector,
  headerParams: HeaderParams,
  call: OutgoingRequest,
  id: RequestId,
): Observable<ServerMessage> {
  const errorAsResponse = catchError<ServerMessage, Observable<ServerMessage>>((error: unknown) => {
    if (error instanceof ErrorResponse) return of<ServerMessage>({ jsonrpc: '2.0', id, error: error.error });
    throw error;
  });
  // A session on stdio or SSE has no rounds, tasks or expiry. Most of a gateway's calls take this path.
  const { ready } = connector;
  if (ready?.revision.sessions && ready.transport.kind !== 'http' && call.id === id)
    return ready.request(call).pipe(errorAsResponse);

  const { onQuestion: defaultHandler, limits } = connector.settings;
  const { progressToken = call.id, onQuestion = defaultHandler } = call;

  const send = (request: OutgoingRequest, round: number): Observable<ServerMessage> =>
    connector
      .send((connection) => headerParams.request(connection, request))
      .pipe(
        errorAsResponse,
        mergeMap((message) => {
          if (!isResponse(message) || !message.result) return of(message);
          return rest(message.result, round)?.pipe(catchError(rethrowStarted)) ?? of({ ...message, id });
        }),
      );

  /** The rest of the call after a result, unless that result is the call's own. */
  const rest = (result: Fields, round: number): Observable<ServerMessage> | undefined => {
    const type = result.resultType ?? 'complete';
    if (type === 'input_required') return call.rounds === false ? undefined : followUp(result, round);
    if (type === 'task') {
      return call.tasks === false
        ? undefined
        : followTask(connector, { ...call, id, progressToken, onQuestion }, result);
    }
    if (type === 'complete' || connector.current?.revision.sessions) return undefined;
    throw new ConnectionError('malformed', `The server sent the unknown resultType ${quote(type)}.`);
  };

  const followUp = (result: Fields, round: number): Observable<ServerMessage> => {
    const params = { ...call.params, requestState: result.requestState ?? undefined, inputResponses: undefined };
    let parked = metaOf(result)[META.parked] === true;
    const sendAnswers = (inputResponses: Fields | undefined): Observable<ServerMessage> => {
      parked = false;
      return send({ ...call, id: undefined, progressToken, params: { ...params, inputResponses } }, round + 1);
    };
    return defer(() => {
      if (round === MAX_ROUNDS) {
        const advice = 'An mcp-rx tool should make what varies in a question in remember().';
        throw new Error(`The call still needs input after ${round} rounds. ${advice}`);
      }
      const questions = questionsIn(result, limits.questions);
      const idle$ = after(round === 1 ? 0 : IDLE_ROUND_MS).pipe(map(() => undefined));
      const answers$: Observable<Fields | undefined> = questions.length > 0 ? answerAll(questions, onQuestion) : idle$;
      return concat(questions, answers$.pipe(mergeMap(sendAnswers)));
    }).pipe(finalize(() => parked && cancelParked(params)));
  };

  /** Cancels a call that an mcp-rx server has parked, so that it releases its locks before its question times out. */
  const cancelParked = (params: Fields): void => {
    const { current } = connector;
    const request = { ...related(call, call.method, params), meta: { ...call.meta, [META.cancel]: true } };
    void current?.inBackground(defer(() => headerParams.request(current, request)));
  };

  return send(call, 1);
}

/** Once the server has responded, the call has started, whatever becomes of a later request. */
function rethrowStarted(error: unknown): never {
  throw withMayHaveRun(error, true);
}
