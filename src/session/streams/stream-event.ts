import {
  CANCELLATION,
  isProgress,
  isQuestion,
  isResponse,
  lossNotice,
  type ServerMessage,
} from '../../protocol/messages.js';

/** A message, with the JSON text that goes on the wire. */
export interface Encoded {
  readonly message: ServerMessage;
  readonly json: string;
}

export const encoded = (message: ServerMessage, json = JSON.stringify(message)): Encoded => ({ message, json });

/** `end` carries no message. It closes a stream that has no last response, so that its client resumes no further. */
export type EventKind = 'progress' | 'notification' | 'withdrawal' | 'question' | 'response' | 'end';

/** A message, serialized, at its place in a stream. */
export interface StreamEvent {
  readonly kind: EventKind;
  readonly json: string;
  /** A progress token, or the id of the request that is answered, or of the question that is asked or withdrawn. */
  readonly key: unknown;
  readonly seq: number;
  readonly last: boolean;
  /** On a loss warning: the number of notifications that it replaces. */
  readonly lost?: number;
  /** When it was queued, and then when it was delivered. */
  at: number;
  /** The name of the stream that it was delivered on. */
  stream?: string;
}

export function toEvent(message: ServerMessage, text = JSON.stringify(message), seq = 0, last = false): StreamEvent {
  // V8 builds JSON text in pieces. Trimming joins them, so that an event that has to wait takes a fifth less memory.
  const json = text.trim();
  if (isResponse(message)) return streamEvent('response', json, message.id, seq, last);
  if (isProgress(message)) return streamEvent('progress', json, message.params?.progressToken, seq, last);
  if (message.method === CANCELLATION) return streamEvent('withdrawal', json, message.params?.requestId, seq, last);
  // No call waits for a ping, so it may be dropped like a notification.
  const asks = isQuestion(message) && message.method !== 'ping';
  return streamEvent(asks ? 'question' : 'notification', json, message.id, seq, last);
}

export function streamEvent(kind: EventKind, json: string, key: unknown, seq: number, last: boolean): StreamEvent {
  return { kind, json, key, seq, last, at: Date.now(), stream: undefined };
}

/** Tells the client of dropped notifications. It is a log message, which clients of every revision parse. */
export function lossWarning(lost: number, seq: number): StreamEvent {
  const warning = lossNotice(lost, 'the client did not read them in time');
  return { ...toEvent(warning, undefined, seq), lost };
}

/** Whether it may be dropped from a connected stream. Questions and responses may not. */
export function isDroppable({ kind }: StreamEvent): boolean {
  return kind === 'progress' || kind === 'notification' || kind === 'withdrawal';
}

/** What an event counts for against the limits: its JSON, and a fixed cost for its framing and its object. */
export function sizeOf({ json }: StreamEvent): number {
  return json.length + 64;
}
