import { setImmediate as nextTurn } from 'node:timers/promises';
import type { Session, SessionRecord } from '../../session/session.js';
import type { Store, StoreContext } from '../../session/store.js';
import type { Address } from '../connection/options.js';
import { subjectText } from '../scripts/format.js';
import { finite, Instance } from '../instance/instance.js';
import { News } from './news.js';
import { Coalescer } from './coalescer.js';
import { BEAT, FIND, OPEN } from '../scripts/instance.js';
import { RedisSession } from './session.js';

const BEAT_MS = 1000;

/** One handler's access to the sessions in Redis. It keeps only those in which it has work. */
export class RedisSessions implements Store {
  count = 0;
  readonly instance: Instance;
  readonly news: News;
  private readonly active = new Map<string, RedisSession>();
  private readonly beats = new Coalescer(() => this.beat());
  /** Runs from first use until `close()`. It also retries whatever has failed. */
  private heartbeat?: NodeJS.Timeout;

  constructor(
    readonly context: StoreContext,
    address: Address,
  ) {
    this.instance = new Instance(context, address, {
      connected: () => this.catchUp(),
      published: (message) => this.onPublished(message),
      failed: (error) => context.server.report(error),
    });
    this.news = new News(this.instance, {
      sending: () => this.start(),
      received: () => this.active.forEach(({ replica }) => replica.onNews()),
    });
  }

  /** Only a request or an announcement starts an instance, at first and after `close()`. */
  start(): void {
    if (this.heartbeat) return;
    const beatMs = Math.min(BEAT_MS, this.context.settings.sessionTtlMs / 8);
    this.heartbeat = setInterval(() => void this.beats.run(), beatMs).unref();
    this.instance.connection.open();
  }

  async open(record: SessionRecord): Promise<Session | 'full' | 'taken'> {
    this.start();
    const maxSessions = finite(this.context.settings.maxSessions);
    const evict = this.context.settings.whenFull === 'evict';
    const args = { subject: subjectText(record.subject), record: JSON.stringify(record), maxSessions, evict };
    const [outcome, count, evicted] = await this.instance.run(OPEN, args, record);
    this.count = count;
    if (evicted) this.context.events.next({ type: 'session-closed', sessionId: evicted, reason: 'evicted' });
    return outcome === 'opened' ? this.activate(record.id, record.tag, () => record).acquire('debug', 0) : outcome;
  }

  async find(id: string, subject: string | undefined): Promise<Session | undefined> {
    this.start();
    const adopt = !!this.context.settings.auth?.optional;
    const found = await this.instance.run(FIND, { subject: subjectText(subject), adopt }, { id });
    if (!found) return undefined;
    const [tag, record, level, position] = found;
    const stored = this.activate(id, tag, () => JSON.parse(record) as SessionRecord);
    const session = stored.acquire(level, position);
    if (subject !== undefined && stored.record.subject === undefined) {
      // It was adopted while it was here. An anonymous request that found it just before must still see it as anonymous.
      await nextTurn();
      stored.record.subject = subject;
    }
    return session;
  }

  subscribeToInstances(): Promise<void> {
    this.start();
    return this.news.read();
  }

  /** The sessions stay. Their calls' pending events are written first, so that clients can resume on another instance. */
  async close(): Promise<void> {
    await Promise.allSettled([this.news.flush(), ...[...this.active.values()].map((stored) => stored.shutDown())]);
    clearInterval(this.heartbeat);
    this.heartbeat = undefined;
    this.instance.connection.close();
  }

  forget(session: RedisSession): void {
    if (this.active.get(session.record.id) === session) this.active.delete(session.record.id);
  }

  private activate(id: string, tag: string, record: () => SessionRecord): RedisSession {
    const known = this.active.get(id);
    if (known?.record.tag === tag) return known;
    void known?.dispose('expired');
    const session = new RedisSession(this, record());
    this.active.set(id, session);
    return session;
  }

  /** A published message only says where to look, so one that is missed or repeated does no harm. */
  private onPublished(message: string): void {
    const [what, id, origin] = message.split(' ');
    const replica = this.active.get(id!)?.replica;
    if (what === 'news') void this.news.read();
    else if (what === 'deleted') replica?.wake(origin === 'evicted' ? origin : what);
    else if (what === 'doubt') {
      if (origin === this.instance.name && !replica) this.instance.unlist(id!);
    } else if (origin !== this.instance.name) replica?.wake();
  }

  private catchUp(): void {
    void this.news.read();
    for (const { replica } of this.active.values()) replica.wake();
  }

  private async beat(): Promise<void> {
    const busy = [...this.active.values()].some(({ replica }) => replica.leased);
    const [count, expired] = await this.instance.run(BEAT, { busy });
    this.count = count;
    for (const sessionId of expired) this.context.events.next({ type: 'session-closed', sessionId, reason: 'expired' });
    for (const { replica } of this.active.values()) replica.tick();
    this.news.tick();
    await this.instance.connection.checkSubscriber();
  }
}
