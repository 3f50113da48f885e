import type { ClaimedTask, Lease, TaskStoreEvents } from 'mcp-rx/tasks';
import { Subject } from 'rxjs';
import { alarm } from '../../protocol/time.js';
import { coalesce } from '../../common/timing.js';
import type { Connection } from '../connection/connection.js';
import type { Lua } from '../connection/script.js';
import { CLAIM, LEASE_MS, RENEW } from './scripts.js';

const BEAT_MS = 1500;
/** How many leases one script renews or claims, so that it blocks Redis only briefly. */
const RENEWALS = 500;
const CLAIMS = 20;
/** Only the entry of a task that was handed over has been idle this long. */
const HANDED_OVER_MS = 10 * 365 * 24 * 3600_000;

type Claim = [id: string, number: number, deaths: number, state: string, work: string[]];

/** Renews this instance's leases, and claims those that have lapsed. Its timer runs only while some task is running. */
export class Leases {
  private readonly held = new Map<string, { readonly lease: Lease; renewedAt: number }>();
  private readonly due$ = new Subject<void>();
  private readonly beats = this.due$.pipe(coalesce(() => this.beat())).subscribe();
  private cancelTimer?: () => void;

  constructor(
    private readonly connection: Connection,
    private readonly keys: readonly string[],
    private readonly events: TaskStoreEvents,
  ) {}

  /** `since` is a time before Redis granted the lease. */
  hold(lease: Lease, since: number): void {
    this.held.set(lease.id, { lease, renewedAt: since });
    this.schedule();
  }

  letGo({ id, number }: Lease): void {
    if (this.held.get(id)?.lease.number === number) this.held.delete(id);
  }

  /** A lease that was renewed recently cannot have lapsed. After a pause of the process, only Redis knows. */
  async holds(lease: Lease): Promise<boolean> {
    const renewedAt = (): number =>
      this.held.get(lease.id)?.lease.number === lease.number ? this.held.get(lease.id)!.renewedAt : NaN;
    while (performance.now() - renewedAt() > LEASE_MS / 2) await this.renew([lease]);
    return !Number.isNaN(renewedAt());
  }

  /** Makes sure that a heartbeat follows within `BEAT_MS`. */
  schedule(): void {
    if (!this.beats.closed) this.cancelTimer ??= alarm(BEAT_MS, () => this.checkNow());
  }

  checkNow(): void {
    this.cancelTimer?.();
    this.cancelTimer = undefined;
    this.due$.next();
  }

  stop(): void {
    this.beats.unsubscribe();
    this.cancelTimer?.();
  }

  private async beat(): Promise<void> {
    // An unreachable Redis may have running tasks. The connection reports the failure.
    if (await this.renewAndClaim().catch(() => true)) this.schedule();
  }

  private run<Result>(script: Lua, args: object): Promise<Result> {
    return this.connection.run(script, this.keys, args, { housekeeping: true });
  }

  /** Returns whether any instance has a running task. */
  private async renewAndClaim(): Promise<boolean> {
    await this.renewDue();
    let running: number;
    let cursor = '0-0';
    let claims: Claim[];
    do {
      // Just after an outage every lease looks lapsed, so their holders first get the time to renew them.
      const idleMs = this.connection.upMs > LEASE_MS / 2 ? LEASE_MS : HANDED_OVER_MS;
      const since = performance.now();
      [running, cursor, claims] = await this.run<[number, string, Claim[]]>(CLAIM, { idleMs, cursor, count: CLAIMS });
      for (const task of claims.map(claimedTask)) {
        this.hold(task.lease, since);
        this.events.claimed(task);
      }
      if (claims.length > 0) await this.renewDue();
    } while (cursor !== '0-0' && !this.beats.closed);
    await this.connection.checkSubscriber();
    return running > 0;
  }

  private async renewDue(): Promise<void> {
    const before = performance.now() - BEAT_MS / 2;
    const due = [...this.held.values()].flatMap(({ lease, renewedAt }) => (renewedAt < before ? [lease] : []));
    for (let at = 0; at < due.length; at += RENEWALS) await this.renew(due.slice(at, at + RENEWALS));
  }

  private async renew(leases: readonly Lease[]): Promise<void> {
    const since = performance.now();
    const lost = new Set(await this.run<string[]>(RENEW, { leases }));
    for (const lease of leases) {
      const held = this.held.get(lease.id);
      if (held?.lease.number !== lease.number) continue;
      held.renewedAt = since;
      if (!lost.has(lease.id)) continue;
      this.held.delete(lease.id);
      this.events.lost(lease);
    }
  }
}

function claimedTask([id, number, deaths, state, fields]: Claim): ClaimedTask {
  const work = new Map(fields.flatMap((field, at) => (at % 2 === 0 ? [[field, fields[at + 1]!] as const] : [])));
  const checkpoints = Array.from({ length: work.size - 1 }, (_, at) => work.get(`checkpoint:${at}`)!);
  return { lease: { id, number }, deaths, state: state || undefined, call: work.get('call')!, checkpoints };
}
