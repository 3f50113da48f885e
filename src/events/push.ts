import { callState, type Context, InvalidArgumentsError, McpError, ToolError } from 'mcp-rx';
import {
  asyncScheduler,
  catchError,
  concat,
  defer,
  EMPTY,
  endWith,
  expand,
  filter,
  ignoreElements,
  map,
  merge,
  NEVER,
  type Observable,
  of,
  repeat,
  skip,
  startWith,
  switchMap,
  take,
  takeUntil,
  tap,
  throwIfEmpty,
} from 'rxjs';
import { INTERNAL_ERROR } from '../protocol/errors.js';
import {
  ACTIVE,
  DEFAULT_HEARTBEAT_MS,
  EVENT,
  EVENT_ERROR,
  HEARTBEAT,
  TERMINATED,
  UNSUPPORTED,
  withCursors,
} from '../common/events.js';
import { type ErrorObject, META } from '../protocol/messages.js';
import { after } from '../protocol/time.js';
import { retryWithBackOff } from '../common/timing.js';
import { checkAccess, checkExpiry, openReader, type Provider, type SubscriptionParams } from './access.js';
import { deferred } from './publish.js';
import type { Page, Reader } from './reader.js';

const HEARTBEAT_MS = { least: 1000, usual: DEFAULT_HEARTBEAT_MS, most: 60_000 };

/** `events/stream`: sends a subscription's events as notifications, and emits the result when the server ends it. */
export function push(
  providers: readonly Provider[],
  closed$: Observable<unknown>,
  params: SubscriptionParams & { readonly heartbeatMs?: number },
  context: Context,
): Observable<object> {
  const { call, mcp, auth } = context;
  const _meta = { [META.subscriptionId]: call.id };
  const heartbeatMs = Math.min(
    Math.max(params.heartbeatMs ?? HEARTBEAT_MS.usual, HEARTBEAT_MS.least),
    HEARTBEAT_MS.most,
  );
  const openedAt = asyncScheduler.now();
  let sentAt = openedAt;
  /** The position after all that has been sent. */
  let cursor = params.cursor ?? null;
  /** It is set once the subscription has been confirmed. */
  let active: Reader | undefined;

  function notify(method: string, fields: object): void {
    sentAt = asyncScheduler.now();
    mcp.notify(method, { ...fields, _meta });
  }

  /** Sends a page. If the client is behind, it returns an Observable that sends the rest at the client's pace. */
  function send(page: Page, reader: Reader): Observable<unknown> | undefined {
    let sent = 0;
    checkAccess(reader.type, call);
    if (!active || page.truncated) {
      cursor = page.events.length === 0 ? page.cursor : (page.start ?? cursor);
      notify(ACTIVE, { cursor, truncated: page.truncated === true, heartbeatMs });
    }
    active = reader;
    const events = withCursors(page, cursor);
    const sendMore = (): Observable<unknown> | undefined => {
      for (; sent < events.length; sent++) {
        const caughtUp$ = call.peer?.backPressure?.();
        if (caughtUp$)
          return caughtUp$.pipe(
            take(1),
            tap(() => checkAccess(reader.type, call)),
          );
        cursor = events[sent]!.cursor ?? null;
        notify(EVENT, events[sent]!);
      }
      cursor = page.cursor;
      return undefined;
    };
    return sendMore()?.pipe(expand(() => sendMore() ?? EMPTY));
  }

  /** While the client is behind, nothing is read for it. Its place is its cursor, so it needs no buffer. */
  const follow = (reader: Reader): Observable<unknown> =>
    defer(() => reader.follow(cursor)).pipe(
      map((page) => send(page, reader)),
      filter(Boolean),
      take(1),
      throwIfEmpty(() => new ToolError(`The source of ${reader.type.owner} has ended.`)),
      switchMap((rest$) => rest$),
      repeat(),
    );

  // A new list may have removed the type, or changed its scopes, schema or filter.
  const events$ = merge(...providers.map(({ catalog }) => catalog.index$.pipe(skip(1)))).pipe(
    startWith(undefined),
    switchMap(() => deferred(() => openReader(providers, 'push', params, context, openedAt)).pipe(switchMap(follow))),
    retryWithBackOff((ms, error, failures) => {
      if (!active || terminationOf(error)) throw error;
      const expected = error instanceof McpError || error instanceof ToolError;
      if (!expected && failures === 1) callState(call).report(error);
      if (!call.peer?.backPressure?.())
        notify(EVENT_ERROR, { error: { code: INTERNAL_ERROR, message: expected ? error.message : 'Internal error' } });
      return after(ms);
    }),
  );

  const heartbeats$ = defer(() => after(Math.max(1, sentAt + heartbeatMs - asyncScheduler.now()))).pipe(
    tap(() => {
      if (asyncScheduler.now() - sentAt < heartbeatMs) return;
      sentAt = asyncScheduler.now();
      if (active) checkAccess(active.type, call);
      if (active && !call.peer?.backPressure?.()) notify(HEARTBEAT, { cursor });
    }),
    repeat(),
  );

  checkExpiry(call);
  // These end the stream without `terminated`, so that the client resumes: on another instance, or with a new token.
  const shutdown$ = (call.peer?.announcements?.(call) ?? NEVER).pipe(ignoreElements(), endWith(true));
  const ended$ = merge(closed$, shutdown$, after((auth?.expiresAt ?? Infinity) - openedAt));
  const stream$ = merge(events$, heartbeats$).pipe(
    ignoreElements(),
    takeUntil(ended$),
    catchError((cause: unknown) => {
      const error = active && terminationOf(cause);
      if (!error) throw cause;
      notify(TERMINATED, { error });
      return EMPTY;
    }),
  );
  return concat(stream$, of({ _meta }));
}

/** The error that ends an active subscription. After any other, the server retries. */
function terminationOf(error: unknown): ErrorObject | undefined {
  if (error instanceof InvalidArgumentsError)
    return { code: UNSUPPORTED, message: error.message, data: { feature: 'inputSchema', reason: 'schema_changed' } };
  if (!(error instanceof McpError) || error.code === INTERNAL_ERROR) return undefined;
  return { code: error.code, message: error.message, data: error.data };
}
