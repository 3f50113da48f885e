import type { Target } from '../../definitions/call.js';
import { fromBase64 } from '../../protocol/base64.js';
import { HEADER_MISMATCH } from '../../protocol/errors.js';
import { valueAt } from '../../protocol/header-params.js';
import { type Fields, quote } from '../../protocol/json.js';
import { type ClientRequest, nameOf } from '../../protocol/messages.js';
import { DEFINITION_METHODS, findRevision } from '../../protocol/revisions.js';
import type { Incoming } from '../../session/checks/messages.js';
import {
  checkSessionless,
  type Handshake,
  readMeta,
  unsupportedVersion,
  versionIn,
} from '../../session/checks/revision.js';
import type { HttpRequest } from '../adapter.js';
import { Refusal } from '../../session/checks/refusal.js';

export const VERSION_HEADER = 'mcp-protocol-version';

/** Whether a POST is sessionless (2026-07-28): its `_meta` and headers replace the `initialize` handshake. */
export function hasRequestMeta({ requests, notifications }: Incoming, request: HttpRequest): boolean {
  const first = requests[0] ?? notifications[0];
  if (versionIn(first?.params) !== undefined) return true;
  const version = request.header(VERSION_HEADER);
  return !!version && !findRevision(version)?.sessions && first?.method !== 'initialize';
}

/** For a request with no version in `_meta`. Any known revision is accepted, because clients send the wrong one. */
export function checkVersionHeader(request: HttpRequest, versions: readonly string[]): void {
  const version = request.header(VERSION_HEADER);
  if (version && !findRevision(version)) throw unsupportedVersion(version, versions);
}

/** Validates a sessionless request's `_meta` and headers, and returns its version and client. */
export function readRequestMeta(
  { method, params }: ClientRequest,
  request: HttpRequest,
  versions: readonly string[],
): Handshake {
  const header = request.header(VERSION_HEADER);
  const version = versionIn(params);
  if (version === undefined) checkSessionless(header!, versions);
  if (typeof version === 'string') expectHeader('MCP-Protocol-Version', header, version);
  const handshake = readMeta(params, versions);
  expectHeader('Mcp-Method', request.header('mcp-method'), method);
  if (DEFINITION_METHODS.has(method)) expectHeader('Mcp-Name', decoded(request, 'Mcp-Name'), nameOf(method, params));
  return handshake;
}

/** A proxy may route on these headers, so they must say what the body says. */
export function checkTargetHeaders(
  { nameParam, headerParams = [] }: Target,
  params: Fields,
  request: HttpRequest,
): void {
  const named = nameParam && params[nameParam];
  // The method itself refuses a value that is not a string.
  if (nameParam && typeof named === 'string') expectHeader('Mcp-Name', decoded(request, 'Mcp-Name'), named);
  for (const { name, path } of headerParams) {
    const value = valueAt(params.arguments, path) ?? undefined;
    const text = decoded(request, `Mcp-Param-${name}`);
    const number = typeof value === 'number' && /^-?\d+(\.\d+)?$/.test(text ?? '');
    // No header can stand for an object. The tool's schema refuses it, and says why.
    if (typeof value === 'object' && text === undefined) continue;
    expectHeader(
      `Mcp-Param-${name}`,
      number ? Number(text) : text,
      typeof value === 'boolean' || typeof value === 'bigint' ? String(value) : value,
    );
  }
}

function expectHeader(name: string, sent: unknown, inBody: unknown): void {
  if (sent === inBody) return;
  throw mismatch(
    `${name} is ${sent === undefined ? 'missing' : quote(sent)}, but the body has ${quote(inBody)}. Send the same in both.`,
  );
}

function decoded(request: HttpRequest, name: string): string | undefined {
  const value = request.header(name.toLowerCase());
  if (value === undefined) return undefined;
  if (/[^\t -~]/.test(value)) throw mismatch(`${name} is not plain ASCII. Send it as =?base64?…?=.`);
  const [, base64] = /^=\?base64\?(.*)\?=$/.exec(value) ?? [];
  try {
    return base64 === undefined
      ? value
      : new TextDecoder('utf-8', { fatal: true, ignoreBOM: true }).decode(fromBase64(base64));
  } catch {
    throw mismatch(`${name} is not UTF-8 in padded base64.`);
  }
}

function mismatch(problem: string): Refusal {
  return new Refusal(400, 'header-mismatch', `Header mismatch: ${problem}`, { code: HEADER_MISMATCH });
}
