import type { McpCall } from '../../definitions/call.js';
import { INVALID_PARAMS, UNSUPPORTED_VERSION } from '../../protocol/errors.js';
import { type Fields, isObject, quote } from '../../protocol/json.js';
import { isLoggingLevel, LOGGING_LEVELS } from '../../protocol/logging.js';
import { META, metaOf } from '../../protocol/messages.js';
import { revisionOf } from '../../protocol/revisions.js';
import type { Implementation } from '../../protocol/types.js';
import type { Limits } from '../limits.js';
import { Refusal } from './refusal.js';

/** A client's version, info and capabilities: sent in `initialize`, or from 2026-07-28 in each request's `_meta`. */
export type Handshake = Pick<McpCall, 'protocolVersion' | 'client'>;

/** Picks the revision for `initialize`: the client's if it is supported, or else the newest that has sessions. */
export function negotiate(params: Fields, versions: readonly string[], { clientBytes }: Limits): Handshake {
  const { protocolVersion: asked, clientInfo, capabilities } = params;
  if (typeof asked !== 'string' || !isObject(capabilities ?? {})) {
    const found = `protocolVersion is ${quote(asked)} and capabilities is ${quote(capabilities)}`;
    const message = `initialize needs a version string and an object, but ${found}.`;
    throw new Refusal(400, 'initialize', message, { code: INVALID_PARAMS });
  }
  const offered = versions.filter((version) => revisionOf(version).sessions);
  const version = offered.includes(asked) ? asked : offered[0];
  if (!version) throw unsupportedVersion(asked, versions);

  const handshake = handshakeOf(version, clientInfo, capabilities);
  if (new TextEncoder().encode(JSON.stringify(handshake.client)).length <= clientBytes) return handshake;
  const message = `clientInfo and capabilities are over ${clientBytes} bytes (limits.clientBytes). Send less.`;
  throw new Refusal(400, 'client-bytes', message);
}

/** The version that a message names in `_meta`. A message that names one belongs to no session. */
export function versionIn(params: Fields | undefined): unknown {
  return metaOf(params)[META.protocolVersion] ?? undefined;
}

/** Checks the `_meta` of a request that has no session. */
export function readMeta(params: Fields, versions: readonly string[]): Handshake {
  const meta = metaOf(params);
  const version = meta[META.protocolVersion];
  if (typeof version !== 'string') throw badMeta(META.protocolVersion, 'a string', version);
  checkSessionless(version, versions);
  const capabilities = meta[META.clientCapabilities];
  if (!isObject(capabilities)) throw badMeta(META.clientCapabilities, 'an object', capabilities);
  const level = meta[META.logLevel];
  if (level != null && !isLoggingLevel(level))
    throw badMeta(META.logLevel, `one of ${LOGGING_LEVELS.join(', ')}`, level);
  return handshakeOf(version, meta[META.clientInfo], capabilities);
}

export function checkSessionless(version: string, versions: readonly string[]): void {
  if (!versions.includes(version) || revisionOf(version).sessions) throw unsupportedVersion(version, versions);
}

export function unsupportedVersion(requested: unknown, supported: readonly string[]): Refusal {
  const message =
    `Unsupported protocol version ${quote(requested)} for this request. This server speaks ${supported.join(', ')}; ` +
    'those before 2026 begin with initialize, and name no version in _meta.';
  return new Refusal(400, 'protocol-version', message, { code: UNSUPPORTED_VERSION, data: { supported, requested } });
}

function handshakeOf(protocolVersion: string, given: unknown, capabilities: unknown): Handshake {
  const info = isObject(given) ? (given as unknown as Implementation) : undefined;
  return { protocolVersion, client: { info, capabilities: isObject(capabilities) ? capabilities : {} } };
}

function badMeta(key: string, expected: string, value: unknown): Refusal {
  return new Refusal(400, 'meta', `_meta["${key}"] must be ${expected}, but it is ${quote(value)}.`, {
    code: INVALID_PARAMS,
  });
}
