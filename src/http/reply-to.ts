import { defaultIfEmpty, filter, type Observable, Subscription, tap } from 'rxjs';
import { CANCELLED } from '../protocol/errors.js';
import { errorResponse, isResponse } from '../protocol/messages.js';
import { type Encoded, encoded } from '../session/streams/stream-event.js';
import type { PostGroup } from './post.js';
import { type Format, type Reply, singleReply } from './replies/reply.js';

/**
 * The messages of a POST's reply. In `json` format these are only the responses, and the other messages go to the
 * session's GET stream.
 */
function messagesOf(post: PostGroup): Observable<Encoded> {
  if (post.format === 'sse') return post.run();
  const responses$ = post.run((messages$, { id }) =>
    messages$.pipe(
      tap(({ message, json }) => isResponse(message) || post.session?.send(message, json)),
      filter(({ message }) => isResponse(message)),
      // A cancelled call has no response, and its POST still needs a body.
      defaultIfEmpty(encoded(errorResponse(id, CANCELLED, 'The request was cancelled.'))),
    ),
  );
  return post.joinResponses(responses$);
}

/**
 * Runs a POST's calls, and resolves when the status and headers are known. If the first message is the response,
 * it is the whole body, in the format `framing`. Any other message, or a delay, makes the body an SSE stream.
 */
export function replyTo(post: PostGroup, framing: Format = post.format): Promise<Reply> {
  const single = post.format === 'json' || post.calls.length === 1;
  return new Promise((resolve, reject) => {
    const waiting = new Subscription();
    const sendHeaders = (reply?: Reply): void => {
      if (waiting.closed) return;
      waiting.unsubscribe();
      if (!post.refusal) return resolve(reply ?? post.streamReply());
      post.discard();
      reject(post.refusal);
    };
    messagesOf(post).subscribe({
      next(event) {
        if (!single || post.stream || !isResponse(event.message)) post.push(event);
        else sendHeaders(singleReply(event.message, event.json, framing, post.revision));
      },
      complete() {
        sendHeaders();
        post.end();
      },
    });
    if (post.refusal) sendHeaders();
    if (!waiting.closed) void post.scheduleHeaders(waiting, () => sendHeaders());
  });
}
