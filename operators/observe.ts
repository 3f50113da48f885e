import {
  callState,
  type FailureReason,
  isResponse,
  isTaskHandle,
  type McpCall,
  McpError,
  type McpOperator,
  type ServerMessage,
  type ServerNotification,
  type ServerResponse,
  ToolError,
} from 'mcp-rx';
import { asyncScheduler, defer, tap } from 'rxjs';
import { check, FUNCTION } from './shared/checks.js';
import { runSafely } from './shared/run-safely.js';

/** What {@link observe} reports about a call that has ended. */
export interface Observation {
  readonly call: McpCall;
  /** How the call ended, as its client sees it. Later releases may add members. */
  readonly outcome: 'ok' | 'tool-error' | 'error' | 'cancelled' | 'input-required';
  /** Present if the outcome is `tool-error` or `error`. No client can make it up, so it is safe as a metric label. */
  readonly reason?: FailureReason;
  /** Present if a cache answered, with an earlier result or with that of an equal call. */
  readonly cached?: true;
  /** Present if the call became a task. */
  readonly taskId?: string;
  readonly durationMs: number;
  /** Progress, logs, questions and the response. */
  readonly messageCount: number;
  /** The very object that was thrown, or the `error` of a response. */
  readonly error?: unknown;
  /** Absent when the call failed by throwing, was cancelled, or had a response that could not be sent. */
  readonly response?: ServerResponse;
}

type Ending = Pick<Observation, 'outcome' | 'reason' | 'error' | 'response'>;

const REASONS: readonly FailureReason[] = [
  'invalid-arguments',
  'rate-limit',
  'queue-full',
  'deadline',
  'not-approved',
  'upstream-down',
];

/** Calls `observer` once, when a call ends. If that throws or rejects, the error goes to the console. */
export function observe(observer: (observation: Observation) => unknown): McpOperator {
  check('observe', 'its argument', observer, FUNCTION);
  return (source, call) =>
    defer(() => {
      const state = callState(call);
      const start = asyncScheduler.now();
      let responded: { response: ServerResponse; at: number } | undefined;
      let taskId: string | undefined;
      let messageCount = 0;

      const next = (message: ServerMessage): void => {
        if (responded) return;
        if (isTaskHandle(message)) taskId = (message as ServerNotification).params?.taskId as string;
        else messageCount++;
        if (isResponse(message)) responded = { response: message, at: asyncScheduler.now() };
      };
      // A response is reported when the stream ends, because by then the server has tried to send it.
      const end = (otherwise: () => Ending): void => {
        const { outcome, reason, error, response } = responded
          ? endingOf(responded.response, state.sendError)
          : otherwise();
        // The system's clock can be set back.
        const durationMs = Math.max(0, (responded?.at ?? asyncScheduler.now()) - start);
        const cached = state.cached || undefined;
        runSafely(() => observer({ call, outcome, reason, cached, taskId, durationMs, messageCount, error, response }));
      };
      return source.pipe(
        tap({
          next,
          error: (error) => end(() => failureOf(call, error)),
          complete: () => end(() => crashOf(new Error('The call ended without a response.'))),
          unsubscribe: () => end(() => ({ outcome: 'cancelled' })),
        }),
      );
    });
}

function endingOf(response: ServerResponse, sendError: unknown): Ending {
  const { result, error } = response;
  if (sendError !== undefined) return crashOf(sendError);
  if (!result) return { outcome: 'error', reason: 'refused', error, response };
  if (result.isError === true) return { outcome: 'tool-error', reason: 'refused', response };
  return { outcome: result.resultType === 'input_required' ? 'input-required' : 'ok', response };
}

function failureOf({ method }: McpCall, error: unknown): Ending {
  if (error instanceof McpError) return { outcome: 'error', reason: 'refused', error };
  // A subclass of `ToolError` may have a `reason` of its own, which could be any text, and is no label.
  const reason = error instanceof ToolError ? (REASONS.find((known) => known === error.reason) ?? 'refused') : 'crash';
  return { outcome: method === 'tools/call' ? 'tool-error' : 'error', reason, error };
}

function crashOf(error: unknown): Ending {
  return { outcome: 'error', reason: 'crash', error };
}
