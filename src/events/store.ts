import type { ExtensionHost } from 'mcp-rx';
import type { Observable } from 'rxjs';
import type { Eventually } from '../protocol/eventually.js';
import type { Cursor } from '../common/events.js';
import type { Fields } from '../protocol/json.js';

/** An event as a log keeps it. */
export interface LogEntry {
  readonly eventId: string;
  readonly timestamp: string;
  readonly data: Fields;
  /** The only subject that may get it. */
  readonly to?: string;
}

/** Consecutive entries of a log. */
export interface LogPage {
  /** Each has the position after it. */
  readonly entries: readonly (LogEntry & { readonly cursor: string })[];
  /** The position before the first entry. */
  readonly start: string;
  /** Whether the cursor was unknown or past the retention, so that the page begins at the oldest entry. */
  readonly truncated: boolean;
  readonly hasMore: boolean;
}

/** What bounds the log of each event type. */
export interface Retention {
  readonly retentionMs: number;
  readonly maxBytes: number;
}

/** One log for each event type, by name. */
export interface EventLogs {
  /** Stores the JSON of a `LogEntry`, unless the log has an entry with this `key`. */
  append(name: string, key: string, json: string): Eventually<unknown>;
  /** With a `null` cursor, it gives no entries and the newest position. A page ends once it has `maxBytes`. */
  read(
    name: string,
    cursor: Cursor,
    limits: { readonly count: number; readonly maxBytes: number },
  ): Eventually<LogPage>;
  /** The name of each log that has grown, on any instance. `undefined` stands for all of them. */
  readonly appended$: Observable<string | undefined>;
  /** A shared store also keeps webhook subscriptions. The first call makes this instance take its share of them. */
  subscriptions?(): SubscriptionStore;
  close(): Eventually<void>;
}

/** Where `mcpEvents` keeps its events. Use `redisEvents`. The members may change in any release. */
export interface EventStore {
  openLogs(retention: Retention, host: ExtensionHost): EventLogs;
}

/** A webhook subscription as a store keeps it. */
export interface StoredSubscription {
  readonly id: string;
  /** What its subscriber asked for. A shared store gets it sealed. */
  readonly request: string;
  /** How far its delivery has come. */
  readonly progress: string;
}

/** Webhook subscriptions, each of which is assigned to one instance at a time. */
export interface SubscriptionStore {
  /** A subscription that this instance must deliver, and again after each refresh. With only an `id`, it must stop. */
  readonly assigned$: Observable<StoredSubscription | { readonly id: string }>;
  get(id: string): Eventually<StoredSubscription | undefined>;
  /** Creates or refreshes it. A refresh keeps its `progress`. It gives `false` if a new one would exceed a limit. */
  put(
    subscription: StoredSubscription & { readonly owner: string; readonly ttlMs: number },
    limits: { readonly total: number; readonly perOwner: number },
  ): Eventually<boolean>;
  /** Gives whether it existed. */
  delete(id: string): Eventually<boolean>;
  /** Saves the progress soon, if this instance still has the subscription. */
  checkpoint(id: string, progress: string): void;
}
