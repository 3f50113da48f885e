import type { Writable } from 'node:stream';
import type { ServerMessage } from '../protocol/messages.js';
import type { Output } from '../session/channel.js';
import { BATCH_BYTES, EventQueue } from '../session/streams/queue.js';
import { type StreamEvent, toEvent } from '../session/streams/stream-event.js';

/**
 * Writes messages as lines, those of one turn of the event loop together. While the reader stalls they wait, and
 * notifications past `unreadBytes` are dropped as on any stream.
 */
export class LineWriter implements Output {
  readonly network = { transport: 'pipe' } as const;
  readonly writesJson = true;
  /** Is called when the reader has taken something, or has gone. */
  onTaken?: () => void;
  private readonly queue: EventQueue;
  /** The position of the newest event. */
  private seq = 0;
  /** The length of what has been handed to the stream, and has not left it. */
  private writing = 0;
  private due = false;
  private gone = false;

  constructor(
    private readonly write: Writable['write'],
    unreadBytes: number,
  ) {
    this.queue = new EventQueue(unreadBytes);
  }

  /** How much the reader has yet to take. */
  get bytes(): number {
    return this.gone ? 0 : this.queue.bytes + this.writing;
  }

  send(message: ServerMessage, json: string): void {
    this.add(toEvent(message, json, ++this.seq));
  }

  /** The reader has gone. What is sent from now on is thrown away. */
  abandon(): void {
    this.gone = true;
    this.queue.take(Infinity);
    this.onTaken?.();
  }

  /** Resolves when all is written, or when the reader has taken nothing for `timeoutMs`. */
  flushed(timeoutMs: number): Promise<void> {
    return new Promise((resolve) => {
      let timer: NodeJS.Timeout | undefined;
      this.onTaken = () => {
        clearTimeout(timer);
        if (this.bytes === 0) resolve();
        else timer = setTimeout(() => this.abandon(), timeoutMs);
      };
      this.onTaken();
    });
  }

  private add(event: StreamEvent): void {
    if (this.gone) return;
    const { queue } = this;
    queue.add(event);
    if (queue.bytes >= BATCH_BYTES) this.flush();
    if (this.due) return;
    this.due = true;
    setImmediate(() => {
      this.due = false;
      this.flush();
    });
  }

  private flush(): void {
    while (this.writing < BATCH_BYTES && this.queue.events.length > 0) {
      let text = '';
      for (const { json } of this.queue.take(BATCH_BYTES)) text += `${json}\n`;
      const { length } = text;
      this.writing += length;
      this.write(text, 'utf8', (error) => {
        this.writing -= length;
        if (error) return this.abandon();
        this.flush();
        this.onTaken?.();
      });
    }
  }
}
