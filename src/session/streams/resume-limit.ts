import { alarm } from '../../protocol/time.js';
import type { SessionEvent } from '../events.js';
import type { Limits } from '../limits.js';

/** The streams of one session. */
interface Holder {
  bytes: number;
  readonly resumable: boolean;
  holdsResponse(since: number): boolean;
  expire(time: number): void;
  /** Drops the events that have been delivered. */
  forget(): void;
  shedUnread(bytes: number): void;
}

/** Enforces `limits.resumeBytes` and `limits.resumeMs` across all of a transport's streams. */
export class ResumeLimit {
  /** Those that hold anything. */
  readonly holders = new Set<Holder>();
  private bytes = 0;
  private shedding = false;
  private stopSweep?: () => void;

  constructor(
    readonly limits: Limits,
    readonly events: { next(event: SessionEvent): void },
  ) {}

  /** Records that a holder has grown or shrunk by `bytes`. */
  charge(holder: Holder, bytes: number): void {
    if (bytes === 0) return;
    this.bytes += bytes;
    holder.bytes += bytes;
    if (holder.bytes === 0) this.holders.delete(holder);
    else this.holders.add(holder);
    if (this.bytes === 0) this.stopSweep = void this.stopSweep?.();
    else if (!this.stopSweep && holder.resumable) this.sweepLater();
    if (bytes > 0 && this.bytes > this.limits.resumeBytes && !this.shedding) this.shed();
  }

  /** Resumption checks ages itself, so the sweep only has to free the memory soon after. */
  private sweepLater(): void {
    this.stopSweep = alarm(this.limits.resumeMs / 4, () => {
      this.sweepLater();
      for (const holder of this.holders) holder.expire(Date.now() - this.limits.resumeMs);
    });
  }

  /** It frees a tenth more than it must, so that a full handler pays for this pass only now and then. */
  private shed(): void {
    this.shedding = true;
    const excess = (): number => this.bytes - this.limits.resumeBytes * 0.9;
    for (const holder of this.holders) if (excess() > 0) holder.forget();
    const largest = excess() > 0 ? [...this.holders].sort((a, b) => b.bytes - a.bytes) : [];
    for (const holder of largest) if (excess() > 0) holder.shedUnread(excess());
    this.shedding = false;
  }
}
