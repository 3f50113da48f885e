import { alarm } from '../../protocol/time.js';
import { isDroppable, lossWarning, sizeOf, type StreamEvent } from './stream-event.js';

/** What one write holds, so that a stalled connection buffers little beyond what the queue can still drop. */
export const BATCH_BYTES = 64 * 1024;
/** Nothing can be read during a synchronous burst, so a reader that keeps up may be this many times the limit behind. */
const BURST_FACTOR = 8;
/** A reader past the limit is slow if it takes nothing between two checks that are this far apart. */
const STALL_MS = 1000;

/** A stream's unread events, in order. Its notifications are bounded, and a warning replaces those that it drops. */
export class EventQueue {
  events: StreamEvent[] = [];
  bytes = 0;
  /** The part of `bytes` that is notifications. */
  droppableBytes = 0;
  /** A slow reader has stalled, or has exceeded the burst bound. It is held to `limit` until it has caught up. */
  private reader: 'reading' | 'waiting' | 'slow' = 'reading';
  private cancelStallCheck?: () => void;

  constructor(
    private readonly limit: number,
    private readonly onDrop?: (count: number) => void,
  ) {}

  add(event: StreamEvent): void {
    this.events.push(event);
    this.count(event, 1);
    if (this.droppableBytes <= this.limit) return;
    if (this.reader === 'slow' || this.droppableBytes > this.limit * BURST_FACTOR) this.trim();
    else if (!this.cancelStallCheck) this.checkForStall();
  }

  /** Takes the oldest events, until they amount to `bytes`. */
  take(bytes: number): StreamEvent[] {
    const floor = this.bytes - bytes;
    let taken = 0;
    while (taken < this.events.length && this.bytes > floor) this.count(this.events[taken++]!, -1);
    if (this.reader === 'waiting' || this.bytes === 0) this.reader = 'reading';
    if (this.droppableBytes <= this.limit) this.stopChecking();
    return this.events.splice(0, taken);
  }

  /** Removes the events that match, testing the oldest first, and returns them. */
  remove(matches: (event: StreamEvent) => boolean): StreamEvent[] {
    const removed: StreamEvent[] = [];
    this.events = this.events.filter((event) => {
      if (!matches(event)) return true;
      this.count(event, -1);
      removed.push(event);
      return false;
    });
    return removed;
  }

  /** Puts one warning in the place of the notifications among `removed`, an earlier warning included. */
  warnOfLoss(removed: readonly StreamEvent[]): void {
    const gap = removed.filter(isDroppable);
    if (gap.length === 0) return;
    const lost = gap.reduce((sum, event) => sum + (event.lost ?? 1), 0);
    const warning = lossWarning(lost, gap.at(-1)!.seq);
    this.events.splice(this.events.findLastIndex(({ seq }) => seq < warning.seq) + 1, 0, warning);
    this.count(warning, 1);
  }

  /** Drops superseded progress, then the oldest notifications. It goes well below the limit, to amortize the pass. */
  private trim(): void {
    this.reader = 'slow';
    const latest = new Map<unknown, StreamEvent>();
    for (const event of this.events) if (event.kind === 'progress') latest.set(event.key, event);
    const newest = this.events.at(-1);
    const superseded = this.remove((event) => event.kind === 'progress' && latest.get(event.key) !== event);
    const oldest = this.remove(
      (event) => this.droppableBytes > this.limit * 0.875 && isDroppable(event) && event !== newest,
    );
    this.warnOfLoss(oldest);
    this.onDrop?.(superseded.length + oldest.filter(({ lost }) => !lost).length);
  }

  /** The first check never trims, as the event loop may have been blocked until then. */
  private checkForStall(): void {
    this.cancelStallCheck = alarm(STALL_MS, () => {
      if (this.reader !== 'reading') return this.trim();
      this.reader = 'waiting';
      this.checkForStall();
    });
  }

  private stopChecking(): void {
    this.cancelStallCheck?.();
    this.cancelStallCheck = undefined;
  }

  private count(event: StreamEvent, sign: 1 | -1): void {
    this.bytes += sign * sizeOf(event);
    if (isDroppable(event)) this.droppableBytes += sign * sizeOf(event);
  }
}
