import { randomUUID } from 'node:crypto';
import type { Cursor, EventStore } from 'mcp-rx/events';
import type { EventLogs } from '../../events/store.js';
import { merge, noop, repeat, Subject, take } from 'rxjs';
import { parseEntry } from '../../common/events.js';
import { coalesce } from '../../common/timing.js';
import { unrefTimer } from '../../protocol/time.js';
import { Connection } from '../connection/connection.js';
import type { Address } from '../connection/options.js';
import type { Lua } from '../connection/script.js';
import { APPEND, EVENTS_PREFIX, LEASE_MS, READ } from './scripts.js';
import { openSubscriptions, type RedisSubscriptions } from './subscriptions.js';

export const LABEL = 'The event store';

const BEAT_MS = 1500;
/** The log's epoch, and a stream id. */
const CURSOR = /^(\w+)\.((?:0|[1-9]\d{0,14})-(?:0|[1-9]\d{0,14}))$/;

type LogPage = Awaited<ReturnType<EventLogs['read']>>;
type Reply = [epoch: string, start: string, truncated: number, hasMore: number, entries: [id: string, json: string][]];

/** One instance's access to the logs in Redis. Pub/sub only says when to read, so a missed message loses nothing. */
export function openLogs(address: Address, ...[retention, host]: Parameters<EventStore['openLogs']>): EventLogs {
  const prefix = address.prefix + EVENTS_PREFIX;
  const maxBytes = Math.min(retention.maxBytes, 2 ** 53);
  const settings = { ...retention, maxBytes, prefix, worker: randomUUID(), leaseMs: LEASE_MS };
  const store = { label: LABEL, channel: `${prefix}wake`, server: host.identity, settings };
  const appended$ = new Subject<string | undefined>();
  const beatNow$ = new Subject<void>();
  let webhooks: RedisSubscriptions | undefined;
  const connection = new Connection(address, store, {
    connected: () => appended$.next(undefined),
    published(message) {
      const [what, name = ''] = message.split(' ');
      if (what === 'event') appended$.next(decodeURIComponent(name));
      else if (what === 'subscription') webhooks?.changed(name).catch(noop);
      else beatNow$.next();
    },
    failed: host.report,
  });
  connection.open();

  /** While subscribers wait, this is also what reconnects after an outage. The connection reports a failure. */
  async function beat(): Promise<void> {
    await webhooks?.beat();
    if (appended$.observed) await connection.checkSubscriber();
  }
  const beats = merge(beatNow$, unrefTimer(BEAT_MS).pipe(take(1), repeat()))
    .pipe(coalesce(() => beat().catch(noop)))
    .subscribe();

  /** Runs a script on the log of one event type. If that does not exist, the script creates it with a random epoch. */
  function run<Result>(script: Lua, type: string, args: object, texts?: string[]): Promise<Result> {
    const name = encodeURIComponent(type);
    const keys = ['log', 'meta', 'ids'].map((kind) => `${prefix}${kind}:${name}`);
    return connection.run(script, keys, { ...args, name, epoch: randomUUID().slice(-12) }, { texts });
  }

  async function readPage(name: string, cursor: Cursor, count: number, pageBytes: number): Promise<LogPage> {
    const [, known = '', id = '0-0'] = CURSOR.exec(cursor ?? '') ?? [];
    const from = cursor === null ? undefined : { epoch: known, id };
    const [epoch, start, truncated, hasMore, found] = await run<Reply>(READ, name, { from, count, pageBytes });
    const entries = found.map(([at, json]) => ({
      ...(parseEntry(json) as LogPage['entries'][0]),
      cursor: `${epoch}.${at}`,
    }));
    return { entries, start: `${epoch}.${start}`, truncated: truncated === 1, hasMore: hasMore === 1 };
  }
  /** The reads that began in this turn of the event loop. The subscribers that one event wakes share one. */
  const reads = new Map<string, Promise<LogPage>>();

  return {
    appended$,
    append: (name, key, json) => run(APPEND, name, {}, [key, json]),
    read(name, cursor, limits) {
      const key = JSON.stringify([name, cursor]);
      if (reads.size === 0) queueMicrotask(() => reads.clear());
      if (!reads.has(key)) reads.set(key, readPage(name, cursor, limits.count, limits.maxBytes));
      return reads.get(key)!;
    },
    subscriptions() {
      beatNow$.next();
      return (webhooks ??= openSubscriptions(connection, prefix));
    },
    async close() {
      beats.unsubscribe();
      await webhooks?.release().catch(noop);
      connection.close();
    },
  };
}
