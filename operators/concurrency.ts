import { callState, type McpOperator, ToolError } from 'mcp-rx';
import { defer, finalize, Subject, switchMap } from 'rxjs';
import { isSubscription } from '../src/protocol/messages.js';
import { resumeOn } from '../src/protocol/time.js';
import { type CallerKey, callerOf } from './shared/caller.js';
import { checkOptions, FUNCTION, LIMIT, type Rule } from './shared/checks.js';

/** The options of {@link concurrency}. */
interface ConcurrencyOptions {
  /** How many calls may run at once. */
  readonly max: number;
  /** How many calls may wait. Default: 1,000. */
  readonly queue?: number;
  /** Gives each key its own `max` and `queue`. Default: all callers share them. */
  readonly key?: CallerKey;
}

interface Lane {
  running: number;
  /** Wakes each queued call, in order of arrival. */
  readonly waiting: Set<() => void>;
}

const QUEUE: Rule = [(value) => value === 0 || LIMIT[0](value), 'a whole number, 0 or more'];

/**
 * Runs `max` calls at once, and queues the others. A cancelled call keeps its slot until its function has settled.
 * A subscription never ends, and so takes no slot. Nor does `tasks/*`, which would wait for the task that it polls.
 */
export function concurrency(options: ConcurrencyOptions): McpOperator {
  checkOptions('concurrency', options, { max: LIMIT, queue: QUEUE, key: FUNCTION }, ['max']);
  const { max, queue = 1000, key } = options;
  const lanes = new Map<string, Lane>();

  return (source, call) => {
    if (isSubscription(call.method) || call.method.startsWith('tasks/')) return source;
    return defer(() => {
      const name = key ? callerOf('concurrency', call, key) : '';
      const lane = lanes.get(name) ?? { running: 0, waiting: new Set() };
      lanes.set(name, lane);
      // The slot goes straight to the first queued call, so that a new call cannot take it in between.
      const release = (): void => {
        const [wakeNext] = lane.waiting;
        if (wakeNext) {
          lane.waiting.delete(wakeNext);
          wakeNext();
        } else if (--lane.running === 0) lanes.delete(name);
      };
      const { whenSettled } = callState(call);
      let started = false;
      const run$ = defer(() => {
        started = true;
        return source.pipe(finalize(() => whenSettled(release)));
      });

      if (lane.running < max) {
        lane.running++;
        return run$;
      }
      if (lane.waiting.size >= queue) {
        throw new ToolError(`The server is busy, with ${max} running and ${queue} waiting. Try again shortly.`, {
          reason: 'queue-full',
        });
      }
      const turn$ = new Subject<void>();
      const wake = (): void => turn$.next();
      lane.waiting.add(wake);
      // A call that is cancelled between its wake-up and its start is no longer queued, and holds a slot.
      return resumeOn(turn$).pipe(
        switchMap(() => run$),
        finalize(() => started || lane.waiting.delete(wake) || release()),
      );
    });
  };
}
