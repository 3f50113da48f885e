import type { Revision } from '../../protocol/revisions.js';
import { eventId, primingId } from '../../session/streams/event-id.js';
import type { StreamEvent } from '../../session/streams/stream-event.js';
import type { Stream } from '../../session/streams/stream.js';
import type { HeaderFields } from '../adapter.js';

/** The last two ask proxies not to compress or buffer the stream. */
export const SSE_HEADERS: HeaderFields = {
  'content-type': 'text/event-stream',
  'cache-control': 'no-cache, no-transform',
  'x-accel-buffering': 'no',
};

/** JSON holds no line break, so a message is always one `data` line. */
export function frame(json: string, id?: string): string {
  return id === undefined ? `event: message\ndata: ${json}\n\n` : `event: message\nid: ${id}\ndata: ${json}\n\n`;
}

/** Gives an event id to a client that cannot parse an event without data. */
function pingWith(id: string): string {
  return frame(JSON.stringify({ jsonrpc: '2.0', id: `ping-${id}`, method: 'ping' }), id);
}

/** Makes one chunk of a batch of events. An empty batch is a keep-alive, unless it is the `last`. */
export type SseEncoder = (events: readonly StreamEvent[], last: boolean) => string;

/**
 * The encoder for a stream's latest connection. Events have ids if the stream has a name. The first chunk is never
 * empty, as a proxy may buffer the headers until a byte comes. `resumption` names a GET that is not the stream's first.
 */
export function sseEncoder({ name, reader }: Stream, { priming }: Revision, get?: { resumption?: string }): SseEncoder {
  const opening = name && primingId(name, reader!.from, get?.resumption);
  // The official clients forget their last id on each connection, and could not resume a second time without one.
  let reminder = get?.resumption && !priming ? pingWith(opening!) : undefined;
  let first = true;
  return (events, last) => {
    let chunk = first && priming && opening ? `id: ${opening}\nretry: 1000\ndata: \n\n` : '';
    for (const event of events) {
      const id = name && eventId(name, event.seq, event.last);
      if (event.json) chunk += frame(event.json, id);
      else if (priming && id) chunk += `id: ${id}\ndata: \n\n`;
      // A GET reconnects whenever it ends, unless it has the id that says that its stream is over.
      else if (get) chunk += pingWith(id!);
    }
    if (!first) chunk ||= last ? '' : (reminder ?? '');
    if (chunk) reminder = undefined;
    if (first || !last) chunk ||= ':\n\n';
    first = false;
    return chunk;
  };
}
