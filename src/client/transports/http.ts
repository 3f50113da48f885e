import {
  catchError,
  concatWith,
  defer,
  EMPTY,
  filter,
  finalize,
  ignoreElements,
  map,
  Observable,
  repeat,
  Subject,
  takeWhile,
  tap,
  throwError,
} from 'rxjs';
import { isObject } from '../../protocol/json.js';
import type { ClientRequest } from '../../protocol/messages.js';
import { isEventStream } from '../../common/reading.js';
import { findRevision } from '../../protocol/revisions.js';
import { after, within } from '../../protocol/time.js';
import { backOffMs } from '../../common/timing.js';
import { ConnectionError, failedWith, isTransient, isTransientStatus } from '../errors.js';
import { cookiesOf, type Endpoint, type HttpRequest, statusError } from './endpoint.js';
import { isExpiry } from './expiry.js';
import { parseJson } from './parse.js';
import type { HeaderValues, SendOptions, Transport, TransportListener } from './transport.js';

/** The client gives up on a call's stream after this many consecutive attempts that fail to open it. */
const RESUME_ATTEMPTS = 5;
const RESUME_MS = 1000;
const DELETE_MS = 5000;
const HEADER_VALUE = /^[ -~]{1,4096}$/;

/** How far a stream has been read, across reconnections. */
interface Position {
  id?: string;
  retryMs?: number;
  /** The attempts since the stream last opened. */
  failures: number;
  /** The attempts since the last new event. */
  polls: number;
}

/** Streamable HTTP: a POST for each message, whose reply may be a stream. */
export class HttpTransport implements Transport {
  readonly kind = 'http';
  sessionId?: string;
  protocolVersion?: string;
  negotiated = false;
  private expired = false;
  /** Only the handshake's are kept. Those of a call may belong to the credentials in that call's headers. */
  private cookies: HeaderValues = {};
  /** Completes when the client stops keeping the session's stream open. */
  private listening$?: Subject<never>;

  constructor(
    private readonly endpoint: Endpoint,
    private readonly listener: TransportListener,
    private readonly resumeMs: number | undefined,
  ) {}

  request(request: ClientRequest, options: SendOptions, isAnswered: () => boolean): Observable<unknown> {
    const position: Position = { failures: 0, polls: 0 };
    const resumable = (): boolean =>
      position.id !== undefined && findRevision(this.protocolVersion)?.sessions !== false;
    const body = { jsonrpc: '2.0', ...request };
    return this.fetch({ method: 'POST', body, headers: options.headers }, (reply) => {
      options.onStatus?.(reply.status);
      const opens = reply.ok && request.method === 'initialize';
      if (opens) this.sessionId ??= reply.headers.get('mcp-session-id') || undefined;
      if (opens || (request.method === 'server/discover' && !this.negotiated))
        this.cookies = { ...this.cookies, ...cookiesOf(reply) };
      // Some servers accept a request, and send its response on the session's stream.
      if (reply.status === 202 && this.listening$) return this.listening$;
      return reply.ok && isEventStream(reply) ? this.read(reply, position) : this.readWhole(reply, request, options);
    }).pipe(
      catchError((error: unknown) => (resumable() && isTransient(error) ? EMPTY : throwError(() => error))),
      concatWith(defer(() => (resumable() && !isAnswered() ? this.resume(position, options, isAnswered) : EMPTY))),
    );
  }

  send(message: object, headers?: HeaderValues): Observable<never> {
    const { method } = message as { method?: string };
    return this.fetch({ method: 'POST', body: message, headers }, (reply) => {
      if (reply.status === 404) this.expire();
      return reply.ok ? EMPTY : this.endpoint.failure(reply, method ?? 'an answer');
    });
  }

  sessionStream(): Observable<void> {
    return new Observable((attempts) => {
      const position: Position = { failures: 0, polls: 0 };
      let opened = false;
      let reopen = true;
      const listening$ = (this.listening$ = new Subject<never>());
      return this.get(position, undefined, (reply) => {
        attempts.next();
        if (reply.ok && isEventStream(reply)) {
          opened = true;
          return;
        }
        // A 404 on the first attempt means only that the server has no route for GET.
        if (reply.status === 404 && opened) this.expire();
        reopen = reply.status === 409 || isTransientStatus(reply.status) || (opened && reply.status !== 404);
        if (!isTransientStatus(reply.status)) position.id = undefined;
      })
        .pipe(
          catchError((error: ConnectionError) => {
            attempts.next();
            if (!isTransient(error) && error.status === undefined) {
              // Resuming would bring the same event again.
              position.id = undefined;
              this.listener.skip(error);
            }
            return EMPTY;
          }),
          repeat({ delay: () => (reopen && !this.expired ? this.pause(position) : EMPTY) }),
          finalize(() => listening$.complete()),
        )
        .subscribe((message) => this.listener.receive(message));
    });
  }

  async close(): Promise<void> {
    if (this.sessionId === undefined || this.expired) return;
    const deleted$ = this.fetch({ method: 'DELETE' }, (reply) => this.endpoint.text(reply).pipe(ignoreElements()));
    await within(DELETE_MS, deleted$).catch(() => undefined);
  }

  private fetch<T>(request: HttpRequest, read: (reply: Response) => Observable<T>): Observable<T> {
    const headers = { ...this.cookies };
    if (this.sessionId !== undefined) headers['mcp-session-id'] = this.sessionId;
    if (this.protocolVersion) headers['mcp-protocol-version'] = this.protocolVersion;
    return this.endpoint.send({ ...request, defaultHeaders: headers }, read);
  }

  private read(reply: Response, position: Position): Observable<unknown> {
    return this.endpoint.events(reply).pipe(
      tap(({ id, retry }) => {
        position.retryMs = retry ?? position.retryMs;
        if (id === undefined || id === position.id) return;
        position.id = HEADER_VALUE.test(id) ? id : undefined;
        position.polls = 0;
      }),
      filter(({ event, data }) => (event ?? 'message') === 'message' && data.trim() !== ''),
      map(({ data }) => parseJson(data, this.listener.messageBytes)),
    );
  }

  private readWhole(reply: Response, { id }: ClientRequest, options: SendOptions): Observable<unknown> {
    return this.endpoint.text(reply).pipe(
      takeWhile((text) => text !== '' || !reply.ok),
      map((text) => {
        const parsed = parseJson(text, this.listener.messageBytes);
        if (failedWith(parsed, 'too-large')) throw parsed;
        const body = Array.isArray(parsed) || (isObject(parsed) && parsed.jsonrpc) ? parsed : undefined;
        const error = isObject(body) && isObject(body.error) ? body.error : undefined;
        const hasSession = this.sessionId !== undefined;
        if ((hasSession || this.negotiated) && isExpiry(reply.status, error?.code, text, hasSession)) {
          this.expired = true;
          this.listener.expire();
          options.onExpired?.();
        }
        // Whatever its body, a 401 is about the credentials and not about the request.
        if (reply.status === 401) throw statusError(reply, 'for the credentials', text);
        // An error response often has no id, or one that the server made up.
        if (error) return { ...(body as object), id };
        if (body && reply.ok) return body;
        throw statusError(reply, 'with no JSON-RPC message', text);
      }),
    );
  }

  /** Asks for the rest of a call's stream, as often as the server ends it early. */
  private resume(position: Position, { headers }: SendOptions, isAnswered: () => boolean): Observable<unknown> {
    const rest$ = this.get(position, headers, (reply) => reply.status === 404 && this.expire()).pipe(
      catchError((error: unknown) => {
        // With 409, the server has not yet noticed that the last stream was cut.
        const retryable = isTransient(error) || (failedWith(error, 'status') && error.status === 409);
        if (retryable && position.failures < RESUME_ATTEMPTS) return EMPTY;
        if (!failedWith(error, 'status', 'unreachable')) throw error;
        const message = `The call's stream was cut, and could not be resumed. ${error.message}`;
        throw new ConnectionError('interrupted', message, { status: error.status, cause: error });
      }),
    );
    const again = (): boolean => !isAnswered() && position.id !== undefined && position.failures < RESUME_ATTEMPTS;
    return this.pause(position).pipe(
      ignoreElements(),
      concatWith(rest$.pipe(repeat({ delay: () => (again() ? this.pause(position) : EMPTY) }))),
    );
  }

  private get(
    position: Position,
    given: HeaderValues | undefined,
    onReply: (reply: Response) => void,
  ): Observable<unknown> {
    return defer(() => {
      position.failures++;
      position.polls++;
      const headers = position.id === undefined ? given : { ...given, 'last-event-id': position.id };
      return this.fetch({ method: 'GET', headers }, (reply) => {
        onReply(reply);
        // In SSE, 204 means that the client must not reconnect.
        if (reply.status === 204) {
          position.id = undefined;
          return EMPTY;
        }
        if (reply.ok) position.failures = 0;
        return this.read(reply, position);
      });
    });
  }

  private pause({ retryMs = RESUME_MS, failures, polls }: Position): Observable<unknown> {
    // The minimums prevent a busy loop if the server sends `retry: 0`.
    const idleMs = Math.min(backOffMs(polls), RESUME_MS);
    return after(Math.max(this.resumeMs ?? Math.max(retryMs, 10), idleMs, backOffMs(failures)));
  }

  private expire(): void {
    if (this.sessionId === undefined) return;
    this.expired = true;
    this.listener.expire();
  }
}
