import { merge, NEVER, of, startWith, Subject, type Subscription, switchMap } from 'rxjs';
import type { McpCall, Target } from '../definitions/call.js';
import type { Eventually } from '../protocol/eventually.js';
import { isQuestion } from '../protocol/messages.js';
import { unrefTimer } from '../protocol/time.js';
import { CallGroup } from '../session/call-group.js';
import type { Incoming } from '../session/checks/messages.js';
import type { Handshake } from '../session/checks/revision.js';
import type { Encoded } from '../session/streams/stream-event.js';
import { Stream } from '../session/streams/stream.js';
import { afterMicrotasks } from './adapter.js';
import { checkScopes } from './checks/auth.js';
import { checkTargetHeaders } from './checks/request-meta.js';
import type { RequestContext } from './request-context.js';
import { type Format, type Reply, streamReply } from './replies/reply.js';

/** The calls of one POST. It owns their SSE stream, decides when to send the headers, and handles a disconnect. */
export class PostGroup extends CallGroup {
  readonly network = { transport: 'tcp', protocol: 'http' } as const;
  /** It is opened once there is more to send than one response. */
  stream: Stream | undefined;
  /** A missing scope or a wrong header. It sets the HTTP status, unless the headers have been sent. */
  refusal: Error | undefined;
  private phase: 'starting' | 'running' | 'ended' = 'starting';
  /** Gates the headers. `hold`: a pending scope check may change the status. `send-now`: the client needs them. */
  private gate: 'may-send' | 'hold' | 'send-now' = 'may-send';
  /** Whether the client has disconnected. */
  private aborted = false;
  private changed$?: Subject<void>;
  private stopWatching?: () => void;

  constructor(
    private readonly context: RequestContext,
    incoming: Incoming,
    handshake: Handshake,
    readonly format: Format,
  ) {
    super(context.manager, incoming, handshake, context);
  }

  get connected(): boolean {
    return this.phase !== 'ended' && (this.stream?.connected ?? !this.aborted);
  }

  protected get unreadBytes(): number {
    return this.stream?.unread.bytes ?? 0;
  }

  request(): Request {
    return this.context.http.toRequest();
  }

  authorize(call: McpCall, targets: readonly Target[] | undefined): Eventually<void> {
    const starting = this.phase === 'starting';
    try {
      for (const target of targets ?? []) {
        checkScopes(target, call.auth, this.context.manager.settings.auth);
        if (!this.revision.sessions) checkTargetHeaders(target, call.params, this.context.http);
      }
    } catch (error) {
      // Once the other calls of a batch are running, only this one fails.
      if (starting || !this.batch) this.refusal ??= error as Error;
      throw error;
    }
    this.setGate(targets || this.batch ? 'may-send' : 'hold');
    // The calls of a batch start asynchronously, so that none runs if one is refused.
    return this.batch && starting ? Promise.resolve() : undefined;
  }

  disconnect(): void {
    if (!this.session || !this.revision.priming || this.format !== 'sse') return;
    this.openStream().disconnect();
    this.setGate('send-now');
  }

  delayShutdown(): () => void {
    return this.manager.pending('reply');
  }

  push({ message, json }: Encoded): void {
    if (this.refusal && this.phase === 'starting') return;
    this.openStream().push(message, json);
    this.setGate(isQuestion(message) ? 'send-now' : this.gate);
  }

  streamReply(): Reply {
    return streamReply(this.openStream(), this.revision, this.context.manager.settings.keepAliveMs);
  }

  /**
   * Watches for a disconnect, and calls `sendHeaders` at the first message or after a delay. In 2026-07-28 the delay is
   * `keepAliveMs`, because an error that comes before any message may set the HTTP status.
   */
  async scheduleHeaders(waiting: Subscription, sendHeaders: () => void): Promise<void> {
    const { http, manager } = this.context;
    const { sessions } = this.revision;
    this.phase = 'running';
    // Most calls end within a few microtasks, and need no listener and no timer.
    await afterMicrotasks();
    if (this.phase !== 'running') return;
    this.stopWatching = http.onAbort(() => {
      this.aborted = true;
      if (!this.stream || !this.session) this.disconnected();
    });
    if (this.format === 'json' || waiting.closed) return;
    const due$ = (this.changed$ = new Subject<void>()).pipe(
      startWith(undefined),
      switchMap(() => (this.gate === 'hold' ? NEVER : this.stream ? of(0) : sessions ? http.headersDelay$ : NEVER)),
    );
    const mayBeLong = this.gate === 'hold' || !sessions;
    waiting.add(() => (this.changed$ = undefined));
    waiting.add(
      (mayBeLong ? merge(due$, unrefTimer(manager.settings.keepAliveMs || Infinity)) : due$).subscribe(sendHeaders),
    );
  }

  /** Cancels the calls, whose reply will not be sent. */
  discard(): void {
    for (const call of this.calls) this.cancel(call);
    this.stream?.disconnect(0);
  }

  /** The calls have ended. They count against the limits until their stream has been read. */
  end(): void {
    // The session's TTL was paused while the client waited, and restarts now.
    if (this.phase === 'running' && this.connected) this.session?.renew();
    this.phase = 'ended';
    this.manager.unattended.delete(this);
    this.stream?.end();
    if (!this.stream?.connected) this.leave();
  }

  /** The stream and the connection may last for minutes, and must not keep the request in memory. */
  override leave(): void {
    this.stopWatching?.();
    if (this.stream) this.stream.onDisconnect = undefined;
    super.leave();
  }

  private setGate(gate: PostGroup['gate']): void {
    if (this.gate !== 'send-now') this.gate = gate;
    this.changed$?.next();
  }

  private openStream(): Stream {
    if (this.stream) return this.stream;
    const ids = this.calls.map(({ id }) => id);
    this.stream = this.session?.openStream(ids) ?? new Stream(this.manager.streams, undefined, ids.length);
    this.stream.onDisconnect = () => (this.phase === 'ended' ? this.leave() : this.disconnected());
    return this.stream;
  }

  /** In a session the calls continue, as the client may resume. Without one, disconnecting is how a client cancels. */
  private disconnected(): void {
    if (!this.session || this.session.opening) return this.discard();
    this.session.renew();
    this.manager.unattended.add(this);
  }
}
