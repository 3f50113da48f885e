import { toBase64 } from '../protocol/base64.js';
import { type HeaderParam, valueAt } from '../protocol/header-params.js';

/** The `Mcp-Param` headers of a request with these arguments. */
export function paramHeaders(params: readonly HeaderParam[], args: unknown): Record<string, string> {
  return encodeHeaders(Object.fromEntries(params.map(({ name, path }) => [`mcp-param-${name}`, valueAt(args, path)])));
}

/** Leaves out a value that is absent, or that is an object. */
export function encodeHeaders(values: Record<string, unknown>): Record<string, string> {
  const headers: Record<string, string> = {};
  for (const [name, value] of Object.entries(values)) {
    if (value != null && typeof value !== 'object') headers[name] = encodeHeader(`${value as string}`);
  }
  return headers;
}

function encodeHeader(text: string): string {
  const plain = /^[ -~]*$/.test(text) && text === text.trim() && !text.startsWith('=?base64?');
  return plain ? text : `=?base64?${toBase64(new TextEncoder().encode(text))}?=`;
}
