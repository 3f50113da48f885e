import { type Observable, type Observer, type Subscription, timer } from 'rxjs';
import { isObject, quote } from '../../protocol/json.js';
import { isResponse, type ServerMessage, type ServerResponse } from '../../protocol/messages.js';
import type { Execution } from '../execution.js';
import type { Sink } from '../questions/open-questions.js';
import { internalError, isExpected, responseFor } from './errors.js';
import { subscribeSafely } from './safe-teardown.js';

/**
 * Subscribes to a call's pipeline. Whatever the operators emit, `send` gets valid messages and then exactly one response.
 * Unsubscribing `lifetime` before that cancels the call.
 */
export function runToResponse(
  pipeline: Observable<ServerMessage>,
  execution: Execution,
  lifetime: Subscription,
  send: (message: ServerMessage) => void,
): void {
  let unsubscribe: () => void;
  let responded = false;
  let fallback: Subscription | undefined;
  // A cancelled call has no stream left, so the withdrawals of its questions go on the session's stream.
  const client: Sink = {
    next: (message) => (lifetime.closed ? execution.peer.session?.send(message) : send(message)),
  };
  const stop = (): void => {
    execution.questions?.withdrawAt(client);
    unsubscribe();
    execution.releaseTask?.();
  };
  const fail = (response: () => ServerResponse): void => {
    responded = true;
    stop();
    send(response());
  };
  /** Tears down after the response. Each operator that saw the response gets `complete` first. */
  const tearDown = (): void => {
    if (execution.pendingTeardown !== tearDown) return;
    fallback?.unsubscribe();
    for (const source of execution.respondedSources ?? []) execution.guard(() => source.complete());
    stop();
    execution.pendingTeardown = undefined;
  };
  const respond = (response: ServerResponse): void => {
    execution.questions?.withdrawAt(client);
    responded = true;
    execution.pendingTeardown = tearDown;
    const { completing } = execution;
    send(response);
    if (completing || execution.pendingTeardown !== tearDown) return;
    // An operator that emitted the response may never complete. The timer is for virtual time, which runs no microtask.
    fallback = timer(0).subscribe(tearDown);
    queueMicrotask(tearDown);
  };

  const observer: Observer<ServerMessage> = {
    next(message) {
      if (responded) return;
      if (!isMessage(message)) {
        const error = new TypeError(`An operator emitted ${quote(message)}, which is no JSON-RPC message.`);
        fail(() => internalError(error, execution));
      } else if (isResponse(message)) respond(message);
      else if (execution.questions?.passes(message, client) !== false) client.next(message);
    },
    error(error) {
      if (!responded) return fail(() => responseFor(error, execution));
      if (!isExpected(error)) execution.report(error);
      tearDown();
    },
    complete() {
      if (responded) return tearDown();
      const error = new Error('A call ended without a response. An operator such as take() or filter() dropped it.');
      fail(() => internalError(error, execution));
    },
  };
  const started = (stopper: () => void): void => {
    unsubscribe = stopper;
    lifetime.add(() => responded || stop());
  };
  subscribeSafely(pipeline, observer, started, execution.report);
}

function isMessage(value: unknown): boolean {
  return isObject(value) && (typeof value.method === 'string' || isObject(value.result ?? value.error));
}
