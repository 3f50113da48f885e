import type { HostInfo, Peer } from '../definitions/call.js';
import { checkOptions, OBJECT } from '../protocol/checks.js';
import { INTERNAL_ERROR } from '../protocol/errors.js';
import {
  CANCELLATION,
  isQuestion,
  isResponse,
  LISTEN,
  META,
  metaOf,
  notification,
  type RequestId,
  type ServerMessage,
} from '../protocol/messages.js';
import { ASSUMED_VERSION, VERSIONS } from '../protocol/revisions.js';
import type { McpServer } from '../server/server.js';
import { Reservation } from './budget.js';
import { CallGroup, type Sender } from './call-group.js';
import { checkAuthInfo, EXPIRED, hasExpired } from './checks/auth-info.js';
import { checkBatch, type Incoming } from './checks/messages.js';
import { asRefusal, Refusal } from './checks/refusal.js';
import { type Handshake, negotiate, readMeta, versionIn } from './checks/revision.js';
import { type Limits, limitsOf } from './limits.js';
import { checkServer, SessionManager } from './manager.js';
import { MemoryStore } from './memory-store.js';
import { cancelOne, type Session } from './session.js';

/** Who is at the other end of a channel, and the limits for that client. */
export interface ConnectOptions extends HostInfo {
  readonly limits?: Partial<Limits>;
}

/** The outgoing side of a channel. */
export interface Output {
  readonly network?: Peer['network'];
  /** How much the client has yet to read, if that is known. */
  readonly bytes?: number;
  /** Whether it writes `json`, so that a batch's responses can go as one array. */
  readonly writesJson?: boolean;
  send(message: ServerMessage, json: string): void;
}

/** Scripts send requests without an `initialize`, and serving those does no harm. */
const NO_HANDSHAKE: Handshake = { protocolVersion: ASSUMED_VERSION, client: { capabilities: {} } };

/** The calls of one message on a channel. */
class ChannelGroup extends CallGroup {
  constructor(
    manager: SessionManager,
    incoming: Incoming,
    handshake: Handshake,
    sender: Sender,
    readonly channelId: string,
    private readonly output: Output,
  ) {
    super(manager, incoming, handshake, sender);
  }

  get network(): Peer['network'] {
    return this.output.network;
  }

  protected get unreadBytes(): number {
    return this.output.bytes ?? 0;
  }
}

/** Serves one client on a two-way channel. It has a session after `initialize`, and in 2026-07-28 none. */
export class Channel {
  readonly manager: SessionManager;
  private readonly id = crypto.randomUUID();
  private session?: Session;
  private inputEnded = false;

  constructor(
    server: McpServer,
    private readonly host: HostInfo,
    readonly limits: Limits,
    private readonly output: Output,
  ) {
    const settings = { limits, sessionTtlMs: Infinity, maxSessions: 1000, protocolVersions: VERSIONS };
    const send = (message: ServerMessage, json = JSON.stringify(message)): void => {
      if (!hasExpired(host.auth)) output.send(message, json);
    };
    this.manager = new SessionManager(server, settings, { next: () => undefined }, (it) => new MemoryStore(it, send));
  }

  /** Handles one message or batch. If it is invalid, the client gets an error, and the channel stays open. */
  receive<T>(value: T, parse: (value: T, limits: Limits) => Incoming): void {
    const reservation = new Reservation(this.manager.budget);
    let incoming: Incoming | undefined;
    try {
      incoming = parse(value, this.limits);
      reservation.resize(incoming.bytes);
      this.dispatch(incoming, reservation);
    } catch (error) {
      // A client waits for each request by its id, so each gets the error.
      for (const { id } of incoming?.requests.length ? incoming.requests : [{ id: undefined }]) this.refuse(error, id);
    }
    reservation.release();
  }

  refuse(error: unknown, id?: RequestId): void {
    const json = asRefusal(error, this.manager.server.report).toJson(id);
    this.output.send(JSON.parse(json) as ServerMessage, json);
  }

  /** The client will send nothing more. No answer can come, so open questions fail and parked calls are cancelled. */
  endInput(): void {
    this.inputEnded = true;
    queueMicrotask(() => {
      const error = { code: INTERNAL_ERROR, message: 'It has closed the connection.' };
      for (const id of [...(this.session?.questions?.keys() ?? [])]) this.session!.resolveQuestion({ id, error });
      this.manager.unattended.abortAll(error.message);
    });
  }

  private dispatch(incoming: Incoming, reservation: Reservation): void {
    const { manager, limits, output } = this;
    const { auth, locals } = this.host;
    const [request] = incoming.requests;
    if (hasExpired(auth) && request) throw new Refusal(401, 'unauthorized', EXPIRED);
    if (hasExpired(auth)) return this.endInput();
    const sessionless = !!request && isSessionless(request.method, request.params);
    checkBatch(incoming, sessionless ? undefined : (this.session?.record ?? NO_HANDSHAKE).protocolVersion, 'line');
    // A client in this process may answer synchronously, before the call has begun to wait for the answer.
    for (const answer of incoming.answers) queueMicrotask(() => this.session?.resolveQuestion(answer));
    for (const { method, params } of incoming.notifications) {
      if (method === CANCELLATION)
        cancelOne([...manager.sessionless, ...(this.session?.groups ?? [])], params.requestId);
      manager.server.receive({ method, params, sessionId: this.session?.record.id, auth });
    }
    if (!request) return;

    const start = (session: Session | undefined, handshake: Handshake): CallGroup =>
      new ChannelGroup(manager, incoming, handshake, { session, reservation, auth, locals }, this.id, output);
    if (sessionless) return this.run(start(undefined, readMeta(request.params, VERSIONS)));
    if (request.method !== 'initialize') return this.run(start(this.session, this.session?.record ?? NO_HANDSHAKE));
    const opened = manager.open(negotiate(request.params, VERSIONS, limits), auth) as Session;
    try {
      this.initialize(start(opened, opened.record), opened);
    } catch (error) {
      void opened.end();
      throw error;
    }
  }

  /** The new session replaces the old one only if its `initialize` succeeds. */
  private initialize(group: CallGroup, opened: Session): void {
    // A script may send its next requests without waiting for the response.
    this.session ??= opened;
    this.run(group, (succeeded) => {
      const previous = this.session;
      if (succeeded) [this.session, opened.opening] = [opened, false];
      else if (previous === opened) this.session = undefined;
      if (!succeeded) void opened.end();
      else if (previous !== opened) void previous?.end('deleted');
    });
  }

  /** All calls share the channel. The client tells their messages apart by request id and progress token. */
  private run(group: CallGroup, onResponse?: (succeeded: boolean) => void): void {
    const { output } = this;
    const messages$ = output.writesJson ? group.joinResponses(group.run()) : group.run();
    messages$.subscribe({
      next: (event) => {
        // A channel has one reader, which cannot be disconnected to make room. So a result that does not fit is replaced.
        const queues = output.bytes && !group.batch && isResponse(event.message);
        const { message, json } = queues ? group.fitResponse(event, output.bytes) : event;
        if (isResponse(message)) onResponse?.(!!message.result);
        output.send(message, json);
        if (this.inputEnded && isQuestion(message)) this.endInput();
        // With no stream of its own to close, this is how the specification has a server end a subscription.
        if (group.calls[0]!.method === LISTEN && isResponse(message) && message.result) {
          const reason = 'The server has ended the subscription.';
          const end = notification(CANCELLATION, { requestId: message.id, reason });
          output.send(end, JSON.stringify(end));
        }
      },
      complete: () => {
        group.leave();
        if (group.session?.opening) onResponse?.(false);
        if (this.inputEnded) this.endInput();
      },
    });
  }
}

/** A channel has no version header. Any sign of 2026-07-28 counts, so that the client is told what else it lacks. */
function isSessionless(method: string, params: Record<string, unknown>): boolean {
  if (versionIn(params) !== undefined) return true;
  return method === 'server/discover' || method === LISTEN || META.clientCapabilities in metaOf(params);
}

/** Checks the options of `connect` or `serveStdio`, and gives their limits. */
export function channelLimits(owner: string, server: McpServer, options: ConnectOptions, rules: object = {}): Limits {
  checkServer(server);
  checkOptions(owner, options, { auth: OBJECT, locals: OBJECT, limits: OBJECT, ...rules });
  if (options.auth) checkAuthInfo(options.auth);
  return limitsOf(owner, options.limits);
}
