import { defer, firstValueFrom, from, Observable, type ObservableInput, of, Subject, type Subscriber } from 'rxjs';
import { findRevision } from '../../protocol/revisions.js';
import { within } from '../../protocol/time.js';
import { failAfter } from '../../common/timing.js';
import { closedError, ConnectionError, failedWith, withMayHaveRun } from '../errors.js';
import type { ClientTarget, Settings } from '../options.js';
import { channelTransport } from '../transports/channel.js';
import { Endpoint } from '../transports/endpoint.js';
import { HttpTransport } from '../transports/http.js';
import { sseTransport } from '../transports/sse-2024.js';
import type { Transport, TransportListener } from '../transports/transport.js';
import { Connection } from './connection.js';
import { handshake, setRevision } from './handshake.js';

/** How long `close()` waits for a session that is being opened, in order to delete it. */
const OPENING_MS = 1000;

/** Opens a client's connection on first use, and a new one when that has ended. */
export class Connector {
  current?: Connection;
  closed = false;
  /** Emits before the connections close, so that subscriptions can end cleanly. */
  readonly closing$ = new Subject<void>();
  private opening?: Promise<Connection>;
  private readonly subscribers = new Set<Subscriber<never>>();
  private readonly connections = new Set<Connection>();
  private readonly transport: (listener: TransportListener, legacy?: boolean) => Transport;

  constructor(
    target: ClientTarget,
    readonly settings: Settings,
  ) {
    if (typeof target === 'string' || typeof target === 'function' || target instanceof URL) {
      const endpoint = new Endpoint(target, settings);
      this.transport = (listener, legacy) =>
        legacy ? sseTransport(endpoint, listener) : new HttpTransport(endpoint, listener, settings.resumeMs);
    } else if (typeof target?.open === 'function') {
      this.transport = (listener) => channelTransport(target, listener);
    } else {
      throw new TypeError('mcpClient: expected a URL, a handler such as mcpHttpHandler(server), or spawnServer(…).');
    }
  }

  /** The connection that a call can use at once, if there is one. */
  get ready(): Connection | undefined {
    const { current } = this;
    return !this.closed && current && (!current.ended || this.settings.reconnect === false) ? current : undefined;
  }

  readonly connection$: Observable<Connection> = defer(() => {
    if (this.closed) throw closedError();
    if (this.ready) return of(this.ready);
    const pinned = findRevision(this.settings.protocolVersion);
    if (pinned && !pinned.sessions) return of(this.use(setRevision(this.create(), pinned)));
    return (this.opening ??= this.open().finally(() => (this.opening = undefined)));
  });

  withinConnectMs<T>(step: ObservableInput<T>): Promise<T> {
    const { connectMs } = this.settings.limits;
    const message = `The server did not connect within limits.connectMs, ${connectMs} ms.`;
    return firstValueFrom(from(step).pipe(failAfter(connectMs, () => new ConnectionError('timeout', message))));
  }

  /** Fails a stream when the signal aborts or the client closes. That cancels a call while its connection is open. */
  abortable<T>(start: () => Observable<T>, signal?: AbortSignal): Observable<T> {
    return new Observable((subscriber) => {
      if (this.closed) throw closedError();
      signal?.throwIfAborted();
      const abort = (): void => subscriber.error(signal!.reason);
      signal?.addEventListener('abort', abort);
      this.subscribers.add(subscriber);
      subscriber.add(() => {
        signal?.removeEventListener('abort', abort);
        this.subscribers.delete(subscriber);
      });
      return start().subscribe(subscriber);
    });
  }

  async close(): Promise<void> {
    this.closed = true;
    this.closing$.next();
    for (const subscriber of [...this.subscribers]) subscriber.error(closedError(true));
    if (this.opening && [...this.connections].some(({ transport }) => transport.kind === 'http')) {
      await within(OPENING_MS, this.opening).catch(() => undefined);
    }
    await Promise.all([...this.connections].map((connection) => this.dispose(connection)));
    this.settings.events$.complete();
  }

  private async open(): Promise<Connection> {
    const attempts: Connection[] = [];
    let finished = false;
    const attempt = (legacy?: boolean): Connection => {
      if (finished || this.closed) throw closedError();
      attempts.push(this.create(legacy));
      return attempts.at(-1)!;
    };
    try {
      const pinned = findRevision(this.settings.protocolVersion);
      const connection = await this.withinConnectMs(handshake(attempt, pinned));
      connection.transport.negotiated = !pinned;
      return this.use(connection);
    } catch (cause) {
      // No call has been sent yet.
      const error = failedWith(cause, 'interrupted')
        ? new ConnectionError('unreachable', cause.message, { status: cause.status, cause })
        : (withMayHaveRun(cause, false) as Error);
      if (!this.closed) this.settings.events$.next({ type: 'disconnected', error });
      throw error;
    } finally {
      finished = true;
      for (const connection of attempts) if (connection !== this.current) void this.dispose(connection);
    }
  }

  private create(legacy?: boolean): Connection {
    const connection = new Connection((listener) => this.transport(listener, legacy), this.settings);
    this.connections.add(connection);
    return connection;
  }

  private use(connection: Connection): Connection {
    const { events$, reconnect } = this.settings;
    this.current = connection;
    events$.next({ type: 'connected', protocolVersion: connection.revision.version });
    connection.ended$.subscribe((error) => {
      if (this.closed) return;
      events$.next({ type: 'disconnected', error });
      // An expired session that is not replaced stays in use, so that each call gets the server's own error.
      if (reconnect === false && connection.transport.kind === 'http') return;
      connection.drained().subscribe({ complete: () => void this.dispose(connection, error) });
    });
    return connection;
  }

  private async dispose(connection: Connection, reason = closedError(true)): Promise<void> {
    await connection.close(reason);
    this.connections.delete(connection);
  }
}
