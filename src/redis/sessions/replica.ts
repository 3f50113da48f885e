import { cancelOne, type Session } from '../../session/session.js';
import type { Answer } from '../../protocol/messages.js';
import type { CloseReason } from '../../session/events.js';
import type { Stream } from '../../session/streams/stream.js';
import { Holder, type Resumer } from './follower.js';
import type { Instance } from '../instance/instance.js';
import type { Journal } from './journal.js';
import type { News } from './news.js';
import { Coalescer } from './coalescer.js';
import { type Positioned, SYNC, type SyncReply } from '../scripts/sync.js';
import { Watches } from './watches.js';

/**
 * Synchronises a session on this instance with Redis. Every event only schedules a reconciliation, which writes all pending
 * changes and reads all new ones in one script. So the next reconciliation repairs any failure.
 */
export class Replica {
  readonly watches: Watches;
  /** The requests that have found the session, and not yet released it. */
  private users = 0;
  private readonly reconciliations = new Coalescer(() => this.reconcileNow());
  private holder?: Holder;
  private readonly resumers = new Set<Resumer>();
  /** Whether Redis may have changes that have not been read. */
  private stale = false;
  /** Why the session is gone, if a pub/sub message has said so. */
  private ending?: CloseReason;
  /** What Redis lists as running here. */
  private running?: string;
  /** The position up to which the inbox has been read. */
  private seen = 0;
  private renewing = false;
  private renewedAt = 0;
  /** When to check the TTL next. */
  private dueAt = Infinity;
  /** The expiry for which a ping has already been sent. */
  private pinged?: number;

  constructor(
    private readonly session: Session,
    private readonly journal: Journal,
    private readonly instance: Instance,
    private readonly news: News,
    private readonly dispose: (reason: CloseReason) => void,
  ) {
    this.watches = new Watches(
      (message) => session.send(message),
      () => this.wake(),
    );
  }

  /** Whether it needs the instance's lease. */
  get leased(): boolean {
    return this.running !== undefined;
  }

  /** A request has renewed the session. Earlier entries of the inbox cannot be for the calls that it starts. */
  found(position: number): void {
    this.renewedAt = Date.now();
    if (this.users++ === 0 && !this.session.groups) this.seen = position;
  }

  release(): void {
    this.users--;
    this.reconcile();
  }

  /** Schedules a reconciliation for the next turn. A call that ends before then costs Redis nothing more. */
  reconcile(): void {
    void this.reconciliations.run();
  }

  wake(ending = this.ending): void {
    this.ending = ending;
    this.stale = true;
    this.reconcile();
  }

  onNews(): void {
    if (this.holder) this.reconcile();
  }

  /** Nothing is published when a lease or a TTL runs out, so these are polled. */
  tick(): void {
    if (this.stale || this.resumers.size > 0 || Date.now() >= this.dueAt) this.wake();
  }

  /** Skips a renewal that would barely move the expiry. */
  renew(): void {
    if (Date.now() - this.renewedAt < Math.min(this.instance.ttlMs / 100, 1000)) return;
    this.renewing = true;
    this.wake();
  }

  /** The follower's stream, with what the logs have for it; `undefined` if its client has nothing to wait for. */
  async follow(follower: Holder | Resumer): Promise<Stream | undefined> {
    if (follower instanceof Holder) {
      this.holder?.stream.end();
      this.holder = follower;
    } else {
      this.resumers.add(follower);
    }
    follower.stream.onDisconnect = () => {
      if (this.holder === follower) this.holder = undefined;
      if (this.resumers.delete(follower as Resumer)) this.renew();
      this.reconcile();
    };
    this.stale = true;
    await this.reconciliations.run().catch((error) => {
      follower.stream.disconnect(0);
      throw error;
    });
    if (!follower.finished) return follower.stream;
    follower.stream.disconnect(0);
    return undefined;
  }

  async flush(): Promise<void> {
    do await this.reconciliations.run();
    while (!this.journal.empty && !this.session.ended);
  }

  stop(message: string): void {
    this.watches.stopAll();
    for (const resumer of this.resumers) resumer.abandon(message);
  }

  private async reconcileNow(): Promise<void> {
    const { session, journal, news } = this;
    if (session.ended) return;
    const newsBefore = news.position;
    if (this.stale || !journal.empty || this.running !== this.runningNow()) {
      this.stale = false;
      await this.sync().catch((error) => {
        this.stale = true;
        throw error;
      });
    }
    // Announcements that follow a change of log level or subscriptions must wait until that change has been read.
    this.deliverNews(this.stale ? newsBefore : news.position);
    if (!journal.empty) return this.reconcile();
    // A cleanup keeps the session here, as this instance must learn when it ends.
    const uses = this.users + this.resumers.size + this.watches.size + (session.cleanups?.size ?? 0);
    const busy = uses > 0 || session.groups || this.leased || this.holder;
    if (session.cleanups?.size && this.dueAt === Infinity) return this.wake();
    if (!busy && !this.stale) this.dispose('closed');
  }

  private runningNow(): string | undefined {
    const ids = [...(this.session.groups ?? [])]
      .flatMap((group) => group.runningCalls)
      .map(({ id }) => JSON.stringify(id));
    const streams = this.journal.running;
    return ids.length + streams.length > 0 ? JSON.stringify({ ids, streams }) : undefined;
  }

  private async sync(): Promise<void> {
    const { session, journal, instance, holder, watches } = this;
    const resumers = [...this.resumers];
    const followers = holder ? [holder, ...resumers] : resumers;
    const batch = journal.take(instance.count());
    const running = this.runningNow();
    // Set before the script runs, so that no heartbeat releases the lease that it takes.
    this.running = running ?? this.running;
    const attended = session.connected || resumers.length > 0;
    const renew = this.renewing || attended;
    this.renewing = false;

    const args = {
      batch,
      renew,
      running,
      seen: this.seen,
      streams: resumers.map(({ origin }) => origin),
      after: followers[0] && followers.reduce((least, { after }) => Math.min(least, after), Infinity),
      holding: holder && { holder: holder.name, news: journal.drained ? holder.news : 0, watched: watches.watched },
      edition: holder || watches.size > 0 ? watches.edition : undefined,
    };
    const reply = await instance.run(SYNC, args, session.record);
    if (!reply) return this.dispose(this.whyGone());
    if (session.ended) return;
    journal.confirm();
    this.running = running;
    if (renew) this.renewedAt = Date.now();

    const [position, clock, level, inbox, events, states, watchState, [forBytes, forAge], positions] = reply;
    // Redis does not send the holder's own batch back, only the positions that it gave the entries.
    positions.forEach((position, index) => position && events.push([position, batch.entries[index]![1]]));
    const [holderName] = watchState;
    session.logLevel = level;
    this.seen = Math.max(this.seen, position);
    for (const entry of inbox) this.receive(entry);
    const entries = byStream(events);
    for (const follower of followers) follower.take(entries.get(follower.source) ?? [], position);
    resumers.forEach((resumer, index) => resumer.check(states[index]!, instance.connection.upMs));
    if (holder && holder.name !== holderName) {
      // With no successor, the session has been adopted, and its client may resume once it has signed in.
      if (holderName) holder.stream.end();
      else holder.stream.disconnect(Infinity);
      if (this.holder === holder) this.holder = undefined;
    }
    watches.update(watchState, holderName.startsWith(instance.name), this.holder?.watcher);
    journal.reportDropped(forBytes, forAge);
    this.scheduleTtlCheck(clock, attended);
  }

  /** The pub/sub message for a deletion may come late. A session that was renewed recently cannot have expired. */
  private whyGone(): CloseReason {
    return this.ending ?? (Date.now() - this.renewedAt < this.instance.ttlMs / 2 ? 'deleted' : 'expired');
  }

  /** Acts on an entry of the inbox. A takeover ends the connections that read a POST's stream from before it. */
  private receive([position, [, kind, key, , json]]: Positioned): void {
    const { session } = this;
    const id: unknown = JSON.parse(key);
    if (kind === 'answer') session.resolveQuestion(JSON.parse(json) as Answer);
    if (kind === 'cancel') cancelOne(session.groups, id);
    if (kind !== 'takeover') return;
    for (const { stream } of session.groups ?? []) if (stream && stream.name === id) stream.disconnect();
    for (const { source, since, stream } of this.resumers)
      if (source === id && since < position) stream.disconnect(Infinity);
  }

  /** Schedules the next TTL check. A call with a connected client renews early, and a GET stream gets a ping half-way. */
  private scheduleTtlCheck([now, expires]: SyncReply[1], attended: boolean): void {
    const half = this.instance.ttlMs / 2;
    const left = expires - now;
    if (this.holder && left <= half && this.pinged !== expires) {
      this.pinged = expires;
      this.session.ping();
    }
    this.dueAt = Date.now() + (attended ? half / 2 : left > half ? left - half : left);
  }

  private deliverNews(upTo: number): void {
    const { holder, session, watches } = this;
    if (!holder || upTo <= holder.news) return;
    const listener = { record: session.record, logLevel: session.logLevel, subscriptions: watches.uris };
    for (const event of this.news.eventsFor(listener, holder.news, upTo)) this.journal.send(event);
    holder.news = upTo;
  }
}

function byStream(events: readonly Positioned[]): Map<string, Positioned[]> {
  const groups = new Map<string, Positioned[]>();
  for (const event of events) {
    const [, [stream]] = event;
    if (!groups.get(stream)?.push(event)) groups.set(stream, [event]);
  }
  return groups;
}
