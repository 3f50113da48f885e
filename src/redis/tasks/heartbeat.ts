import type { TaskStore } from 'mcp-rx/tasks';
import type { Connection } from '../connection/connection.js';
import { CLAIM, LEASE_MS, RENEW } from './scripts.js';

export const BEAT_MS = 1500;
/** How many leases one script renews or claims, so that it blocks Redis only briefly. */
const RENEWALS = 500;
const CLAIMS = 20;
/** Only the entry of a task that was handed over has been idle this long. */
const HANDED_OVER_MS = 10 * 365 * 24 * 3600_000;

export type StoreUser = Parameters<TaskStore['open']>[0];
type Claim = [id: string, number: number, deaths: number, state: string | null, work: string[], answered: string[]];

/** Each heartbeat renews this instance's leases, claims expired ones, and resolves to whether any task is running. */
export function heartbeat(
  connection: Connection,
  keys: readonly string[],
  user: StoreUser,
  isStopped: () => boolean,
): () => Promise<boolean> {
  const options = { housekeeping: true };
  let renewedAt = -Infinity;

  async function renew(): Promise<void> {
    const all = user.leases();
    for (let at = 0; at < all.length; at += RENEWALS) {
      const lost = await connection.run<string[]>(RENEW, keys, { leases: all.slice(at, at + RENEWALS) }, options);
      for (const id of lost) user.changed(id);
    }
    renewedAt = performance.now();
  }

  function resume([id, number, deaths, state, fields, answered]: Claim): Promise<void> {
    const work = new Map(fields.flatMap((field, at) => (at % 2 === 0 ? [[field, fields[at + 1]!] as const] : [])));
    const checkpoints = Array.from({ length: work.size - 1 }, (_, at) => work.get(`checkpoint:${at}`)!);
    const texts = { call: work.get('call')!, state: state || undefined, checkpoints };
    return user.resume({ lease: { id, number }, deaths, answered, ...texts });
  }

  return async () => {
    let running: number;
    let claims: Claim[];
    let cursor = '0-0';
    do {
      // Claiming many tasks may take longer than a lease.
      if (performance.now() - renewedAt > BEAT_MS / 2) await renew();
      // Just after an outage every lease looks lapsed, so their holders first get the time to renew them.
      const idleMs = connection.upMs > LEASE_MS / 2 ? LEASE_MS : HANDED_OVER_MS;
      [running, cursor, claims] = await connection.run(CLAIM, keys, { idleMs, cursor, count: CLAIMS }, options);
      await Promise.all(claims.map(resume));
    } while (cursor !== '0-0' && !isStopped());
    await connection.checkSubscriber();
    return running > 0 || user.leases().length > 0;
  };
}
