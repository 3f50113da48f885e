import { ConnectionError } from 'mcp-rx/client';
import { AuthorizationResponseError, ResponseBodyError } from 'oauth4webapi';
import { reasonOf } from '../../common/errors.js';

const TRANSIENT = ['temporarily_unavailable', 'server_error', 'slow_down'];

/** The server needs a sign-in, which has failed or cannot be started here. */
export class SignInError extends ConnectionError {
  constructor(message: string) {
    super('status', message, { status: 401, mayHaveRun: false });
  }
}

/** Whether the authorization server has refused a grant or a client for good. An outage is no refusal. */
export function isRefusal(error: unknown): boolean {
  return (
    error instanceof ResponseBodyError && [400, 401, 403].includes(error.status) && !TRANSIENT.includes(error.error)
  );
}

/** Drops the error's `cause`, in which oauth4webapi keeps codes and tokens. */
export function failure(what: string, error: unknown): SignInError {
  const isOAuth = error instanceof ResponseBodyError || error instanceof AuthorizationResponseError;
  const reason = isOAuth
    ? printable([error.error, error.error_description].filter(Boolean).join(': '))
    : reasonOf(error);
  return new SignInError(`${what}: ${reason}`);
}

/** Makes another server's text safe for a terminal or a log line. */
export function printable(text: unknown): string {
  return JSON.stringify(String(text).slice(0, 300).replace(/\p{C}/gu, ' '));
}
