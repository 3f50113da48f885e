import type { Extension, ExtensionHost, List } from 'mcp-rx';
import {
  audit,
  filter,
  first,
  isObservable,
  map,
  type Observable,
  ReplaySubject,
  share,
  skip,
  Subscription,
  switchMap,
  timer,
} from 'rxjs';
import { checkOptions, COUNT, NAME, OBJECT, type Rule } from '../protocol/checks.js';
import { andThen } from '../protocol/eventually.js';
import { EVENTS, EVENTS_CHANGED } from '../common/events.js';
import { isObject, quote } from '../protocol/json.js';
import { notification } from '../protocol/messages.js';
import type { Provider } from './access.js';
import { Catalog } from './catalog.js';
import type { EventType } from './event.js';
import { memoryLogs } from './memory-logs.js';
import { readingMethods, type Running, type WebhookDelivery, webhookMethods } from './methods.js';
import { encode, publishSources } from './publish.js';
import type { EventLogs, EventStore } from './store.js';

/** A server's event types, where their events are kept, and how they are delivered. */
export interface McpEventsOptions {
  /** As a server's `tools`. A function may only give types that have `read` or `follow`. */
  readonly events: List<EventType>;
  /** Default: this process's memory. */
  readonly store?: EventStore;
  /** Turns on webhook delivery. */
  readonly webhooks?: WebhookDelivery;
  /** How long a log keeps an event. Default: 24 hours. */
  readonly retentionMs?: number;
  /** Bounds the log of each event type. Past it, the oldest events are evicted. Default: 64 MiB. */
  readonly maxBytes?: number;
  /** How often clients are asked to poll, and how often push calls a type's `read`. Default: 5 s. */
  readonly pollIntervalMs?: number;
}

/** The events extension. List it in a server's `extensions`. */
export interface McpEvents extends Extension {
  /** Resolves when the event is stored. It rejects if the payload is invalid, or the store fails. */
  publish<Data>(
    this: void,
    type: EventType<Data>,
    payload: NoInfer<Data>,
    options?: { readonly to?: { readonly subject: string } },
  ): Promise<void>;
}

const WHOLE_MS: Rule = [
  (ms) => Number.isSafeInteger(ms) && (ms as number) > 0,
  'a whole number of milliseconds above 0',
];
const RULES: Record<keyof McpEventsOptions, Rule> = {
  events: [
    (list) => Array.isArray(list) || isObservable(list) || typeof list === 'function',
    'an array of event types, an Observable of arrays, or a function',
  ],
  store: [(store) => isObject(store) && 'openLogs' in store, 'what redisEvents() returns'],
  webhooks: [(given) => isObject(given) && 'start' in given, 'what webhooks() returns'],
  retentionMs: WHOLE_MS,
  maxBytes: COUNT,
  pollIntervalMs: WHOLE_MS,
};

/** All the `mcpEvents` of each server, as a proxy has one of its own. The methods of any one serve them all. */
const providersByHost = new WeakMap<ExtensionHost, Provider[]>();

/** Serves event types by poll and push, and with `webhooks` by webhook. */
export function mcpEvents(options: McpEventsOptions): McpEvents {
  checkOptions('mcpEvents', options, RULES, ['events']);
  const { store, webhooks, retentionMs = 24 * 3600_000, maxBytes = 2 ** 26, pollIntervalMs = 5000 } = options;
  const catalog = new Catalog(options.events);
  const closed$ = new ReplaySubject<void>(1);
  const lifetime = new Subscription();
  let started: (Running & { readonly logs: EventLogs }) | undefined;
  const running = (): NonNullable<typeof started> => {
    if (started) return started;
    throw new TypeError('publish: no server has these events. Add extensions: [events] to McpServer.');
  };

  return {
    // ChatGPT follows an earlier draft, which declares `events` at the top level.
    capabilities: { extensions: { [EVENTS]: { listChanged: true } }, ...(webhooks && { events: {} }) },
    methods: { ...readingMethods(running), ...(webhooks && webhookMethods(running)) },

    scopesSupported: () => [...(catalog.index$.value?.values() ?? [])].flatMap(({ scopes }) => scopes),

    listen({ eventsListChanged }) {
      if (eventsListChanged !== true) return undefined;
      const notifications$ = catalog.index$.pipe(
        skip(1),
        map(() => notification(EVENTS_CHANGED)),
      );
      return { agreed: { eventsListChanged }, notifications$ };
    },

    async publish(type, payload, given = {}) {
      checkOptions('publish', given, { to: OBJECT });
      // `{ subject: auth?.subject }` for an anonymous caller names nobody, and must not reach everybody.
      if (given.to) checkOptions('publish: to', given.to, { subject: NAME }, ['subject']);
      const { logs } = running();
      if (lifetime.closed) throw new Error('publish: the server has been closed.');
      if (typeof type === 'string') throw new TypeError('publish: give what event() returned, not its name.');
      const listed = catalog.index$.value?.get(type?.name);
      if (!listed?.logged) {
        throw new TypeError(
          `publish: ${quote(type?.name ?? type)} must be a type in events that has no read or follow.`,
        );
      }
      await andThen(encode(listed, payload, given.to?.subject), ([key, json]) => logs.append(listed.name, key, json));
    },

    start(host) {
      if (started) throw new TypeError('mcpEvents: another server has these events. Give each its own mcpEvents().');
      if (store && !host.hasStateSecret)
        throw new TypeError(
          'mcpEvents: with a shared store, the McpServer needs a stateSecret, by which its instances know each other.',
        );
      const { report } = host;
      const logs = store?.openLogs({ retentionMs, maxBytes }, host) ?? memoryLogs({ retentionMs, maxBytes });
      const providers = providersByHost.get(host) ?? [];
      providersByHost.set(host, providers);
      const provider = { catalog, logs, pollIntervalMs, report, hasWebhooks: !!webhooks, appended: wakeUps(logs) };
      // A list that is known without a call comes first, so that its types never wait for an upstream.
      providers[typeof options.events === 'function' ? 'push' : 'unshift'](provider);
      lifetime.add(catalog.start(report));
      // Until the list has emitted, a stored subscription would be terminated for its unknown type.
      const ready$ = catalog.index$.pipe(first(Boolean));
      started = { logs, providers, closed$, webhooks: webhooks?.start(host, logs.subscriptions?.(), ready$) };
      lifetime.add(publishSources(catalog.index$, logs, report));
    },

    async close() {
      started?.webhooks?.close();
      closed$.next();
      try {
        lifetime.unsubscribe();
      } finally {
        await started?.logs.close();
      }
    },
  };
}

/** Wakes all readers of a log once for a burst of events, and not on the publisher's stack. */
function wakeUps({ appended$ }: EventLogs): (name: string) => Observable<unknown> {
  // The first timer may elapse while the last batch is being written. The second gives the next batch time to form.
  const pause$ = timer(0).pipe(switchMap(() => timer(0)));
  const byName = new Map<string, Observable<unknown>>();
  const watch = (name: string): Observable<unknown> =>
    appended$.pipe(
      filter((grown) => (grown ?? name) === name),
      audit(() => pause$),
      share(),
    );
  return (name) => byName.get(name) ?? byName.set(name, watch(name)).get(name)!;
}
