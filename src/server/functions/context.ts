import { defer, finalize, NEVER, Observable, takeUntil } from 'rxjs';
import type { AskOptions, Context, McpContext } from '../../definitions/context.js';
import { guarded } from '../../protocol/broadcast.js';
import { ToolError } from '../../protocol/errors.js';
import { type Fields, quote } from '../../protocol/json.js';
import { isLoggingLevel, invalidLevelMessage } from '../../protocol/logging.js';
import { isRequestId, LOG, metaOf, notification, PROGRESS } from '../../protocol/messages.js';
import type { QuestionMethod } from '../../protocol/questions.js';
import { ask } from '../questions/ask.js';
import { remember } from '../questions/remember.js';
import { callEnded, type FunctionRun } from './function-run.js';

const RUN = Symbol('run');

/**
 * `signal` and `request` are costly, so they are made on first use. They are own properties, so that a spread copies
 * them. All contexts share these getters, because V8 keeps an object with getters of its own until a major GC.
 */
const SIGNAL = {
  enumerable: true,
  get(this: { [RUN]: FunctionRun }) {
    return this[RUN].signal;
  },
};
const REQUEST = {
  enumerable: true,
  get(this: Context) {
    return this.call.request;
  },
};

/** The context of one run of a function. */
export function contextFor(run: FunctionRun): Context {
  const { call } = run;
  const context = {
    [RUN]: run,
    auth: call.auth,
    locals: call.locals,
    call,
    mcp: mcpFor(run),
    remember: <T>(key: string, work: () => unknown) => run.promise(defer(() => remember(run, key, work) as Promise<T>)),
    defer(cleanup) {
      if (typeof cleanup === 'function') return run.defer(cleanup);
      throw new TypeError(`defer takes a function, but got ${quote(cleanup)}. Write defer(() => lock.release()).`);
    },
  } as Omit<Context, 'signal' | 'request'>;
  return Object.defineProperty(Object.defineProperty(context, 'signal', SIGNAL), 'request', REQUEST) as Context;
}

function mcpFor(run: FunctionRun): McpContext {
  const { call, execution, out } = run;
  const meta = metaOf(call.params);
  const notify = (method: string, params?: object): void => {
    if (!run.interrupted && !out.closed) out.next(notification(method, params));
  };
  const mcp: Record<keyof McpContext, unknown> = {
    protocolVersion: call.protocolVersion,
    sessionId: call.sessionId,
    client: call.client,
    meta,
    notify,
    progress(progress: number, total?: number, message?: string): void {
      // A task shows its progress whether or not the client asked for it. A follow-up request may ask for it too.
      const progressToken = meta.progressToken ?? ((execution.task || execution.resumed) && call.id);
      if (!isRequestId(progressToken) || !Number.isFinite(progress)) return;
      const params: Fields = { progressToken, progress };
      if (Number.isFinite(total)) params.total = total;
      if (message !== undefined) params.message = message;
      notify(PROGRESS, params);
    },
    log(level: unknown, data: unknown = null, logger?: string): void {
      // It is not thrown, because logs are often sent from callbacks, where a throw would end the process.
      if (!isLoggingLevel(level)) return execution.report(new TypeError(`log: ${invalidLevelMessage(level)}`));
      if (data instanceof Error) data = String(data);
      notify(LOG, logger === undefined ? { level, data } : { level, logger, data });
    },
    createMessage: (params: Fields, options?: AskOptions) =>
      run.promise(question(run, 'sampling/createMessage', params, options)),
    elicit: (params: Fields, options?: AskOptions) => run.promise(question(run, 'elicitation/create', params, options)),
    listRoots: (options?: AskOptions) => run.promise(question(run, 'roots/list', {}, options)),
    ask: (method: QuestionMethod, params: Fields = {}, options?: AskOptions) =>
      failOnCancel(run, question(run, method, params, options)),
    disconnect(): void {
      if (run.state === 'running') execution.peer.disconnect?.();
    },
  };
  return mcp as McpContext;
}

function question(run: FunctionRun, method: QuestionMethod, params: Fields, options?: AskOptions): Observable<unknown> {
  return defer(() => {
    if (run.state !== 'running') return NEVER;
    if (run.remembering === 0) return ask(run, method, params, options);
    throw new ToolError(
      `${method} was asked while remember() was running. Await remember() first, and ask outside it.`,
    );
  });
}

/** A question that the function subscribes to itself. If the call is cancelled, it errors, as a promise would reject. */
function failOnCancel(run: FunctionRun, question$: Observable<unknown>): Observable<unknown> {
  const cancelled$ = new Observable<never>((subscriber) =>
    // In a microtask, so that an Observable which the function returned has been unsubscribed from by then.
    run.addTeardown(() => run.state === 'cancelled' && queueMicrotask(() => subscriber.error(callEnded()))),
  );
  const answer$ = defer(() => question$.pipe(takeUntil(cancelled$), finalize(run.markAwaiting())));
  return guarded(answer$, (error) => run.interrupted || run.execution.report(error));
}
