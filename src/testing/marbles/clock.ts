import type { Clock, FakeMethod } from '@sinonjs/fake-timers';
import { type Subscription, timer } from 'rxjs';
import { after } from '../../protocol/time.js';
import { replace } from './replace.js';
import type { Delay } from './sources.js';

type FakeTimers = typeof import('@sinonjs/fake-timers');
type Start = (callback: (...args: unknown[]) => void, ...rest: unknown[]) => unknown;

const TIMERS: FakeMethod[] = [
  'setTimeout',
  'clearTimeout',
  'setInterval',
  'clearInterval',
  'setImmediate',
  'clearImmediate',
];

/** RxJS calls the global timers, so it follows the fake clock. `after` also takes a delay past their limit of 24 days. */
export const delay: Delay = (ms) => (ms > 0 ? after(ms) : timer(0));

/** Loads the optional peer dependency. */
export function loadFakeTimers(): Promise<FakeTimers> {
  return import('@sinonjs/fake-timers').catch((cause: unknown) => {
    const fix = 'Get it with: npm install @sinonjs/fake-timers@15 --save-dev';
    throw new Error(`asyncMarbles needs @sinonjs/fake-timers. ${fix}`, { cause });
  });
}

/**
 * Replaces the timers, `Date` and `performance.now()` until `patches` is unsubscribed. The clock starts at 0, as in
 * `marbles`. `fail` gets what a timer's callback throws.
 */
export function installClock({ install }: FakeTimers, patches: Subscription, fail: (error: unknown) => void): Clock {
  const clock = install({
    now: 0,
    toFake: [...TIMERS, 'Date', 'performance', 'hrtime'],
    shouldClearNativeTimers: true,
  });
  patches.add(() => void clock.uninstall());
  const starts = clock as unknown as Record<string, Start>;
  for (const name of ['setTimeout', 'setInterval']) starts[name] = inOwnContext(starts[name]!, 1, fail);
  starts.setImmediate = inOwnContext(starts.setImmediate!, 0, fail);
  replace(patches, AbortSignal, 'timeout', (ms) => {
    const controller = new AbortController();
    delay(ms).subscribe(() => controller.abort(new DOMException('The operation timed out.', 'TimeoutError')));
    return controller.signal;
  });
  syncImports();
  patches.add(syncImports);
  return clock;
}

/**
 * Runs each callback from a promise that is made with its timer, so it keeps its `AsyncLocalStorage`, as with a real timer.
 * It also runs after the fake clock's tick, during which a delay of 0 would become 1 ms.
 */
function inOwnContext(start: Start, firstArgument: number, fail: (error: unknown) => void): Start {
  const wrapped: Start = (callback, ...rest) => {
    let fire: () => void;
    const arm = (): void =>
      void new Promise<void>((resolve) => (fire = resolve))
        .then(() => {
          arm(); // An interval fires again, and so does a timeout that is refreshed.
          callback.apply(handle, rest.slice(firstArgument));
        })
        .catch(fail);
    arm();
    const handle = start(() => fire(), ...rest);
    return handle;
  };
  return Object.assign(wrapped, start); // The fake clock keeps on the function what it needs to restore the real one.
}

/** On Node, `import { setTimeout } from 'node:timers/promises'` sees a replaced function only after this. */
function syncImports(): void {
  globalThis.process?.getBuiltinModule?.('node:module').syncBuiltinESMExports();
}
