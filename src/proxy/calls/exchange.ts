import {
  callState,
  type Context,
  isLog,
  isProgress,
  isResponse,
  type McpCall,
  type ServerMessage,
  type ServerNotification,
  type ServerResponse,
} from 'mcp-rx';
import { defer, finalize, Observable } from 'rxjs';
import { MISSING_CAPABILITY } from '../../protocol/errors.js';
import { type Fields, isObject } from '../../protocol/json.js';
import { isLoggingLevel } from '../../protocol/logging.js';
import { nameOf, TASKS } from '../../protocol/messages.js';
import { alarm } from '../../protocol/time.js';
import { capabilitiesFor } from '../connections/caller.js';
import type { Route } from '../connections/connections.js';
import type { PendingCall } from '../connections/pending-calls.js';
import { failureFor, metaToPass, outage } from './outcome.js';

/** One call on one connection. It emits the response, or fails after `silenceMs` with no message and no open question. */
export function exchange(
  route: Route,
  params: Fields,
  context: Context,
  ask: PendingCall['ask'],
): Observable<ServerResponse> {
  const { connection } = route;
  const { settings, reporter } = connection.host;
  const { name, limits } = settings;
  const { call } = context;
  return new Observable((subscriber) => {
    if (connection.state === 'crash-looping') throw outage(name, 'is down, and will be started again shortly.', false);

    /** Reports `error` in a `failed` event, and fails the call with `forCaller`, which has less detail. */
    const fail = (error: Error, forCaller = error): void => {
      const { id, method, name, auth, sessionId } = call;
      reporter.emit({ type: 'failed', error, call: { id, method, name, subject: auth?.subject, sessionId } });
      subscriber.error(forCaller);
    };
    let stopTimer: (() => void) | undefined;
    const restartTimer = (): void => {
      stopTimer?.();
      if (pending.openQuestions > 0 || subscriber.closed) return;
      stopTimer = alarm(limits.silenceMs, () =>
        fail(outage(name, `sent nothing for ${limits.silenceMs} ms.`, true, { reason: 'deadline' })),
      );
    };
    const countQuestion = (change: number): void => {
      pending.openQuestions += change;
      restartTimer();
    };
    const pending: PendingCall = {
      call,
      openQuestions: 0,
      notify(message) {
        restartTimer();
        relay(message, context);
      },
      ask: (question) =>
        defer(() => {
          countQuestion(1);
          return ask(question).pipe(finalize(() => countQuestion(-1)));
        }),
    };

    let responded = false;
    const send = (asTask: boolean): void => {
      if (subscriber.closed) return;
      const sending = request(route, params, pending, asTask).subscribe({
        next(message) {
          // Any other notification would pass for the gateway's own. List and resource changes have their own streams.
          if (isProgress(message) || isLog(message)) pending.notify(message);
          if (!isResponse(message)) return;
          // Tasks are not offered at first, since a task's logs and progress are lost. This error means that the call has not run.
          if (!asTask && needsTasks(message)) return send(true);
          responded = true;
          connection.resetBackOff();
          subscriber.next(message);
          subscriber.complete();
        },
        error: (error: Error) => fail(error, failureFor(name, error)),
      });
      subscriber.add(sending);
    };

    subscriber.add(connection.calls.add(pending));
    subscriber.add(() => {
      stopTimer?.();
      if (!responded) connection.requestHealthCheck();
    });
    restartTimer();
    const ready = connection.ready ?? connection.subscriptions.acknowledged;
    if (ready) void ready.then(() => send(false));
    else send(false);
  });
}

/** It asks for progress even if the caller wants none, since progress shows that a long call is alive. */
function request(
  { connection, credentials }: Route,
  given: Fields,
  pending: PendingCall,
  asTask: boolean,
): Observable<ServerMessage> {
  const { client, server, host } = connection;
  const { call } = pending;
  const { id, method, locals } = call;
  const declared = server?.sessions ? undefined : capabilitiesFor(host.settings, call);
  const capabilities = asTask ? { ...declared, extensions: { ...declared?.extensions, [TASKS]: {} } } : declared;
  const options = { onQuestion: pending.ask, headers: credentials?.headers, capabilities };
  const _meta = metaToPass(call.params._meta);
  const params = _meta ? { ...given, _meta } : given;
  const { outbound } = callState(call);
  if (!outbound) return client.call(method, params, options);
  const { protocolVersion } = server ?? call;
  const name = nameOf(method, params);
  const sent: McpCall = { id, method, params, name, protocolVersion, client: { capabilities: {} }, locals };
  const messages$ = defer(() => client.call(method, sent.params, options));
  return outbound(messages$, sent);
}

function needsTasks({ error }: ServerResponse): boolean {
  const required = error?.code === MISSING_CAPABILITY && isObject(error.data) && error.data.requiredCapabilities;
  return isObject(required) && isObject(required.extensions) && TASKS in required.extensions;
}

/** Sends an upstream's progress or log on to the caller, under the caller's own token. */
function relay({ params = {} }: ServerNotification, { mcp }: Context): void {
  const { level, data, logger, progress, total, message } = params;
  const text = (value: unknown): string | undefined => (typeof value === 'string' ? value : undefined);
  if (typeof progress === 'number') mcp.progress(progress, total as number, text(message));
  else if (isLoggingLevel(level)) mcp.log(level, data, text(logger));
}
