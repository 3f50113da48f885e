import { timer } from 'rxjs';
import { TestScheduler } from 'rxjs/testing';
import { isPromise } from '../../protocol/eventually.js';
import { withoutAsyncWork } from './async-guard.js';
import { Script } from './script.js';
import type { MarbleHelpers } from './types.js';

/**
 * Runs a test in virtual time, in which a character is a millisecond. Throws if a diagram is wrong, or if a call waits
 * on a promise, a real timer or I/O. Use `asyncMarbles` for those.
 */
export function marbles(test: (helpers: MarbleHelpers) => void): void {
  // The scheduler is only the clock. The script does the comparing.
  const scheduler = new TestScheduler(() => undefined);
  const script = new Script((ms) => timer(ms, scheduler));
  const flush = (): void => {
    scheduler.flush();
    script.check();
  };
  const run = (): void => {
    const returned: unknown = test({ ...script.helpers, flush });
    if (isPromise(returned)) {
      throw new TypeError('marbles: the test must not be async, as a promise leaves this clock. Use asyncMarbles().');
    }
    scheduler.flush();
    script.finish();
  };
  withoutAsyncWork(() => scheduler.run(run));
}
