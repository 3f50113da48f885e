import { type CallState, callState, isQuestion, type McpOperator, type ServerMessage } from 'mcp-rx';
import { concat, defer, isObservable, merge, Observable, of, Subject, take, tap, throwError } from 'rxjs';
import { checkOptions, FLAG } from '../protocol/checks.js';
import { revisionOf } from '../protocol/revisions.js';
import { taskHandle } from '../protocol/messages.js';
import { after } from '../protocol/time.js';
import { declaresTasks, missingCapability } from './wire.js';
import { Worker } from './worker.js';
import type { Workers } from './workers.js';

/** When a call becomes a task, and what happens if its instance dies. */
export interface DetachOptions {
  /** Refuses a client without the extension, with the error -32021. By default it gets the tool inline. */
  readonly required?: boolean;
  /** A call that ends this soon, and has asked nothing, is answered inline. Default: 0, which makes each a task. */
  readonly afterMs?: number;
  /** How many instance crashes fail the task. Above 1, it is also handed over on shutdown. Default: 1. */
  readonly attempts?: number;
}

const RULES = {
  required: FLAG,
  afterMs: [(ms: unknown) => typeof ms === 'number' && ms >= 0 && ms < 2 ** 31, 'a number of milliseconds, 0 or more'],
  attempts: [(count: unknown) => Number.isInteger(count) && (count as number) > 0, 'a whole number above 0'],
} as const;

/** `tasks.detach()`: stores a task, emits its handle, and goes on with the same subscription. */
export function detach(workersNow: () => Workers, options: DetachOptions = {}): McpOperator {
  if (isObservable(options)) throw new TypeError('detach makes an operator, and is not one. Write tasks.detach().');
  checkOptions('detach', options, RULES);
  const { required = false, afterMs = 0, attempts = 1 } = options;
  return (source, call) => {
    const workers = workersNow();
    if (call.method !== 'tools/call') return source;
    if (!declaresTasks(call) || revisionOf(call.protocolVersion).sessions) {
      return required ? throwError(() => missingCapability('This tool runs as a task, and')) : source;
    }
    return defer(() => {
      const state = callState(call);
      if (!state.task) return asNewTask(source, state, workers.create(call, attempts), afterMs);
      // The call is a task already: it was resumed, or a `retry` or another `detach` lies outside.
      if (!(state.task instanceof Worker && state.task.accepted)) return source;
      state.task.call = state;
      return concat(of(taskHandle(state.task.lease.id)), source);
    });
  };
}

/** Emits the task handle after `afterMs`, or before the first question. If the source ends first, the task is discarded. */
function asNewTask(
  source: Observable<ServerMessage>,
  state: CallState,
  created: Promise<Worker>,
  afterMs: number,
): Observable<ServerMessage> {
  return new Observable((subscriber) => {
    const start = (worker: Worker): void => {
      const unlessAccepted = (undo: () => void): void => subscriber.add(() => worker.accepted || undo());
      unlessAccepted(() => worker.discard());
      if (subscriber.closed) return;
      // A parallel run of the same call may have made it a task meanwhile.
      if (state.task) return void source.subscribe(subscriber);
      unlessAccepted(state.detach(worker));
      const asking$ = new Subject<void>();
      const due$ = merge(after(afterMs), asking$).pipe(take(1));
      subscriber.add(due$.subscribe(() => subscriber.next(taskHandle(worker.lease.id))));
      if (!subscriber.closed)
        source.pipe(tap((message) => isQuestion(message) && asking$.next())).subscribe(subscriber);
    };
    created.then(start).catch((error) => subscriber.error(error));
  });
}
