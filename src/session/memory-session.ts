import type { Subscription } from 'rxjs';
import type { ResourceUpdates } from '../definitions/call.js';
import type { Eventually } from '../protocol/eventually.js';
import type { Answer, RequestId, ServerMessage } from '../protocol/messages.js';
import { ABORTED, type CloseReason } from './events.js';
import { cancelOne, Session, type SessionRecord } from './session.js';
import type { StoreContext } from './store.js';
import { type EventId, streamName } from './streams/event-id.js';
import { Stream } from './streams/stream.js';
import { Streams } from './streams/streams.js';

interface ParentStore {
  readonly context: StoreContext;
  /** A transport that has one channel for everything sends on that, in place of a session's own stream. */
  readonly sendAtOnce?: Session['send'];
  remove(session: MemorySession): void;
}

/** A session of the default store. An idle one is little more than its record: each part is made on first use. */
export class MemorySession extends Session {
  renewedAt = Date.now();
  /** Whether its client has been pinged since then. */
  pinged = false;
  declare subscriptions?: Map<string, ResourceUpdates & { readonly watch: Subscription }>;
  declare getStream?: Stream;
  declare private openedStreams?: Streams;
  private readonly openedAt = this.renewedAt;
  private names = 0;

  constructor(
    record: SessionRecord,
    private readonly store: ParentStore,
  ) {
    super(record, store.context);
  }

  private get streams(): Streams {
    const isOpen = (id: unknown): boolean => !!this.questions?.has(id);
    return (this.openedStreams ??= new Streams(this.store.context.resumeLimit, this.record.id, isOpen));
  }

  nextName(): string {
    return (++this.names).toString(36);
  }

  openStream(requestIds?: readonly RequestId[]): Stream {
    return new Stream(this.streams, streamName(this.record.tag, this.nextName(), requestIds), requestIds?.length);
  }

  subscribe(uri: string, updates: ResourceUpdates): boolean {
    const subscriptions = (this.subscriptions ??= new Map()) as NonNullable<this['subscriptions']>;
    const previous = subscriptions.get(uri);
    if (!previous && subscriptions.size >= this.store.context.settings.limits.subscriptions) return false;
    if (this.ended) return true;
    // The new subscription first, which keeps a watch that is running, and restarts one that has ended.
    subscriptions.set(uri, { ...updates, watch: updates.updates$.subscribe((message) => this.send(message)) });
    previous?.watch.unsubscribe();
    return true;
  }

  unsubscribe(isTarget: (uri: string, aliases: readonly string[]) => boolean): void {
    for (const [uri, { aliases, watch }] of this.subscriptions ?? []) {
      if (!isTarget(uri, aliases)) continue;
      watch.unsubscribe();
      this.subscriptions!.delete(uri);
    }
  }

  send(message: ServerMessage, json?: string): void {
    const { sendAtOnce } = this.store;
    if (this.ended) return;
    if (!sendAtOnce) (this.getStream ??= this.openStream()).push(message, json);
    else if (!this.opening) sendAtOnce(message, json);
  }

  answer(answer: Answer): void {
    // An answer can come before its question was read, and an unread question is never dropped.
    this.getStream?.removeQuestion(answer.id);
    this.resolveQuestion(answer);
  }

  cancel(requestId: RequestId): void {
    cancelOne(this.groups, requestId);
  }

  listen(): Stream {
    const previous = (this.getStream ??= this.openStream());
    if (!previous.reader) return previous.connect();

    // A stream of another name, so that the first client cannot resume its way back and evict the second.
    const own = (this.getStream = this.openStream().connect());
    const unread = previous.unread.take(Infinity);
    previous.end();
    previous.disconnect();
    for (const event of unread) own.add({ ...event, seq: own.seq + 1 });
    return own;
  }

  resume(id: EventId): Stream | undefined {
    return parseInt(id.unique, 36) <= this.names ? this.streams.resume(id) : undefined;
  }

  renew(): void {
    this.renewedAt = Date.now();
    this.pinged = false;
  }

  end(reason?: CloseReason): Eventually<void> {
    if (this.ended) return;
    this.ended = true;
    this.store.remove(this);
    this.unsubscribe(() => true);
    const cleaned = this.abort(ABORTED[reason ?? 'closed']);
    this.streams.close();
    if (!reason || this.opening) return cleaned;
    const durationMs = Date.now() - this.openedAt;
    this.store.context.events.next({ type: 'session-closed', sessionId: this.record.id, reason, durationMs });
    return cleaned;
  }
}
