import { isPromise } from '../../src/protocol/eventually.js';

/** Runs an observer or a logger. If it throws or rejects, the error goes to the console, and the call goes on. */
export function runSafely(callback: () => unknown): void {
  try {
    const returned = callback();
    // Unlike `attempt`, this adds no fulfilment handler, which `marbles` would report as a wait on a promise.
    if (isPromise(returned)) returned.then(undefined, (error) => console.error(error));
  } catch (error) {
    console.error(error);
  }
}
