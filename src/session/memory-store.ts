import type { Subscription } from 'rxjs';
import type { Announcement } from '../definitions/call.js';
import { alarm } from '../protocol/time.js';
import { messagesFor } from '../server/announcements.js';
import { MemorySession } from './memory-session.js';
import type { Session, SessionRecord } from './session.js';
import type { Store, StoreContext } from './store.js';

/** A sweep reads every session, so sweeps are throttled: the minimum interval is `count / SESSIONS_PER_MS` ms. */
const SESSIONS_PER_MS = 50;

/** The default store. Nothing in it waits, so the cap is exact. */
export class MemoryStore implements Store {
  private readonly sessions = new Map<string, MemorySession>();
  // These two run only while there are sessions, so that neither keeps alive a handler that was dropped.
  private announcements?: Subscription;
  private cancelSweep?: () => void;

  constructor(
    readonly context: StoreContext,
    readonly sendAtOnce?: Session['send'],
  ) {}

  get count(): number {
    return this.sessions.size;
  }

  open(record: SessionRecord): Session | 'full' | 'taken' {
    const { server, settings } = this.context;
    if (this.sessions.has(record.id)) return 'taken';
    if (this.count >= settings.maxSessions && !(settings.whenFull === 'evict' && this.evict())) return 'full';
    const session = new MemorySession(record, this);
    if (this.sessions.set(record.id, session).size > 1) return session;
    this.announcements = server.announcements$.subscribe((announcement) => this.broadcast(announcement));
    this.sweep();
    return session;
  }

  find(id: string, subject: string | undefined): Session | undefined {
    const session = this.sessions.get(id);
    if (session && subject !== undefined && !session.record.subject && this.context.settings.auth?.optional) {
      session.record.subject = subject;
      // A reader that came without credentials must not get what is now sent to the subject.
      session.getStream?.disconnect();
    }
    if (session?.record.subject !== subject) return undefined;
    session?.renew();
    return session;
  }

  remove({ record }: MemorySession): void {
    if (!this.sessions.delete(record.id) || this.count > 0) return;
    this.announcements?.unsubscribe();
    this.cancelSweep?.();
  }

  close(): void {
    for (const session of [...this.sessions.values()]) void session.end('closed');
  }

  /** Ends the longest-idle session that has no running call, and says whether there was one. */
  private evict(): boolean {
    let longest: MemorySession | undefined;
    for (const session of this.sessions.values()) {
      if (!session.groups && !session.opening && session.renewedAt < (longest?.renewedAt ?? Infinity))
        longest = session;
    }
    void longest?.end('evicted');
    return !!longest;
  }

  /** Pings the sessions that are halfway through their TTL, and ends those at its end. One timer serves them all. */
  private sweep(): void {
    const [now, half] = [Date.now(), this.context.settings.sessionTtlMs / 2];
    const dueAt = ({ renewedAt, pinged }: MemorySession): number => renewedAt + (pinged ? 2 * half : half);
    let next = now + half;
    for (const session of this.sessions.values()) {
      if (dueAt(session) <= now) age(session);
      if (!session.ended) next = Math.min(next, dueAt(session));
    }
    this.cancelSweep?.();
    if (this.count > 0)
      this.cancelSweep = alarm(Math.max(next - now, this.count / SESSIONS_PER_MS), () => this.sweep());
  }

  private broadcast(announcement: Announcement): void {
    const { message, to } = announcement;
    const json = JSON.stringify(message); // So that all of them hold one copy of its text.
    for (const session of to?.sessionId === undefined ? this.sessions.values() : [this.sessions.get(to.sessionId)]) {
      for (const own of session ? messagesFor(session, announcement) : []) {
        session!.send(own, own === message ? json : undefined);
      }
    }
  }
}

function age(session: MemorySession): void {
  if (session.connected) return session.renew();
  if (session.pinged) return void session.end('expired');
  session.pinged = true;
  if (session.getStream?.connected) session.ping();
}
