import { concat, EMPTY, firstValueFrom, last, map, Observable, ReplaySubject, type Subscriber } from 'rxjs';
import type { SkippedLine } from '../../common/lines.js';
import type { Fields } from '../../protocol/json.js';
import {
  CANCELLATION,
  metaOf,
  notification,
  type ServerMessage,
  type ServerResponse,
} from '../../protocol/messages.js';
import { Registry } from '../../protocol/registry.js';
import { findRevision, type Revision, REVISIONS } from '../../protocol/revisions.js';
import { within } from '../../protocol/time.js';
import { ConnectionError, ErrorResponse, resultOf, withMayHaveRun, wrapError } from '../errors.js';
import type { Settings } from '../options.js';
import type { HeaderValues, OutgoingMessage, Transport, TransportOwner } from '../transports/transport.js';
import type { ServerDescription } from '../types.js';
import { encodeRequest, type OutgoingRequest } from './outgoing.js';
import { OpenQuestions } from './questions.js';
import { type PendingRequest, Router } from './router.js';

/** The time limit for background work, such as sending a cancellation. */
const BACKGROUND_MS = 2000;
const NEVER_CANCELLED = ['initialize', 'server/discover', 'ping'];

/** One session, or one process, of a server. A request on it is one subscription. */
export class Connection implements TransportOwner {
  revision: Revision;
  server?: ServerDescription;
  /** Why the connection has ended. Only calls that have HTTP streams of their own go on. */
  ended?: ConnectionError;
  readonly ended$ = new ReplaySubject<ConnectionError>(1);
  /** Resolves when the connection has ended, and its transport has freed what it held. */
  readonly closed = firstValueFrom(this.ended$).then(() => this.transport.close());
  readonly messageBytes: number;
  readonly skip: Settings['skip'];
  readonly router: Router;
  readonly transport: Transport;
  private readonly dependents = new Registry<Subscriber<never>>();
  private readonly background = new Set<Promise<unknown>>();

  constructor(
    open: (owner: TransportOwner) => Transport,
    readonly settings: Settings,
  ) {
    const questions = new OpenQuestions(settings, (answer, headers) => this.send(answer, headers));
    this.ended$.subscribe(() => questions.lifetime.unsubscribe());
    this.router = new Router(settings, questions);
    this.revision = findRevision(settings.protocolVersion) ?? REVISIONS[0]!;
    this.messageBytes = settings.limits.messageBytes;
    this.skip = settings.skip;
    this.transport = open(this);
  }

  readonly receive = (message: unknown): void => {
    if (!this.ended) this.router.receive(message);
  };

  readonly tooLarge = (ends: SkippedLine): void => {
    const fatal = this.router.refuse(ends);
    if (fatal) this.end(fatal);
  };

  readonly end = (error: Error): void => {
    if (this.ended) return;
    this.ended$.next((this.ended = wrapError('interrupted', 'The connection ended', error)));
    for (const dependent of [...this.dependents]) dependent.error(this.ended);
  };

  /** Whether this is 2026-07-28 over HTTP, where each request stands alone. */
  get isStatelessHttp(): boolean {
    return this.transport.kind === 'http' && !this.revision.sessions;
  }

  /** A request's messages, which end with its result or fail with its `ErrorResponse`. Unsubscribing cancels it. */
  request(request: OutgoingRequest): Observable<ServerMessage> {
    const hasOwnStream = this.transport.kind === 'http';
    const messages$ = new Observable<ServerMessage>((subscriber) => {
      const body = encodeRequest(request, this.revision, this.settings);
      const { progressToken } = metaOf(body.params);
      const pending: PendingRequest = { id: body.id, progressToken, request, subscriber, answered: false };
      this.router.add(pending);
      subscriber.add(() => (pending.answered ? pending.stopRunning?.() : void this.cancel(pending)));
      return this.transport.send({ jsonrpc: '2.0', ...body }, request).subscribe({
        next: (value) => this.router.receive(value, pending),
        error(error) {
          pending.answered ||= error instanceof ErrorResponse;
          subscriber.error(error);
        },
        complete() {
          if (!hasOwnStream) return;
          subscriber.error(pending.skipped ?? new ConnectionError('interrupted', 'The call ended without a response.'));
        },
      });
    });
    return hasOwnStream ? messages$ : this.untilEnded(messages$);
  }

  /** Emits the result of one of the client's own requests, which no operator sees. */
  result(request: OutgoingRequest): Observable<Fields> {
    return this.untilEnded(this.request({ ...request, progressToken: false })).pipe(
      last(),
      map((response) => resultOf(response as ServerResponse)),
    );
  }

  /** Sends a notification or an answer, and completes when the server has it. */
  send(message: OutgoingMessage, headers?: HeaderValues): Observable<unknown> {
    return this.untilEnded(this.transport.send(message, { headers }));
  }

  /** Runs work that only `close()` waits for, and ignores its failure. */
  async inBackground(work$: Observable<unknown>): Promise<void> {
    const done = within(BACKGROUND_MS, work$).catch(() => undefined);
    this.background.add(done);
    await done;
    this.background.delete(done);
  }

  async close(reason: ConnectionError): Promise<void> {
    if (this.background.size > 0) await Promise.all(this.background);
    this.end(reason);
    await this.closed;
  }

  /** Fails a stream when the connection ends. With many calls, a registry is faster than subscriptions to `ended$`. */
  private untilEnded<T>(source$: Observable<T>): Observable<T> {
    return new Observable((subscriber) => {
      if (this.ended) throw withMayHaveRun(this.ended, false);
      subscriber.add(this.dependents.add(subscriber));
      return source$.subscribe(subscriber);
    });
  }

  /** A cancelled request counts as running until the server has read the cancellation, so its late logs reach no other. */
  private async cancel(pending: PendingRequest): Promise<void> {
    const { method, headers } = pending.request;
    // In 2026-07-28, closing the request's HTTP stream has cancelled it.
    if (!this.isStatelessHttp && !NEVER_CANCELLED.includes(method)) {
      const sent$ = this.send(notification(CANCELLATION, { requestId: pending.id }), headers);
      // On a shared stream, the response to a later request comes after all messages of the cancelled one.
      const needsBarrier = this.transport.kind !== 'http' && pending.stopRunning;
      const barrier$ = needsBarrier
        ? this.result({ method: this.revision.sessions ? 'ping' : 'server/discover' })
        : EMPTY;
      await this.inBackground(concat(sent$, barrier$));
    }
    pending.stopRunning?.();
  }
}
