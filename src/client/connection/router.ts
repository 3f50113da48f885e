import { Subject } from 'rxjs';
import { envelopeOf } from '../../common/envelope.js';
import type { SkippedLine } from '../../common/lines.js';
import { isObject } from '../../protocol/json.js';
import {
  CANCELLATION,
  isLog,
  isProgress,
  isQuestion,
  isResponse,
  LISTEN,
  META,
  metaOf,
  type RequestId,
  respond,
  type ServerMessage,
  type ServerNotification,
  type ServerResponse,
} from '../../protocol/messages.js';
import { Registry } from '../../protocol/registry.js';
import { ConnectionError, ErrorResponse, failedWith, messageTooLarge, wrapError } from '../errors.js';
import type { Settings } from '../options.js';
import { toMessage } from '../transports/parse.js';
import type { OpenQuestions, Recipient } from './questions.js';

/** A request that waits for its response. */
export interface PendingRequest extends Recipient {
  readonly id: RequestId;
  readonly progressToken: unknown;
  answered: boolean;
  /** Stops counting it as running. A request that runs no application code has none. */
  stopRunning?: () => void;
  /** The first invalid message on its own stream. It is the request's error, if no response follows. */
  skipped?: Error;
}

/** Methods that run no application code on the server, so a log or a question does not come from them. */
const HOUSEKEEPING =
  /^(initialize|ping|server\/discover|(logging|tasks|subscriptions)\/.*|.*\/(list|stream|(un)?subscribe))$/;

/** Routes each message from a server to the request that it belongs to. */
export class Router {
  /** The notifications that belong to no call. */
  readonly notifications$ = new Subject<ServerNotification>();
  /** The requests that may send a log or a question, including cancelled ones that the server may still be running. */
  private readonly running = new Registry<PendingRequest>();
  private readonly byId = new Registry<PendingRequest>();
  private readonly byToken = new Registry<PendingRequest>();

  constructor(
    private readonly settings: Settings,
    private readonly questions: OpenQuestions,
  ) {}

  /** Routes messages to a request for as long as it is subscribed. */
  add(pending: PendingRequest): void {
    const { id, progressToken, request, subscriber } = pending;
    subscriber.add(this.byId.add(pending, id));
    if (progressToken !== undefined) subscriber.add(this.byToken.add(pending, progressToken));
    if (!HOUSEKEEPING.test(request.method)) pending.stopRunning = this.running.add(pending);
  }

  /** Takes a message or a batch. `origin` is the request on whose own stream it came, if any. */
  receive(value: unknown, origin?: PendingRequest): void {
    for (const one of Array.isArray(value) ? (value as unknown[]) : [value]) {
      const message = toMessage(one);
      if (message instanceof ConnectionError) {
        if (origin) origin.skipped ??= message;
        this.fail(failedWith(message, 'too-large') ? origin : this.answeredBy(one), message);
      } else if (isResponse(message)) this.respond(message, origin);
      else this.route(message, origin);
    }
  }

  /** Fails the request whose response was too large to read. Returns the error if it could be any request's. */
  refuse(ends: SkippedLine): Error | void {
    const envelope = envelopeOf(ends);
    const error = messageTooLarge(this.settings.limits.messageBytes);
    return envelope.id == null && envelope.method == null ? error : this.fail(this.answeredBy(envelope), error);
  }

  private answeredBy(value: unknown): PendingRequest | undefined {
    return isObject(value) && value.method == null ? lookUp(this.byId, value.id) : undefined;
  }

  private fail(pending: PendingRequest | undefined, error: Error): void {
    if (pending) pending.subscriber.error(error);
    else this.settings.skip(error);
  }

  private respond(response: ServerResponse, origin?: PendingRequest): void {
    const anonymous = response.id == null && response.error;
    const pending = origin && (anonymous || response.id === origin.id) ? origin : this.answeredBy(response);
    if (!pending) {
      if (anonymous) this.settings.skip(wrapError('malformed', 'The server refused a message', response.error));
      return;
    }
    pending.answered = true;
    // The subscriber may call again at once, and this request must not count as running then.
    pending.stopRunning?.();
    if (response.error) return pending.subscriber.error(new ErrorResponse(response.error));
    pending.subscriber.next(response);
    pending.subscriber.complete();
  }

  private route(message: Exclude<ServerMessage, ServerResponse>, origin?: PendingRequest): void {
    const isCancellation = message.method === CANCELLATION;
    const asked = isCancellation ? this.cancel(message.params?.requestId) : undefined;
    const call = origin ?? asked ?? this.find(message);
    call?.subscriber.next(message);
    if (isQuestion(message)) return this.questions.ask(message, call, !origin);
    // A notification such as a list change concerns the whole client, whichever stream it came on.
    const forCall = isProgress(message) || (call && (isLog(message) || isCancellation));
    const forSubscription = call?.request.method === LISTEN || META.subscriptionId in metaOf(message.params);
    if (!forCall && !forSubscription) this.notifications$.next(message);
  }

  /** A server cancels a `subscriptions/listen` request, or its own question. Returns the call that was asked. */
  private cancel(id: unknown): Recipient | undefined {
    const listen = lookUp(this.byId, id);
    if (listen?.request.method === LISTEN) this.respond(respond(listen, {}));
    return this.questions.remove(id)?.call;
  }

  /** A log or a question on a shared stream names no request. It goes to one only if no other is running. */
  private find(message: Exclude<ServerMessage, ServerResponse>): PendingRequest | undefined {
    if (isProgress(message)) return lookUp(this.byToken, message.params.progressToken);
    const subscriptionId = metaOf(message.params)[META.subscriptionId];
    if (subscriptionId !== undefined) return lookUp(this.byId, subscriptionId);
    if (this.running.size !== 1 || !(isLog(message) || (isQuestion(message) && message.method !== 'ping'))) return;
    const [only] = this.running;
    return !only!.subscriber.closed && (this.settings.inferCall?.() ?? true) ? only : undefined;
  }
}

/** Some servers echo a numeric id or token as a string. */
function lookUp(requests: Registry<PendingRequest>, key: unknown): PendingRequest | undefined {
  return requests.get(key) ?? (typeof key === 'string' && key ? requests.get(Number(key)) : undefined);
}
