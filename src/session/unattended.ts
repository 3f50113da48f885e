import type { Evictable } from './session.js';

/** The calls that are parked, or whose client has disconnected. At a limit they are evicted. */
export class Unattended {
  /** By caller, oldest first. */
  private readonly calls = new Map<unknown, Set<Evictable>>();

  add(call: Evictable): void {
    this.delete(call);
    this.calls.set(call.caller, (this.calls.get(call.caller) ?? new Set<Evictable>()).add(call));
  }

  delete(call: Evictable): void {
    const own = this.calls.get(call.caller);
    if (own?.delete(call) && own.size === 0) this.calls.delete(call.caller);
  }

  abortAll(message: string): void {
    for (const call of [...this.calls.values()].flatMap((own) => [...own])) call.abort(message);
  }

  /** Aborts one call that matches, and says whether there was one. It is the oldest of the caller who has the most. */
  evict(matches: (call: Evictable) => boolean = () => true): boolean {
    for (const own of [...this.calls.values()].sort((a, b) => b.size - a.size)) {
      for (const call of own) {
        if (call.connected || !matches(call)) continue;
        this.delete(call);
        call.abort('The call was ended to make room, as its client had gone. It may have run in part.');
        return true;
      }
    }
    return false;
  }
}
