import { randomUUID } from 'node:crypto';
import type { Announcement } from '../../definitions/call.js';
import { type Listener, messagesFor } from '../../server/announcements.js';
import { type StreamEvent, toEvent } from '../../session/streams/stream-event.js';
import type { Instance } from '../instance/instance.js';
import { type NewsEvent, toNewsEvent } from './journal.js';
import { Coalescer } from './coalescer.js';
import { ANNOUNCE, READ_NEWS } from '../scripts/instance.js';

/** How many announcements are held for sessions that have no GET stream open. */
const MAX_ITEMS = 10_000;
const PAGE = 1000;

interface NewsItem {
  readonly position: number;
  readonly announcement: Announcement;
  readonly receivedAt: number;
  event?: NewsEvent;
}

/** All handlers of a server get the same announcement object. For each store, only the first sends it, and is noted here. */
const sendersOf = new WeakMap<Announcement, Map<string, string>>();

/**
 * Shares announcements, which are `notify()` calls and list changes. Each is written once, to the Stream `news`, however many
 * sessions there are. Each instance keeps a copy for its `subscriptions/listen` requests and the GET streams that it holds.
 */
export class News {
  private items: NewsItem[] = [];
  /** The position of the newest item that has been read. */
  position = 0;
  private unsent: string[] = [];
  /** Sent, and not known to have arrived. */
  private sent?: { batch: string; announcements: string[] };
  private unread = false;
  private readonly origin: string = randomUUID();
  /** The senders of this server's own announcements, which it has already delivered locally. */
  private readonly ownOrigins = new Set<string>();
  private readonly sending = new Coalescer(() => this.send());
  private readonly reading = new Coalescer(() => this.fetch());

  constructor(
    private readonly instance: Instance,
    private readonly events: { sending(): void; received(): void },
  ) {
    const { server } = instance.context;
    const store = instance.address.identity;
    server.announcements$.subscribe((announcement) => {
      const senders = sendersOf.get(announcement) ?? new Map<string, string>();
      const sender = senders.get(store);
      this.ownOrigins.add(sender ?? this.origin);
      if (sender) return;
      sendersOf.set(announcement, senders.set(store, this.origin));
      this.unsent.push(JSON.stringify(announcement));
      if (this.unsent.length > 2 * MAX_ITEMS) this.dropUnsent();
      void this.flush();
    });
  }

  /** A session's events for the items after `from`, up to and including `to`. */
  *eventsFor(listener: Listener, from: number, to: number): Generator<StreamEvent> {
    const first = this.items.findLastIndex(({ position }) => position <= from) + 1;
    for (const item of this.items.slice(first)) {
      const { position, announcement } = item;
      if (position > to) return;
      const [message, ...copies] = messagesFor(listener, announcement);
      if (message === announcement.message) yield (item.event ??= toNewsEvent(message, position));
      else if (message) yield toNewsEvent(message, position);
      // Redis takes each position once, so the copies for a URI's aliases have none.
      for (const copy of copies) yield toEvent(copy);
    }
  }

  read(): Promise<void> {
    this.unread = true;
    return this.reading.run();
  }

  flush(): Promise<void> {
    return this.sending.run();
  }

  /** Drops expired items, and retries a failed send or read. */
  tick(): void {
    const oldest = Date.now() - this.instance.context.settings.limits.resumeMs;
    if (this.items[0] && this.items[0].receivedAt < oldest)
      this.items = this.items.filter((item) => item.receivedAt >= oldest);
    if (this.sent) void this.flush();
    if (this.unread) void this.read();
  }

  private async send(): Promise<void> {
    const { instance, origin } = this;
    while (this.sent || this.unsent.length > 0) {
      this.events.sending();
      const again = !!this.sent;
      this.sent ??= { batch: `${instance.name}-${instance.count()}`, announcements: this.unsent.splice(0, PAGE) };
      await instance.run(ANNOUNCE, { ...this.sent, origin, again, most: MAX_ITEMS });
      this.sent = undefined;
    }
  }

  private async fetch(): Promise<void> {
    const { context } = this.instance;
    let page;
    do {
      page = await this.instance.run(READ_NEWS, { after: this.position, page: PAGE });
      for (const [position, origin, json] of page) {
        const announcement = JSON.parse(json) as Announcement;
        this.position = position;
        this.items.push({ position, announcement, receivedAt: Date.now() });
        if (!this.ownOrigins.has(origin)) context.remoteAnnouncements$.next(announcement);
      }
      if (page.length > 0) this.events.received();
      this.items.splice(0, this.items.length - MAX_ITEMS);
    } while (page.length === PAGE);
    this.unread = this.reading.due;
  }

  private dropUnsent(): void {
    const count = this.unsent.splice(0, MAX_ITEMS).length;
    this.instance.context.events.next({ type: 'dropped', reason: 'unreadBytes', count });
  }
}
