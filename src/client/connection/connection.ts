import { defer, merge, Observable, ReplaySubject, Subject, takeUntil } from 'rxjs';
import { envelopeOf } from '../../common/envelope.js';
import { type Fields, isObject, quote } from '../../protocol/json.js';
import {
  CANCELLATION,
  isLog,
  isProgress,
  isQuestion,
  isResponse,
  LISTEN,
  META,
  metaOf,
  notification,
  type ServerMessage,
  type ServerNotification,
  type ServerResponse,
} from '../../protocol/messages.js';
import { type Revision, REVISIONS } from '../../protocol/revisions.js';
import { after, within } from '../../protocol/time.js';
import { ConnectionError, failedWith, messageTooLarge, toResult, withMayHaveRun, wrapError } from '../errors.js';
import type { Settings } from '../options.js';
import { toMessage } from '../transports/parse.js';
import type { HeaderValues, Transport, TransportListener } from '../transports/transport.js';
import type { ServerDescription } from '../types.js';
import { type PendingRequest, PendingRequests } from './pending.js';
import { OpenQuestions } from './questions.js';
import { encodeRequest, type OutgoingRequest, routingHeaders } from './request.js';

/** The time limit for background work: sending a cancellation, or reading the rest of a stream after its response. */
const BACKGROUND_MS = 2000;
const RESULT_TYPES: readonly unknown[] = ['complete', 'input_required', 'task'];

/** One session, or one process, of a server. It routes each incoming message to the request that it belongs to. */
export class Connection {
  revision: Revision = REVISIONS[0]!;
  server?: ServerDescription;
  /** Why it takes no new calls. Calls in flight may still finish. */
  ended?: ConnectionError;
  readonly ended$ = new ReplaySubject<ConnectionError>(1);
  /** Why it carries no more messages. */
  private destroyed?: ConnectionError;
  readonly destroyed$ = new ReplaySubject<void>(1);
  /** The notifications that belong to no call. */
  readonly notifications$ = new Subject<ServerNotification>();
  readonly transport: Transport;
  private readonly pending = new PendingRequests();
  private readonly questions: OpenQuestions;
  private readonly background = new Set<Promise<unknown>>();
  private closing?: Promise<void>;

  constructor(
    open: (listener: TransportListener) => Transport,
    readonly settings: Settings,
  ) {
    this.questions = new OpenQuestions(settings, (message, headers) => this.send(message, headers));
    this.transport = open({
      messageBytes: settings.limits.messageBytes,
      receive: (message) => this.receive(message),
      skip: settings.skip,
      tooLarge: (ends) => this.refuse(envelopeOf(ends), messageTooLarge(settings.limits.messageBytes)),
      end: (error) => this.destroy(wrapError('interrupted', 'The connection ended', error)),
      expire: () => this.end(new ConnectionError('interrupted', 'The server has ended the session.', { status: 404 })),
    });
  }

  get hasRoutingHeaders(): boolean {
    return this.transport.kind === 'http' && !this.revision.sessions;
  }

  /** Completes when the requests that are now in flight have ended. */
  drained(): Observable<unknown> {
    const ends = [...this.pending.all].map(
      ({ subscriber }) => new Observable((ended) => subscriber.add(() => ended.complete())),
    );
    return merge(...ends);
  }

  /** One request's messages, which end with its response. Unsubscribing cancels it. */
  request(request: OutgoingRequest): Observable<ServerMessage> {
    return new Observable((subscriber) => {
      if (this.destroyed) throw withMayHaveRun(this.destroyed, false);
      const body = encodeRequest(request, this.revision, this.settings);
      const { progressToken } = metaOf(body.params);
      const pending: PendingRequest = { id: body.id, progressToken, request, subscriber, answered: false };
      this.pending.add(pending);
      const options = this.hasRoutingHeaders
        ? { ...request, headers: { ...routingHeaders(request), ...request.headers } }
        : request;
      const reading = this.transport
        .request(body, options, () => pending.answered)
        .subscribe({
          next: (message) => this.receive(message, pending),
          error: (error) => subscriber.error(error),
          complete: () =>
            pending.answered ||
            subscriber.error(
              pending.skipped ?? new ConnectionError('interrupted', 'The call ended without a response.'),
            ),
        });
      return () => {
        this.pending.delete(pending, pending.answered ? undefined : this.cancel(pending));
        const abort = (): void => reading.unsubscribe();
        if (!pending.answered || reading.closed || this.transport.kind === 'stdio') return abort();
        // Aborting an HTTP response just before its end would close a socket that could be reused.
        reading.add(after(BACKGROUND_MS).pipe(takeUntil(this.destroyed$)).subscribe({ complete: abort }));
      };
    });
  }

  /** Emits the result of one of the client's own requests, which no operator sees. */
  result(request: OutgoingRequest): Observable<Fields> {
    return this.request({ ...request, progressToken: false }).pipe(toResult());
  }

  /** Sends a notification or an answer, and completes when the server has it. */
  send(message: object, headers?: HeaderValues): Observable<never> {
    return defer(() => {
      if (this.destroyed) throw this.destroyed;
      return this.transport.send(message, headers);
    }).pipe(takeUntil(this.destroyed$));
  }

  /** Runs work that only `close()` waits for, and ignores its failure. */
  inBackground(work$: Observable<unknown>): Promise<unknown> {
    const done: Promise<unknown> = within(BACKGROUND_MS, work$)
      .catch(() => undefined)
      .finally(() => this.background.delete(done));
    this.background.add(done);
    return done;
  }

  close(reason: ConnectionError): Promise<void> {
    return (this.closing ??= Promise.resolve().then(async () => {
      this.end(reason);
      await Promise.all(this.background);
      this.destroy(reason);
      await this.transport.close();
    }));
  }

  private end(reason: ConnectionError): void {
    if (!this.ended) this.ended$.next((this.ended = reason));
  }

  private destroy(reason: ConnectionError): void {
    if (this.destroyed) return;
    this.end((this.destroyed = reason));
    this.questions.clear();
    for (const { subscriber } of [...this.pending.all]) subscriber.error(reason);
    this.destroyed$.next();
    this.notifications$.complete();
  }

  /** Sends a cancellation. Returns a function that waits until the server has read it. */
  private cancel({ id, request: { method, headers } }: PendingRequest): (() => Promise<unknown>) | undefined {
    const { kind } = this.transport;
    if (this.destroyed || method === 'initialize' || method === 'server/discover' || method === 'ping') return;
    // In 2026-07-28, closing the request's stream has cancelled it.
    if (this.hasRoutingHeaders) return;
    const sent = this.inBackground(this.send(notification(CANCELLATION, { requestId: id }), headers));
    if (kind === 'http') return () => sent;
    // On a shared stream, the response to a later request comes after all messages of the cancelled one.
    const barrier = (): Promise<unknown> =>
      this.inBackground(this.result({ method: this.revision.sessions ? 'ping' : 'server/discover' }));
    return kind === 'stdio' ? barrier : () => sent.then(barrier);
  }

  /** `origin` is the request on whose own stream the value came, if any. */
  private receive(value: unknown, origin?: PendingRequest): void {
    if (this.destroyed) return;
    for (const one of Array.isArray(value) ? (value as unknown[]) : [value]) {
      const message = toMessage(one);
      if (message instanceof ConnectionError) {
        const named = isObject(one) && one.method == null ? this.pending.get(one.id) : undefined;
        const call = failedWith(message, 'too-large') ? origin : named;
        if (call) call.subscriber.error(message);
        else this.settings.skip(message);
        if (origin) origin.skipped ??= message;
      } else this.route(message, origin);
    }
  }

  /** Fails the call whose response could not be read. If it could be any call's, all of them fail. */
  private refuse({ id, method }: Fields, error: ConnectionError): void {
    if (id == null && method == null) return this.destroy(error);
    const call = method == null ? this.pending.get(id) : undefined;
    if (call) call.subscriber.error(error);
    else this.settings.skip(error);
  }

  private route(message: ServerMessage, origin?: PendingRequest): void {
    if (isResponse(message)) return this.respond(message, origin);
    const cancelled = message.method === CANCELLATION ? this.onCancelled(message.params?.requestId) : undefined;
    const call = origin ?? cancelled ?? this.pending.find(message, this.settings.inferCall);
    call?.subscriber.next(message);
    if (isQuestion(message)) return this.questions.ask(message, call, !origin);
    // A notification such as a list change concerns the whole client, whichever stream it came on.
    const forCall = isProgress(message) || (call && (isLog(message) || message.method === CANCELLATION));
    const forSubscription = call?.request.method === LISTEN || META.subscriptionId in metaOf(message.params);
    if (!forCall && !forSubscription) this.notifications$.next(message);
  }

  private respond(response: ServerResponse, origin?: PendingRequest): void {
    const rejected = response.id == null && response.error;
    const call = origin && (rejected || response.id === origin.id) ? origin : this.pending.get(response.id);
    if (!call) {
      if (rejected) this.settings.skip(wrapError('malformed', 'The server refused a message', response.error));
      return;
    }
    call.answered = true;
    const type = response.result?.resultType ?? 'complete';
    if (!this.revision.sessions && !RESULT_TYPES.includes(type)) {
      return call.subscriber.error(
        new ConnectionError('malformed', `The server sent the unknown resultType ${quote(type)}.`),
      );
    }
    // The subscriber may call again at once, and this request must not count as in flight then.
    this.pending.delete(call);
    call.subscriber.next(response.id === call.id ? response : { ...response, id: call.id });
    call.subscriber.complete();
  }

  /** In a session a server cancels its own questions. In 2026-07-28 it cancels a `subscriptions/listen` request. */
  private onCancelled(id: unknown): PendingRequest | undefined {
    if (this.revision.sessions) return this.questions.remove(id)?.call;
    const call = this.pending.get(id);
    if (call?.request.method === LISTEN) this.respond({ jsonrpc: '2.0', id: call.id, result: {} });
    return undefined;
  }
}
