import type { ResourceUpdates } from '../../definitions/call.js';
import type { Eventually } from '../../protocol/eventually.js';
import type { LoggingLevel } from '../../protocol/logging.js';
import type { Answer, RequestId, ServerMessage } from '../../protocol/messages.js';
import { unknownSession } from '../../session/checks/refusal.js';
import { type CloseReason, ABORTED } from '../../session/events.js';
import { type GetSender, Session, type SessionRecord } from '../../session/session.js';
import { type EventId, streamName } from '../../session/streams/event-id.js';
import type { Stream } from '../../session/streams/stream.js';
import { toEvent } from '../../session/streams/stream-event.js';
import { Streams } from '../../session/streams/streams.js';
import { Holder, Resumer } from './follower.js';
import { ALL, type Entry, subjectText } from '../scripts/format.js';
import { finite, type Instance } from '../instance/instance.js';
import { Journal } from './journal.js';
import type { News } from './news.js';
import { Replica } from './replica.js';
import type { Script } from '../scripts/script.js';
import { CLAIM, END, HOLD, POST, SET_LEVEL, SUBSCRIBE, SUBSCRIPTIONS, UNSUBSCRIBE } from '../scripts/session.js';
import { watcherFor } from './watcher.js';

/** What a session needs of the store that holds it. */
interface ParentStore {
  readonly instance: Instance;
  readonly news: News;
  count: number;
  start(): void;
  forget(session: RedisSession): void;
}

/**
 * A session that lives in Redis, for as long as this instance has something to do in it. Each operation that a request
 * asks for is a script here. The `Replica` does the background synchronisation.
 */
export class RedisSession extends Session {
  readonly replica: Replica;
  private readonly streams: Streams;
  private readonly instance: Instance;
  private readonly journal: Journal;

  constructor(
    private readonly store: ParentStore,
    record: SessionRecord,
  ) {
    super(record, store.instance.context);
    const instance = (this.instance = store.instance);
    const isOpen = (id: unknown): boolean => !!this.questions?.has(id);
    this.streams = new Streams(instance.context.resumeLimit, record.id);
    this.journal = new Journal(this.streams, isOpen, () => this.replica.reconcile());
    this.replica = new Replica(this, this.journal, instance, store.news, (reason) => void this.dispose(reason));
  }

  /** Acquires the session for a request that has just read this log level and position. */
  acquire(logLevel: LoggingLevel, position: number): Session {
    this.logLevel = logLevel;
    this.replica.found(position);
    return this;
  }

  override release(): void {
    this.replica.release();
  }

  protected override changed(starting: boolean): void {
    if (starting) this.store.start(); // A close() may have passed since its request found the session.
    this.replica.reconcile();
  }

  /** Begins with the instance's name, so that an answer can be routed by its question's id. */
  nextName(): string {
    return `${this.instance.name}-${this.instance.count().toString(36)}`;
  }

  openStream(requestIds: readonly RequestId[]): Stream {
    return this.journal.openStream(streamName(this.record.tag, this.nextName(), requestIds), requestIds.length);
  }

  protected override questionClosed(id: string): void {
    this.journal.closeQuestion(id);
  }

  send(message: ServerMessage, json?: string): void {
    if (!this.ended) this.journal.send(toEvent(message, json));
  }

  renew(): void {
    this.replica.renew();
  }

  override async setLogLevel(level: LoggingLevel): Promise<void> {
    await this.change(SET_LEVEL, { level });
    this.logLevel = level;
  }

  async subscribe(uri: string, updates: ResourceUpdates): Promise<boolean> {
    const most = finite(this.instance.context.settings.limits.subscriptions);
    const edition = await this.change(SUBSCRIBE, { uri: JSON.stringify(uri), most });
    if (edition && !this.ended) this.replica.watches.subscribed(uri, edition, updates);
    return edition !== 0;
  }

  async unsubscribe(isTarget: (uri: string) => boolean): Promise<void> {
    for (const json of (await this.change(SUBSCRIPTIONS, {})) ?? []) {
      const uri = JSON.parse(json) as string;
      const edition = isTarget(uri) && (await this.change(UNSUBSCRIBE, { uri: json }));
      if (edition) this.replica.watches.unsubscribed(uri, edition);
    }
  }

  async claim(): Promise<number> {
    const moves = await this.change(CLAIM, {});
    if (moves === null) throw unknownSession();
    return moves;
  }

  async answer(answer: Answer): Promise<void> {
    const [, asker] = /^q([\da-f]{12})-\w{1,11}$/.exec(String(answer.id)) ?? [];
    if (asker === this.instance.name) this.resolveQuestion(answer);
    else if (asker) await this.post([asker, 'answer', JSON.stringify(answer.id), '', JSON.stringify(answer)]);
  }

  async cancel(requestId: RequestId): Promise<void> {
    await this.post([ALL, 'cancel', JSON.stringify(requestId), '', '']);
  }

  async listen(sender: GetSender): Promise<Stream> {
    const stream = await this.hold(streamName(this.record.tag, this.nextName()), undefined, sender);
    if (!stream) throw unknownSession();
    return stream;
  }

  async resume({ stream: name, seq, requestIds }: EventId, sender: GetSender): Promise<Stream | undefined> {
    if (!requestIds) return this.hold(name, seq, sender);
    const since = await this.post([ALL, 'takeover', JSON.stringify(name), '', '']);
    if (since === null) throw unknownSession();
    return this.replica.follow(new Resumer(this.streams, name, seq, requestIds, since));
  }

  async end(reason?: CloseReason): Promise<void> {
    if (!reason) void this.dispose('closed');
    const count = await this.instance.run(END, {}, this.record);
    const cleaned = this.dispose(reason ?? 'closed');
    if (count === null) return cleaned;
    this.store.count = count;
    if (reason) this.instance.context.events.next({ type: 'session-closed', sessionId: this.record.id, reason });
    return cleaned;
  }

  /** Ends this instance's calls and connections, and leaves the session to the others. */
  shutDown(): Promise<void> {
    this.replica.watches.stopAll();
    void this.stop(ABORTED.closed);
    return this.replica.flush();
  }

  /** Frees the local state, when the session is gone from Redis or this instance has no more work in it. */
  dispose(reason: CloseReason): Eventually<void> {
    if (this.ended) return;
    this.store.forget(this);
    this.replica.stop(ABORTED[reason]);
    this.ended = true;
    return this.stop(ABORTED[reason]);
  }

  private stop(message: string): Eventually<void> {
    const cleaned = this.abort(message);
    this.streams.close();
    return cleaned;
  }

  private async hold(name: string, after: number | undefined, sender: GetSender): Promise<Stream | undefined> {
    const holder = this.nextName();
    const held = await this.change(HOLD, { stream: name, holder, after, subject: subjectText(this.record.subject) });
    if (!held) return undefined;
    const watcher = watcherFor(this.instance.context.server, this, sender);
    return this.replica.follow(new Holder(this.streams, name, held[0], holder, held[1], watcher));
  }

  private post(entry: Entry): Promise<number | null> {
    return this.change(POST, { entry });
  }

  private change<Args, Result>(script: Script<Args, Result>, args: Args): Promise<Result> {
    return this.instance.run(script, args, this.record);
  }
}
