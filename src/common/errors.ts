import { messageOf } from '../protocol/errors.js';

/** The code with which the specification's examples have a user refuse a question. */
export const REFUSED = -1;

/** Why a connection failed. For a host with several addresses Node gives an AggregateError, with a code and no message. */
export function reasonOf(cause: unknown): string {
  const { message, code } = Object(cause) as { message?: unknown; code?: unknown };
  return !message && typeof code === 'string' ? code : messageOf(cause);
}
