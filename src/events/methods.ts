import type { Context, ExtensionHost, ExtensionMethod, JsonSchema } from 'mcp-rx';
import { fromEvent, type Observable, takeUntil, takeWhile } from 'rxjs';
import { andThen, type Eventually } from '../protocol/eventually.js';
import type { Cursor } from '../common/events.js';
import type { Fields } from '../protocol/json.js';
import { EVENT_STREAM } from '../protocol/messages.js';
import { checkExpiry, listFor, openReader, type Provider, type SubscriptionParams } from './access.js';
import { push } from './push.js';
import type { Reader } from './reader.js';
import type { SubscriptionStore } from './store.js';

const DEFAULT_MAX_EVENTS = 100;

const ownMethods = new WeakSet<object>();

type PollParams = SubscriptionParams & { readonly maxEvents?: number | null };

/** What `webhooks()` returns. The members may change in any release. */
export interface WebhookDelivery {
  /** Delivery begins when `ready$` emits. Without a `store`, subscriptions are kept in memory. */
  start(host: ExtensionHost, store: SubscriptionStore | undefined, ready$: Observable<unknown>): Webhooks;
}

/** The webhook subscriptions of one server. */
export interface Webhooks {
  /** `seek` checks the caller's access, and finds where a new subscription begins. */
  subscribe(
    params: Fields,
    context: Context,
    seek: () => Promise<{ readonly cursor: Cursor; readonly truncated: boolean }>,
  ): Promise<object>;
  unsubscribe(params: Fields, context: Context): Promise<void>;
  close(): void;
}

/** What the methods serve, once the server has been made. */
export interface Running {
  readonly providers: readonly Provider[];
  readonly closed$: Observable<unknown>;
  readonly webhooks?: Webhooks;
}

/** Params that a later revision of the extension adds are ignored. */
function paramsWith(properties: Fields, ...required: string[]): JsonSchema {
  const common = {
    name: { type: 'string' },
    arguments: { type: ['object', 'null'] },
    cursor: { type: ['string', 'null'] },
    maxAgeMs: { type: ['number', 'null'], minimum: 0 },
  };
  return {
    type: 'object',
    properties: { ...common, ...properties },
    required: ['name', ...required],
    additionalProperties: true,
  };
}

function poll(reader: Reader, { cursor = null, maxEvents }: PollParams): Eventually<object> {
  const most = maxEvents ?? DEFAULT_MAX_EVENTS;
  return andThen(reader.read(cursor), (page) => {
    // A page can be cut only after an event that has a cursor of its own.
    const cutAt = page.events.length > most ? page.events[most - 1]!.cursor : undefined;
    const events = cutAt ? page.events.slice(0, most) : page.events;
    return {
      events: events.map(({ eventId, name, timestamp, data }) => ({ eventId, name, timestamp, data })),
      cursor: cutAt || page.cursor,
      truncated: page.truncated === true,
      hasMore: Boolean(cutAt || page.hasMore),
      nextPollMs: page.nextPollMs ?? reader.history.pollIntervalMs,
    };
  });
}

/** The methods of one `mcpEvents` serve all that its server has, so a second one can leave them to the first. */
function combinable(method: ExtensionMethod): ExtensionMethod {
  const own: ExtensionMethod = { ...method, combine: (earlier) => (ownMethods.has(earlier) ? earlier : undefined) };
  ownMethods.add(own);
  return own;
}

/** The methods of poll and push delivery. */
export function readingMethods(running: () => Running): Record<string, ExtensionMethod> {
  const positive = { type: ['integer', 'null'], minimum: 1 };
  return {
    'events/list': combinable({
      run: (_params, { call }) => andThen(listFor(running().providers, call), (events) => ({ events })),
    }),
    'events/poll': combinable({
      nameParam: 'name',
      params: paramsWith({ maxEvents: positive }),
      run(params: PollParams, context) {
        checkExpiry(context.call);
        return andThen(openReader(running().providers, 'poll', params, context), (reader) => poll(reader, params));
      },
    }),
    [EVENT_STREAM]: combinable({
      nameParam: 'name',
      params: paramsWith({ heartbeatMs: positive }),
      run: (params: SubscriptionParams, context) => push(running().providers, running().closed$, params, context),
    }),
  };
}

/** The methods of webhook delivery. */
export function webhookMethods(running: () => Running): Record<string, ExtensionMethod> {
  const text = { type: 'string' };
  const deliveryWith = (...required: string[]): Fields => ({
    type: 'object',
    properties: { mode: text, url: text, secret: text },
    required,
    additionalProperties: true,
  });
  return {
    'events/subscribe': {
      nameParam: 'name',
      params: paramsWith({ delivery: deliveryWith('url', 'secret'), ttlMs: { type: ['number', 'null'] } }, 'delivery'),
      run: (params: SubscriptionParams, context) =>
        running().webhooks!.subscribe(params, context, async () => {
          checkExpiry(context.call);
          return seek(
            await openReader(running().providers, 'webhook', params, context),
            params.cursor ?? null,
            context,
          );
        }),
    },
    'events/unsubscribe': {
      nameParam: 'name',
      params: paramsWith({ delivery: deliveryWith('url') }, 'delivery'),
      run: (params, context) => running().webhooks!.unsubscribe(params, context),
    },
  };
}

/** The first position at or after `cursor` that the reader can serve. */
async function seek(
  reader: Reader,
  cursor: Cursor,
  { signal }: Context,
): Promise<{ cursor: Cursor; truncated: boolean }> {
  const skipping$ = reader.follow(cursor).pipe(
    takeUntil(fromEvent(signal, 'abort')),
    takeWhile(({ events, truncated, hasMore }) => events.length === 0 && !!truncated && !!hasMore, true),
  );
  let truncated = false;
  await skipping$.forEach((page) => {
    cursor = page.events.length === 0 ? page.cursor : (page.start ?? cursor);
    truncated ||= page.truncated === true;
  });
  return { cursor, truncated };
}
