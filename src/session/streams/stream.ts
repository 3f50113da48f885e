import { INTERNAL_ERROR } from '../../protocol/errors.js';
import { errorResponse, isResponse, type RequestId, type ServerMessage } from '../../protocol/messages.js';
import type { DropReason } from '../events.js';
import { BATCH_BYTES, EventQueue } from './queue.js';
import { isExpendable, lossWarning, sizeOf, type StreamEvent, streamEvent, toEvent } from './stream-event.js';

/** Applies the limits to a stream. */
export interface StreamOwner {
  readonly unreadBytes: number;
  /** Records a change in a stream's size, and the events that a connection has just taken from it. */
  account(stream: Stream, delivered?: readonly StreamEvent[]): void;
  dropped(count: number, reason: DropReason): void;
}

/** One connection's place in a stream. */
export interface Reader {
  /** The position after which it reads. */
  readonly from: number;
  /** Set when it is disconnected: the last events that it is to write. */
  rest?: StreamEvent[];
  /** Is called when an event is added, and when it is disconnected. */
  onChange?: () => void;
}

/**
 * A bounded queue between a call, which never waits, and one connection at a time, which reads when it can. It outlives
 * its connections if it has a name, which is what its events' ids are made of.
 */
export class Stream {
  readonly unread: EventQueue;
  /** The position of the newest event. */
  seq = 0;
  ended = false;
  /** Its latest connection. */
  reader: Reader | undefined;
  /** What it counts for in its owner. */
  held = 0;
  onDisconnect?: () => void;
  onAdd?: (event: StreamEvent) => void;
  private disconnectedAt = 0;

  /** `awaited` is the number of responses to come, the last of which ends it. Only a POST's stream awaits any. */
  constructor(
    private readonly owner: StreamOwner,
    readonly name: string | undefined,
    public awaited = 0,
  ) {
    this.unread = new EventQueue(owner.unreadBytes, (count) => this.dropped(count, 'unreadBytes'));
    if (awaited > 0) this.connect();
  }

  get connected(): boolean {
    return !!this.reader && !this.reader.rest;
  }

  push(message: ServerMessage, json?: string): void {
    this.add(toEvent(message, json, this.seq + 1, isResponse(message) && --this.awaited === 0));
  }

  end(): void {
    this.add(streamEvent('end', '', undefined, this.seq + 1, true));
  }

  /** Ends it with errors, for requests whose responses will never come. */
  abandon(requestIds: readonly RequestId[], message: string): void {
    this.awaited = requestIds.length;
    for (const id of requestIds) this.push(errorResponse(id, INTERNAL_ERROR, message));
    this.end();
  }

  add(event: StreamEvent): void {
    if (this.ended) return;
    this.onAdd?.(event);
    this.seq = event.seq;
    this.ended = event.last;
    // A question that is withdrawn before it was read need never be shown.
    if (event.kind !== 'withdrawal' || !this.takeBack(event.key)) this.unread.add(event);
    this.owner.account(this);
    this.reader?.onChange?.();
  }

  /** Removes a question that is over, and says whether it was still unread. */
  takeBack(questionId: unknown): boolean {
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
    if (previous) previous.rest ??= [];
    previous?.onChange?.();
    this.owner.account(this);
    return this;
  }

  /** Ends the connection, which still gets `bytes` of what is unread. The stream goes on. */
  disconnect(bytes?: number): void {
    const { reader } = this;
    if (!reader || reader.rest) return;
    reader.rest = this.take(bytes);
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
    this.drop((event) => this.unread.bytes > floor && (isExpendable(event) || !this.connected), 'resumeBytes');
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
