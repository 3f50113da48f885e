import { messageOf, PARSE_ERROR } from '../../protocol/errors.js';
import { restoreArguments } from '../../protocol/integers.js';
import { type Fields, isObject, quote } from '../../protocol/json.js';
import { type Answer, type ClientRequest, isRequestId } from '../../protocol/messages.js';
import { findRevision } from '../../protocol/revisions.js';
import { costOf } from '../budget.js';
import type { Limits } from '../limits.js';
import { Refusal } from './refusal.js';

/** One message or batch from a client, grouped by kind. */
export interface Incoming {
  readonly batch: boolean;
  readonly requests: ClientRequest[];
  readonly notifications: Omit<ClientRequest, 'id'>[];
  readonly answers: Answer[];
  /** What it counts for against `limits.heldBytes`. */
  readonly bytes: number;
}

const decoder = new TextDecoder('utf-8', { fatal: true });

export function parseMessages(text: string | Uint8Array, limits: Limits): Incoming {
  let value: unknown;
  try {
    if (typeof text !== 'string') text = decoder.decode(text);
    value = JSON.parse(text);
  } catch (error) {
    throw notJson(error);
  }
  const incoming = classifyMessages(value, limits);
  restoreArguments(value, text);
  return incoming;
}

export function classifyMessages(value: unknown, limits: Limits): Incoming {
  // Validators and `JSON.stringify` recurse, so depth is bounded first.
  const bytes = costOf(value, limits.depth);
  if (bytes === Infinity)
    throw invalid(value, `JSON nests more than ${limits.depth} deep (limits.depth). Flatten it.`, 'depth');
  const batch = Array.isArray(value);
  const incoming: Incoming = { batch, requests: [], notifications: [], answers: [], bytes };
  if (batch && (value.length === 0 || value.length > limits.batch)) {
    const problem = `A batch holds 1 to ${limits.batch} messages (limits.batch), but this has ${value.length}.`;
    throw new Refusal(400, 'batch', problem);
  }
  for (const message of batch ? (value as unknown[]) : [value]) classify(message, incoming);
  return incoming;
}

export function notJson(cause: unknown): Refusal {
  return new Refusal(400, 'json', `The message is not JSON in UTF-8: ${messageOf(cause)}.`, { code: PARSE_ERROR });
}

export function tooLarge({ bodyBytes }: Limits): Refusal {
  return new Refusal(413, 'body-bytes', `The message is over ${bodyBytes} bytes (limits.bodyBytes). Send less.`);
}

/** Refuses a batch in a revision that has none. `unit` is what carries one message. */
export function checkBatch({ batch, requests }: Incoming, version: string | undefined, unit: string): void {
  if (!batch) return;
  if (requests.some(({ method }) => method === 'initialize'))
    throw new Refusal(400, 'batch', 'initialize cannot be part of a batch. Send it alone.');
  if (findRevision(version)?.batches) return;
  const problem = `This protocol revision has no batches, which ended with 2025-03-26. Send one message per ${unit}.`;
  throw new Refusal(400, 'batch', problem);
}

function classify(message: unknown, incoming: Incoming): void {
  if (!isObject(message)) throw invalid(message, `A JSON-RPC message is an object, but this is ${quote(message)}.`);
  const { jsonrpc, id, method } = message;
  if (jsonrpc !== '2.0') throw invalid(message, `jsonrpc must be "2.0", but it is ${quote(jsonrpc)}.`);
  if (method == null && ('result' in message || 'error' in message)) return void incoming.answers.push(message);
  if (typeof method !== 'string')
    throw invalid(message, 'A JSON-RPC message needs a method (a string), a result or an error.');

  const params = message.params ?? {};
  if (!isObject(params)) throw invalid(message, `params must be an object, but it is ${quote(params)}.`);
  if (isRequestId(id)) incoming.requests.push({ id, method, params });
  // Serializers that write every field give a notification `id: null`.
  else if (id === undefined || (id === null && method.startsWith('notifications/')))
    incoming.notifications.push({ method, params });
  else throw invalid(message, `id must be a string or a number below 2^53, but it is ${quote(id)}.`);
}

function invalid(message: unknown, problem: string, reason = 'json-rpc'): Refusal {
  const { id } = Object(message) as Fields;
  return new Refusal(400, reason, problem, { id: isRequestId(id) ? id : undefined });
}
