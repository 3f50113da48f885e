import { type Context, type McpCall, McpError, type ServerQuestion, type ServerResponse } from 'mcp-rx';
import { catchError, defer, map, type Observable } from 'rxjs';
import { MISSING_CAPABILITY } from '../../protocol/errors.js';
import type { Fields } from '../../protocol/json.js';
import { asksOf } from '../connections/caller.js';
import type { Route } from '../connections/connections.js';
import type { Reporter } from '../reporter.js';
import type { Settings } from '../settings.js';
import { exchange } from './exchange.js';
import { resultFor } from './outcome.js';
import { questionFor, refusalOf } from './questions.js';

/** What a call needs of its upstream. */
export interface CallTarget {
  readonly settings: Settings;
  readonly reporter: Reporter;
  /** Subscribes to `work` on the caller's connection. `tool` is the upstream's own name of the tool that is called. */
  withConnection<T>(call: McpCall, work: (route: Route) => Observable<T>, tool?: string): Observable<T>;
}

/**
 * Sends a call to its upstream with these params, and emits the result. Progress, logs and questions go through the
 * context, as a local tool's do. Unsubscribing cancels the call.
 */
export function forward(upstream: CallTarget, params: Fields, context: Context): Observable<Fields> {
  const { call, mcp } = context;
  const { settings } = upstream;
  const tool = call.method === 'tools/call' ? (params.name as string) : undefined;
  /** Set when the caller lacks the capability for a question. It is thrown only if the upstream's call then fails. */
  let missingCapability: McpError | undefined;

  const ask = (asked: ServerQuestion, { connection }: Route): Observable<object> =>
    defer(() => {
      const { method, params } = questionFor(asked, asksOf(settings, call));
      // The questions of a 2026-07-28 upstream keep their keys.
      const key = (!connection.server?.sessions && asked.id) || undefined;
      return mcp.ask(method as 'roots/list', params, { key, timeoutMs: settings.limits.answerMs });
    }).pipe(
      catchError((error: unknown) => {
        const isMissing = error instanceof McpError && error.code === MISSING_CAPABILITY;
        // Servers ask for roots as they start, whichever call is pending.
        if (isMissing && asked.method !== 'roots/list') missingCapability ??= error;
        throw refusalOf(error);
      }),
    );
  const send = (route: Route): Observable<ServerResponse> =>
    exchange(route, params, context, (question) => ask(question, route));

  const result$ = upstream.withConnection(call, send, tool).pipe(
    map((response) => {
      const result = resultFor(call, settings.name, response);
      if (missingCapability && result.isError) throw missingCapability;
      return result;
    }),
    catchError((error: unknown) => {
      throw missingCapability ?? error;
    }),
  );
  // A completion cannot ask questions.
  const links = settings.accounts && call.method !== 'completion/complete';
  return links ? result$.pipe(settings.accounts.linkOnRefusal(context)) : result$;
}
