import { type McpOperator, ToolError } from 'mcp-rx';
import { asyncScheduler, defer } from 'rxjs';
import { type CallerKey, callerOf } from './shared/caller.js';
import { checkOptions, DURATION, FUNCTION, LIMIT, type Rule } from './shared/checks.js';
import { ExpiringMap } from './shared/expiring-map.js';

/** The options of {@link rateLimit}. */
interface RateLimitOptions {
  /** The calls that one caller may start in a window. */
  readonly limit: number;
  /** A caller's window opens with its first call. */
  readonly windowMs: number;
  /** Says which calls count as one caller's. Default: the subject. All anonymous callers count as one. */
  readonly key?: CallerKey;
}

/** With this many open windows, new callers are refused. Evicting a window would reset its count. */
const MAX_CALLERS = 100_000;

const WINDOW: Rule = [(value) => DURATION[0](value) && value !== Infinity, `${DURATION[1]}, and finite`];

/** Refuses a caller's calls past `limit` in each window, and says when to try again. */
export function rateLimit(options: RateLimitOptions): McpOperator {
  checkOptions('rateLimit', options, { limit: LIMIT, windowMs: WINDOW, key: FUNCTION }, ['limit', 'windowMs']);
  const { limit, windowMs, key } = options;
  const windows = new ExpiringMap<{ calls: number }>(windowMs, MAX_CALLERS);

  return (source, call) =>
    defer(() => {
      const caller = callerOf('rateLimit', call, key);
      if (!windows.get(caller) && !windows.fits(caller.length)) {
        throw new ToolError('The server has too many callers. Try again later.', { reason: 'rate-limit' });
      }
      const { value: window, expiresAt } = windows.ensure(caller, { calls: 0 });
      if (++window.calls <= limit) return source;
      const seconds = Math.ceil((expiresAt - asyncScheduler.now()) / 1000);
      throw new ToolError(`Too many calls: the limit is ${limit} in ${windowMs / 1000} s. Try again in ${seconds} s.`, {
        reason: 'rate-limit',
      });
    });
}
