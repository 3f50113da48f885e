import { asyncScheduler } from 'rxjs';
import { INVALID_PARAMS, InvalidArgumentsError, McpError, messageOf, ToolError } from '../../protocol/errors.js';
import { parseExact } from '../../protocol/integers.js';
import { type Fields, isObject, sortedJson, stringifyJson } from '../../protocol/json.js';
import { nameOf } from '../../protocol/messages.js';
import type { McpCall } from '../../definitions/call.js';
import type { Seal } from './seal.js';

/** The outcome of one `remember`. A failure is stored too, or the next run would repeat the work. */
export type Memory =
  | { readonly value?: unknown; readonly error?: undefined }
  | {
      readonly error: {
        readonly name: string;
        readonly message: string;
        readonly code?: unknown;
        readonly data?: unknown;
      };
    };

/** What a call carries from one request to the next. As JSON, it is the text of `requestState` format 1. */
export interface RequestState {
  /** In milliseconds since 1970. */
  expiresAt: number;
  /** Seeds the fingerprints, so that no client can work out two questions that share one. */
  readonly seed: number;
  /** The id in `answers` of each question that the last result showed, by its key in `inputRequests`. */
  shown: Record<string, string>;
  /** By the question's fingerprint and use count. An `around`'s ids begin with its `idPrefix`, here and below. */
  readonly answers: Record<string, unknown>;
  /** By the number of the use and the key, as in `1:order`. */
  readonly memories: Record<string, Memory>;
  /** Names the call, if it is parked in the process that sealed this. Another process runs the call again. */
  readonly ticket?: string;
}

export function firstState(): RequestState {
  return { expiresAt: 0, seed: crypto.getRandomValues(new Uint32Array(1))[0]!, shown: {}, answers: {}, memories: {} };
}

/** The JSON of what a state is bound to: the caller, and the method, name and arguments as the client sent them. */
export function bindingOf(call: McpCall): string {
  const { params } = call;
  return stringifyJson([call.auth?.subject, call.method, nameOf(call.method, params), params.arguments ?? {}]);
}

export function sameBinding(one: string, other: string): boolean {
  return one === other || canonical(one) === canonical(other);
}

export function sealState(seal: Seal, state: RequestState, binding: string): Promise<string> {
  return seal.close(JSON.stringify(state), canonical(binding));
}

export async function openState(seal: Seal, sealed: unknown, binding: string): Promise<RequestState> {
  const state = JSON.parse(await seal.open(sealed, canonical(binding))) as RequestState;
  if (asyncScheduler.now() <= state.expiresAt) return state;
  throw new McpError(INVALID_PARAMS, 'requestState has expired. Start the call again without it.');
}

function canonical(json: string): string {
  return sortedJson(parseExact(json));
}

/**
 * A hash that matches a question to its stored answer. Web Crypto's digests are async, and a stored answer must
 * be returned synchronously, or questions would come in another order in each run.
 */
export function fingerprint(
  { method, params, key }: { method: string; params: Fields; key?: string },
  seed: number,
): string {
  const text = canonical(JSON.stringify([key, method, params]));
  let high = seed;
  let low = ~seed;
  for (let at = 0; at < text.length; at++) {
    high = Math.imul(high ^ (low >>> 15) ^ text.charCodeAt(at), 0x9e3779b1);
    low = Math.imul(low ^ (high >>> 13), 0x85ebca6b) + 1;
  }
  return [text.length, high >>> 0, low >>> 0].map((part) => part.toString(36)).join('.');
}

export function failureMemory(error: unknown): Memory {
  const { name = 'Error', code, data } = Object(error) as Fields;
  const known = [InvalidArgumentsError, ToolError, McpError].find((type) => error instanceof type);
  const kept = { name: known?.prototype.name ?? String(name), message: messageOf(error) };
  return {
    error: error instanceof McpError ? { ...kept, code, data } : { ...kept, code: isObject(code) ? undefined : code },
  };
}

/** Gives a remembered value, as a copy that the function may change, or throws a remembered failure. */
export function recall(memory: Memory): unknown {
  if (!memory.error) return structuredClone(memory.value);
  const { name, message, code, data } = memory.error;
  if (name === McpError.prototype.name && typeof code === 'number') throw new McpError(code, message, data);
  const Type = [InvalidArgumentsError, ToolError].find((type) => type.prototype.name === name) ?? Error;
  throw Object.assign(new Type(message), { name, code });
}
