import {
  HEADER_MISMATCH,
  INVALID_PARAMS,
  METHOD_NOT_FOUND,
  MISSING_CAPABILITY,
  UNSUPPORTED_VERSION,
} from '../../protocol/errors.js';
import { stringifyJson } from '../../protocol/json.js';
import { ConnectionError, ErrorResponse, failedWith } from '../errors.js';

/** How the SDKs and their examples refuse a session that they do not know, or a revision that they do not speak. */
const STALE = [
  /server not initiali[sz]ed|expect initialize|no transport found/i,
  /(invalid|unknown|expired|missing|no valid|no active)( mcp)?[ -]session/i,
  /session\b.{0,60}(not found|not initiali[sz]ed|expired|invalid|required)/i,
  /unsupported (mcp-)?protocol[ -]version/i,
];

/** These errors are about the request itself, whatever their words. */
const OF_THE_REQUEST: readonly unknown[] = [METHOD_NOT_FOUND, INVALID_PARAMS, HEADER_MISMATCH, MISSING_CAPABILITY];

/**
 * Whether an error refuses a request because the handshake no longer holds: the server has restarted, or now speaks
 * another revision. The specification says 404 for a session, but many servers say 400.
 */
export function isExpiry(error: unknown, hasSession: boolean): boolean {
  if (!(error instanceof ErrorResponse) && !failedWith(error, 'status')) return false;
  const { status = 200, code, data } = error as Partial<ErrorResponse>;
  const text = `${error.message} ${stringifyJson({ data })}`.slice(0, 1000);
  if (status === 404) return hasSession && code !== METHOD_NOT_FOUND;
  if (status === 401) return hasSession && /session not found/i.test(text);
  if (![400, 410, 422].includes(status) || OF_THE_REQUEST.includes(code)) return false;
  return code === UNSUPPORTED_VERSION || STALE.some((words) => words.test(text));
}

export function sessionEnded(cause?: unknown): ConnectionError {
  return new ConnectionError('interrupted', 'The server has ended the session.', { status: 404, cause });
}
