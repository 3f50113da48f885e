import type { MemoryBudget, Reservation } from './budget.js';

/** A reader that has taken nothing for this long is stalled, and a full budget evicts its reply. */
const STALLED_MS = 1000;

/** The replies that wait for their readers, by their parts of the budget. The one that has waited longest is first. */
export class SlowReaders extends Map<Reservation, { readonly since: number; abort(): void }> {
  /** Disconnects the reader that has been stalled longest, and says whether there was one. */
  evictStalled(): boolean {
    const [reader] = this.values();
    if (!reader || Date.now() - reader.since < STALLED_MS) return false;
    reader.abort();
    return true;
  }

  /**
   * A result cannot be refused, so past the budget the slowest other readers are dropped. Replies may always hold a
   * quarter of it. Otherwise, in a budget that is full of calls, each reply would evict the previous one.
   */
  makeRoomFor(own: Reservation, budget: MemoryBudget): void {
    if (budget.fits(0)) return;
    let excess = [...this.keys()].reduce((sum, { bytes }) => sum + bytes, -budget.limit / 4);
    for (const [other, reader] of this) {
      if (other === own || excess <= 0 || budget.fits(0)) continue;
      excess -= other.bytes;
      reader.abort();
    }
  }
}
