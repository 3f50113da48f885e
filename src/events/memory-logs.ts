import { asyncScheduler, Subject } from 'rxjs';
import { type Cursor, parseEntry } from '../common/events.js';
import type { EventLogs, LogPage, Retention } from './store.js';

/** What an entry costs beyond its JSON. */
const ENTRY_BYTES = 200;

interface Kept {
  readonly entry: LogPage['entries'][number];
  readonly key: string;
  readonly bytes: number;
  readonly at: number;
}

/** The default store: logs in this process's memory. */
export function memoryLogs(retention: Retention): EventLogs {
  const logs = new Map<string, Log>();
  const appended$ = new Subject<string>();
  const logOf = (name: string): Log => logs.get(name) ?? logs.set(name, new Log(retention)).get(name)!;
  return {
    appended$,
    append: (name, key, json) => logOf(name).append(key, json) && appended$.next(name),
    read: (name, cursor, limits) => logOf(name).read(cursor, limits),
    close: () => logs.clear(),
  };
}

/** A cursor is the log's random epoch and a sequence number, so one from another log or process is recognized. */
class Log {
  private readonly epoch = `${crypto.randomUUID().slice(-12)}.`;
  private readonly bySequence = new Map<number, Kept>();
  private readonly keys = new Set<string>();
  /** The sequence numbers of the last evicted entry and of the newest one. */
  private evicted = 0;
  private newest = 0;
  private bytes = 0;

  constructor(private readonly retention: Retention) {}

  append(key: string, json: string): boolean {
    this.evict();
    if (this.keys.has(key)) return false;
    const entry = parseEntry(json) as Kept['entry'];
    const bytes = json.length + ENTRY_BYTES;
    Object.assign(entry, { cursor: this.epoch + ++this.newest });
    this.bySequence.set(this.newest, { entry, key, bytes, at: asyncScheduler.now() });
    this.keys.add(key);
    this.bytes += bytes;
    this.evict();
    return true;
  }

  read(cursor: Cursor, limits: { readonly count: number; readonly maxBytes: number }): LogPage {
    this.evict();
    const asked = cursor === null ? this.newest : this.sequenceOf(cursor);
    const truncated = !(asked >= this.evicted && asked <= this.newest);
    const start = truncated ? this.evicted : asked;
    const entries: Kept['entry'][] = [];
    const end = Math.min(this.newest, start + limits.count);
    for (let at = start + 1, bytes = 0; at <= end && bytes < limits.maxBytes; at++) {
      const kept = this.bySequence.get(at)!;
      entries.push(kept.entry);
      bytes += kept.bytes;
    }
    return { entries, start: this.epoch + start, truncated, hasMore: start + entries.length < this.newest };
  }

  private sequenceOf(cursor: string): number {
    const digits = cursor.slice(this.epoch.length);
    return cursor.startsWith(this.epoch) && /^\d+$/.test(digits) ? Number(digits) : NaN;
  }

  private evict(): void {
    const { retentionMs, maxBytes } = this.retention;
    const floor = asyncScheduler.now() - retentionMs;
    for (let oldest: Kept | undefined; (oldest = this.bySequence.get(this.evicted + 1));) {
      if (oldest.at > floor && this.bytes <= maxBytes) return;
      this.bySequence.delete(++this.evicted);
      this.keys.delete(oldest.key);
      this.bytes -= oldest.bytes;
    }
  }
}
