import type { AuthInfo, Locals } from 'mcp-rx';
import type { ClientLimits } from 'mcp-rx/client';
import { LEVEL, PROGRESS_TOKEN, REQUEST_ID, VERSION } from '../common/client-rules.js';
import { FLAG, FUNCTION, NAME, OBJECT, type Rule } from '../protocol/checks.js';
import type { LoggingLevel } from '../protocol/logging.js';
import { type RequestId, type ServerMessage, TASKS } from '../protocol/messages.js';
import { type Revision, REVISIONS, revisionOf } from '../protocol/revisions.js';
import type { ClientCapabilities, Implementation } from '../protocol/types.js';
import type { Answers } from './answers.js';

/** Who the client is. */
export interface ClientOptions {
  /** Default: the newest revision with sessions. */
  readonly protocolVersion?: string;
  readonly clientInfo?: Implementation;
  /** Default: every capability. */
  readonly capabilities?: ClientCapabilities;
  /** Default: `debug`, which lets every log through. */
  readonly logLevel?: LoggingLevel;
}

/** What goes with one request. */
export interface RequestOptions {
  readonly id?: RequestId;
  /** Default: the request's id. With `false`, the request asks for no progress. */
  readonly progressToken?: string | number | false;
  /** More for `_meta`, such as `traceparent`. */
  readonly meta?: Record<string, unknown>;
  readonly headers?: Record<string, string>;
  readonly answers?: Answers;
}

/** Who makes a test's call, and what goes with it. */
export interface CallOptions extends ClientOptions, RequestOptions {
  readonly auth?: AuthInfo;
  readonly locals?: Partial<Locals>;
  /** Default: `test-session`, in a revision that has sessions. */
  readonly sessionId?: string;
  /** Makes the call without a session, as the handler's option of this name does. */
  readonly stateless?: boolean;
  /** Gets what the call sends on the session's own stream: the withdrawal of a cancelled call's questions. */
  readonly onSessionMessage?: (message: ServerMessage) => void;
}

export const CLIENT_RULES: Record<keyof ClientOptions, Rule> = {
  protocolVersion: VERSION,
  clientInfo: OBJECT,
  capabilities: OBJECT,
  logLevel: LEVEL,
};

export const REQUEST_RULES: Record<keyof RequestOptions, Rule> = {
  id: REQUEST_ID,
  progressToken: PROGRESS_TOKEN,
  meta: OBJECT,
  headers: OBJECT,
  answers: [
    (value) => Array.isArray(value) || typeof value === 'function',
    'an array of answers, or a function from a question to its answer',
  ],
};

export const CALL_RULES: Record<keyof CallOptions, Rule> = {
  ...CLIENT_RULES,
  ...REQUEST_RULES,
  auth: OBJECT,
  locals: OBJECT,
  sessionId: NAME,
  stateless: FLAG,
  onSessionMessage: FUNCTION,
};

/** Fills in the defaults. */
export function clientOf({
  protocolVersion = REVISIONS.find(({ sessions }) => sessions)!.version,
  clientInfo = { name: 'mcp-rx-test-client', version: '1.0.0' },
  capabilities = { roots: {}, sampling: { tools: {} }, elicitation: { form: {}, url: {} } },
  logLevel = 'debug',
}: ClientOptions): Required<ClientOptions> & { readonly revision: Revision } {
  return { protocolVersion, clientInfo, capabilities, logLevel, revision: revisionOf(protocolVersion) };
}

/** A test is about the server's limits, not the client's. */
export const NO_LIMITS: ClientLimits = {
  messageBytes: Infinity,
  listItems: Infinity,
  listPages: Infinity,
  questions: Infinity,
  connectMs: Infinity,
};

export function withTasks(capabilities: ClientCapabilities): ClientCapabilities {
  return { ...capabilities, extensions: { [TASKS]: {} } };
}
