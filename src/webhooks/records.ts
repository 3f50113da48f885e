import type { AuthInfo, ClientDescription } from 'mcp-rx';
import type { Cursor } from 'mcp-rx/events';
import type { StoredSubscription, SubscriptionStore } from '../events/store.js';
import { Subject, type Subscription } from 'rxjs';
import type { Fields } from '../protocol/json.js';
import { after } from '../protocol/time.js';
import type { Failure } from './sender.js';

// Redis keeps these two as JSON, so they are part of its format.

/** What the latest `events/subscribe` asked for, and who sent it. */
export interface WebhookRequest {
  readonly name: string;
  readonly arguments: Fields;
  readonly url: string;
  readonly secret: string;
  /** The secret before a rotation, which also signs for a while. */
  readonly previous?: { readonly secret: string; readonly until: number };
  readonly auth: AuthInfo;
  /** The `account` of the caller's `providerToken`, which JSON leaves out. */
  readonly account?: string;
  readonly client: ClientDescription;
  readonly protocolVersion: string;
}

/** How far a subscription's delivery has come. */
export interface Progress {
  /** Every event up to it has been acknowledged or abandoned. */
  readonly cursor: Cursor;
  readonly lastDeliveryAt?: string;
  readonly lastError?: Failure;
  readonly failedSince?: string;
}

/** The default store. This instance delivers every subscription. */
export function memorySubscriptions(lifetime: Subscription): SubscriptionStore {
  const all = new Map<string, { stored: StoredSubscription; readonly owner: string; readonly expiry: Subscription }>();
  const assigned$ = new Subject<StoredSubscription | { readonly id: string }>();
  const store: SubscriptionStore = {
    assigned$,
    get: (id) => all.get(id)?.stored,
    put({ id, request, progress, owner, ttlMs }, { total, perOwner }) {
      const known = all.get(id);
      const owned = (): number => [...all.values()].filter((other) => other.owner === owner).length;
      if (!known && (all.size >= total || owned() >= perOwner)) return false;
      known?.expiry.unsubscribe();
      const stored = { id, request, progress: known?.stored.progress ?? progress };
      const expiry = after(ttlMs).subscribe(() => void store.delete(id));
      lifetime.add(expiry);
      all.set(id, { stored, owner, expiry });
      assigned$.next(stored);
      return true;
    },
    delete(id) {
      all.get(id)?.expiry.unsubscribe();
      const existed = all.delete(id);
      assigned$.next({ id });
      return existed;
    },
    checkpoint(id, progress) {
      const known = all.get(id);
      if (known) known.stored = { ...known.stored, progress };
    },
  };
  return store;
}
