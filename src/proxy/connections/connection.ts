import type { ClientCapabilities } from 'mcp-rx';
import { ConnectionError, type McpClient } from 'mcp-rx/client';
import {
  asyncScheduler,
  BehaviorSubject,
  catchError,
  combineLatest,
  concat,
  defer,
  EMPTY,
  exhaustMap,
  filter,
  ignoreElements,
  merge,
  type Observable,
  race,
  Subject,
  type Subscription,
  switchMap,
  tap,
} from 'rxjs';
import { failAfter, retryWithBackOff } from '../../common/timing.js';
import { after, within } from '../../protocol/time.js';
import { needsLogin } from '../calls/outcome.js';
import { ListCache, type ListHost, type ListUpdate, type ListView } from '../lists/cache.js';
import { byKind, type ListKind } from '../lists/list.js';
import { announcements } from '../lists/read.js';
import type { Credentials } from '../settings.js';
import { createClient, ping } from './client.js';
import { PendingCalls } from './pending-calls.js';
import { Subscriptions } from './subscriptions.js';

export type ServerDescription = NonNullable<McpClient['server']>;

/** How one connection differs from the others to its upstream. */
export interface ConnectionOptions {
  readonly capabilities: ClientCapabilities;
  readonly credentials?: Credentials;
  /** The lists that its callers have seen so far. */
  readonly lists?: Readonly<Record<ListKind, ListView>>;
  /** It connects when this has resolved. */
  readonly ready?: Promise<unknown>;
}

/** What a connection needs from its upstream, and reports to it. */
export interface ConnectionHost extends ListHost {
  /** The upstream's description from the latest handshake of any connection. */
  server?: ServerDescription;
  /** The connection works, or with `error` it has failed. */
  onHealth(connection: Connection, error?: Error): void;
  onList(connection: Connection, update: ListUpdate): void;
}

/** The delay before a health check, so that a burst of cancellations costs one ping. */
const HEALTH_CHECK_DELAY_MS = 100;
/** How long an HTTP server has to respond to a ping. A process has `connectMs`, as it is replaced if it does not. */
const HTTP_PING_MS = 5000;

/** One connection to an upstream. Its life is one subscription: connect, follow the lists, and retry with back-off. */
export class Connection {
  client: McpClient;
  /** The upstream's description from the last handshake. */
  server?: ServerDescription;
  /** A process is `crash-looping` once it has failed twice in a row. A call then does not start it early. */
  state: 'opening' | 'up' | 'down' | 'crash-looping' = 'opening';
  /** Why it last failed, until it is up again. */
  error?: Error;
  /** Pending until it may connect. */
  ready?: Promise<unknown>;
  readonly lists: Readonly<Record<ListKind, ListCache>>;
  readonly calls: PendingCalls;
  readonly subscriptions: Subscriptions;
  /** Those of the caller's latest request. */
  credentials?: Credentials;
  /** The client, while it is connected. */
  private readonly connected$ = new BehaviorSubject<McpClient | undefined>(undefined);
  private readonly healthCheck$ = new Subject<void>();
  private readonly retry$ = new Subject<void>();
  private readonly subscription: Subscription;
  /** Resolves when the clients that were replaced have closed. */
  private replaced?: Promise<unknown>;
  private users = 0;
  private usedAt = asyncScheduler.now();

  constructor(
    readonly host: ConnectionHost,
    private readonly options: ConnectionOptions,
  ) {
    this.credentials = options.credentials;
    this.lists = byKind((kind) => new ListCache(kind, options.lists?.[kind].list, host, this));
    this.calls = new PendingCalls(host.settings, host.reporter, options.capabilities);
    this.subscriptions = new Subscriptions(this.connected$, host.reporter);
    this.client = this.createClient();
    this.ready = options.ready?.then(() => (this.ready = undefined));
    const connections$ = defer(() => this.connect()).pipe(
      retryWithBackOff((ms, error, failures) => this.backOff(ms, error as Error, failures), this.retry$),
    );
    this.subscription = concat(this.ready ?? EMPTY, connections$).subscribe();
  }

  get used(): boolean {
    return this.users > 0;
  }

  get idleMs(): number {
    return this.used ? 0 : asyncScheduler.now() - this.usedAt;
  }

  /** Keeps it from being closed as idle, until the returned function is called. */
  hold(): () => void {
    this.users++;
    return () => {
      if (--this.users === 0) this.usedAt = asyncScheduler.now();
    };
  }

  /** If the connection is down, new credentials end its back-off, as a fresh token may be all that it needs. */
  setCredentials(credentials: Credentials): void {
    const same = JSON.stringify(this.credentials?.headers) === JSON.stringify(credentials.headers);
    this.credentials = credentials;
    const unauthorized = needsLogin(this.error);
    // A caller's own `fetch` may have a new token at any time.
    if (same && !(credentials.fetch && unauthorized)) return;
    // While it reconnects after a 401, its lists are still hidden. Invalidating them makes the request wait.
    const reconnecting = this.state === 'opening' && unauthorized;
    if (this.state !== 'down' && !reconnecting) return;
    for (const list of Object.values(this.lists)) list.invalidate(this.host.settings.limits.startMs);
    this.resetBackOff();
  }

  /** Called on evidence that the upstream is reachable. A connection that is down is retried at once. */
  resetBackOff(): void {
    this.retry$.next();
  }

  /** Pings the upstream, which may be gone or hung. */
  requestHealthCheck(): void {
    this.healthCheck$.next();
  }

  rootsChanged(): void {
    if (!this.options.capabilities.roots) return;
    const skip = (error: Error): void => this.host.reporter.emit({ type: 'skipped', error });
    this.connected$.value?.notify('notifications/roots/list_changed').catch(skip);
  }

  /** Ends its resource subscriptions now, and closes when its calls have ended, or after `graceMs`. */
  async drain(graceMs: number): Promise<void> {
    this.subscriptions.close();
    if (this.calls.busy) await within(graceMs, this.calls.idle$);
    await this.close();
  }

  async close(): Promise<void> {
    this.subscription.unsubscribe();
    this.connected$.complete();
    for (const list of Object.values(this.lists)) list.release();
    await Promise.all([this.client.close(), this.ready, this.replaced]);
  }

  /** Connects, emits once the lists have been read, and fails when the connection ends. */
  private connect(): Observable<unknown> {
    const { client } = this;
    this.state = 'opening';
    const lost$ = client.events$.pipe(
      tap((event) => {
        if (event.type === 'disconnected') throw event.error;
      }),
      ignoreElements(),
    );
    const connected$ = defer(() => client.connect()).pipe(
      switchMap((server) => {
        const follow$ = defer(() => this.follow(server));
        // An HTTP client stays connected through an outage, so only a response shows that the upstream is back.
        return server === this.server ? concat(this.checkHealth(0), follow$) : follow$;
      }),
    );
    return merge(lost$, connected$);
  }

  /** What runs while it is connected: its lists, the notifications that identify no call, and health checks. */
  private follow(server: ServerDescription): Observable<unknown> {
    const { client, host, calls } = this;
    this.server = host.server = server;
    this.connected$.next(client);
    const announcements$ = announcements(client);
    const up$ = combineLatest(
      Object.values(this.lists).map((list) =>
        list.follow(announcements$).pipe(tap((update) => host.onList(this, update))),
      ),
    ).pipe(
      filter(() => this.state !== 'up'),
      tap(() => {
        this.state = 'up';
        this.error = undefined;
        host.onHealth(this);
        host.reporter.emit({ type: 'up', shared: !calls.owner, protocolVersion: server.protocolVersion });
      }),
    );
    const notifications$ = server.sessions ? client.notifications$.pipe(tap((it) => calls.notify(it))) : EMPTY;
    const checks$ = this.healthCheck$.pipe(exhaustMap(() => this.checkHealth(HEALTH_CHECK_DELAY_MS)));
    return merge(up$, notifications$.pipe(ignoreElements()), checks$);
  }

  /** Fails unless the upstream responds to a ping. A process that hangs is replaced. */
  private checkHealth(delayMs: number): Observable<never> {
    const isHttp = this.server?.transport === 'http';
    const ms = Math.min(this.host.settings.limits.connectMs, isHttp ? HTTP_PING_MS : Infinity);
    const hung = (): Error => {
      if (!isHttp) {
        // The old client closes after the connection has failed with this error.
        this.replaced = Promise.all([this.replaced, Promise.resolve().then(this.client.close)]);
        this.client = this.createClient();
      }
      return new Error(`It has not responded to a ping within ${ms} ms.`);
    };
    return after(delayMs).pipe(
      switchMap(() => ping(this.client).pipe(failAfter(ms, hung))),
      catchError((error: unknown) => {
        // A rate limit, or a server that does not know the method, is no outage.
        if (error instanceof ConnectionError && [400, 405, 429, 501].includes(error.status!)) return EMPTY;
        throw error;
      }),
      tap({ complete: () => this.state === 'up' && this.host.onHealth(this) }),
    );
  }

  /** Emits when it is time to connect again. */
  private backOff(backOffMs: number, error: Error, failures: number): Observable<unknown> {
    const { url, limits } = this.host.settings;
    const shared = !this.calls.owner;
    // Lists survive a crash, and are hidden only if the upstream does not come back.
    if (this.state !== 'up') for (const list of Object.values(this.lists)) this.host.onList(this, list.hide());
    this.state = failures > 1 && !url ? 'crash-looping' : 'down';
    this.error = error;
    this.connected$.next(undefined);
    const polls = url && shared && !this.credentials && !needsLogin(error);
    const retryMs = polls ? Math.min(backOffMs, limits.pingMs) : backOffMs;
    this.host.onHealth(this, error);
    this.host.reporter.emit({ type: 'down', shared, error, retryMs });
    const reconnected$ = this.client.events$.pipe(filter(({ type }) => type === 'connected'));
    return race(after(retryMs), this.retry$, reconnected$);
  }

  private createClient(): McpClient {
    const { settings, reporter, server } = this.host;
    // A command's later processes skip the search for the revision. A URL may be redeployed in another.
    const protocolVersion = settings.protocolVersion ?? (settings.url ? undefined : server?.protocolVersion);
    return createClient(settings, reporter, () => this.credentials, {
      protocolVersion,
      capabilities: this.options.capabilities,
      onQuestion: (question) => this.calls.ask(question),
      inferCall: () => !this.calls.mixed,
    });
  }
}
