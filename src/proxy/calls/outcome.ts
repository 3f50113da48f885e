import { type McpCall, McpError, type ServerResponse, ToolError } from 'mcp-rx';
import { ConnectionError } from 'mcp-rx/client';
import { listOf } from '../../protocol/checks.js';
import { isBlock } from '../../protocol/content.js';
import {
  HEADER_MISMATCH,
  INTERNAL_ERROR,
  INVALID_PARAMS,
  INVALID_REQUEST,
  messageOf,
  METHOD_NOT_FOUND,
  MISSING_CAPABILITY,
  PARSE_ERROR,
  RESOURCE_NOT_FOUND,
  UNSUPPORTED_VERSION,
} from '../../protocol/errors.js';
import { type Fields, isObject, quote } from '../../protocol/json.js';
import { revisionOf } from '../../protocol/revisions.js';

/** Errors about the gateway's own request. A client would take them for its own mistakes, and might send again. */
const PROTOCOL_ERRORS = [PARSE_ERROR, INVALID_REQUEST, HEADER_MISMATCH, UNSUPPORTED_VERSION];

/** The gateway writes these itself. A result that an upstream marks as public may be behind the gateway's auth. */
const OWN_FIELDS = ['resultType', 'ttlMs', 'cacheScope', '_meta'];

/** By method: the field that makes a result one of that method, and its test. */
const SHAPES: Readonly<Record<string, readonly [string, (value: unknown) => boolean]>> = {
  'tools/call': ['content', listOf(isBlock)],
  'prompts/get': ['messages', listOf((message) => isObject(message) && isBlock(message.content))],
  'resources/read': ['contents', listOf(isObject)],
};

/** A `_meta` without its hop-by-hop keys. */
export function metaToPass(meta: unknown): Fields | undefined {
  if (!isObject(meta)) return undefined;
  const kept = Object.entries(meta).filter(
    ([key]) => key !== 'progressToken' && !key.startsWith('io.modelcontextprotocol/'),
  );
  return kept.length > 0 ? Object.fromEntries(kept) : undefined;
}

/** The result to give the caller. It throws the upstream's error, in the form that the caller's revision has for it. */
export function resultFor(call: McpCall, upstream: string, { result, error }: ServerResponse): Fields {
  if (error) {
    const { code, message, data } = error;
    if (code === MISSING_CAPABILITY && revisionOf(call.protocolVersion).sessions) throw new ToolError(message);
    const isOurs =
      PROTOCOL_ERRORS.includes(code) || (code === METHOD_NOT_FOUND && call.method !== 'completion/complete');
    throw isOurs ? new McpError(INTERNAL_ERROR, message) : new McpError(code, message, data);
  }
  const passed: Fields = Object.fromEntries(Object.entries(result).filter(([field]) => !OWN_FIELDS.includes(field)));
  const meta = metaToPass(result._meta);
  if (meta) passed._meta = meta;
  if (call.method === 'tools/call') {
    passed.content ??= [];
    if (passed.isError === null) delete passed.isError;
  }
  const shape = SHAPES[call.method];
  if (!shape || shape[1](passed[shape[0]])) return passed;
  throw new ToolError(`The server ${quote(upstream)} sent a result whose ${shape[0]} is malformed.`);
}

/** Whether an error means that the resource does not exist. The revisions use different codes for that. */
export function isAbsent(error: unknown): boolean {
  if (!(error instanceof McpError)) return false;
  return (
    error.code === RESOURCE_NOT_FOUND || (error.code === INVALID_PARAMS && isObject(error.data) && 'uri' in error.data)
  );
}

/** Whether the upstream has refused the credentials. A `fetch` that has none can throw an error with `status: 401`. */
export function needsLogin(error: unknown): boolean {
  return error instanceof Error && ((error as ConnectionError).status === 401 || needsLogin(error.cause));
}

/** The error for a call that an upstream has not served. It always says whether the call may have run. */
export function outage(
  upstream: string,
  what: string,
  mayHaveRun: boolean,
  options?: ConstructorParameters<typeof ToolError>[1],
): ToolError {
  const message = `The server ${quote(upstream)} ${what} The call ${mayHaveRun ? 'may have run' : 'has not run'}.`;
  return new ToolError(message, { reason: 'upstream-down', ...options });
}

export const removed = (upstream: string): ToolError =>
  outage(upstream, 'has been removed, or the gateway is shutting down.', false);

/** What a caller is told of a call that got no response. The cause may hold a URL or a child's stderr, and stays here. */
export function failureFor(upstream: string, cause: unknown, sent = true): ToolError {
  const ran = sent && (!(cause instanceof ConnectionError) || cause.mayHaveRun);
  if (needsLogin(cause)) {
    return outage(upstream, 'needs a new sign-in (HTTP status 401).', ran, { cause, reason: 'refused' });
  }
  if (!(cause instanceof ConnectionError)) {
    return outage(upstream, sent ? `failed: ${messageOf(cause).replace(/\.?$/, '.')}` : 'is down.', ran, { cause });
  }
  const what = {
    unreachable: ran ? 'went away before it responded.' : 'could not be reached.',
    timeout: 'did not start in time.',
    status: `responded with HTTP status ${cause.status}.`,
    malformed: 'sent a malformed response.',
    'too-large': 'sent more than the proxy takes.',
    interrupted: 'went away before it responded.',
    closed: 'was closed before it responded.',
  };
  const refused = cause.reason === 'status' && cause.status! < 500;
  return outage(upstream, what[cause.reason], ran, refused ? { cause, reason: 'refused' } : { cause });
}
