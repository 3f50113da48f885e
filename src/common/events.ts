import { concatWith, filter, type Observable, startWith, switchMap, throwError } from 'rxjs';
import { McpError } from '../protocol/errors.js';
import { parseResult } from '../protocol/integers.js';
import { type Fields, isObject } from '../protocol/json.js';
import { type ErrorObject, LOG, type ServerMessage, type ServerNotification } from '../protocol/messages.js';
import { after } from '../protocol/time.js';

// The wire format of the Events extension (SEP-3415).

export const EVENTS = 'io.modelcontextprotocol/events';

export const ACTIVE = 'notifications/events/active';
export const EVENT = 'notifications/events/event';
export const HEARTBEAT = 'notifications/events/heartbeat';
export const EVENT_ERROR = 'notifications/events/error';
export const TERMINATED = 'notifications/events/terminated';
export const EVENTS_CHANGED = 'notifications/events/list_changed';

export const NOT_FOUND = -32023;
export const FORBIDDEN = -32024;
export const RESOURCE_EXHAUSTED = -32025;
export const UNSUPPORTED = -32026;
export const CALLBACK_ERROR = -32027;

export const DEFAULT_HEARTBEAT_MS = 30_000;
/** The specification's floor for a client, so that a server cannot cause a tight loop. */
export const MIN_POLL_MS = 1000;

/** A position in the history of an event type. In a request, `null` means now. In a reply, it means no replay. */
export type Cursor = string | null;

/** One event, as a subscriber gets it. */
export interface EventOccurrence<Data = Fields> {
  readonly eventId: string;
  readonly name: string;
  /** In ISO 8601. */
  readonly timestamp: string;
  readonly data: Data;
  /** Resuming from it skips no later event. */
  readonly cursor?: Cursor;
}

/** Consecutive events of one subscription, and the position after them. */
export interface EventPage<Event = EventOccurrence> {
  readonly events: readonly Event[];
  readonly cursor: Cursor;
  /** Whether events before this page were skipped. */
  readonly truncated?: boolean;
  readonly hasMore?: boolean;
  readonly nextPollMs?: number;
}

/** Gives each event a cursor. One that has none gets the last position that is known to be before it. */
export function withCursors({ events, cursor }: EventPage, before: Cursor): EventOccurrence[] {
  return events.map((event, at) => {
    before = at === events.length - 1 ? cursor : (event.cursor ?? before);
    return event.cursor === before ? event : { ...event, cursor: before };
  });
}

/** A message of a push stream as a page, if it has a position. It throws an error response or a termination. */
export function pageOf(message: ServerMessage): EventPage | undefined {
  const { method, params = {}, error } = message as ServerNotification & { readonly error?: ErrorObject };
  if (error || method === TERMINATED) {
    const { code, message: text, data } = error ?? (Object(params.error) as ErrorObject);
    throw new McpError(code, text, data);
  }
  const cursor = typeof params.cursor === 'string' ? params.cursor : null;
  if (method === ACTIVE || method === HEARTBEAT) return { events: [], cursor, truncated: params.truncated === true };
  if (method !== EVENT) return undefined;
  const { eventId, name, timestamp, data } = params;
  return { events: [{ eventId, name, timestamp, data, cursor } as EventOccurrence], cursor };
}

/** The pages of a push stream from another process. It fails if the stream ends, or misses three heartbeats. */
export function pagesOf(
  messages$: Observable<ServerMessage>,
  interrupted: (why: string) => Error,
): Observable<EventPage> {
  const fail = (what: string): Observable<never> => throwError(() => interrupted(`The event stream ${what}.`));
  let heartbeatMs = DEFAULT_HEARTBEAT_MS;
  return messages$.pipe(
    concatWith(fail('has ended')),
    startWith(undefined),
    switchMap((message) => {
      const { method, params } = (message ?? {}) as Partial<ServerNotification>;
      // A session drops what waits too long for its client, and says so in a log message.
      if (method === LOG && isObject(params?.data) && params.data.dropped) return fail('has dropped messages');
      if (method === ACTIVE && Number(params?.heartbeatMs) > 0) heartbeatMs = Number(params!.heartbeatMs);
      return after(3 * heartbeatMs).pipe(
        switchMap(() => fail('has missed three heartbeats')),
        startWith(message && pageOf(message)),
      );
    }),
    filter(Boolean),
  );
}

/** Parses a log's entry. All subscribers share its data, which is frozen so that no operator or filter can change it. */
export function parseEntry(json: string): unknown {
  const entry = parseResult(json) as { readonly data: unknown };
  freeze(entry.data);
  return entry;
}

function freeze(value: unknown): void {
  if (typeof value === 'object' && value !== null) Object.values(Object.freeze(value)).forEach(freeze);
}
