import type { McpCall } from '../../definitions/call.js';
import { type Fields, isObject } from '../../protocol/json.js';
import { isResponse, LISTEN, type ServerMessage } from '../../protocol/messages.js';
import { referredTo, type Resources, tryMatch } from './match.js';

type Call = Pick<McpCall, 'method' | 'params'>;

const COMPLETE = 'completion/complete';
const BY_URI = new Set(['resources/read', 'resources/subscribe', 'resources/unsubscribe']);

/** The resource URIs in a call's params, not yet validated. */
export function urisIn({ method, params: { uri, ref, notifications } }: Call): readonly unknown[] {
  if (BY_URI.has(method)) return [uri];
  if (method === COMPLETE) return isObject(ref) && ref.type === 'ref/resource' ? [ref.uri] : [];
  const uris = method === LISTEN && isObject(notifications) && notifications.resourceSubscriptions;
  return Array.isArray(uris) ? uris : [];
}

/** The canonical form of one of a call's URIs, if `index` has its resource. A completion refers to the template itself. */
export function canonicalUri({ method }: Call, index: Resources, uri: unknown): string | undefined {
  return method === COMPLETE ? referredTo(index, uri)?.key : tryMatch(index, uri)?.uri;
}

/** A copy of a call's params in which each URI that `index` knows is canonical. If none changes, it is `call.params`. */
export function canonicalParams(call: Call, index: Resources): Fields {
  const { method, params } = call;
  const given = urisIn(call);
  const uris = given.map((uri) => canonicalUri(call, index, uri) ?? uri);
  if (uris.every((uri, at) => uri === given[at])) return params;
  if (method === COMPLETE) return { ...params, ref: { ...(params.ref as Fields), uri: uris[0] } };
  if (method !== LISTEN) return { ...params, uri: uris[0] };
  return { ...params, notifications: { ...(params.notifications as Fields), resourceSubscriptions: uris } };
}

/** Puts the URI that the client sent back into the result of a read. */
export function withSentUri(message: ServerMessage, canonical: unknown, sent: unknown): ServerMessage {
  const result: unknown = isObject(message) && isResponse(message) && message.result;
  if (!isObject(result) || !Array.isArray(result.contents)) return message;
  const contents = result.contents.map((it: unknown) =>
    isObject(it) && it.uri === canonical ? { ...it, uri: sent } : it,
  );
  return { ...message, result: { ...result, contents } } as ServerMessage;
}
