import type { ClientCapabilities, Kind } from 'mcp-rx';
import { ConnectionError, type McpClient, mcpClient } from 'mcp-rx/client';
import { spawnServer } from 'mcp-rx/stdio';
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
  from,
  ignoreElements,
  merge,
  type Observable,
  race,
  Subject,
  type Subscription,
  switchMap,
  tap,
} from 'rxjs';
import { defaultFetch } from '../../common/fetch.js';
import { after, within } from '../../protocol/time.js';
import { failAfter, retryWithBackOff } from '../../common/timing.js';
import { needsLogin } from '../calls/outcome.js';
import type { Reporter } from '../events.js';
import { announcements } from '../lists/announcements.js';
import type { Mirror } from '../lists/mirror.js';
import type { Credentials, Settings } from '../settings.js';
import { ping } from './ping.js';
import { Strays } from './strays.js';
import { Watches } from './watches.js';

export type ServerDescription = NonNullable<McpClient['server']>;

/** How one connection differs from the others to its upstream. */
export interface ConnectionOptions {
  readonly capabilities: ClientCapabilities;
  /** With `false`, a list is read only after this connection announces a change. Until then its profile's applies. */
  readonly eager: boolean;
  readonly credentials?: Credentials;
  /** It connects when this has resolved. */
  readonly ready?: Promise<unknown>;
}

/** What a connection needs from its upstream, and reports to it. */
export interface ConnectionHost {
  readonly settings: Settings;
  readonly reporter: Reporter;
  /** The revision to speak, if it is known. */
  readonly protocolVersion: string | undefined;
  mirrorFor(connection: UpstreamConnection, kind: Kind): Mirror;
  onHandshake(server: ServerDescription): void;
  /** The connection works, or with `error` it has failed. */
  onHealth(connection: UpstreamConnection, error?: Error): void;
}

/** The delay before a health check, so that a burst of cancellations costs one ping. */
const HEALTH_CHECK_DELAY_MS = 100;
/** How long an HTTP server has to respond to a ping. A process has `connectMs`, as it is replaced if it does not. */
const HTTP_PING_MS = 5000;

/** One connection to an upstream, which is opened again with back-off whenever it ends. */
export class UpstreamConnection {
  client: McpClient;
  /** The upstream's description from the last handshake. */
  server?: ServerDescription;
  /** Why it is down. */
  error?: Error;
  /** Pending until it may connect. */
  ready?: Promise<unknown>;
  /** Those of the caller's latest request. */
  credentials?: Credentials;
  readonly settings: Settings;
  readonly reporter: Reporter;
  readonly mirrors: Readonly<Record<Kind, Mirror>>;
  readonly strays: Strays;
  readonly watches: Watches;
  /** The client, while it is connected. */
  private readonly connected$ = new BehaviorSubject<McpClient | undefined>(undefined);
  private readonly healthCheck$ = new Subject<void>();
  private readonly responded$ = new Subject<void>();
  private readonly newCredentials$ = new Subject<void>();
  private readonly subscription: Subscription;
  private readonly closingClients = new Set<Promise<void>>();
  private state: 'opening' | 'up' | 'down' | 'crash-looping' = 'opening';
  private closing?: Promise<void>;
  private hung = false;
  private users = 0;
  private usedAt = asyncScheduler.now();

  constructor(
    private readonly host: ConnectionHost,
    readonly options: ConnectionOptions,
  ) {
    ({ settings: this.settings, reporter: this.reporter } = host);
    this.credentials = options.credentials;
    const mirror = (kind: Kind): Mirror => host.mirrorFor(this, kind);
    this.mirrors = { tool: mirror('tool'), prompt: mirror('prompt'), resource: mirror('resource') };
    this.strays = new Strays(this.settings, this.reporter, options.capabilities);
    this.watches = new Watches(this.connected$, (error) => this.skip(error));
    this.client = this.createClient();
    this.ready = options.ready?.then(() => (this.ready = undefined));
    const connections$ = defer(() => this.connect()).pipe(
      retryWithBackOff((ms, error, failures) => this.backOff(ms, error as Error, failures), this.responded$),
    );
    this.subscription = concat(this.ready ? from(this.ready) : EMPTY, connections$).subscribe();
  }

  get isUp(): boolean {
    return this.state === 'up';
  }

  get used(): boolean {
    return this.users > 0;
  }

  get idleMs(): number {
    return this.used ? 0 : asyncScheduler.now() - this.usedAt;
  }

  /** Whether its process has failed twice in a row. A call then does not start it ahead of the back-off. */
  get crashLooping(): boolean {
    return this.state === 'crash-looping';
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
    const before = this.credentials;
    this.credentials = credentials;
    const same = JSON.stringify(before?.headers) === JSON.stringify(credentials.headers);
    // A caller's own `fetch` may have a new token at any time.
    if (this.state !== 'down' || (same && !(credentials.fetch && needsLogin(this.error)))) return;
    for (const mirror of Object.values(this.mirrors)) mirror.block(this.settings.limits.startMs);
    this.newCredentials$.next();
  }

  /** The upstream has responded to a call. That ends and resets the back-off. */
  responded(): void {
    this.responded$.next();
  }

  /** Pings the upstream. A request has ended without a response, so the upstream may be gone or hung. */
  requestHealthCheck(): void {
    this.healthCheck$.next();
  }

  rootsChanged(): void {
    if (!this.options.capabilities.roots) return;
    this.connected$.value?.notify('notifications/roots/list_changed').catch((error: Error) => this.skip(error));
  }

  /** Ends its subscriptions now, and closes when its calls have ended, or after `graceMs`. */
  async drain(graceMs: number): Promise<void> {
    this.watches.close();
    if (this.strays.busy) await within(graceMs, this.strays.idle$);
    await this.close();
  }

  close(): Promise<void> {
    this.subscription.unsubscribe();
    this.connected$.complete();
    for (const mirror of Object.values(this.mirrors)) mirror.unblock();
    return (this.closing ??= Promise.all([this.client.close(), this.ready, ...this.closingClients]).then(() => {}));
  }

  /** Connects, emits once the lists have been read, and fails when the connection ends. */
  private connect(): Observable<unknown> {
    const { client, settings, host, error: failed } = this;
    this.state = 'opening';
    const lost$ = client.events$.pipe(
      filter((event) => {
        if (event.type === 'disconnected') throw event.error;
        return false;
      }),
    );
    const follow = (server: ServerDescription): Observable<unknown> => {
      const { protocolVersion, capabilities, sessions } = (this.server = server);
      host.onHandshake(server);
      this.connected$.next(client);
      // Some servers declare no capabilities, and have tools all the same.
      const { prompts: prompt, resources: resource, tools: tool = !prompt && !resource } = capabilities;
      const announced$ = announcements(client);
      const reads = Object.values(this.mirrors).map((mirror) =>
        mirror.follow({ tool, prompt, resource }[mirror.kind] ? client : undefined, announced$, () =>
          this.requestHealthCheck(),
        ),
      );
      const up$ = combineLatest(reads).pipe(
        filter((_reads, index) => index === 0),
        tap(() => {
          this.state = 'up';
          this.error = undefined;
          host.onHealth(this);
          this.reporter.emit({ type: 'up', upstream: settings.name, shared: !this.strays.owner, protocolVersion });
        }),
      );
      const strays$ = sessions ? client.notifications$.pipe(tap((message) => this.strays.notify(message))) : EMPTY;
      const checks$ = this.healthCheck$.pipe(exhaustMap(() => this.checkHealth(server)));
      return merge(up$, strays$.pipe(ignoreElements()), checks$);
    };
    // An HTTP client stays connected through an outage, so only a response shows that the upstream is back.
    const verify = (server: ServerDescription): Observable<unknown> =>
      failed && server === this.server ? this.checkHealth(server, 0) : EMPTY;
    const connected$ = defer(() => client.connect()).pipe(
      switchMap((server) =>
        concat(
          verify(server),
          defer(() => follow(server)),
        ),
      ),
    );
    return merge(lost$, connected$);
  }

  /** Fails unless the upstream responds to a ping. A process that hangs is replaced. */
  private checkHealth({ transport }: ServerDescription, delayMs = HEALTH_CHECK_DELAY_MS): Observable<never> {
    const ms = Math.min(this.settings.clientLimits.connectMs, transport === 'http' ? HTTP_PING_MS : Infinity);
    const hung = (): Error => {
      this.hung = transport !== 'http';
      return new Error(`It has not responded to a ping within ${ms} ms.`);
    };
    return after(delayMs).pipe(
      switchMap(() => ping(this.client).pipe(failAfter(ms, hung))),
      catchError((error: unknown) => {
        // A rate limit, or a server that does not know the method, is no outage.
        if (error instanceof ConnectionError && [400, 405, 429, 501].includes(error.status!)) return EMPTY;
        throw error;
      }),
      tap({ complete: () => this.isUp && this.host.onHealth(this) }),
    );
  }

  /** Emits when it is time to connect again. */
  private backOff(backOffMs: number, error: Error, failures: number): Observable<unknown> {
    const { name, target, limits } = this.settings;
    const wasUp = this.isUp;
    const { owner } = this.strays;
    this.state = failures > 1 && typeof target !== 'string' ? 'crash-looping' : 'down';
    this.error = error;
    this.connected$.next(undefined);
    // Lists survive a crash, and are hidden only if the upstream does not come back.
    if (!wasUp) for (const mirror of Object.values(this.mirrors)) mirror.hide();
    if (this.hung) this.replaceClient();
    const polls = typeof target === 'string' && !this.credentials && !owner && !needsLogin(error);
    const retryMs = polls ? Math.min(backOffMs, limits.pingMs) : backOffMs;
    this.host.onHealth(this, error);
    this.reporter.emit({ type: 'down', upstream: name, shared: !owner, error, retryMs });
    const reconnected$ = this.client.events$.pipe(filter(({ type }) => type === 'connected'));
    return race(after(retryMs), this.responded$, this.newCredentials$, reconnected$);
  }

  private replaceClient(): void {
    const old = this.client;
    this.hung = false;
    this.client = this.createClient();
    const closing: Promise<void> = old.close().then(() => void this.closingClients.delete(closing));
    this.closingClients.add(closing);
  }

  private createClient(): McpClient {
    const { name, target, headers, fetch, credentials, clientLimits } = this.settings;
    const onStderr = (line: string): void => this.reporter.emit({ type: 'stderr', upstream: name, line });
    // Requests that belong to no call, such as the handshake, need the caller's credentials too.
    const fetchAsCaller = (url: string, init: RequestInit): Promise<Response> => {
      const sent = new Headers(init.headers);
      for (const [header, value] of Object.entries(this.credentials?.headers ?? {})) {
        if (!sent.has(header)) sent.set(header, value);
      }
      return (this.credentials?.fetch ?? fetch ?? defaultFetch)(url, { ...init, headers: sent });
    };
    const client = mcpClient(typeof target === 'string' ? target : spawnServer({ ...target, onStderr }), {
      headers,
      fetch: credentials ? fetchAsCaller : fetch,
      protocolVersion: this.host.protocolVersion,
      clientInfo: { name: 'mcp-rx-proxy', version: '1.0.0' },
      capabilities: this.options.capabilities,
      // Operators see every log. The server then drops those below its caller's level.
      logLevel: 'debug',
      onQuestion: (question) => this.strays.ask(question),
      inferCall: () => !this.strays.mixed,
      limits: clientLimits,
    });
    client.events$.subscribe((event) => event.type === 'skipped' && this.skip(event.error));
    return client;
  }

  private skip(error: Error): void {
    this.reporter.emit({ type: 'skipped', upstream: this.settings.name, error });
  }
}
