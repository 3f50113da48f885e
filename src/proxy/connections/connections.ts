import { callState, type ClientCapabilities, type McpCall, ToolError } from 'mcp-rx';
import { andThen, type Eventually } from '../../protocol/eventually.js';
import { quote } from '../../protocol/json.js';
import { Losses } from '../../protocol/losses.js';
import { type Evict, Pool } from '../../protocol/pool.js';
import { removed } from '../calls/outcome.js';
import type { ListView } from '../lists/cache.js';
import { byKind, type List, type ListKind } from '../lists/list.js';
import type { Credentials, Settings } from '../settings.js';
import { callerKey, capabilitiesFor } from './caller.js';
import { Connection, type ConnectionHost, type ConnectionOptions } from './connection.js';

/** The connection that a call goes on, and the credentials that it is sent with. */
export interface Route {
  readonly connection: Connection;
  readonly credentials?: Credentials;
}

/** What callers with equal capabilities share. Once its connection has been taken over, it keeps the last lists. */
interface Profile {
  readonly connection?: Connection;
  readonly lists: Readonly<Record<ListKind, ListView>>;
}

const MAX_PROFILES = 8;

/**
 * Decides which connection to an upstream serves a caller.
 *
 * An upstream may list other tools for other capabilities, so each set of capabilities has a profile, whose connection
 * belongs to nobody. If the upstream has state, a caller gets a pooled connection of its own at its first call. For a
 * command it takes over that of its profile, so that one client costs one process. With per-caller credentials there
 * are no profiles.
 */
export class Connections {
  /** By the JSON of their capabilities. */
  private readonly profiles = new Map<string, Profile>();
  private readonly pool: Pool<Connection>;
  private readonly losses = new Losses();
  /** With per-caller credentials: the route of each call, by the call's state. */
  private readonly routes = new WeakMap<object, Route>();
  /** The profile that opens with the proxy. */
  private readonly firstKey: string;
  private readonly settings: Settings;
  private firstIsUsed = false;
  private closed = false;

  constructor(private readonly host: ConnectionHost) {
    const settings = (this.settings = host.settings);
    const { name, share, limits } = settings;
    const busy = `The server ${quote(name)} is busy with ${limits.connections} other callers. Try again shortly.`;
    this.pool = new Pool(
      { max: limits.connections, idleMs: limits.idleMs },
      () => new ToolError(busy, { reason: 'queue-full' }),
    );
    this.firstKey = JSON.stringify(share ? capabilitiesFor(settings) : {});
  }

  /** The connection that opens with the proxy, unless a caller has taken it over. */
  get first(): Connection | undefined {
    return this.profiles.get(this.firstKey)?.connection;
  }

  /** Whether callers need a connection each. An HTTP server that gives no session id has nowhere to keep their state. */
  get isolates(): boolean {
    const { server, settings } = this.host;
    if (settings.share) return false;
    if (!server) return !settings.url;
    return server.sessions && (server.transport !== 'http' || server.sessionId !== undefined);
  }

  start(ready?: Promise<unknown>): void {
    if (!this.settings.credentials) this.openProfile(this.firstKey, ready);
  }

  /** Closes each connection when its calls have ended, or after `graceMs`. */
  async close(graceMs: number): Promise<void> {
    this.closed = true;
    await Promise.all(this.all().map((connection) => connection.drain(graceMs)));
    await this.pool.close();
  }

  all(): Connection[] {
    return [...[...this.profiles.values()].flatMap(({ connection }) => connection ?? []), ...this.pool.members()];
  }

  /** The distinct lists that any caller sees. */
  lists(kind: ListKind): List[] {
    const holders = [...this.profiles.values(), ...this.pool.members()];
    return [...new Set(holders.flatMap(({ lists }) => lists[kind].list ?? []))];
  }

  /** The list that a caller sees now. */
  viewFor(kind: ListKind, call?: McpCall): ListView | undefined {
    const own = call && this.ownConnection(call)?.lists[kind];
    if (own?.list || this.settings.credentials) return own;
    const view = call && this.profiles.get(this.profileKey(call))?.lists[kind];
    return view?.list ? view : this.profiles.get(this.firstKey)?.lists[kind];
  }

  ownConnection(call: McpCall): Connection | undefined {
    const key = this.ownKey(call);
    if (key !== undefined) return this.pool.get(key);
    return this.settings.credentials && this.routes.get(callState(call))?.connection;
  }

  ofSession(session: Pick<McpCall, 'sessionId' | 'auth'>): Connection | undefined {
    return this.pool.get(callerKey(session)!);
  }

  /** The token that a caller's lists must have been read with. */
  tokenOf(call: McpCall): string | undefined {
    return this.settings.credentials && this.routes.get(callState(call))?.credentials?.token;
  }

  /** The connection that reads a caller's lists. Without `fresh`, there is none if a profile's last lists are complete. */
  listerFor(call: McpCall, fresh: boolean): Eventually<Connection | undefined> {
    if (this.settings.credentials) return andThen(this.withCredentials(call), ({ connection }) => connection);
    const own = this.ownConnection(call);
    if (own) return own;
    const profile = this.profiles.get(this.profileKey(call));
    const suffices = !fresh && profile && Object.values(profile.lists).every(({ list }) => list);
    if (!this.host.server || this.first?.error || suffices) return profile ? profile.connection : this.first;
    // A server asks for roots as it starts, and only a connection's owner can be asked.
    const asksRoots = this.isolates && call.peer?.session && capabilitiesFor(this.settings, call).roots;
    return asksRoots ? this.acquire(this.ownKey(call)!, call) : this.profileFor(call);
  }

  /** The route of a call or a subscription. It opens the caller's connection, if that has none yet. */
  route(call: McpCall): Eventually<Route> {
    const { credentials, name } = this.settings;
    if (!this.isolates) return credentials ? this.withCredentials(call) : { connection: this.profileFor(call) };
    const key = this.ownKey(call);
    if (key === undefined) {
      throw new ToolError(
        `The server ${quote(name)} keeps state for each caller, and this request has neither a session nor a signed-in ` +
          'caller. Use a revision with sessions, or give the gateway auth, or set share: true to let all callers share that state.',
      );
    }
    return andThen(call.peer?.session?.claim?.() ?? 0, (moves) => {
      this.checkState(key, moves);
      return credentials ? this.withCredentials(call) : { connection: this.acquire(key, call) };
    });
  }

  /** Throws, once, if the state of a caller's earlier calls is lost. `moves` counts its session's changes of instance. */
  private checkState(key: string, moves: number): void {
    const loss = this.losses.lossOf(key, moves);
    if (!loss) return;
    this.losses.record(key, moves);
    if (this.pool.get(key)?.calls.called) void this.pool.evict(key);
    const cause =
      loss === 'moved'
        ? 'the session has moved to another gateway instance (the proxy needs sticky routing)'
        : 'its connection was closed to make room (limits.connections)';
    const lost = `The server ${quote(this.settings.name)} has lost the state from earlier calls, because ${cause}.`;
    throw new ToolError(`${lost} This call has not run. The next call starts with new state.`);
  }

  private open(options: ConnectionOptions): Connection {
    if (this.closed) throw removed(this.settings.name);
    return new Connection(this.host, options);
  }

  private profileKey(call: McpCall): string {
    const isUniform = this.settings.share || this.host.server?.sessions === false;
    return isUniform ? this.firstKey : JSON.stringify(capabilitiesFor(this.settings, call));
  }

  /** The key of a caller's own connection, if it can have one. */
  private ownKey(call: McpCall): string | undefined {
    const { settings } = this;
    const key = (settings.credentials ? !settings.share : this.isolates) ? callerKey(call) : undefined;
    // A connection declares its capabilities once, and one subject may use several clients.
    return key === undefined || call.sessionId !== undefined
      ? key
      : `${key} ${JSON.stringify(capabilitiesFor(settings, call))}`;
  }

  private profileFor(call: McpCall): Connection {
    const key = this.profileKey(call);
    this.firstIsUsed ||= key === this.firstKey;
    return this.profiles.get(key)?.connection ?? this.openProfile(key, this.closeUnusedFirst());
  }

  private openProfile(key: string, ready?: Promise<unknown>): Connection {
    const lists = this.profiles.get(key)?.lists;
    this.profiles.delete(key);
    const oldest = [...this.profiles].find(([it, { connection }]) => it !== this.firstKey && !connection?.used);
    if (oldest && this.profiles.size >= MAX_PROFILES && this.profiles.delete(oldest[0])) {
      void oldest[1].connection?.close();
    }
    const connection = this.open({ capabilities: JSON.parse(key) as ClientCapabilities, lists, ready });
    this.profiles.set(key, { connection, lists: connection.lists });
    return connection;
  }

  /** Takes a process from its profile, which keeps its lists as they are now. */
  private takeProcess(key: string): Connection | undefined {
    const connection = this.settings.url ? undefined : this.profiles.get(key)?.connection;
    if (connection) this.profiles.set(key, { lists: byKind((kind) => ({ list: connection.lists[kind].list })) });
    return connection;
  }

  /** The first process may hold a lock that the next one needs, so it ends if no caller has needed it. */
  private closeUnusedFirst(): Promise<void> | undefined {
    return this.firstIsUsed ? undefined : this.takeProcess(this.firstKey)?.close();
  }

  private withCredentials(call: McpCall): Eventually<Route> {
    return andThen(this.settings.credentials!(call), (given) => {
      const own = this.ownKey(call);
      // Callers with other credentials never share a session, or lists.
      const key = own ?? JSON.stringify([given.headers, given.fetch && call.auth?.subject]);
      const credentials = { ...given, token: own && JSON.stringify([call.auth?.token, call.auth?.scopes]) };
      const route = { connection: this.acquire(key, own === undefined ? undefined : call, credentials), credentials };
      route.connection.setCredentials(credentials);
      this.routes.set(callState(call), route);
      return route;
    });
  }

  /** A pooled connection ends with its owner's session or channel. If it is evicted at the cap, the owner is told. */
  private acquire(key: string, owner: McpCall | undefined, credentials?: Credentials): Connection {
    const known = this.pool.get(key);
    if (known) return known;
    const open = (): Connection => {
      const capabilities = capabilitiesFor(this.settings, owner);
      const lists = credentials ? undefined : byKind((kind) => this.viewFor(kind, owner) ?? {});
      const taken = this.takeProcess(JSON.stringify(capabilities));
      const connection = taken ?? this.open({ capabilities, credentials, lists, ready: this.closeUnusedFirst() });
      connection.calls.owner = owner;
      taken?.rootsChanged();
      return connection;
    };
    const scope = owner?.peer?.session ?? (owner?.peer?.channelId === undefined ? undefined : owner.peer);
    const defer = (evict: Evict): (() => void) =>
      scope?.defer?.(() => (this.losses.record(key, 0), evict())) ?? (() => undefined);
    return this.pool.add(key, open, { defer }, ({ calls }) => calls.called && this.losses.recordClosed(key));
  }
}
