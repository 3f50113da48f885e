import { isObservable, Observable, type Observer } from 'rxjs';
import type { Context } from '../../definitions/context.js';
import { isProgressValue } from '../../definitions/progress.js';
import { andThen, attempt, type Eventually } from '../../protocol/eventually.js';
import type { ServerMessage } from '../../protocol/messages.js';
import type { ServerCall } from '../execution.js';
import { subscribeSafely } from '../pipeline/safe-teardown.js';
import { contextFor } from './context.js';
import { FunctionRun } from './function-run.js';

/** A user's function that gets a context: a tool, a prompt, a resource, an extension's method or an `around`. */
export interface UserFunction {
  /** Reads and validates the first argument of `run`. */
  readonly input?: (run: FunctionRun) => Eventually<unknown>;
  readonly run: (input: never, context: Context) => unknown;
  /** Makes the call's result from the value that `run` produced. */
  readonly toResult: (value: unknown) => Eventually<object>;
}

/** Runs a function on subscription. Emits its context's messages, then its response. Only `around` sets `idPrefix`. */
export function runFunction(given: UserFunction, call: ServerCall, idPrefix?: string): Observable<ServerMessage> {
  const { execution } = call;
  return new Observable((out) => {
    const run = new FunctionRun(call, out, idPrefix ?? call.idPrefix, idPrefix === undefined);
    const context = contextFor(run);
    const fail = (error: unknown): void => run.settle(() => execution.fail(out, error));
    const finish = (value: unknown): void =>
      run.settle(() =>
        attempt(
          () => given.toResult(value),
          (result) => execution.finish(out, result),
          (error) => execution.fail(out, error),
        ),
      );
    const start = (input: unknown): unknown => {
      // The call may have been cancelled while its arguments were validated.
      if (out.closed) return undefined;
      if (run.isDefinition && execution.replay?.phase === 'not-started') execution.replay.phase = 'started';
      return given.run(input as never, context);
    };
    const take = (returned: unknown): void => {
      const streams = typeof returned === 'object' && returned && (isGenerator(returned) || isObservable(returned));
      if (streams && run.state === 'running') readStream(returned, run, context, finish, fail);
      else finish(returned);
    };
    attempt(() => out.closed || andThen(given.input?.(run), start), take, fail);
  });
}

/** Reads a generator or an Observable, which gives any number of progress values and one result. */
function readStream(
  stream: object,
  run: FunctionRun,
  { mcp }: Context,
  finish: (result: unknown) => void,
  fail: (error: unknown) => void,
): void {
  let result: unknown;
  /** Returns an error for a second result, which would replace the first without notice. */
  const take = (value: unknown): Error | undefined => {
    if (isProgressValue(value)) return void mcp.progress(value.progress, value.total, value.message);
    if (result === undefined || value === undefined) return void (result ??= value);
    return new TypeError(
      'A generator or an Observable gave more than one result, and a call has only one. Keep the final one with ' +
        'last(), gather them with toArray() or in an array, or send steps with progress().',
    );
  };
  if (isGenerator(stream)) return void readGenerator(stream, take, run).then(() => finish(result), fail);

  const observer: Observer<unknown> = {
    next(value) {
      const error = take(value);
      if (error) fail(error);
    },
    error: fail,
    complete: () => finish(result),
  };
  const started = (unsubscribe: () => void): void =>
    run.addTeardown(() => {
      unsubscribe();
      if (run.interrupted) run.settle();
    });
  subscribeSafely(stream as Observable<unknown>, observer, started, run.execution.report);
}

function isGenerator(value: object): value is AsyncGenerator<unknown, unknown> {
  return Symbol.asyncIterator in value && 'next' in value;
}

/** If the call ends first, the generator's `finally` runs at its next `yield`. */
async function readGenerator(
  generator: AsyncGenerator<unknown, unknown>,
  take: (value: unknown) => Error | undefined,
  run: FunctionRun,
): Promise<void> {
  for (;;) {
    const { done, value } = await generator.next();
    const error = take(value);
    if (!done && (error || run.state !== 'running')) await generator.return(undefined).catch(run.execution.report);
    if (error) throw error;
    if (done || run.state !== 'running') return;
  }
}
