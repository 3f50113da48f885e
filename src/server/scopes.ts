import type { AuthInfo, Target } from '../definitions/call.js';
import type { Definition } from '../definitions/definition.js';
import { INVALID_REQUEST, McpError } from '../protocol/errors.js';
import { andThen, type Eventually } from '../protocol/eventually.js';
import { quote } from '../protocol/json.js';
import { type Execution, isVisible, type ServerCall } from './execution.js';

/** Says why a caller may not use a definition or a method, if it may not. */
export function scopeError({ kind, name, scopes }: Target, auth: AuthInfo | undefined): string | undefined {
  if (scopes.every((scope) => auth?.scopes?.includes(scope))) return undefined;
  return `The ${kind} ${quote(name)} needs the scopes "${scopes.join(' ')}". Use a token that has them all.`;
}

/** Checks a request before any operator runs. The transport comes first, so that HTTP can refuse it with a status. */
export function authorize(execution: Execution, targets: readonly Target[] | undefined): Eventually<void> {
  const { request, peer } = execution;
  execution.targetsUnknown = !targets;
  return andThen(peer.authorize?.(request, targets), () => requireScopes(targets ?? [], request.auth));
}

/** Checks the definitions that a method has found. They may come from a list function, or from an operator's params. */
export function authorizeAll({ execution, auth }: ServerCall, definitions: readonly Definition[]): void {
  if (execution.targetsUnknown) void execution.peer.authorize?.(execution.request, definitions);
  execution.targetsUnknown = false;
  requireScopes(definitions, auth);
}

/** False for a missing or hidden definition. Otherwise it sets `execution.definition`, and checks the scopes. */
export function authorizeOne<T extends Definition>(call: ServerCall, definition: T | undefined): definition is T {
  if (!definition || !isVisible(call, definition)) return false;
  call.execution.definition = definition as unknown as Execution['definition'];
  authorizeAll(call, [definition]);
  return true;
}

function requireScopes(targets: readonly Target[], auth: AuthInfo | undefined): void {
  for (const target of targets) {
    const problem = scopeError(target, auth);
    if (problem) throw new McpError(INVALID_REQUEST, problem);
  }
}
