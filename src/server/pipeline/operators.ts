import { isObservable, Observable, type Observer, throwError } from 'rxjs';
import type { McpOperator } from '../../definitions/call.js';
import { arrayOf, checkOptions, FUNCTION } from '../../protocol/checks.js';
import { ignoreRejection } from '../../protocol/eventually.js';
import { isObject, quote } from '../../protocol/json.js';
import { isResponse, type ServerMessage } from '../../protocol/messages.js';
import { type ServerCall, serverCall, type Stage } from '../execution.js';
import { combinedHooks } from '../operator-hooks.js';
import { subscribeSafely } from './safe-teardown.js';

/** An operator's first argument. `stage` runs the same inner pipeline for another call. A piped source lacks it. */
export type Source = Observable<ServerMessage> & { readonly stage?: Stage };

/** Wraps a stage in operators, the first innermost. */
export function withOperators(stage: Stage, operators: readonly McpOperator[] = []): Stage {
  // The innermost stage is called for each subscription, so it reads `call.params` anew. Each operator is called once.
  return operators.reduce<Stage>(
    (inner, operator, index) => (call) => apply(operator, sourceOf(inner, call, index > 0), call),
    stage,
  );
}

/**
 * Makes one operator of several, which behave as in a server's own list: the first is nearest the tool, and each one's
 * function is called once, when its stream is first subscribed.
 */
export function compose(...operators: McpOperator[]): McpOperator {
  checkOptions('compose', { operators }, { operators: arrayOf(FUNCTION) });
  const composed: McpOperator = (source: Source, given) => {
    const outer = serverCall(given);
    const inner: Stage = (call) => (call === outer ? source : stageOf(source)(call));
    return sourceOf(withOperators(inner, operators), outer, true);
  };
  return Object.assign(composed, combinedHooks(operators));
}

/** The stage behind a source. */
export function stageOf(source: Source): Stage {
  if (source.stage) return source.stage;
  throw new TypeError(
    'around: next(params) cannot reach through source.pipe(). Combine the operators with compose(), or list them.',
  );
}

/** If an operator throws, its stream fails, so that the operators outside it see the error. */
function apply(operator: McpOperator, source: Source, call: ServerCall): Observable<ServerMessage> {
  try {
    const stream = operator(source, call);
    if (isObservable(stream)) return stream;
    ignoreRejection(stream);
    throw new TypeError(
      `An operator returned ${quote(stream)}, not an Observable. List log(), not log; answer with ` +
        'of(respond(call, result)); and wrap an async function in around().',
    );
  } catch (error) {
    return throwError(() => error);
  }
}

/** A stage as a lazy stream that withdraws its open questions before it ends, and whose teardown cannot throw. */
function sourceOf(stage: Stage, call: ServerCall, memoize: boolean): Source {
  const { execution } = call;
  let stream: Observable<ServerMessage> | undefined;
  const source = new Observable<ServerMessage>((subscriber) => {
    if (execution.pendingTeardown) return subscriber.complete(); // The response is sent, so nothing more may start.
    const observer: Observer<ServerMessage> = {
      next(message) {
        if (isObject(message) && isResponse(message)) {
          execution.questions?.withdrawAt(subscriber);
          (execution.respondedSources ??= []).push(subscriber);
        } else if (execution.questions?.passes(message, subscriber) === false) return;
        execution.guard(() => subscriber.next(message));
      },
      error(error) {
        execution.questions?.withdrawAt(subscriber);
        execution.fail(subscriber, error);
      },
      complete() {
        execution.questions?.withdrawAt(subscriber);
        execution.guard(() => subscriber.complete());
      },
    };
    subscribeSafely(
      memoize ? (stream ??= stage(call)) : stage(call),
      observer,
      (stop) => subscriber.add(stop),
      execution.report,
    );
  }) as Observable<ServerMessage> & { stage: Stage };
  source.stage = (other) => sourceOf(stage, other, memoize);
  return source;
}
