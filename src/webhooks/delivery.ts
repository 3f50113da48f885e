import { type ExtensionHost, McpError, type ServerMessage } from 'mcp-rx';
import type { Cursor } from 'mcp-rx/events';
import {
  asyncScheduler,
  catchError,
  concat,
  defer,
  EMPTY,
  expand,
  filter,
  last,
  map,
  mergeMap,
  Observable,
  Subject,
  switchMap,
  take,
  tap,
  throwError,
  timer,
} from 'rxjs';
import { INTERNAL_ERROR } from '../protocol/errors.js';
import { type EventPage, pageOf, RESOURCE_EXHAUSTED } from '../common/events.js';
import { EVENT_STREAM } from '../protocol/messages.js';
import { after } from '../protocol/time.js';
import { retryWithBackOff } from '../common/timing.js';
import type { Progress, WebhookRequest } from './records.js';
import { type Fetch, messageId, type Outcome, post } from './sender.js';

/** How many of a subscription's messages may be unacknowledged. The others wait in the log. */
const WINDOW = 16;
/** The delays between a message's five attempts. */
const RETRY_MS = [1000, 10_000, 60_000, 300_000];
const GONE = 410;
const TOO_LARGE = 413;

export interface DeliveryHooks {
  readonly handle: ExtensionHost['handle'];
  readonly fetch: Fetch;
  checkpoint(this: void, progress: Progress): void;
  /** The server has ended the subscription, and has tried to tell the endpoint. */
  terminated(this: void): void;
}

/**
 * Delivers one subscription until it is unsubscribed from. It reads an `events/stream` in the subscriber's name, so the
 * server's operators and access checks apply. Each value of `requests$` is a refresh, which reopens that stream.
 */
export function deliver(
  subscriptionId: string,
  requests$: Observable<WebhookRequest>,
  progress: Progress,
  { handle, fetch, checkpoint, terminated }: DeliveryHooks,
): Observable<unknown> {
  /** The position before each unacknowledged message, oldest first. */
  const pending = new Set<{ readonly before: Cursor }>();
  const settled$ = new Subject<void>();
  let request: WebhookRequest;
  let readTo = progress.cursor;
  let acknowledged = 0;

  const watermark = (): Cursor => (pending.size > 0 ? pending.values().next().value!.before : readTo);
  const save = (changes?: Partial<Progress>): void =>
    checkpoint((progress = { ...progress, ...changes, cursor: watermark() }));
  const peer = { backPressure: () => (pending.size < WINDOW ? undefined : settled$.pipe(take(1))) };

  function stream(): Observable<ServerMessage> {
    const { name, auth, client, protocolVersion } = request;
    const params = { name, arguments: request.arguments, cursor: readTo };
    const call = { id: subscriptionId, method: EVENT_STREAM, params, auth, client, protocolVersion, locals: {}, peer };
    return concat(
      handle(call),
      throwError(() => new Error('The stream has ended.')),
    );
  }

  function attempt(id: string, message: object): Observable<Outcome> {
    return new Observable((subscriber) => {
      const { url, secret, previous } = request;
      const secrets = previous && previous.until > asyncScheduler.now() ? [secret, previous.secret] : [secret];
      const cancel = new AbortController();
      let done = false;
      void post(fetch, { subscriptionId, url, secrets }, id, message, cancel.signal).then((outcome) => {
        done = true;
        subscriber.next(outcome);
        subscriber.complete();
      });
      return () => done || cancel.abort();
    });
  }

  /** Sends a message until it is acknowledged or `persists` gives up. It emits the last outcome. */
  function send(id: string, message: () => object, persists: (attempts: number) => boolean): Observable<Outcome> {
    let attempts = 0;
    const attempt$ = defer(() => attempt(id, message()));
    return attempt$.pipe(
      expand(({ failure, status }) => {
        const now = new Date(asyncScheduler.now()).toISOString();
        if (failure) save({ lastError: failure, failedSince: progress.failedSince ?? now });
        else save({ lastDeliveryAt: now, lastError: undefined, failedSince: undefined });
        if (!failure) acknowledged++;
        if (!failure || status === GONE || status === TOO_LARGE || !persists(++attempts)) return EMPTY;
        return timer(RETRY_MS[attempts - 1] ?? RETRY_MS.at(-1)!).pipe(switchMap(() => attempt$));
      }),
      last(),
    );
  }

  const sendEnvelope = (type: string, fields: () => object): Observable<unknown> =>
    send(
      messageId(type),
      () => ({ type, ...fields() }),
      (attempts) => attempts <= RETRY_MS.length,
    );

  /** Delivers a page of the stream, which has one event, a gap, or only a new position. */
  function sendPage({ events: [event], cursor, truncated }: EventPage): Observable<unknown> {
    const entry = { before: readTo };
    readTo = cursor;
    if (!event && !truncated) return (save(), EMPTY);
    pending.add(entry);
    const safeCursor = (): Cursor => (pending.values().next().value === entry ? cursor : watermark());
    const gap$ = defer(() => sendEnvelope('gap', () => ({ cursor: safeCursor() })));
    const acknowledgedBefore = acknowledged;
    // An event is abandoned only if the endpoint accepts others. An outage loses nothing, and ends with the TTL.
    const persists = (attempts: number): boolean => attempts <= RETRY_MS.length || acknowledged === acknowledgedBefore;
    const event$ = send(messageId(), (): object => ({ ...event, cursor: safeCursor() }), persists).pipe(
      mergeMap(({ failure, status }) => (failure && status !== GONE ? gap$ : EMPTY)),
    );
    return (event ? event$ : gap$).pipe(
      tap({
        complete() {
          pending.delete(entry);
          save();
          settled$.next();
        },
      }),
    );
  }

  return requests$.pipe(
    switchMap((latest) => {
      request = latest;
      return defer(stream).pipe(
        map(pageOf),
        retryWithBackOff((ms, error) => (isTermination(error) ? throwError(() => error) : after(ms))),
      );
    }),
    filter(Boolean),
    mergeMap(sendPage),
    // It errors only with a termination. The envelope gets one attempt, as the subscription cannot outlive it.
    catchError(({ code, message, data }: McpError) =>
      attempt(messageId('terminated'), { type: 'terminated', error: { code, message, data } }).pipe(tap(terminated)),
    ),
  );
}

/** An operator such as `rateLimit` fails with an internal error, which must not cost the subscription. */
function isTermination(error: unknown): boolean {
  return error instanceof McpError && error.code !== INTERNAL_ERROR && error.code !== RESOURCE_EXHAUSTED;
}
