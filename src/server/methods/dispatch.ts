import { isObservable, Observable, throwError } from 'rxjs';
import type { Target } from '../../definitions/call.js';
import type { Definition } from '../../definitions/definition.js';
import { McpError, METHOD_NOT_FOUND } from '../../protocol/errors.js';
import { attempt, type Eventually, isPromise } from '../../protocol/eventually.js';
import { quote } from '../../protocol/json.js';
import { LISTEN, type ServerMessage } from '../../protocol/messages.js';
import { hasMethod } from '../../protocol/revisions.js';
import type { Execution, ServerCall } from '../execution.js';
import type { Index } from '../lists/catalog.js';
import { scopeError } from '../scopes.js';
import type { Method, Served } from './method.js';

const NO_LIST: Index<Definition> = new Map();

/** The stage inside the server's operators: it reads the list that the call needs, and runs the call's method. */
export function dispatch(served: Served, call: ServerCall): Observable<ServerMessage> {
  const { execution, params } = call;
  const streamOf = (outcome: object): Observable<ServerMessage> =>
    isObservable(outcome)
      ? (outcome as Observable<ServerMessage>)
      : new Observable((out) => execution.finish(out, outcome));
  try {
    const method = methodOf(served, execution);
    if (!method) {
      const { version } = execution.revision;
      throw new McpError(METHOD_NOT_FOUND, `Method not found: revision ${version} has no ${quote(call.method)}.`);
    }
    const catalog = method.catalog?.(served, params);
    // List functions run only if the lists ahead of them lack the definition.
    const needsAll =
      catalog?.perCaller && (method.pick?.(catalog.shared, params, execution).includes(undefined) ?? true);
    const index = needsAll ? catalog.read(call) : (catalog?.shared ?? NO_LIST);
    return whenKnown(index, execution, (index) => whenKnown(method.run(call, index, served), execution, streamOf));
  } catch (error) {
    return throwError(() => error);
  }
}

/** The stream that `next` makes of a value. If the call is cancelled before the value is known, `next` does not run. */
export function whenKnown<T>(
  value: Eventually<T>,
  execution: Execution,
  next: (value: T) => Observable<ServerMessage>,
): Observable<ServerMessage> {
  if (!isPromise(value)) return next(value);
  return new Observable((out) =>
    attempt(
      () => value,
      (known) => out.closed || next(known).subscribe(out),
      (error) => execution.fail(out, error),
    ),
  );
}

/** The definitions to authorize before any operator runs. `undefined` leaves the check to `authorizeOne`. */
export function targetsOf(served: Served, execution: Execution): readonly Target[] | undefined {
  const { params, method: name, auth } = execution.request;
  const method = methodOf(served, execution);
  if (!method?.pick) return method?.target ? [method.target] : [];
  try {
    const catalog = method.catalog!(served, params);
    const picked = method.pick(catalog.shared, params, execution);
    const found = picked.filter((definition) => definition !== undefined);
    if (catalog.perCaller && found.length < picked.length) return undefined;
    if (name !== LISTEN) execution.definition = found[0] as Execution['definition'];
    // A refusal would reveal a hidden definition, and only inside the operators is it known which are hidden.
    const mayRefuse = (target: Target): unknown => target.headerParams?.length || scopeError(target, auth);
    return served.visible && found.some(mayRefuse) ? undefined : found;
  } catch {
    return []; // The params are invalid. The method finds that too, and responds with the error.
  }
}

function methodOf({ table, methods }: Served, { request: { method }, revision }: Execution): Method | undefined {
  return hasMethod(revision, methods, method) ? table.get(method) : undefined;
}
