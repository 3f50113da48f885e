import { brand, McpError } from '../protocol/errors.js';
import { reasonOf } from '../common/errors.js';
import type { Fields } from '../protocol/json.js';
import { maxValues } from '../common/message-size.js';
import type { ErrorObject, ServerResponse } from '../protocol/messages.js';

/**
 * - `unreachable`: the server could not be started, or the request could not be sent, or got no reply.
 * - `status`: the reply had an HTTP error status, and no JSON-RPC error.
 * - `malformed`: the server broke the protocol.
 * - `too-large`: the server went past one of the client's `limits`.
 * - `timeout`: the server did not finish connecting in time.
 * - `interrupted`: the stream or the process ended before the response.
 * - `closed`: the client has been closed.
 */
type ConnectionFailure = 'unreachable' | 'status' | 'malformed' | 'too-large' | 'timeout' | 'interrupted' | 'closed';

/** The server gave no usable response. An error that it did respond with is an `McpError`. */
export class ConnectionError extends Error {
  static {
    brand(this, 'ConnectionError');
  }

  override readonly name = 'ConnectionError';
  /** The HTTP status of the reply, if there was one. */
  readonly status?: number;
  /** False only if the call is known not to have started, so that it is safe to send again. */
  readonly mayHaveRun: boolean;

  constructor(
    readonly reason: ConnectionFailure,
    message: string,
    options: { readonly status?: number; readonly cause?: unknown; readonly mayHaveRun?: boolean } = {},
  ) {
    super(message, options);
    const { status } = options;
    this.status = status;
    // A 4xx refuses the request. A 5xx may come from a load balancer that has lost the server's reply.
    const refused = reason === 'status' && status !== undefined && status < 500 && status !== 408;
    this.mayHaveRun = options.mayHaveRun ?? !(refused || reason === 'unreachable' || reason === 'timeout');
  }
}

/** A request's error response, with the status of its HTTP reply. On a connection it travels as the stream's error. */
export class ErrorResponse extends McpError {
  constructor(
    readonly error: ErrorObject,
    readonly status?: number,
  ) {
    super(error.code, error.message, error.data);
  }
}

/** The same error, for a caller that knows better whether the call has started. */
export function withMayHaveRun(error: unknown, mayHaveRun: boolean): unknown {
  if (!(error instanceof ConnectionError) || error.mayHaveRun === mayHaveRun) return error;
  return new ConnectionError(error.reason, error.message, { status: error.status, cause: error.cause, mayHaveRun });
}

/** Wraps an error in a `ConnectionError`. The message includes its `cause`, which is where `fetch` puts the detail. */
export function wrapError(
  reason: ConnectionFailure,
  what: string,
  cause: unknown,
  mayHaveRun?: boolean,
): ConnectionError {
  if (cause instanceof ConnectionError) return cause;
  const detail = cause instanceof Error && cause.cause ? ` (${reasonOf(cause.cause)})` : '';
  return new ConnectionError(reason, `${what}: ${reasonOf(cause)}${detail}`, { cause, mayHaveRun });
}

export function failedWith(error: unknown, ...reasons: ConnectionFailure[]): error is ConnectionError {
  return error instanceof ConnectionError && reasons.includes(error.reason);
}

export function statusOf(error: unknown): number | undefined {
  return error instanceof ErrorResponse || error instanceof ConnectionError ? error.status : undefined;
}

export function isTransientStatus(status = 0): boolean {
  return status === 408 || status === 429 || (status >= 500 && status !== 501);
}

/** Whether the same request may succeed if it is retried. */
export function isTransient(error: unknown): boolean {
  return failedWith(error, 'unreachable', 'interrupted') || isTransientStatus(statusOf(error));
}

export function closedError(mayHaveRun = false): ConnectionError {
  return new ConnectionError('closed', 'The client has been closed.', { mayHaveRun });
}

export function tooLarge(what: string, limit: string, value: number | string): ConnectionError {
  return new ConnectionError('too-large', `The server sent ${what} past limits.${limit}, which is ${value}.`);
}

export function messageTooLarge(messageBytes: number, what = 'a message'): ConnectionError {
  return tooLarge(what, 'messageBytes', `${messageBytes} bytes and ${maxValues(messageBytes)} JSON values`);
}

export function resultOf({ result, error }: ServerResponse): Fields {
  if (error) throw new McpError(error.code, error.message, error.data);
  return result;
}
