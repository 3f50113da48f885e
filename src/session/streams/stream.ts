import { INTERNAL_ERROR } from '../../protocol/errors.js';
import { errorResponse, isResponse, type RequestId, type ServerMessage } from '../../protocol/messages.js';
import type { DropReason } from '../events.js';
import { BATCH_BYTES, EventQueue } from './queue.js';
import { isDroppable, lossWarning, sizeOf, type StreamEvent, streamEvent, toEvent } from './stream-event.js';

/** Applies the limits to a stream. */
export interface StreamOwner {
  readonly unreadBytes: number;
  /** Records a change in a stream's size, and the events that a connection has just taken from it. */
  account(stream: Stream, delivered?: readonly StreamEvent[]): void;
  dropped(count: number, reason: DropReason): void;
}

/** One connection's position in a stream. */
export interface Reader {
  /** The position after which it reads. */
  readonly from: number;
  /** Set when it is disconnected: the last events that it is to write. */
  finalEvents?: StreamEvent[];
  /** Is called when an event is added, and when it is disconnected. */
  onChange?: () => void;
}

/**
 * An SSE stream: a bounded queue between a call, which never blocks, and one connection at a time. A stream with a
 * name can be resumed, and its event ids contain that name.
 */
export class Stream {
  readonly unread: EventQueue;
  /** The position of the newest event. */
  seq = 0;
  ended = false;
  /** Its latest connection. */
  reader: Reader | undefined;
  /** The bytes that its owner has charged to `limits.resumeBytes`. */
  chargedBytes = 0;
  /** Set while its owner lists it. */
  unregister?: () => void;
  onDisconnect?: () => void;
  onAdd?: (event: StreamEvent) => void;
  private disconnectedAt = 0;

  /** The last of the `pendingResponses` ends the stream. Only a POST's stream has any. */
  constructor(
    private readonly owner: StreamOwner,
    readonly name: string | undefined,
    public pendingResponses = 0,
  ) {
    this.unread = new EventQueue(owner.unreadBytes, (count) => this.dropped(count, 'unreadBytes'));
    if (pendingResponses > 0) this.connect();
  }

  get connected(): boolean {
    return !!this.reader && !this.reader.finalEvents;
  }

  push(message: ServerMessage, json?: string): void {
    this.add(toEvent(message, json, this.seq + 1, isResponse(message) && --this.pendingResponses === 0));
  }

  end(): void {
    this.add(streamEvent('end', '', undefined, this.seq + 1, true));
  }

  /** Ends it with errors, for requests whose responses will never come. */
  abandon(requestIds: readonly RequestId[], message: string): void {
    this.pendingResponses = requestIds.length;
    for (const id of requestIds) this.push(errorResponse(id, INTERNAL_ERROR, message));
    this.end();
  }

  add(event: StreamEvent): void {
    if (this.ended) return;
    this.onAdd?.(event);
    this.seq = event.seq;
    this.ended = event.last;
    // A question that is withdrawn before it was read need never be shown.
    if (event.kind !== 'withdrawal' || !this.removeQuestion(event.key)) this.unread.add(event);
    this.owner.account(this);
    this.reader?.onChange?.();
  }

  /** Removes an answered or withdrawn question, and returns whether it was still unread. */
  removeQuestion(questionId: unknown): boolean {
    const removed = this.unread.remove(({ kind, key }) => kind === 'question' && key === questionId);
    this.owner.account(this);
    return removed.length > 0;
  }

  /** The next events for its connection. */
  take(bytes = BATCH_BYTES): StreamEvent[] {
    const events = this.unread.take(bytes);
    this.owner.account(this, events);
    return events;
  }

  /** Gives the stream to a new connection, in place of any other. */
  connect(from = 0): this {
    const previous = this.reader;
    this.reader = { from };
    if (previous) previous.finalEvents ??= [];
    previous?.onChange?.();
    this.owner.account(this);
    return this;
  }

  /** Ends the connection, which still gets `bytes` of what is unread. The stream stays open. */
  disconnect(bytes?: number): void {
    const { reader } = this;
    if (!reader || reader.finalEvents) return;
    reader.finalEvents = this.take(bytes);
    this.disconnectedAt = Date.now();
    this.owner.account(this);
    reader.onChange?.();
    this.onDisconnect?.();
  }

  /** Whether it has a response for a client that is reading, or that may still come back for it as of `since`. */
  holdsResponse(since: number): boolean {
    const wanted = this.connected || this.disconnectedAt > since;
    return this.unread.events.some(({ kind, at }) => kind === 'response' && (wanted || at > since));
  }

  /** Drops the oldest events, until `bytes` are free. A response stays if a client is connected. */
  shed(bytes: number): void {
    // The warning that replaces them needs room too.
    const floor = this.unread.bytes - bytes - sizeOf(lossWarning(Number.MAX_SAFE_INTEGER, 0));
    this.drop((event) => this.unread.bytes > floor && (isDroppable(event) || !this.connected), 'resumeBytes');
  }

  /** Drops what has waited since `time` with no client to read it. */
  expire(time: number): void {
    if (!this.connected && this.disconnectedAt <= time) this.drop(({ at }) => at <= time, 'resumeMs');
  }

  private drop(matches: (event: StreamEvent) => boolean, reason: DropReason): void {
    // A question waits as long as its call does.
    const removed = this.unread.remove((event) => (event.kind !== 'question' || this.ended) && matches(event));
    // An abandoned stream must become empty to be freed. A client that resumes it gets an error for the lost response.
    if (!this.ended || this.unread.events.length > 0) this.unread.warnOfLoss(removed);
    this.dropped(removed.filter(({ json, lost }) => json && !lost).length, reason);
  }

  private dropped(count: number, reason: DropReason): void {
    this.owner.account(this);
    this.owner.dropped(count, reason);
  }
}
