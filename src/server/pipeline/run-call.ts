import { noop } from 'rxjs';
import type { McpCall } from '../../definitions/call.js';
import { CANCELLED, McpError } from '../../protocol/errors.js';
import { andThen, attempt, type Eventually } from '../../protocol/eventually.js';
import { META, metaOf, type ServerMessage } from '../../protocol/messages.js';
import { DEFINITION_METHODS } from '../../protocol/revisions.js';
import type { BackgroundTask } from '../call-state.js';
import { Execution, type Stage } from '../execution.js';
import { targetsOf } from '../methods/dispatch.js';
import type { Served } from '../methods/method.js';
import { Continuation } from '../questions/continuation.js';
import type { ParkedCalls } from '../questions/parked-calls.js';
import { Replay } from '../questions/replay.js';
import type { Seal } from '../questions/seal.js';
import { authorize } from '../scopes.js';
import { responseFor } from './errors.js';
import type { Responder } from './responder.js';
import { runToResponse } from './run-to-response.js';

/** The parts of a server that run a call. */
export interface Engine {
  readonly served: Served;
  /** The server's operators around the dispatch to the method. */
  readonly pipeline: Stage;
  readonly seal: Seal;
  readonly parked: ParkedCalls<Continuation>;
}

/** Authorizes a request, and runs its call, or continues the parked call that it answers. `task` resumes a stored task. */
export function runCall({ served, pipeline, seal, parked }: Engine, responder: Responder, task?: BackgroundTask): void {
  const { subscriber } = responder;
  const request = withListedName(responder.request, served);
  const execution = new Execution(served, request);
  const send = (message: ServerMessage): void => responder.send(message, execution);
  const start = (): Eventually<void> => {
    if (subscriber.closed) return;
    if (execution.revision.sessions || !DEFINITION_METHODS.has(request.method)) {
      return runToResponse(pipeline(execution.call), execution, subscriber, send);
    }
    const replay = (execution.replay = new Replay(seal, request));
    return andThen(parked.ticketIn(request.params.requestState, replay), (ticket) => {
      if (subscriber.closed) return;
      if (metaOf(request.params)[META.cancel] === true) {
        if (ticket !== undefined) parked.find(ticket, replay).cancel();
        throw new McpError(CANCELLED, 'The call was cancelled.');
      }
      if (ticket !== undefined) return followUp(ticket, replay);
      execution.task = task;
      if (task) replay.restore(task.checkpoints);
      new Continuation(execution, replay, parked).start(pipeline(execution.call), responder);
    });
  };
  const followUp = (ticket: string, replay: Replay): Eventually<void> => {
    const call = parked.find(ticket, replay);
    const { definition } = call.execution;
    // This request may have another token, so it needs the scopes too.
    return andThen(authorize(execution, definition ? [definition] : []), () =>
      call.resume(responder, replay.responses),
    );
  };
  const refuse = (error: unknown): void => send(responseFor(error, execution));
  attempt(() => andThen(authorize(execution, targetsOf(served, execution)), start), noop, refuse);
}

/** The request, or a copy with the listed name if it names an extension's tool by an alias. */
function withListedName(request: McpCall, { options: { extensions }, tools }: Served): McpCall {
  if (!extensions || request.method !== 'tools/call') return request;
  for (const extension of extensions) {
    const name = extension.listedName?.(request);
    if (name === undefined || tools.mayHold(request.params.name, extension.tools)) continue;
    return { ...request, name, params: { ...request.params, name } };
  }
  return request;
}
