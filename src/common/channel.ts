import { parseResult } from '../protocol/integers.js';
import { quote } from '../protocol/json.js';
import { endsOf } from './lines.js';
import { hasTooManyValues } from './message-size.js';

/** A way to reach a server with messages in both directions. `spawnServer` makes one. */
export interface ServerChannel {
  /** Starts a connection. The client calls it on first use, and again when the last one has ended. */
  open(listener: ChannelListener): OpenChannel;
}

/** How a channel tells the client what happens. */
export interface ChannelListener {
  /** The size of the largest message that the client takes. */
  readonly messageBytes: number;
  /** Hands over one parsed message, which the client then checks. */
  receive(this: void, message: unknown): void;
  /** Reports input that was skipped because it was not a message. */
  skip(this: void, error: Error): void;
  /** Reports a message that was too large to read, by its two ends. Only the call that it answers fails. */
  tooLarge(this: void, ends: { readonly head: string; readonly tail: string }): void;
  /** Reports that the connection has ended, and why. */
  end(this: void, error: Error): void;
}

/** One connection of a `ServerChannel`. */
export interface OpenChannel {
  /** Sends one message. It throws if it cannot. */
  send(message: object): void;
  /** Frees all that the connection holds. The client calls it once, also after `end`. It never rejects. */
  close(): Promise<void>;
}

/** Parses the text of one message on a shared stream, and reports the outcome to the listener. */
export function receiveText(listener: ChannelListener, text: string, sender = 'The server'): void {
  if (hasTooManyValues(text, listener.messageBytes)) return listener.tooLarge(endsOf(text));
  let message: unknown;
  try {
    message = parseResult(text);
  } catch {
    return listener.skip(new Error(`${sender} sent ${quote(text)}, which is not JSON.`));
  }
  listener.receive(message);
}
