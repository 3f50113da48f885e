import { messageOf } from '../../protocol/errors.js';
import { quote } from '../../protocol/json.js';
import { alarm } from '../../protocol/time.js';
import { COST, type Reservation, SMALL_BYTES } from '../../session/budget.js';
import { type Incoming, parseMessages, classifyMessages, tooLarge } from '../../session/checks/messages.js';
import { Refusal } from '../../session/checks/refusal.js';
import type { Limits } from '../../session/limits.js';
import type { HttpRequest } from '../adapter.js';

/** Reads and parses a POST's body. `reservation` covers its bytes while they arrive, and then the parsed messages. */
export async function readMessages(request: HttpRequest, limits: Limits, reservation: Reservation): Promise<Incoming> {
  if (Number(request.header('content-length')) > limits.bodyBytes) throw tooLarge(limits);
  const body = await readBody(request, limits, reservation);
  try {
    const incoming = body instanceof Uint8Array ? parseMessages(body, limits) : classifyMessages(body.parsed, limits);
    reservation.resize(incoming.bytes);
    return incoming;
  } catch (error) {
    // It is checked only now, as a host's body parser may have decoded the body and left the header.
    const encoding = request.header('content-encoding') ?? 'identity';
    if (encoding === 'identity' || (error as Refusal).reason !== 'json') throw error;
    const message = `Content-Encoding is ${quote(encoding)}, which this server does not decode. Send the body as it is.`;
    throw new Refusal(415, 'content-encoding', message, { headers: { 'accept-encoding': 'identity' } });
  }
}

export type Body = Uint8Array | { readonly parsed: unknown };

export function readBody(request: HttpRequest, limits: Limits, reservation: Reservation): Promise<Body> {
  let chunks: Uint8Array[] | undefined = [];
  let length = 0;
  let cancelTimeout: (() => void) | undefined;
  return new Promise<Body>((resolve, reject) => {
    const settle = (error?: Error): void => {
      chunks = undefined;
      cancelTimeout?.();
      if (error) reject(error);
    };
    const fail = (error: unknown): void =>
      settle(new Refusal(400, 'body', `The body could not be read: ${messageOf(error)}.`));
    const timeOut = (): void =>
      settle(new Refusal(408, 'body-timeout', `The body took over ${limits.bodyMs} ms to arrive (limits.bodyMs).`));
    const next = (chunk: Uint8Array): boolean => {
      if (!chunks) return false;
      try {
        if ((length += chunk.length) > limits.bodyBytes) throw tooLarge(limits);
        reservation.grow(chunk.length + 2 * COST.value);
        chunks.push(chunk);
        // A small body holds too little memory to be worth a timer.
        if (reservation.bytes > SMALL_BYTES) cancelTimeout ??= alarm(limits.bodyMs, timeOut);
      } catch (error) {
        settle(error as Refusal);
      }
      return !!chunks;
    };
    const end = (given?: Body): void => {
      if (chunks) resolve(given ?? joined(chunks, length));
      settle();
    };
    try {
      request.read({ next, end, fail });
    } catch (error) {
      fail(error);
    }
  });
}

function joined(chunks: readonly Uint8Array[], length: number): Uint8Array {
  if (chunks.length === 1) return chunks[0]!;
  const bytes = new Uint8Array(length);
  let at = 0;
  for (const chunk of chunks) {
    bytes.set(chunk, at);
    at += chunk.length;
  }
  return bytes;
}
