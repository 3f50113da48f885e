import { type HeaderParam } from '../../protocol/header-params.js';
import { encodeHeaders, paramHeaders } from '../../common/headers.js';
import type { Fields } from '../../protocol/json.js';
import { type ClientRequest, META, metaOf, nameOf } from '../../protocol/messages.js';
import type { Revision } from '../../protocol/revisions.js';
import type { ClientCallOptions, Settings } from '../options.js';
import type { HeaderValues, SendOptions } from '../transports/transport.js';

/** A request and its options, in no particular revision. Without an `id` it gets a new one. */
export interface OutgoingRequest extends ClientCallOptions, SendOptions {
  readonly method: string;
  readonly params?: Fields;
  /** The arguments to repeat in `Mcp-Param` headers. */
  readonly headerParams?: readonly HeaderParam[];
}

/** The keys of `_meta` that describe the sender. They are dropped from params that come from another client. */
const SENDER_KEYS = ['progressToken', META.protocolVersion, META.clientInfo, META.clientCapabilities, META.logLevel];

/** The JSON-RPC request for a revision. */
export function encodeRequest(request: OutgoingRequest, revision: Revision, settings: Settings): ClientRequest {
  const { method, id = settings.nextId(), progressToken = id, logLevel = settings.logLevel } = request;
  const { _meta: given, ...params } = request.params ?? {};
  const _meta: Fields = given
    ? Object.fromEntries(Object.entries(metaOf(request.params)).filter(([key]) => !SENDER_KEYS.includes(key)))
    : {};
  if (progressToken !== false) _meta.progressToken = progressToken;
  if (!revision.sessions) {
    _meta[META.protocolVersion] = revision.version;
    _meta[META.clientInfo] = settings.clientInfo;
    _meta[META.clientCapabilities] = request.capabilities ?? settings.capabilities;
    if (logLevel) _meta[META.logLevel] = logLevel;
  }
  Object.assign(_meta, request.meta);
  if (Object.keys(_meta).length > 0) params._meta = _meta;
  return { id, method, params };
}

/** The headers in which a 2026-07-28 request repeats parts of its body, for proxies to route on. */
export function routingHeaders({ method, params = {}, headerParams = [] }: OutgoingRequest): HeaderValues {
  const name = method.startsWith('tasks/') ? params.taskId : nameOf(method, params);
  return {
    ...encodeHeaders([
      ['mcp-method', method],
      ['mcp-name', name],
    ]),
    ...paramHeaders(headerParams, params.arguments),
  };
}
