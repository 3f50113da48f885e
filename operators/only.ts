import { compose, callState, type McpCall, type McpOperator } from 'mcp-rx';
import { from, mergeMap } from 'rxjs';
import { ignoreRejection, isPromise } from '../src/protocol/eventually.js';
import { requireMethods } from '../src/protocol/known-methods.js';
import { check, FUNCTION, type Rule } from './shared/checks.js';

/** A method, a list of methods, or a test of the call, which may be async. */
type Match = string | readonly string[] | ((call: McpCall) => boolean | PromiseLike<boolean>);

const isMethod = (value: unknown): boolean => typeof value === 'string' && value !== '';
const MATCH: Rule = [
  (match) =>
    typeof match === 'function' ||
    isMethod(match) ||
    (Array.isArray(match) && match.length > 0 && match.every(isMethod)),
  'a method, a non-empty array of methods or a function',
];

/**
 * Applies operators to the calls of a method, of a list of methods, or that pass a test. A method that the server
 * lacks would guard nothing, so making that server throws.
 */
export function only(match: Match, ...operators: McpOperator[]): McpOperator {
  check('only', 'match', match, MATCH);
  // With none, only(log()) would take the operator for the test.
  for (const operator of operators.length ? operators : [undefined]) {
    check('only', 'each operator after match', operator, FUNCTION);
  }
  const selected = typeof match === 'function' ? [] : [match].flat();
  const matches = typeof match === 'function' ? match : ({ method }: McpCall) => selected.includes(method);
  const composed = compose(...operators);
  const methods = [...selected, ...(composed.methods ?? [])];

  const operator: McpOperator = (source, call) => {
    // The server's constructor cannot see an operator that comes from `operatorsFor`, a changing list or a wrapper.
    const known = callState(call).methods;
    if (known) requireMethods(methods, known);
    const matched = matches(call);
    if (!isPromise(matched)) return matched ? composed(source, call) : source;
    // The stream may never be subscribed, and then nothing else handles a rejection.
    const verdict = Promise.resolve(matched);
    ignoreRejection(verdict);
    const guarded = composed(source, call);
    return from(verdict).pipe(mergeMap((passed) => (passed ? guarded : source)));
  };
  // `server.notify()` has no call to test, and any of the selected calls may have caused it, so it is always mapped.
  return Object.assign(operator, { methods, mapNotification: composed.mapNotification });
}
