import { Subscription } from 'rxjs';
import { alarm } from '../protocol/time.js';

/** How long after its next poll is due a client may still collect a result. */
const LATE_MS = 5000;

/** The results in memory that no client has read. They end with the process, so a graceful shutdown waits for them. */
export class Uncollected {
  private readonly holds = new Map<string, Subscription>();

  constructor(private readonly pollIntervalMs: number) {}

  /** Calls `release` when the task's result has been read, or its client is late. */
  hold(id: string, release: () => void): void {
    const hold = new Subscription(release);
    hold.add(alarm(this.pollIntervalMs + LATE_MS, () => this.release(id)));
    this.holds.set(id, hold);
  }

  release(id: string): void {
    this.holds.get(id)?.unsubscribe();
    this.holds.delete(id);
  }

  close(): void {
    for (const id of this.holds.keys()) this.release(id);
  }
}
