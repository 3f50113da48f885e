import {
  catchError,
  defer,
  firstValueFrom,
  from,
  fromEvent,
  mergeMap,
  Observable,
  type ObservableInput,
  of,
  Subject,
  type Subscriber,
} from 'rxjs';
import { failAfter } from '../../common/timing.js';
import { McpError } from '../../protocol/errors.js';
import { Registry } from '../../protocol/registry.js';
import { findRevision } from '../../protocol/revisions.js';
import { within } from '../../protocol/time.js';
import { closedError, ConnectionError, ErrorResponse, failedWith, withMayHaveRun } from '../errors.js';
import type { ClientTarget, Settings } from '../options.js';
import { channelTransport } from '../transports/channel.js';
import { Endpoint } from '../transports/endpoint.js';
import { HttpTransport } from '../transports/http.js';
import { sseTransport } from '../transports/sse-2024.js';
import type { Transport, TransportOwner } from '../transports/transport.js';
import { Connection } from './connection.js';
import { handshake } from './handshake.js';

/** How long `close()` waits for a session that is being opened, in order to delete it. */
const OPENING_MS = 1000;

/** Opens a client's connection on first use, and a new one when that has ended. */
export class Connector {
  current?: Connection;
  closed = false;
  /** Emits before the connections close, so that subscriptions can complete. */
  readonly closing$ = new Subject<void>();
  private opening?: Promise<Connection>;
  private readonly calls = new Registry<Subscriber<never>>();
  private readonly connections = new Set<Connection>();
  private readonly transport: (owner: TransportOwner, sse2024?: boolean) => Transport;

  constructor(
    target: ClientTarget,
    readonly settings: Settings,
  ) {
    if (typeof target === 'string' || typeof target === 'function' || target instanceof URL) {
      const endpoint = new Endpoint(target, settings);
      this.transport = (owner, sse2024) =>
        sse2024 ? sseTransport(endpoint, owner) : new HttpTransport(endpoint, owner, settings);
    } else if (typeof target?.open === 'function') {
      this.transport = (owner) => channelTransport(target, owner);
    } else {
      throw new TypeError('mcpClient: expected a URL, a handler such as mcpHttpHandler(server), or spawnServer(…).');
    }
  }

  /** The connection that a call can use at once. Without `reconnect`, one that has ended stays in use. */
  get ready(): Connection | undefined {
    const { current } = this;
    return !this.closed && current && (!current.ended || this.settings.reconnect === false) ? current : undefined;
  }

  readonly connection$: Observable<Connection> = defer(() => {
    if (this.closed) throw closedError();
    if (this.ready) return of(this.ready);
    // A client that asks for 2026-07-28 needs no handshake.
    if (findRevision(this.settings.protocolVersion)?.sessions === false) return of(this.use(this.create()));
    return (this.opening ??= this.open().finally(() => (this.opening = undefined)));
  });

  /** Sends a request on the current connection. If that has expired, the request is sent once more, on a new one. */
  send<T>(request: (connection: Connection) => Observable<T>, resend = this.settings.reconnect ?? true): Observable<T> {
    const sendOn = (connection: Connection): Observable<T> =>
      request(connection).pipe(
        catchError((error: Error) => {
          if (resend && connection.transport.expiredRequests?.has(error)) return this.send(request, false);
          throw error;
        }),
      );
    return defer(() => (this.ready ? sendOn(this.ready) : this.connection$.pipe(mergeMap(sendOn))));
  }

  withinConnectMs<T>(step: ObservableInput<T>): Promise<T> {
    const { connectMs } = this.settings.limits;
    const message = `The server did not connect within limits.connectMs, ${connectMs} ms.`;
    return firstValueFrom(from(step).pipe(failAfter(connectMs, () => new ConnectionError('timeout', message))));
  }

  /** Fails a stream when the signal aborts or the client closes. */
  abortable<T>(start: () => Observable<T>, signal?: AbortSignal): Observable<T> {
    return new Observable((subscriber) => {
      if (this.closed) throw closedError();
      signal?.throwIfAborted();
      if (signal) subscriber.add(fromEvent(signal, 'abort').subscribe(() => subscriber.error(signal.reason)));
      subscriber.add(this.calls.add(subscriber));
      return start().subscribe(subscriber);
    });
  }

  async close(): Promise<void> {
    this.closed = true;
    this.closing$.next();
    for (const call of [...this.calls]) call.error(closedError(true));
    if (this.opening && [...this.connections].some(({ transport }) => transport.kind === 'http')) {
      await within(OPENING_MS, this.opening).catch(() => undefined);
    }
    await Promise.all([...this.connections].map((connection) => connection.close(closedError(true))));
    this.settings.events$.complete();
  }

  private async open(): Promise<Connection> {
    const attempts: Connection[] = [];
    let finished = false;
    const attempt = (sse2024?: boolean): Connection => {
      if (finished || this.closed) throw closedError();
      attempts.push(this.create(sse2024));
      return attempts.at(-1)!;
    };
    try {
      return this.use(await this.withinConnectMs(handshake(attempt)));
    } catch (cause) {
      const error = beforeAnyCall(cause);
      if (!this.closed) this.settings.events$.next({ type: 'disconnected', error });
      throw error;
    } finally {
      finished = true;
      for (const connection of attempts) if (connection !== this.current) connection.end(closedError());
    }
  }

  private create(sse2024?: boolean): Connection {
    const connection = new Connection((owner) => this.transport(owner, sse2024), this.settings);
    this.connections.add(connection);
    void connection.closed.then(() => this.connections.delete(connection));
    return connection;
  }

  private use(connection: Connection): Connection {
    const { events$ } = this.settings;
    this.current = connection;
    events$.next({ type: 'connected', protocolVersion: connection.revision.version });
    connection.ended$.subscribe((error) => this.closed || events$.next({ type: 'disconnected', error }));
    return connection;
  }
}

/** A handshake's error, as the calls that wait for it see it: none has been sent, and none has had a response. */
function beforeAnyCall(cause: unknown): Error {
  if (cause instanceof ErrorResponse) return new McpError(cause.code, cause.message, cause.data);
  if (!failedWith(cause, 'interrupted')) return withMayHaveRun(cause, false) as Error;
  return new ConnectionError('unreachable', cause.message, { status: cause.status, cause });
}
