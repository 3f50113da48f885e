import type { Subscription } from 'rxjs';
import { replace } from './replace.js';

/** How much real time a file, a socket or a child process may take before the test fails. */
export const REAL_TIMEOUT_MS = 3000;

/** The kinds of `process.getActiveResourcesInfo()` that will call back. Standard output will not. */
const WORK = /Req|Connect|TCPSocket|Process|Timeout/;

/**
 * Tracks I/O outside the virtual clock. The clock pauses for it, so a deadline never passes only because the machine
 * was slow. Create it before the timers are replaced.
 */
export class RealWork {
  private readonly setImmediate = globalThis.setImmediate.bind(globalThis);
  private readonly setTimeout = globalThis.setTimeout.bind(globalThis);
  private readonly now = Date.now;
  private readonly pending = watchPendingWork();
  /** Each delivers one Web Crypto result to its caller, once it is ready. */
  private readonly deliveries: (() => Promise<void>)[] = [];

  /** Web Crypto works on threads, which finish in any order. Its results are delivered in the order of the calls. */
  constructor(patches: Subscription) {
    const subtle = crypto.subtle as unknown as Record<string, (...args: unknown[]) => Promise<unknown>>;
    for (const name of Object.getOwnPropertyNames(Object.getPrototypeOf(subtle))) {
      const method = subtle[name];
      if (name === 'constructor' || typeof method !== 'function') continue;
      replace(patches, subtle, name, (...args) => {
        const result = method.apply(subtle, args);
        const ready = Promise.allSettled([result]);
        return new Promise((resolve) => this.deliveries.push(() => ready.then(() => resolve(result))));
      });
    }
    patches.add(() => this.deliveries.splice(0).forEach((deliver) => void deliver()));
  }

  /** Resolves when nothing more can happen without the clock. */
  async settled(): Promise<void> {
    let since: number | undefined;
    for (;;) {
      // Every promise that can settle by itself has done so by the next turn of the event loop.
      await new Promise((resolve) => this.setImmediate(resolve));
      const deliver = this.deliveries.shift();
      if (deliver) {
        await deliver();
        continue;
      }
      const work = this.pending();
      if (work.length === 0) return;
      if (work.includes('Timeout')) {
        throw new Error(
          'asyncMarbles: a real timer was started, so the diagram proves nothing. Some code keeps a reference to the ' +
            'real setTimeout or setInterval. Have it call the global one. (For node:timers, @sinonjs/fake-timers ' +
            'must be 11 or later: npm install @sinonjs/fake-timers@15 --save-dev)',
        );
      }
      if (this.now() - (since ??= this.now()) > REAL_TIMEOUT_MS) {
        throw new Error(
          `asyncMarbles: real I/O (${work.join(', ')}) has held the clock up for ${REAL_TIMEOUT_MS} ms. Put a fake in ` +
            'its place. Give testClient a handler, and not a URL.',
        );
      }
      await this.pause(1);
    }
  }

  /** Lets real time pass. */
  pause(ms: number): Promise<void> {
    return new Promise((resolve) => this.setTimeout(resolve, ms));
  }
}

/** Returns a function that lists the kinds of the pending timers and I/O that were started since. Only Node reports any. */
export function watchPendingWork(): () => string[] {
  const runtime = globalThis.process as { getActiveResourcesInfo?(): string[] } | undefined;
  const active = (): string[] => runtime?.getActiveResourcesInfo?.().filter((kind) => WORK.test(kind)) ?? [];
  let earlier = active();
  return () => {
    const kinds = active();
    // Earlier work that has ended is forgotten, so that it cannot hide new work of its kind.
    earlier = earlier.filter((kind) => kinds.includes(kind) && kinds.splice(kinds.indexOf(kind), 1));
    return kinds;
  };
}
