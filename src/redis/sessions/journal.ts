import { EventQueue } from '../../session/streams/queue.js';
import { Stream, type StreamOwner } from '../../session/streams/stream.js';
import { isDroppable, type StreamEvent, toEvent } from '../../session/streams/stream-event.js';
import type { ServerMessage } from '../../protocol/messages.js';
import { type Log, OWN, toEntry } from '../scripts/format.js';
import type { Batch } from '../scripts/sync.js';

/** What one script takes from one stream, so that a flood blocks Redis only briefly. */
const BATCH_BYTES = 64 * 1024;

/** An announcement, ready to be written. All the sessions that get it share one of these. */
export interface NewsEvent extends StreamEvent {
  readonly item: Batch['entries'][number];
}

export function toNewsEvent(message: ServerMessage, position: number): NewsEvent {
  const event = toEvent(message);
  return { ...event, item: [logFor(OWN, event, false), toEntry(OWN, event), position] };
}

interface Unwritten {
  readonly queue: EventQueue;
  /** Whether a client was connected at its latest event. */
  connected: boolean;
}

/** What an instance has yet to write to a session. It is bounded as a stream is, so a slow Redis costs no memory. */
export class Journal {
  /** The own stream, and every POST's stream until its last event has been taken. */
  private readonly streams = new Map<string, Unwritten>();
  private closed: string[] = [];
  /** Taken, and not known to have arrived. */
  private batch?: Batch;

  constructor(
    private readonly owner: StreamOwner,
    private readonly isOpen: (questionId: unknown) => boolean,
    private readonly onEntry: () => void,
  ) {}

  /** Whether it has no events beyond those that were taken. */
  get drained(): boolean {
    return [...this.streams.values()].every(({ queue }) => queue.events.length === 0);
  }

  get empty(): boolean {
    return this.drained && !this.batch && this.closed.length === 0;
  }

  /** The POSTs' streams that have more to come. */
  get running(): string[] {
    return [...this.streams.keys()].filter((name) => name !== OWN);
  }

  /** Its client reads it directly from this instance, and a copy goes to Redis in case the client comes back elsewhere. */
  openStream(name: string, awaited: number): Stream {
    this.unwritten(name);
    this.onEntry();
    const stream = new Stream(this.owner, name, awaited);
    stream.onAdd = (event) => this.add(name, event, stream.connected);
    return stream;
  }

  /** Adds to the session's own stream. */
  send(event: StreamEvent | NewsEvent): void {
    this.add(OWN, event, false);
  }

  closeQuestion(id: string): void {
    this.closed.push(JSON.stringify(id));
    this.onEntry();
  }

  /** The next batch, and the same one again until it is `confirm`ed. */
  take(number: number): Batch {
    if (this.batch) return this.batch;
    const entries: Batch['entries'][number][] = [];
    for (const [name, { queue, connected }] of this.streams) {
      const events = queue.take(BATCH_BYTES);
      for (const event of events) {
        if (event.kind === 'question' && !this.isOpen(event.key)) continue;
        entries.push((event as Partial<NewsEvent>).item ?? [logFor(name, event, connected), toEntry(name, event)]);
      }
      if (events.at(-1)?.last) this.streams.delete(name);
    }
    return (this.batch = { number, entries, closed: this.closed.splice(0) });
  }

  confirm(): void {
    this.batch = undefined;
  }

  /** Reports unread events that the logs have dropped. */
  reportDropped(forBytes: number, forAge: number): void {
    this.owner.dropped(forBytes, 'unreadBytes');
    this.owner.dropped(forAge, 'resumeMs');
  }

  private unwritten(stream: string): Unwritten {
    const { owner } = this;
    // A POST's stream reports its own losses.
    const onDrop = stream === OWN ? (count: number) => owner.dropped(count, 'unreadBytes') : undefined;
    const unwritten = this.streams.get(stream) ?? {
      queue: new EventQueue(owner.unreadBytes, onDrop),
      connected: false,
    };
    this.streams.set(stream, unwritten);
    return unwritten;
  }

  private add(stream: string, event: StreamEvent, connected: boolean): void {
    const unwritten = this.unwritten(stream);
    unwritten.connected = connected;
    unwritten.queue.add(event);
    this.onEntry();
  }
}

function logFor(stream: string, event: StreamEvent, connected: boolean): Log {
  if (isDroppable(event)) return stream === OWN ? 'own' : connected ? 'notices' : 'missed';
  return connected && event.kind !== 'question' ? 'sent' : 'waiting';
}
