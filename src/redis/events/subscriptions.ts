import { randomUUID } from 'node:crypto';
import type { StoredSubscription, SubscriptionStore } from '../../events/store.js';
import { Subject } from 'rxjs';
import type { Connection } from '../connection/connection.js';
import { CLAIM, DELETE, GET, LEASE_MS, PUT, RENEW } from './scripts.js';

/** How many leases one script renews or claims, so that it blocks Redis only briefly. */
const BATCH = 200;

/** A subscription's `generation` is set when it is created, and its `revision` counts its refreshes. */
type Described = [id: string, generation: string, revision: string, request: string, progress: string];

export interface RedisSubscriptions extends SubscriptionStore {
  /** Some instance has refreshed or deleted a subscription. If this call is missed, the next heartbeat finds the change. */
  changed(id: string): Promise<void>;
  /** Renews this instance's leases, and claims those that have lapsed. */
  beat(): Promise<void>;
  /** Hands the subscriptions over to the other instances, with their latest progress. */
  release(): Promise<void>;
}

/** Webhook subscriptions in Redis. An instance delivers those whose lease it holds. */
export function openSubscriptions(connection: Connection, prefix: string): RedisSubscriptions {
  const keys = [`${prefix}leases`, `${prefix}expiries`];
  const assigned$ = new Subject<StoredSubscription | { readonly id: string }>();
  const held = new Map<string, { readonly generation: string; readonly revision: string; progress?: string }>();
  let renewedAt = performance.now();

  /** With only an id, this instance has lost the subscription. A new generation restarts its delivery. */
  function apply(change: Described | [id: string]): void {
    const [id] = change;
    if (held.get(id)?.generation !== change[1] && held.delete(id)) assigned$.next({ id });
    if (change.length === 1) return;
    const [, generation, revision, request, progress] = change;
    held.set(id, { ...held.get(id), generation, revision });
    assigned$.next({ id, request, progress });
  }

  async function renew(ids: readonly string[], release = false): Promise<void> {
    for (let at = 0; at < ids.length; at += BATCH) {
      const batch = ids.slice(at, at + BATCH).map((id) => ({ id, ...held.get(id) }));
      const args = { held: batch.map(({ id, generation, revision }) => ({ id, generation, revision })), release };
      const options = { texts: batch.map(({ progress = '' }) => progress), housekeeping: !release };
      for (const change of await connection.run<(Described | [string])[]>(RENEW, keys, args, options)) apply(change);
    }
  }
  const changed = (id: string): Promise<void> => renew(held.has(id) ? [id] : []);

  return {
    assigned$,
    async get(id) {
      const found = await connection.run<Described | null>(GET, keys, { id });
      return found ? { id, request: found[3], progress: found[4] } : undefined;
    },
    async put({ request, progress, ...fields }, { total, perOwner }) {
      const limits = { total: Math.min(total, 2 ** 53), perOwner: Math.min(perOwner, 2 ** 53) };
      const args = { ...fields, ...limits, generation: randomUUID() };
      if (!(await connection.run<number>(PUT, keys, args, { texts: [request, progress] }))) return false;
      await renew([fields.id]);
      return true;
    },
    async delete(id) {
      const existed = await connection.run<number>(DELETE, keys, { id });
      await changed(id);
      return existed === 1;
    },
    checkpoint(id, progress) {
      if (held.has(id)) held.get(id)!.progress = progress;
    },
    changed,
    async beat() {
      const since = performance.now();
      await renew([...held.keys()]).catch((error: unknown) => {
        // Another instance may have claimed them by now.
        if (performance.now() - renewedAt > LEASE_MS) for (const id of held.keys()) apply([id]);
        throw error;
      });
      renewedAt = since;
      for (let lapsed = BATCH, claimed: Described[]; lapsed === BATCH;) {
        [lapsed, claimed] = await connection.run(CLAIM, keys, { count: BATCH }, { housekeeping: true });
        for (const described of claimed) apply(described);
      }
    },
    release: () => renew([...held.keys()], true),
  };
}
