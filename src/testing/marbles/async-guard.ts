import { Subscription } from 'rxjs';
import { watchPendingWork } from './real-work.js';
import { replace } from './replace.js';

type Methods<Name extends string> = Record<Name, (this: unknown, ...args: unknown[]) => unknown>;

/**
 * Runs a synchronous test, and throws if anything in it waited on a promise, a real timer or I/O. None of those can
 * finish before the test does. Whatever waited therefore looks as if it hung, and a matching diagram proves nothing.
 */
export function withoutAsyncWork(test: () => void): void {
  // Node loads its fetch classes on first use, and that code awaits.
  new Headers();
  const pendingWork = watchPendingWork();
  let waited: Error | undefined;
  // The error is made at the wait, so that its stack shows where that is.
  const patches = watchPromises(() => (waited ??= waitError('a promise')));
  let failure: ErrorOptions | undefined;
  try {
    test();
  } catch (cause) {
    failure = { cause };
  }
  patches.unsubscribe();
  const work = pendingWork();
  if (work.length > 0) waited ??= waitError(`a real timer or I/O (${work.join(', ')})`);
  // A wait is why a diagram is wrong, so it is the more useful error.
  if (waited) throw Object.assign(waited, failure);
  if (failure) throw failure.cause;
}

/** Calls `onWait` for each `await`, and for each `then` that asks for a value. A `catch` alone waits for nothing. */
function watchPromises(onWait: () => void): Subscription {
  const patches = new Subscription();
  const promise = Promise.prototype as unknown as Methods<'then'>;
  const { then } = promise;
  let insideThen = false;
  replace(patches, promise, 'then', function (...handlers) {
    if (typeof handlers[0] === 'function') onWait();
    insideThen = true;
    try {
      return then.apply(this, handlers);
    } finally {
      insideThen = false;
    }
  });

  // An async generator is read with `await`, which only Node can detect.
  const generator = (Object.getPrototypeOf(async function* () {}) as { prototype: Methods<'next'> }).prototype;
  const { next } = generator;
  replace(patches, generator, 'next', function (...args) {
    onWait();
    return next.apply(this, args);
  });

  try {
    // `await` does not call `then`, but like `then` it chains a promise.
    const { promiseHooks } = process.getBuiltinModule('node:v8');
    patches.add(promiseHooks.onInit((_, parent) => parent !== undefined && !insideThen && onWait()) as () => void);
  } catch {
    // Only Node has promise hooks.
  }
  return patches;
}

function waitError(what: string): Error {
  return new TypeError(
    `marbles: a call waited on ${what}, which leaves this clock, so the diagram proves nothing. The cause is an ` +
      'async tool, schema, list or operator, or a rerunnable call that asks in 2026-07-28. Use await asyncMarbles().',
  );
}
