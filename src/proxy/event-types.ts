import { type Extension, type McpCall, McpError, ToolError } from 'mcp-rx';
import type { McpClient } from 'mcp-rx/client';
import { type EventType, mcpEvents } from 'mcp-rx/events';
import { map, noop, Subject } from 'rxjs';
import { messageOf } from '../protocol/errors.js';
import { disregard } from '../protocol/eventually.js';
import { EVENTS, EVENTS_CHANGED } from '../common/events.js';
import { type Fields, quote } from '../protocol/json.js';
import { notification } from '../protocol/messages.js';
import { proxiedEvent } from './calls/event-type.js';
import { failureFor, outage } from './calls/outcome.js';
import type { Upstream } from './upstream.js';

/** How long a list is reused. An upstream in a session, or without `listChanged`, announces no change. */
const LIST_MS = 60_000;

interface CachedList {
  /** The caller's token that it was read with. */
  readonly token?: string;
  readonly types: Promise<EventType[]>;
  expiresAt: number;
}

/** The part of the proxy that offers the upstreams' event types. `changed` tells clients to list them again. */
export function upstreamEvents(upstreams: () => readonly Upstream[]): Extension & { changed(): void } {
  const changed$ = new Subject<void>();
  const lists = new WeakMap<McpClient, CachedList>();

  /** Reads a connection's list on first use, so that a gateway whose clients ignore events pays nothing. */
  async function typesOf(upstream: Upstream, call: McpCall): Promise<EventType[]> {
    const { name, limits } = upstream.settings;
    await upstream.started(call);
    const server = upstream.serverFor(call);
    if (!server) throw outage(name, 'is down.', false);
    if (!server.capabilities.extensions?.[EVENTS]) return [];
    const { connection, credentials } = await upstream.route(call);
    const { client } = connection;
    const known = lists.get(client);
    if (known && known.token === credentials?.token && known.expiresAt > Date.now()) return known.types;
    if (!known) {
      client.listen({ eventsListChanged: true }).subscribe({
        next({ method }) {
          lists.get(client)!.expiresAt = 0;
          if (method === EVENTS_CHANGED) changed$.next();
        },
        error: noop,
      });
    }
    const listed = client.list('events', {
      headers: credentials?.headers,
      signal: AbortSignal.timeout(limits.startMs),
    });
    const types = listed.then(
      (entries) => entries.flatMap((entry) => offered(upstream, entry)),
      (error: unknown) => {
        list.expiresAt = 0;
        throw failureFor(name, error, false);
      },
    );
    const list: CachedList = { token: credentials?.token, types, expiresAt: Date.now() + LIST_MS };
    lists.set(client, list);
    return types;
  }

  async function events(call: McpCall): Promise<EventType[]> {
    const byName = new Map<string, EventType>();
    const mayHave = ({ settings }: Upstream): boolean => call.name?.startsWith(settings.prefix) ?? true;
    let failure: Error | undefined;
    // The lists are read together, and a subscription waits only for those ahead of the one that has its type.
    const reads = upstreams()
      .filter((upstream) => upstream.settings.map ?? mayHave(upstream))
      .map((upstream) => ({ upstream, types: typesOf(upstream, call) }));
    for (const { types } of reads) disregard(types);
    for (const { upstream, types } of reads) {
      try {
        for (const type of await types) if (!byName.has(type.name)) byName.set(type.name, type);
      } catch (error) {
        if (!(error instanceof ToolError || error instanceof McpError)) upstream.reporter.report(error);
        else if (call.name && mayHave(upstream)) failure ??= error;
      }
      if (byName.has(call.name!)) return [byName.get(call.name!)!];
    }
    // "Not found" would end a subscription that only has to wait for its upstream.
    if (failure) throw failure;
    return [...byName.values()];
  }

  const notifications$ = changed$.pipe(map(() => notification(EVENTS_CHANGED)));
  return {
    ...mcpEvents({ events }),
    listen: ({ eventsListChanged }) =>
      eventsListChanged === true ? { agreed: { eventsListChanged }, notifications$ } : undefined,
    changed: () => changed$.next(),
  };
}

/** An entry of an upstream's list as an event type, after `map`. A failure affects only this entry. */
function offered(upstream: Upstream, listing: Fields & { readonly name: string }): EventType[] {
  const { settings, reporter } = upstream;
  try {
    const type = proxiedEvent(upstream, listing);
    const mapped = settings.map ? settings.map(type, settings.name) : type;
    if (mapped === undefined) return [];
    if (mapped?.kind === 'event') return [mapped];
    disregard(mapped);
    throw new TypeError(`map gave ${quote(mapped)}. It must give an event type or undefined, at once.`);
  } catch (cause) {
    const error = new Error(`The event type ${quote(listing.name)} is left out: ${messageOf(cause)}`, { cause });
    reporter.emit({ type: 'left-out', upstream: settings.name, error });
    return [];
  }
}
