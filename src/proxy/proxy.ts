import type { Extension, ExtensionHost, McpCall, Prompt, Resource, Tool } from 'mcp-rx';
import { type EventType, mcpEvents } from 'mcp-rx/events';
import { type Observable, Subject, type Subscription } from 'rxjs';
import { EVENTS_CHANGED } from '../common/events.js';
import { Broadcast } from '../protocol/broadcast.js';
import { checkOptions, type Rule } from '../protocol/checks.js';
import { andThen } from '../protocol/eventually.js';
import { quote } from '../protocol/json.js';
import { notification, type ServerNotification } from '../protocol/messages.js';
import { skillMethods } from '../skills/methods.js';
import { callbackPage, checkCallbacks } from './accounts/callback.js';
import { withLinkTools } from './accounts/link-tools.js';
import { describe } from './description.js';
import type { ProxyEvent, UpstreamStatus } from './events.js';
import { byKind, KINDS, listChanged, type ListKind } from './lists/list.js';
import { MergedList } from './lists/merged.js';
import type { ProxyOptions, UpstreamOptions } from './options.js';
import { reporterFor } from './reporter.js';
import { type Settings, settingsOf } from './settings.js';
import { upstreamSkills } from './skills.js';
import { Upstream } from './upstream.js';

interface GraceOptions {
  /** How long running calls have to finish before their connections close. Default: 30 s. */
  readonly graceMs?: number;
}

/** What `proxy` gives: an extension for one `McpServer`. */
export interface McpProxy extends Extension {
  /** Reports connections that open and end, definitions that are left out, and what children write to stderr. */
  readonly events$: Observable<ProxyEvent>;
  /**
   * Replaces the set of upstreams. One whose entry has not changed keeps its connections. It resolves when the old
   * connections have closed. If an entry is invalid, it rejects and changes nothing.
   */
  update(this: void, upstreams: Readonly<Record<string, UpstreamOptions>>, options?: GraceOptions): Promise<void>;
  /** Replaces the connections of one upstream, and resolves when the old ones have closed. */
  restart(this: void, name: string, options?: GraceOptions): Promise<void>;
  /** The health of each upstream, by name. */
  status(this: void): Record<string, UpstreamStatus>;
  /** Answers a browser's request for the `callbackUrl` of any upstream that has `oauth.perUser`. */
  oauthCallback(this: void, request: Request): Promise<Response>;
}

const GRACE: Rule = [(ms) => typeof ms === 'number' && ms >= 0, 'a number of milliseconds'];

/**
 * Serves the tools, prompts and resources of other MCP servers as a server's own, so that its operators, scopes and
 * auth apply to them. The upstreams start when the server is made, and end with `server.close()`.
 *
 * @example new McpServer({ extensions: [proxy({ docs: { url: 'https://docs.example.com/mcp' } })], operators: [log()] })
 */
export function proxy(upstreams: Readonly<Record<string, UpstreamOptions>>, options: ProxyOptions = {}): McpProxy {
  let host: ExtensionHost | undefined;
  let subscription: Subscription | undefined;
  const report = (error: unknown): void => host?.report(error);
  const events = new Broadcast<ProxyEvent>(report);
  const eventTypesChanged$ = new Subject<ServerNotification>();
  const notify: ExtensionHost['notify'] = (method, params, to) =>
    method === EVENTS_CHANGED ? eventTypesChanged$.next(notification(method)) : host?.notify(method, params, to);

  const find = (name: string): Upstream | undefined => all.find((upstream) => upstream.settings.name === name);
  const create = (settings: Settings, since: number): Upstream =>
    new Upstream(settings, reporterFor(settings.name, events, { report, notify }), since, {
      find,
      onList: (kind) => lists[kind].check(),
    });
  let all = settingsOf(upstreams, options).map((settings) => create(settings, 0));
  const settings = (): Settings[] => all.map((upstream) => upstream.settings);
  checkCallbacks(settings());
  const retiring = new Set<Upstream>();

  const resources = new MergedList('resource', () => all);
  const lists = byKind((kind) => (kind === 'resource' ? resources : new MergedList(kind, () => all, resources)));
  const whyUnknown = (kind: ListKind, call: McpCall): Error | undefined =>
    all.map((upstream) => upstream.lists.whyUnknown(kind, call)).find(Boolean);
  const eventTypes = mcpEvents({
    async events(call) {
      const types = (await lists.event.for(call)) as EventType[];
      // "Not found" would end a subscription that only has to wait for its upstream.
      const error = !types.some(({ name }) => name === call.name) && whyUnknown('event', call);
      if (error) throw error;
      return types;
    },
  });

  /** Replaces the upstreams with `wanted`. One for which `keeps` is true keeps its connections. */
  async function replace(
    wanted: Settings[],
    keeps: (old: Settings, next: Settings) => boolean,
    given: GraceOptions,
  ): Promise<void> {
    checkOptions('proxy', given, { graceMs: GRACE });
    if (subscription?.closed) throw new Error('proxy: its server has been closed.');
    checkCallbacks(wanted);
    if (host) for (const { accounts } of wanted) accounts?.start(host);
    const before = all;
    all = wanted.map((next) => {
      const old = find(next.name);
      return old && keeps(old.settings, next) ? old : create(next, old?.since ?? Date.now());
    });
    const removed = before.filter((upstream) => !all.includes(upstream));
    const added = all.filter((upstream) => !before.includes(upstream));
    if (!host || removed.length + added.length === 0) return;
    const closings = removed.map(async (old) => {
      retiring.add(old);
      await old.close(given.graceMs ?? 30_000);
      retiring.delete(old);
    });
    for (const upstream of added) upstream.start(removed.find((old) => old.settings.name === upstream.settings.name));
    for (const kind of KINDS) notify(listChanged(kind));
    await Promise.all(closings);
  }

  return {
    events$: events.values$,
    async update(entries, given = {}) {
      const same = (old: Settings, next: Settings): boolean => next.identity.every((it, at) => it === old.identity[at]);
      await replace(settingsOf(entries, options), same, given);
    },
    async restart(name, given = {}) {
      if (!find(name)) throw new TypeError(`proxy: there is no upstream ${quote(name)}.`);
      await replace(settings(), (old) => old.name !== name, given);
    },
    status: () => Object.fromEntries(all.map(({ settings, health }) => [settings.name, health.status()])),
    oauthCallback: (request) => callbackPage(request, settings()),
    tools: (call: McpCall) =>
      andThen(lists.tool.for(call), (tools) => withLinkTools(tools as Tool[], settings(), call)) as
        Tool[] | Promise<Tool[]>,
    prompts: (call: McpCall) => lists.prompt.for(call) as Prompt[] | Promise<Prompt[]>,
    resources: (call: McpCall) => resources.for(call) as Resource[] | Promise<Resource[]>,
    capabilities: eventTypes.capabilities,
    methods: { ...skillMethods(upstreamSkills(() => all, resources)), ...eventTypes.methods },
    listen: ({ eventsListChanged }) =>
      eventsListChanged === true ? { agreed: { eventsListChanged }, notifications$: eventTypesChanged$ } : undefined,
    describe: (call) => describe(all, call),
    listedName: (call) => lists.tool.listedName(call),
    whyUnknown: (call) => whyUnknown(call.method === 'tools/call' ? 'tool' : 'prompt', call),
    start(given) {
      if (host) throw new TypeError('proxy: it belongs to another server already. Call proxy() once for each server.');
      for (const { accounts } of settings()) accounts?.start(given);
      host = given;
      eventTypes.start?.(host);
      subscription = host.received$.subscribe((received) => {
        if (received.method !== 'notifications/roots/list_changed' || received.sessionId === undefined) return;
        for (const { connections } of all) connections.ofSession(received)?.rootsChanged();
      });
      for (const upstream of all) upstream.start();
    },
    async close() {
      subscription?.unsubscribe();
      await Promise.all([eventTypes.close?.(), ...[...all, ...retiring].map((upstream) => upstream.close(0))]);
    },
  };
}
