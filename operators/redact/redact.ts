import {
  callState,
  isQuestion,
  isResponse,
  isTaskHandle,
  McpError,
  type McpOperator,
  type ServerMessage,
  type ServerNotification,
} from 'mcp-rx';
import { catchError, map, pipe } from 'rxjs';
import { ignoreRejection } from '../../src/protocol/eventually.js';
import { type Fields, quote } from '../../src/protocol/json.js';
import { RESOURCE_UPDATED } from '../../src/protocol/messages.js';
import { jsonCopy } from '../../src/protocol/serializable.js';
import { check, FUNCTION } from '../shared/checks.js';
import { fitOutputSchema } from './output-schema.js';
import { EncodingError, Rewriter, type Shape } from './rewriter.js';
import { ERROR, ERROR_DATA, notificationShape, QUESTION, resultShape, ROUTED_UPDATE } from './shapes.js';

/**
 * Rewrites every text that a call sends: results, structured content and its keys, errors, logs, progress and questions.
 * It covers numbers in data, UTF-8 blobs and, on the server's list, `server.notify()`. Ids, types, `requestState` and binary
 * data stay as they are. If `rewrite` fails, so does the call, and the text is not sent.
 *
 * @example redact((text) => text.replaceAll(apiKey, '[redacted]'))
 */
export function redact(rewrite: (text: string) => string): McpOperator {
  check('redact', 'its argument', rewrite, FUNCTION);
  const checked = (text: string): string => {
    const rewritten: unknown = rewrite(text);
    if (typeof rewritten === 'string') return rewritten;
    ignoreRejection(rewritten);
    throw new TypeError(`The function returned ${quote(rewritten)}, which is no string.`);
  };
  const copy = <T>(value: T, copier: (value: T, rewriter: Rewriter) => T): T => {
    try {
      return copier(value, new Rewriter(checked));
    } catch (cause) {
      // The client may read this message, and the cause's may quote the text.
      const fix =
        cause instanceof EncodingError
          ? cause.message
          : 'Its function must return a string for every text, at once and without throwing.';
      throw new Error(`redact could not rewrite a message, and so held it back. ${fix}`, { cause });
    }
  };

  const mapNotification = (message: ServerNotification): ServerNotification => {
    const shape = message.method === RESOURCE_UPDATED ? ROUTED_UPDATE : notificationShape(message.method);
    return message.params ? { ...message, params: copy<unknown>(message.params, shape) as Fields } : message;
  };

  const operator: McpOperator = (source, call) => {
    const state = callState(call);
    const result: Shape = (value, rewriter) => {
      const masked = resultShape(call.method)(value, rewriter) as Fields;
      return rewriter.changed ? fitOutputSchema(masked, state.definition) : masked;
    };
    const redacted = pipe(
      map(asJson<ServerMessage>),
      catchError<ServerMessage, never>((error: unknown) => {
        throw copy(error, redactError);
      }),
      map((message) => copy(message, (given, rewriter) => redactMessage(given, result, rewriter))),
    );
    // The proxy sends some of a caller's logs and questions outside the call's stream.
    state.filters.unshift(redacted);
    return redacted(source);
  };
  return Object.assign(operator, { mapNotification });
}

/** A value as the client would get it, such as the text of a `URL`. It throws where the server would refuse to send it. */
function asJson<T>(value: T): T {
  return value === undefined ? value : (jsonCopy(value, 'A message') as T);
}

function redactMessage(message: ServerMessage, result: Shape, rewriter: Rewriter): ServerMessage {
  if (isResponse(message)) {
    return message.error
      ? { jsonrpc: '2.0', id: message.id, error: ERROR(message.error, rewriter) as typeof message.error }
      : { jsonrpc: '2.0', id: message.id, result: result(message.result, rewriter) as Fields };
  }
  if (!message.params || isTaskHandle(message)) return message;
  const shape = isQuestion(message) ? QUESTION : notificationShape(message.method);
  return { ...message, params: shape(message.params, rewriter) as Fields };
}

/**
 * Of an error, the client gets the message, and an `McpError`'s data. If those change, this gives an error of the same
 * class, so that it is masked, reported and counted as the first would be. The first is its `cause`.
 */
function redactError(error: unknown, rewriter: Rewriter): unknown {
  if (typeof error === 'string') return rewriter.text(error);
  const { name, code, reason, message, stack } = Object(error) as Fields;
  if (typeof message !== 'string') return error;
  const sent = {
    message: rewriter.text(message),
    ...(error instanceof McpError && { data: ERROR_DATA(asJson(error.data), rewriter) }),
  };
  if (!rewriter.changed) return error;

  const own: PropertyDescriptorMap = Object.getOwnPropertyDescriptors(error);
  // Those that are read from the prototype are taken too, as a getter such as DOMException's fails on a copy.
  const fields = { name, code, reason, ...sent, stack: rewriter.data(stack), cause: error };
  for (const [key, value] of Object.entries(fields)) {
    if (value !== undefined) own[key] = { value, writable: true, configurable: true, enumerable: own[key]?.enumerable };
  }
  return Object.setPrototypeOf(
    Object.defineProperties(new Error(), own),
    Object.getPrototypeOf(error) as object | null,
  );
}
