import type { ClientCallOptions, ClientLimits } from 'mcp-rx/client';
import { LEVEL, PROGRESS_TOKEN, REQUEST_ID, VERSION } from '../common/client-rules.js';
import { restoreArguments } from '../protocol/integers.js';
import { type Fields, stringifyJson } from '../protocol/json.js';
import type { LoggingLevel } from '../protocol/logging.js';
import { type ClientRequest, isRequestId, META, metaOf, type RequestId, TASKS } from '../protocol/messages.js';
import { type Revision, REVISIONS, revisionOf } from '../protocol/revisions.js';
import type { ClientCapabilities, Implementation } from '../protocol/types.js';
import { OBJECT, type Rule } from '../protocol/checks.js';
import { ANSWERS, type Answers } from './answers.js';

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
  answers: ANSWERS,
};

export interface Client extends Required<ClientOptions> {
  readonly revision: Revision;
}

export function clientOf({
  protocolVersion = REVISIONS.find(({ sessions }) => sessions)!.version,
  clientInfo = { name: 'mcp-rx-test-client', version: '1.0.0' },
  capabilities = { roots: {}, sampling: { tools: {} }, elicitation: { form: {}, url: {} } },
  logLevel = 'debug',
}: ClientOptions): Client {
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

/** A request's options for the client. In a test, what `_meta` says is sent as it is, right or wrong. */
export function callOptionsOf(params: object, { id, progressToken, meta, headers }: RequestOptions): ClientCallOptions {
  const given = { ...metaOf(params as Fields), ...meta };
  const token = isRequestId(given.progressToken) ? given.progressToken : progressToken;
  return { id, progressToken: token, meta: given, headers: textsOf(headers) };
}

export function textsOf(headers: object = {}): Record<string, string> {
  return Object.fromEntries(Object.entries(headers).map(([name, value]) => [name, `${value}`]));
}

/** A request as the server would parse it: a copy, through JSON. */
export function requestOf(
  client: Client,
  id: RequestId,
  method: string,
  params: object,
  { progressToken = id, meta }: RequestOptions,
): ClientRequest {
  const _meta = {
    ...(progressToken !== false && { progressToken }),
    ...(!client.revision.sessions && {
      [META.protocolVersion]: client.protocolVersion,
      [META.clientInfo]: client.clientInfo,
      [META.clientCapabilities]: client.capabilities,
      [META.logLevel]: client.logLevel,
    }),
    ...metaOf(params as Fields),
    ...meta,
  };
  const json = stringifyJson({ ...params, _meta });
  return { id, method, params: restoreArguments(JSON.parse(json) as Fields, json) };
}
