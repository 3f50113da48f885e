import { INTERNAL_ERROR, messageOf } from '../../protocol/errors.js';
import { parseResult } from '../../protocol/integers.js';
import { isObject, quote } from '../../protocol/json.js';
import { hasTooManyValues } from '../../common/message-size.js';
import { type ErrorObject, isRequestId, type ServerMessage } from '../../protocol/messages.js';
import { ConnectionError, messageTooLarge } from '../errors.js';

/** Parses a message, or returns the error that says why not. */
export function parseJson(text: string, messageBytes: number): unknown {
  if (hasTooManyValues(text, messageBytes)) return messageTooLarge(messageBytes);
  try {
    return parseResult(text);
  } catch {
    return new ConnectionError('malformed', `The server sent ${quote(text)}, which is not JSON.`);
  }
}

/** Validates and normalizes a message, or returns the error that says why it is invalid. Unknown fields are kept. */
export function toMessage(value: unknown): ServerMessage | ConnectionError {
  const malformed = (what: string): ConnectionError => new ConnectionError('malformed', `The server sent ${what}.`);
  if (value instanceof ConnectionError) return value;
  if (!isObject(value)) return malformed(`${quote(value)} in place of a message`);
  if (value.method != null) {
    if (typeof value.method !== 'string') return malformed(`a message whose method is ${quote(value.method)}`);
    if (value.params === null) delete value.params;
    if (value.id === null) delete value.id;
    if (value.id !== undefined && !isRequestId(value.id)) return malformed(`a question whose id is ${quote(value.id)}`);
    const { method, params } = value;
    const needsParams = method === 'notifications/progress' || method === 'notifications/message';
    if ((needsParams || params !== undefined) && !isObject(params)) {
      return malformed(`${quote(method)} with params that are ${quote(params)}`);
    }
    return value as unknown as ServerMessage;
  }
  const { jsonrpc = '2.0', id, error, result } = value;
  if (error != null) return { jsonrpc, id, error: toErrorObject(error) } as ServerMessage;
  if (!isObject(result)) return malformed(`a response whose result is ${quote(result)}, not an object`);
  return (value.error === null || value.method === null ? { jsonrpc, id, result } : value) as unknown as ServerMessage;
}

export function toErrorObject(error: unknown): ErrorObject {
  const given = isObject(error) ? error : {};
  return {
    ...given,
    code: Number.isInteger(given.code) ? (given.code as number) : INTERNAL_ERROR,
    message: messageOf(error),
  };
}
