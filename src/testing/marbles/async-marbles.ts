import type { Clock } from '@sinonjs/fake-timers';
import { Subscription } from 'rxjs';
import { delay, installClock, loadFakeTimers } from './clock.js';
import { REAL_TIMEOUT_MS, RealWork } from './real-work.js';
import { Script } from './script.js';
import type { AsyncMarbleHelpers } from './types.js';

/** How many timers may fire at one time, or after the last mark of the diagrams, before they count as endless. */
const MAX_TIMERS = 10_000;
const POLL_MS = 10;

/**
 * Runs a test as `marbles` does, on a clock that also runs promises, `setTimeout` and `Date`. So it reaches async tools
 * and operators, rounds, and `testClient(handler)`. The test may be async. Rejects if a diagram is wrong.
 *
 * It needs the package `@sinonjs/fake-timers`. The clock is global, so such tests cannot run concurrently.
 */
export async function asyncMarbles(test: (helpers: AsyncMarbleHelpers) => unknown): Promise<void> {
  const fakeTimers = await loadFakeTimers();
  if ('clock' in setTimeout || 'clock' in Date) {
    throw new TypeError(
      'asyncMarbles: the timers are fake already. Await each asyncMarbles() before the next begins, and turn off the ' +
        "test runner's own fake timers.",
    );
  }
  const failures: unknown[] = [];
  const patches = new Subscription();
  try {
    const real = new RealWork(patches);
    const clock = installClock(fakeTimers, patches, (error) => failures.push(error));
    await play(test, clock, real, failures);
  } finally {
    patches.unsubscribe();
  }
}

/** Fires one timer at a time, each once all else has settled, until the test has returned and nothing is left to do. */
async function play(
  test: (helpers: AsyncMarbleHelpers) => unknown,
  clock: Clock,
  real: RealWork,
  failures: unknown[],
): Promise<void> {
  const script = new Script(delay);
  const flushes: ((checked: Promise<void>) => void)[] = [];
  const flush = (): Promise<void> => new Promise((resolve) => flushes.push(resolve));
  let returned = false;
  Promise.resolve(test({ ...script.helpers, flush })).then(
    () => (returned = true),
    (error: unknown) => failures.push(error),
  );

  let timers = 0;
  let stuckMs = 0;
  for (;;) {
    await real.settled();
    if (failures.length > 0) throw failures[0];
    if (returned && flushes.length > 0) throw new TypeError('asyncMarbles: flush() must be awaited.');

    const hasTimers = clock.countTimers() > 0;
    if (hasTimers && timers < MAX_TIMERS) {
      const before = clock.now;
      clock.next(); // The callback runs as the next microtask.
      timers = clock.now > before && clock.now <= script.lastFrame ? 0 : timers + 1;
    } else if (hasTimers && (script.open || clock.now <= script.lastFrame || !(returned || flushes.length > 0))) {
      throw new Error(
        `asyncMarbles: timers still fire at ${clock.now} ms, and seem never to end. End a stream that ticks for ` +
          'ever with ! in its subscription diagram, and close a client that listens.',
      );
    } else if (returned) {
      return script.finish();
    } else if (flushes.length > 0) {
      timers = 0;
      flushes.shift()!(new Promise((resolve) => resolve(script.check())));
    } else if ((stuckMs += POLL_MS) <= REAL_TIMEOUT_MS) {
      await real.pause(POLL_MS); // The test may be waiting on its runner, as for an import().
    } else {
      throw new Error('asyncMarbles: the test awaits something that never happens. No timer is left to fire.');
    }
  }
}
