import { defer, filter, map, mergeMap, type Observable, repeat, tap, throwError, timer } from 'rxjs';
import { checkOptions, DURATION, FUNCTION, NAME, OBJECT, type Rule } from '../protocol/checks.js';
import { HEADER_MISMATCH, INTERNAL_ERROR, McpError, METHOD_NOT_FOUND } from '../protocol/errors.js';
import { type Cursor, type EventPage, EVENTS, MIN_POLL_MS, NOT_FOUND, pagesOf, withCursors } from '../common/events.js';
import { headerParamsOf } from '../protocol/header-params.js';
import { paramHeaders } from '../common/headers.js';
import { type Fields, isObject, quote } from '../protocol/json.js';
import { EVENT_STREAM, isResponse } from '../protocol/messages.js';
import { after } from '../protocol/time.js';
import { trimOldest } from '../protocol/trim.js';
import { retryWithBackOff } from '../common/timing.js';
import { ConnectionError, failedWith, isTransient, resultOf } from './errors.js';
import { CALL_RULES, type ClientCallOptions } from './options.js';
import type { McpClient, ReceivedEvent, SubscribeOptions } from './types.js';

/** How many of the latest ids are kept to drop repeats. */
const REMEMBERED_IDS = 1000;

/** Checks the arguments of `client.subscribe`, and gives the function that starts one subscription. */
export function subscribe(
  client: McpClient,
  name: string,
  args: object,
  options: SubscribeOptions,
): () => Observable<ReceivedEvent> {
  checkOptions('subscribe', { name, args }, { name: NAME, args: OBJECT }, ['name']);
  const cursorRule: Rule = [(value) => value === null || typeof value === 'string', 'a string or null'];
  const delivery: Rule = [(value) => value === 'poll' || value === 'push', '"poll" or "push"'];
  const { signal, headers, meta } = CALL_RULES;
  const rules = { signal, headers, meta, delivery, cursor: cursorRule, maxAgeMs: DURATION };
  checkOptions('subscribe', options, { ...rules, onActive: FUNCTION, onGap: FUNCTION });

  return () => {
    let cursor: Cursor = options.cursor ?? null;
    let started = false;
    let gap = false;
    let type: Fields | undefined;
    const seen = new Set<string>();
    const params = (): Fields => ({ name, arguments: args, cursor, maxAgeMs: options.maxAgeMs });

    const eventsOf = (page: EventPage, index: number): ReceivedEvent[] => {
      const events = withCursors(page, cursor);
      [cursor, started] = [page.cursor, true];
      if (index === 0) options.onActive?.(cursor);
      if (page.truncated) options.onGap?.(cursor);
      gap ||= page.truncated === true;
      return events.flatMap((event) => {
        if (seen.has(event.eventId)) return [];
        trimOldest(seen.add(event.eventId), REMEMBERED_IDS);
        const received: ReceivedEvent = gap ? { ...event, truncated: true } : event;
        gap = false;
        return [received];
      });
    };

    const open = (listed: Fields | undefined): Observable<EventPage> => {
      // A gateway does not list the types of an upstream that is down. The request then tells whether the type is gone.
      type = listed ?? type;
      if (!type) throw new McpError(NOT_FOUND, `The server has no event type ${quote(name)}.`, { kind: 'event' });
      const { delivery: offered, inputSchema } = type;
      const push = options.delivery ? options.delivery === 'push' : Array.isArray(offered) && offered.includes('push');
      const mirrored = isObject(inputSchema) && paramHeaders(headerParamsOf(inputSchema, `event ${quote(name)}`), args);
      const sending = {
        meta: options.meta,
        headers: { ...mirrored, ...options.headers },
        progressToken: false as const,
      };
      return (push ? pushed : polled)(client, params, sending);
    };

    return defer(() => findType(client, name, options)).pipe(
      mergeMap((listed) => open(listed).pipe(map(checked), map(eventsOf))),
      // The jitter keeps the clients of a restarted server from returning together.
      retryWithBackOff((ms, error) =>
        started && isRetryable(error) ? after(ms * (0.5 + Math.random() / 2)) : throwError(() => error),
      ),
      mergeMap((events) => events),
    );
  };
}

async function findType(
  client: McpClient,
  name: string,
  { headers, meta }: SubscribeOptions,
): Promise<Fields | undefined> {
  const { capabilities } = await client.connect();
  if (!capabilities.extensions?.[EVENTS]) throw new McpError(METHOD_NOT_FOUND, 'The server does not offer events.');
  return (await client.list('events', { headers, meta })).find((entry) => entry.name === name);
}

function polled(client: McpClient, params: () => Fields, sending: ClientCallOptions): Observable<EventPage> {
  let waitMs = 0;
  return defer(() => client.call('events/poll', params(), sending)).pipe(
    filter(isResponse),
    map(resultOf),
    map((result) => ({ ...result, cursor: result.cursor ?? null }) as EventPage),
    tap(({ hasMore, nextPollMs }) => (waitMs = hasMore ? 0 : Math.max(Number(nextPollMs) || 0, MIN_POLL_MS))),
    repeat({ delay: () => (waitMs > 0 ? after(waitMs) : timer(0)) }),
  );
}

function pushed(client: McpClient, params: () => Fields, sending: ClientCallOptions): Observable<EventPage> {
  return pagesOf(client.call(EVENT_STREAM, params(), sending), (why) => new ConnectionError('interrupted', why));
}

function checked(page: EventPage): EventPage {
  const { events } = page as { events: unknown };
  if (Array.isArray(events) && events.every((it) => isObject(it) && typeof it.eventId === 'string')) return page;
  throw new ConnectionError('malformed', 'The server sent events that are no array, or an event with no eventId.');
}

/** After a header mismatch, the event type is listed again. */
function isRetryable(error: unknown): boolean {
  if (error instanceof McpError) return error.code === INTERNAL_ERROR || error.code === HEADER_MISMATCH;
  return isTransient(error) || failedWith(error, 'timeout');
}
