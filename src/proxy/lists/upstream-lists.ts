import { callState, type McpCall, McpError, ToolError } from 'mcp-rx';
import { type Fields, quote } from '../../protocol/json.js';
import { failureFor, outage } from '../calls/outcome.js';
import type { ServerDescription } from '../connections/connection.js';
import type { Connections } from '../connections/connections.js';
import type { Health } from '../connections/health.js';
import type { Settings } from '../settings.js';
import { entryOf, listOf } from './entries.js';
import type { List, ListKind } from './list.js';
import { References } from './references.js';
import type { ResourceTarget } from './resources.js';

interface ListsOwner extends ResourceTarget {
  readonly since: number;
  readonly server?: ServerDescription;
  readonly connections: Connections;
  readonly health: Health;
}

/** The lists of one upstream, as each caller sees them. */
export class UpstreamLists {
  readonly references: References;
  private readonly settings: Settings;
  private readonly connections: Connections;
  /** What the credentials function has thrown, by the call's state. */
  private readonly refusals = new WeakMap<object, Error>();

  constructor(private readonly upstream: ListsOwner) {
    ({ settings: this.settings, connections: this.connections } = upstream);
    this.references = new References(
      (call) => this.listFor('resource', call),
      (uri) => entryOf('resource', { uri }, '{}', upstream, upstream.since),
    );
  }

  /** Waits for the first handshake and list, up to `startMs`. */
  async started(call: McpCall): Promise<void> {
    const tools = this.connections.first?.lists.tool;
    if (this.settings.credentials) await this.settled('tool', call);
    else if (tools?.starting) await tools.settled(false);
  }

  /** Waits for any pending read of the caller's list, up to its time limit. It never fails. */
  async settled(kind: ListKind, call: McpCall): Promise<void> {
    const { connections, settings } = this;
    const listing = call.method.endsWith('/list');
    // A tool may name a page that the resources do not have.
    const kinds = kind === 'resource' ? (['resource', 'tool'] as const) : [kind];
    try {
      if (!this.upstream.server && !settings.credentials) await this.started(call);
      const connection = await connections.listerFor(call, listing);
      if (!connection) return;
      const reads = kinds.map((it) => connection.lists[it].settled(listing && call.method.startsWith(it)));
      await Promise.all(reads).finally(connection.hold());
    } catch (error) {
      const expected = error instanceof ToolError || error instanceof McpError;
      if (!expected) this.upstream.reporter.report(error);
      this.upstream.health.reportRefusal(error);
      this.refusals.set(callState(call), expected ? error : failureFor(settings.name, error, false));
    }
  }

  isStarting(kind: ListKind, call: McpCall): boolean {
    const view = this.connections.viewFor(kind, call);
    return view ? !!view.starting : !!this.settings.credentials;
  }

  listFor(kind: ListKind, call?: McpCall): List | undefined {
    const list = this.connections.viewFor(kind, call)?.list;
    const tools = list && kind === 'resource' && this.listFor('tool', call);
    return tools ? this.references.withPages(list, tools) : list;
  }

  /** Whether a caller's list must not be shown: the upstream is down, or the list was read for another token. */
  hides(kind: ListKind, call: McpCall): boolean {
    const view = this.connections.viewFor(kind, call);
    return !!view?.hidden || view?.readWith?.token !== this.connections.tokenOf(call);
  }

  serverFor(call: McpCall): ServerDescription | undefined {
    return (this.settings.credentials ? this.connections.ownConnection(call) : this.upstream)?.server;
  }

  /** Why a name with this upstream's prefix is missing, if the caller has no list from it. */
  whyUnknown(kind: ListKind, call: McpCall): Error | undefined {
    const { connections, settings } = this;
    if (!call.name?.startsWith(settings.prefix) || this.listFor(kind, call)) return undefined;
    const { error, state } = connections.ownConnection(call) ?? connections.first ?? {};
    const what = state === 'up' ? `could not list its ${kind}s.` : 'is starting.';
    const failure = error ? failureFor(settings.name, error, false) : outage(settings.name, what, false);
    return this.refusals.get(callState(call)) ?? failure;
  }

  /** Makes a list from what a connection has read. */
  listOf(kind: ListKind, listings: Fields[]): List {
    const known = this.connections.lists(kind);
    const isFirst = listings.length > 0 && known.every(({ entries }) => entries.length === 0);
    if (kind === 'tool' && isFirst) this.checkFilter(listings.map(({ name }) => name as string));
    return listOf(kind, listings, this.upstream, known, known.length > 0 ? Date.now() : this.upstream.since);
  }

  /** A misspelt name in `excludeTools` hides nothing, so it is reported. */
  private checkFilter(tools: string[]): void {
    const names = this.settings.unmatched(tools).map(quote).join(', ');
    const cause = `includeTools or excludeTools has ${names}, but it lists no such tool`;
    if (names) this.upstream.reporter.report(new Error(`proxy: the upstream ${quote(this.settings.name)}: ${cause}.`));
  }
}
