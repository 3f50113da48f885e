import type { Fields } from '../../protocol/json.js';
import { type ClientRequest, META, metaOf } from '../../protocol/messages.js';
import type { Revision } from '../../protocol/revisions.js';
import type { ClientCallOptions, Settings } from '../options.js';
import type { SendOptions } from '../transports/transport.js';

/** A request and its options, in no particular revision. Without an `id` it gets a new one. */
export interface OutgoingRequest extends ClientCallOptions, SendOptions {
  readonly method: string;
  readonly params?: Fields;
}

/** Another request on behalf of a call, with the call's credentials and metadata. */
export function related(call: OutgoingRequest, method: string, params: Fields): OutgoingRequest {
  const { headers, capabilities, meta } = call;
  return { method, params, headers, capabilities, meta, progressToken: false };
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
