import { COUNT, DURATION, type Rule } from '../protocol/checks.js';
import { isLoggingLevel, LOGGING_LEVELS } from '../protocol/logging.js';
import { isRequestId } from '../protocol/messages.js';
import { findRevision, VERSIONS } from '../protocol/revisions.js';

// The rules for options that the client, the proxy and the test kit have in common.

export const VERSION: Rule = [(version) => findRevision(version) !== undefined, `one of ${VERSIONS.join(', ')}`];
export const LEVEL: Rule = [isLoggingLevel, `one of ${LOGGING_LEVELS.join(', ')}`];
export const SIGNAL: Rule = [(signal) => signal instanceof AbortSignal, 'an AbortSignal'];
export const REQUEST_ID: Rule = [isRequestId, 'a string or a number'];
export const PROGRESS_TOKEN: Rule = [(token) => token === false || isRequestId(token), 'a string, a number or false'];

export const CLIENT_LIMITS = {
  messageBytes: COUNT,
  listItems: COUNT,
  listPages: COUNT,
  questions: COUNT,
  connectMs: DURATION,
  probeMs: DURATION,
};
