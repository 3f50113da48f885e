import type { RequestId } from '../../protocol/messages.js';
import { Registry } from '../../protocol/registry.js';
import type { DropReason } from '../events.js';
import type { EventId } from './event-id.js';
import { EventQueue } from './queue.js';
import type { ResumeLimit } from './resume-limit.js';
import { Stream, type StreamOwner } from './stream.js';
import { lossWarning, sizeOf, type StreamEvent } from './stream-event.js';

/** What a session keeps of the events that it has delivered, its latest response aside. */
const DELIVERED_BYTES = 256 * 1024;

const RESPONSE_GONE = 'The response is no longer held (limits.resumeMs, limits.resumeBytes). The call may have run.';

/**
 * The streams of one session, or of all calls without one, and their size. An event that was written may not have
 * arrived, so resumable streams keep delivered events for `limits.resumeMs`.
 */
export class Streams implements StreamOwner {
  readonly unreadBytes: number;
  /** Whether a stream without a connection may get one. */
  resumable: boolean;
  bytes = 0;
  private readonly streams = new Registry<Stream>();
  private readonly delivered = new EventQueue(Infinity);
  private latestResponse?: StreamEvent;
  /** Whether a delivered event has been lost to a limit. Until then, a gap is a superseded or withdrawn event. */
  private incomplete = false;

  /** Without `isOpen`, nothing is held for resumption. */
  constructor(
    private readonly limit: ResumeLimit,
    private readonly sessionId?: string,
    private readonly isOpen?: (questionId: unknown) => boolean,
  ) {
    this.unreadBytes = limit.limits.unreadBytes;
    this.resumable = !!isOpen;
  }

  account(stream: Stream, delivered?: readonly StreamEvent[]): void {
    const { unread, connected } = stream;
    if (!connected && !this.resumable) unread.take(Infinity);
    const finished = !connected && unread.events.length === 0 && (stream.ended || !this.resumable);
    if (finished) stream.unregister = void stream.unregister?.();
    else stream.unregister ??= this.streams.add(stream);
    // A response on its way to a reader cannot be dropped, so it must not push out the events of others.
    const before = stream.chargedBytes;
    stream.chargedBytes = connected ? unread.droppableBytes : unread.bytes;
    this.limit.charge(this, stream.chargedBytes - before);
    if (delivered && this.resumable) this.keep(stream, delivered);
  }

  dropped(count: number, reason: DropReason): void {
    if (count > 0) this.limit.events.next({ type: 'dropped', sessionId: this.sessionId, reason, count });
  }

  /** The stream that `id` is from, connected just after it. It is `undefined` if its client has nothing to wait for. */
  resume({ stream: name, seq, requestIds = [] }: EventId): Stream | undefined {
    this.expire(Date.now() - this.limit.limits.resumeMs);
    const live = [...this.streams].find((stream) => stream.name === name);
    const held = [...this.delivered.events.filter(({ stream }) => stream === name), ...(live?.unread.events ?? [])];
    const last = held.find((event) => event.last);
    if (seq > (live?.seq ?? last?.seq ?? Infinity)) return undefined;

    const over = live?.ended ?? true;
    const missed = held.filter((event) => event.seq > seq).sort((a, b) => a.seq - b.seq);
    const whole = !!last && missed.length === last.seq - seq;
    const lost = over && !whole ? lostResponses(requestIds, held) : [];
    if (over && lost.length === 0 && !missed.some(({ json }) => json)) return undefined;
    const gap = (missed[0] ? missed[0].seq - (missed[0].lost ?? 1) : (live?.seq ?? seq)) - seq;
    if (this.incomplete && gap > 0 && lost.length === 0) missed.unshift(lossWarning(gap, seq + gap));

    // They return to the log when they are delivered again.
    this.remove((event) => event.stream === name && event.seq > seq);
    const stream = live ?? new Stream(this, name);
    const needsEnd = over && (!last || lost.length > 0);
    stream.unread.take(Infinity);
    for (const event of missed) stream.unread.add(needsEnd ? { ...event, last: false } : event);
    stream.seq = held.reduce((highest, event) => Math.max(highest, event.seq), Math.max(seq, stream.seq));
    stream.ended = over && !needsEnd;
    stream.connect(seq);
    if (needsEnd) stream.abandon(lost, RESPONSE_GONE);
    return stream;
  }

  holdsResponse(since: number): boolean {
    return [...this.streams].some((stream) => stream.holdsResponse(since));
  }

  /** Drops the delivered events that match. */
  forget(matches: (event: StreamEvent) => boolean = () => true): void {
    const count = this.remove((event) => matches(event) && !this.isOpenQuestion(event));
    this.incomplete ||= count > 0;
  }

  shedUnread(bytes: number): void {
    const floor = this.bytes - bytes;
    for (const stream of this.streams) if (this.bytes > floor) stream.shed(this.bytes - floor);
  }

  /** Drops what has been held since `time`. */
  expire(time: number): void {
    for (const stream of this.streams) stream.expire(time);
    this.forget(({ at }) => at <= time);
  }

  /** Ends every connection, after what is unread. */
  close(): void {
    this.resumable = false;
    for (const stream of [...this.streams]) {
      stream.disconnect(Infinity);
      this.account(stream);
    }
    this.remove(() => true);
  }

  private keep({ name }: Stream, events: readonly StreamEvent[]): void {
    const { delivered } = this;
    const [before, now] = [delivered.bytes, Date.now()];
    for (const event of events) {
      event.at = now;
      event.stream = name;
      if (event.kind === 'response') this.latestResponse = event;
      delivered.add(event);
    }
    const latest = this.latestResponse;
    const excess = delivered.bytes - DELIVERED_BYTES - (latest ? sizeOf(latest) : 0);
    if (excess > 0) {
      this.incomplete = true;
      // It goes well below the limit, so that a busy session pays for moving the log only now and then.
      const oldest = delivered.take(excess + DELIVERED_BYTES / 8);
      for (const event of oldest) if (event === latest || this.isOpenQuestion(event)) delivered.add(event);
    }
    this.limit.charge(this, delivered.bytes - before);
  }

  /** An open question is always kept, as its call holds as much anyway. */
  private isOpenQuestion({ kind, key }: StreamEvent): boolean {
    return kind === 'question' && !!this.isOpen?.(key);
  }

  private remove(matches: (event: StreamEvent) => boolean): number {
    const before = this.delivered.bytes;
    const removed = this.delivered.remove(matches);
    if (removed.includes(this.latestResponse!)) this.latestResponse = undefined;
    this.limit.charge(this, this.delivered.bytes - before);
    return removed.length;
  }
}

/** The requests of a stream that is over, whose client may wait for a response that is not among the `held` events. */
function lostResponses(requestIds: readonly RequestId[], held: readonly StreamEvent[]): RequestId[] {
  // A lone request's stream ends with its response, or else it was cancelled.
  if (requestIds.length === 1 && held.some(({ last }) => last)) return [];
  return requestIds.filter((id) => !held.some(({ kind, key }) => kind === 'response' && key === id));
}
