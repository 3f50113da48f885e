import type { Observable } from 'rxjs';
import { HEADER_MISMATCH, METHOD_NOT_FOUND, MISSING_CAPABILITY, UNSUPPORTED_VERSION } from '../../protocol/errors.js';
import type { RequestId, ServerResponse } from '../../protocol/messages.js';
import type { Revision } from '../../protocol/revisions.js';
import type { Refusal } from '../../session/checks/refusal.js';
import type { Reader, Stream } from '../../session/streams/stream.js';
import type { HeaderFields } from '../adapter.js';
import { frame, SSE_HEADERS, type SseEncoder, sseEncoder } from './sse.js';

export interface Reply {
  readonly status: number;
  readonly headers: HeaderFields;
  readonly body?: string | EventBody;
  /** Whether the body is one JSON-RPC result. */
  readonly succeeded?: boolean;
}

/** A body of server-sent events. */
export interface EventBody {
  readonly stream: Stream;
  readonly reader: Reader;
  readonly encode: SseEncoder;
  readonly keepAliveMs: number;
  /** Ends the connection early. */
  readonly until$?: Observable<unknown>;
}

export type Format = 'json' | 'sse';

export const JSON_HEADERS: HeaderFields = { 'content-type': 'application/json' };
export const ACCEPTED: Reply = { status: 202, headers: {} };
export const NO_CONTENT: Reply = { status: 204, headers: {} };

/** In 2026-07-28, these errors set the HTTP status. */
const ERROR_STATUS: ReadonlyMap<unknown, number> = new Map([
  [METHOD_NOT_FOUND, 404],
  [HEADER_MISMATCH, 400],
  [MISSING_CAPABILITY, 400],
  [UNSUPPORTED_VERSION, 400],
]);

export function withHeaders(reply: Reply, headers: HeaderFields): Reply {
  return { ...reply, headers: { ...reply.headers, ...headers } };
}

export function refusalReply(refusal: Refusal, requestId: RequestId | undefined): Reply {
  const { status, reason, details } = refusal;
  const retry = (status === 503 || status === 429) && { 'retry-after': reason === 'max-sessions' ? '5' : '1' };
  return { status, headers: { ...JSON_HEADERS, ...retry, ...details.headers }, body: refusal.toJson(requestId) };
}

/** A reply that is one response and nothing else. In SSE it needs no id, as there is nothing to resume. */
export function singleReply(response: ServerResponse, json: string, format: Format, revision: Revision): Reply {
  const status = (!revision.sessions && ERROR_STATUS.get(response.error?.code)) || 200;
  const succeeded = !response.error;
  return format === 'sse' && status === 200
    ? { status, headers: SSE_HEADERS, body: frame(json), succeeded }
    : { status, headers: JSON_HEADERS, body: json, succeeded };
}

/** The reply for a stream's latest connection. `get` is passed for a GET request, and omitted for a POST. */
export function streamReply(
  stream: Stream,
  revision: Revision,
  keepAliveMs: number | false,
  get?: { readonly resumption?: string; readonly until$: Observable<unknown> },
): Reply {
  const encode = sseEncoder(stream, revision, get);
  const body = { stream, reader: stream.reader!, encode, keepAliveMs: keepAliveMs || Infinity, until$: get?.until$ };
  return { status: 200, headers: SSE_HEADERS, body };
}
