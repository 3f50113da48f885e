import type { McpCall } from 'mcp-rx';
import { ignoreRejection } from '../../src/protocol/eventually.js';
import { check } from './checks.js';

/** Says which calls count as one caller's. With `undefined` or `null`, the operator's default applies. */
export type CallerKey = (call: McpCall) => string | null | undefined;

/** What `key` returns for a call, with a prefix that keeps it from colliding with a default key. */
export function customKey(operator: string, call: McpCall, key: CallerKey | undefined): string | undefined {
  const given = key?.(call);
  if (given == null) return undefined;
  ignoreRejection(given);
  // All objects and promises convert to the same string, which would mix their callers.
  check(operator, 'what key returns', given, [(value) => typeof value === 'string', 'a string or undefined']);
  return `key ${given}`;
}

/** Whose limit a call counts against. Never a session's, because a client can open any number of them. */
export function callerOf(operator: string, call: McpCall, key: CallerKey | undefined): string {
  return customKey(operator, call, key) ?? (call.auth ? `subject ${call.auth.subject}` : 'anonymous');
}
