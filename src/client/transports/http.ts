import {
  catchError,
  defer,
  EMPTY,
  filter,
  map,
  NEVER,
  type Observable,
  race,
  repeat,
  ReplaySubject,
  share,
  takeUntil,
  tap,
} from 'rxjs';
import { encodeHeaders } from '../../common/headers.js';
import { isEventStream } from '../../common/reading.js';
import { isObject } from '../../protocol/json.js';
import { nameOf } from '../../protocol/messages.js';
import { after, within } from '../../protocol/time.js';
import { ConnectionError, ErrorResponse, failedWith, isTransient, isTransientStatus, statusOf } from '../errors.js';
import type { Settings } from '../options.js';
import { cookiesOf, type Endpoint, type HttpRequest, statusError } from './endpoint.js';
import { isExpiry, sessionEnded } from './expiry.js';
import { parseJson, toErrorObject } from './parse.js';
import { StreamPosition } from './position.js';
import type { HeaderValues, OutgoingMessage, SendOptions, Transport, TransportOwner } from './transport.js';

/** The client gives up on a call's stream after this many consecutive attempts that fail to open it. */
const RESUME_ATTEMPTS = 5;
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
  /** Emits when the client stops keeping the session's GET stream open. */
  private sessionStreamEnded$?: Observable<unknown>;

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
    const position = new StreamPosition(this.settings.resumeMs);
    const resumable = (): boolean =>
      this.owner.revision.sessions && position.lastEventId !== undefined && position.failures < RESUME_ATTEMPTS;
    const posted$ = this.post(message, options, position);
    let attempts = 0;
    return defer(() => (attempts++ === 0 ? posted$ : this.get(position, options.headers))).pipe(
      catchError((error: unknown) => {
        const status = statusOf(error);
        // With 409, the server has not yet noticed that the last stream was cut.
        if (resumable() && (isTransient(error) || status === 409)) return EMPTY;
        if (attempts === 1 || !failedWith(error, 'status', 'unreachable')) throw error;
        const text = `The call's stream was cut, and could not be resumed. ${error.message}`;
        throw new ConnectionError('interrupted', text, { status, cause: error });
      }),
      repeat({ delay: () => (resumable() ? position.pause() : EMPTY) }),
    );
  }

  openSessionStream(): Promise<void> {
    const position = new StreamPosition(this.settings.resumeMs);
    const refused$ = new ReplaySubject<void>(1);
    const ended$ = (this.sessionStreamEnded$ = race(refused$, this.owner.ended$));
    let opened = false;
    return new Promise((attempted) => {
      const onReply = (reply: Response): void => {
        attempted();
        opened ||= reply.ok && isEventStream(reply);
        // A server that has never opened the stream has none, and its 404 says nothing of the session.
        if (!opened && reply.status !== 409 && !isTransientStatus(reply.status)) refused$.next();
      };
      const attempt$ = this.get(position, undefined, onReply).pipe(
        catchError((error: Error) => {
          attempted();
          if (isTransient(error)) return EMPTY;
          // Resuming would bring the same event, or the same refusal, again.
          position.lastEventId = undefined;
          if (statusOf(error) === undefined) this.owner.skip(error);
          return EMPTY;
        }),
      );
      attempt$.pipe(repeat({ delay: () => position.pause() }), takeUntil(ended$)).subscribe(this.owner.receive);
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
    position: StreamPosition,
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
      if (reply.status === 202 && this.sessionStreamEnded$) return NEVER.pipe(takeUntil(this.sessionStreamEnded$));
      return reply.ok && isEventStream(reply) ? this.readStream(reply, position) : this.readBody(reply);
    }).pipe(
      tap((message) => (responded ||= isObject(message) && message.id === body.id && !message.method)),
      // Aborting a reply just before its end would close a socket that could be reused.
      share({ resetOnRefCountZero: () => race(after(responded ? LINGER_MS : 0), this.owner.ended$) }),
    );
  }

  /** Opens a stream after its last event, and emits its messages. */
  private get(
    position: StreamPosition,
    given?: HeaderValues,
    onReply?: (reply: Response) => void,
  ): Observable<unknown> {
    return defer(() => {
      position.failures++;
      position.polls++;
      const { lastEventId } = position;
      const headers = lastEventId === undefined ? given : { ...given, 'last-event-id': lastEventId };
      return this.fetch({ method: 'GET', headers }, (reply) => {
        onReply?.(reply);
        if (reply.ok) position.failures = 0;
        if (reply.status !== 204) return this.readStream(reply, position);
        // In SSE, 204 means that there is nothing to resume.
        position.lastEventId = undefined;
        return EMPTY;
      });
    });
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

  private readStream(reply: Response, position: StreamPosition): Observable<unknown> {
    return this.endpoint.events(reply).pipe(
      tap((event) => position.advance(event)),
      filter(({ event = 'message', data }) => event === 'message' && data.trim() !== ''),
      map(({ data }) => parseJson(data, this.owner.messageBytes)),
    );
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
