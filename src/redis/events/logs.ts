import { randomUUID } from 'node:crypto';
import type { Cursor, EventLogs, EventStore } from 'mcp-rx/events';
import { merge, noop, repeat, Subject, type Subscription, take } from 'rxjs';
import { parseEntry } from '../../common/events.js';
import { unrefTimer } from '../../protocol/time.js';
import { coalesce } from '../../common/timing.js';
import { Connection } from '../connection/connection.js';
import type { Address } from '../connection/options.js';
import { APPEND, EVENTS_PREFIX, LEASE_MS, READ } from './scripts.js';
import { RedisSubscriptions } from './subscriptions.js';

export const LABEL = 'The event store';

const BEAT_MS = 1500;
/** The log's epoch, and a stream id. */
const CURSOR = /^(\w+)\.((?:0|[1-9]\d{0,14})-(?:0|[1-9]\d{0,14}))$/;

type LogPage = Awaited<ReturnType<EventLogs['read']>>;
type Reply = [epoch: string, start: string, truncated: number, hasMore: number, entries: [id: string, json: string][]];

/** One instance's access to the logs in Redis. Pub/sub only says when to read, so a missed message loses nothing. */
export class RedisLogs implements EventLogs {
  readonly appended$ = new Subject<string | undefined>();
  private readonly connection: Connection;
  private readonly prefix: string;
  private readonly due$ = new Subject<void>();
  private readonly beats: Subscription;
  /** The reads that began in this turn of the event loop. */
  private readonly reads = new Map<string, Promise<LogPage>>();
  private webhooks?: RedisSubscriptions;

  constructor(address: Address, ...[retention, host]: Parameters<EventStore['openLogs']>) {
    const prefix = (this.prefix = address.prefix + EVENTS_PREFIX);
    const maxBytes = Math.min(retention.maxBytes, 2 ** 53);
    const settings = { ...retention, maxBytes, prefix, worker: randomUUID(), leaseMs: LEASE_MS };
    this.connection = new Connection(
      address,
      { label: LABEL, channel: `${prefix}wake`, server: host.identity, settings },
      {
        connected: () => this.appended$.next(undefined),
        published: (message) => {
          const [what, name = ''] = message.split(' ');
          if (what === 'event') this.appended$.next(decodeURIComponent(name));
          else if (what === 'subscription') this.webhooks?.changed(name).catch(noop);
          else this.due$.next();
        },
        failed: host.report,
      },
    );
    this.connection.open();
    this.beats = merge(this.due$, unrefTimer(BEAT_MS).pipe(take(1), repeat()))
      // The connection reports a failure.
      .pipe(coalesce(() => this.beat().catch(noop)))
      .subscribe();
  }

  append(name: string, key: string, json: string): Promise<unknown> {
    const args = { name: encodeURIComponent(name), epoch: newEpoch() };
    return this.connection.run(APPEND, this.keysOf(name), args, { texts: [key, json] });
  }

  /** The subscribers that one event wakes have the same cursor, and share one read. */
  read(...[name, cursor, limits]: Parameters<EventLogs['read']>): Promise<LogPage> {
    const key = JSON.stringify([name, cursor]);
    if (this.reads.size === 0) queueMicrotask(() => this.reads.clear());
    if (!this.reads.has(key)) this.reads.set(key, this.readPage(name, cursor, limits.count, limits.maxBytes));
    return this.reads.get(key)!;
  }

  subscriptions(): RedisSubscriptions {
    this.due$.next();
    return (this.webhooks ??= new RedisSubscriptions(this.connection, this.prefix));
  }

  async close(): Promise<void> {
    this.beats.unsubscribe();
    await this.webhooks?.release().catch(noop);
    this.connection.close();
  }

  private async readPage(name: string, cursor: Cursor, count: number, pageBytes: number): Promise<LogPage> {
    const [, known = '', id = '0-0'] = CURSOR.exec(cursor ?? '') ?? [];
    const args = { from: cursor === null ? undefined : { epoch: known, id }, count, pageBytes, epoch: newEpoch() };
    const [epoch, start, truncated, hasMore, found] = await this.connection.run<Reply>(READ, this.keysOf(name), args);
    const entries = found.map(([at, json]) => ({
      ...(parseEntry(json) as LogPage['entries'][number]),
      cursor: `${epoch}.${at}`,
    }));
    return { entries, start: `${epoch}.${start}`, truncated: truncated === 1, hasMore: hasMore === 1 };
  }

  /** While subscribers wait, this is also what connects again after an outage. */
  private async beat(): Promise<void> {
    await this.webhooks?.beat();
    if (this.appended$.observed) await this.connection.checkSubscriber();
  }

  private keysOf(name: string): string[] {
    return ['log', 'meta', 'ids'].map((kind) => `${this.prefix}${kind}:${encodeURIComponent(name)}`);
  }
}

function newEpoch(): string {
  return randomUUID().slice(-12);
}
