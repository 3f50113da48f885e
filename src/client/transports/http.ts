import { EMPTY, filter, map, type Observable, race, share, Subject, takeUntil, tap } from 'rxjs';
import { encodeHeaders } from '../../common/headers.js';
import { isEventStream } from '../../common/reading.js';
import { isObject } from '../../protocol/json.js';
import { nameOf } from '../../protocol/messages.js';
import { after, within } from '../../protocol/time.js';
import { ErrorResponse, failedWith, statusOf } from '../errors.js';
import type { Settings } from '../options.js';
import { cookiesOf, type Endpoint, type HttpRequest, statusError } from './endpoint.js';
import { isExpiry, sessionEnded } from './expiry.js';
import { parseJson, toErrorObject } from './parse.js';
import { ResumableStream } from './resumable-stream.js';
import type { HeaderValues, OutgoingMessage, SendOptions, Transport, TransportOwner } from './transport.js';

/** How long the rest of a reply is read after its response. */
const LINGER_MS = 2000;
const DELETE_MS = 5000;

/** Streamable HTTP: a POST for each message, whose reply may be a stream. */
export class HttpTransport implements Transport {
  readonly kind = 'http';
  sessionId?: string;
  readonly expiredRequests = new WeakSet<Error>();
  private expired = false;
  /** Only the handshake's are kept. Those of a call may belong to the credentials in that call's headers. */
  private cookies: HeaderValues = {};
  /** Completes when the client stops keeping the session's GET stream open. */
  private listening$?: Subject<never>;

  constructor(
    private readonly endpoint: Endpoint,
    private readonly owner: TransportOwner,
    private readonly settings: Settings,
  ) {}

  send(message: OutgoingMessage, options: SendOptions): Observable<unknown> {
    const { id, method } = message;
    if (id === undefined || method === undefined) {
      return this.fetch({ method: 'POST', body: message, headers: options.headers }, (reply) =>
        reply.ok ? EMPTY : this.endpoint.failure(reply, method ?? 'an answer'),
      );
    }
    const stream = this.newStream();
    const posted$ = this.post(message, options, stream);
    return this.owner.revision.sessions ? stream.ofCall(posted$, options.headers) : posted$;
  }

  openSessionStream(): Promise<void> {
    const listening$ = (this.listening$ = new Subject<never>());
    return new Promise((attempted) => {
      const messages$ = this.newStream().ofSession(attempted).pipe(takeUntil(this.owner.ended$));
      messages$.subscribe({ next: this.owner.receive, complete: () => listening$.complete() });
    });
  }

  async close(): Promise<void> {
    if (this.sessionId === undefined || this.expired) return;
    const deleted$ = this.fetch({ method: 'DELETE' }, (reply) => this.endpoint.text(reply));
    await within(DELETE_MS, deleted$).catch(() => undefined);
  }

  /** Sends a request, and emits the messages in its reply. */
  private post(
    body: OutgoingMessage,
    { headers, onStatus }: SendOptions,
    stream: ResumableStream,
  ): Observable<unknown> {
    let responded = false;
    return this.fetch({ method: 'POST', body, headers }, (reply) => {
      onStatus?.(reply.status);
      const opens = reply.ok && body.method === 'initialize';
      if (opens) this.sessionId ??= reply.headers.get('mcp-session-id') || undefined;
      if (opens || (body.method === 'server/discover' && !this.owner.server)) {
        this.cookies = { ...this.cookies, ...cookiesOf(reply) };
      }
      // Some servers accept a request, and send its response on the session's stream.
      if (reply.status === 202 && this.listening$) return this.listening$;
      return reply.ok && isEventStream(reply) ? stream.read(reply) : this.readBody(reply);
    }).pipe(
      tap((message) => (responded ||= isObject(message) && message.id === body.id && !message.method)),
      // Aborting a reply just before its end would close a socket that could be reused.
      share({ resetOnRefCountZero: () => race(after(responded ? LINGER_MS : 0), this.owner.ended$) }),
    );
  }

  private newStream(): ResumableStream {
    return new ResumableStream(this.endpoint, (request, read) => this.fetch(request, read), this.settings);
  }

  /** Makes an HTTP request with the connection's headers. A refusal that shows an expiry ends the connection. */
  private fetch<T>(request: HttpRequest, read: (reply: Response) => Observable<T>): Observable<T> {
    const { revision } = this.owner;
    const { id, method, params = {} } = request.body ?? {};
    const defaultHeaders = { ...this.cookies };
    if (this.sessionId !== undefined) defaultHeaders['mcp-session-id'] = this.sessionId;
    if (method !== 'initialize' || this.owner.server) defaultHeaders['mcp-protocol-version'] = revision.version;
    // In 2026-07-28, headers repeat parts of the body, for proxies to route on.
    const name = method?.startsWith('tasks/') ? params.taskId : method && nameOf(method, params);
    const routing = revision.sessions ? undefined : encodeHeaders({ 'mcp-method': method, 'mcp-name': name });
    const headers = { ...routing, ...request.headers };
    const isRequest = id !== undefined && method !== undefined;
    const replied$ = this.endpoint.send({ ...request, defaultHeaders, headers }, read);
    return replied$.pipe(tap({ error: (error: Error) => this.endIfExpired(error, isRequest) }));
  }

  private endIfExpired(error: Error, isRequest: boolean): void {
    const hasSession = this.sessionId !== undefined;
    // Without a session, a new handshake helps only if it may choose another revision.
    const negotiated = this.owner.server !== undefined && this.settings.protocolVersion === undefined;
    if (!(hasSession || negotiated) || !isExpiry(error, hasSession)) return;
    if (isRequest) this.expiredRequests.add(error);
    // The words of another refusal may be about an event id or a question.
    else if (statusOf(error) !== 404) return;
    this.expired = true;
    this.owner.end(sessionEnded(error));
  }

  private readBody(reply: Response): Observable<unknown> {
    return this.endpoint.text(reply).pipe(
      filter((text) => text !== '' || !reply.ok),
      map((text) => {
        // Whatever its body, a 401 is about the credentials and not about the request.
        if (reply.status === 401) throw statusError(reply, 'for the credentials', text);
        const body = parseJson(text, this.owner.messageBytes);
        if (failedWith(body, 'too-large')) throw body;
        const isMessage = isObject(body) && body.jsonrpc;
        // Its id is not checked, as an error response often has none, or one that the server made up.
        if (isMessage && isObject(body.error)) throw new ErrorResponse(toErrorObject(body.error), reply.status);
        if (reply.ok && (isMessage || Array.isArray(body))) return body;
        throw statusError(reply, 'with no JSON-RPC message', text);
      }),
    );
  }
}
