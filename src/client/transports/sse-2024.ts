import { AsyncSubject, EMPTY, finalize, mergeMap, takeUntil, tap } from 'rxjs';
import { receiveText } from '../../common/channel.js';
import { ConnectionError } from '../errors.js';
import { cookiesOf, type Endpoint } from './endpoint.js';
import { sessionEnded } from './expiry.js';
import type { HeaderValues, Transport, TransportOwner } from './transport.js';

/** The HTTP+SSE transport of 2024: one GET carries all that the server sends, and first names the URL to POST to. */
export function sseTransport(endpoint: Endpoint, owner: TransportOwner): Transport {
  const postUrl$ = new AsyncSubject<string>();
  let defaultHeaders: HeaderValues | undefined;
  const events$ = endpoint.send({ method: 'GET' }, (reply) => {
    defaultHeaders = cookiesOf(reply);
    return endpoint.events(reply, owner.tooLarge);
  });
  events$
    .pipe(
      tap(({ event = 'message', data }) => {
        if (event === 'message' && data.trim()) receiveText(owner, data);
        if (event !== 'endpoint') return;
        postUrl$.next(endpoint.sameOrigin(data));
        postUrl$.complete();
      }),
      takeUntil(owner.ended$),
    )
    .subscribe({
      error: owner.end,
      complete: () => owner.end(new ConnectionError('interrupted', 'The server ended its stream.')),
    });

  return {
    kind: 'sse',
    send: (body, { headers }) =>
      postUrl$.pipe(
        mergeMap((url) =>
          endpoint.send({ method: 'POST', url, body, defaultHeaders, headers }, (reply) => {
            // A proxy may hold the stream open after the server behind it has restarted.
            const endIfGone = finalize<never>(() => reply.status === 404 && owner.end(sessionEnded()));
            return reply.ok ? EMPTY : endpoint.failure(reply, body.method ?? 'an answer').pipe(endIfGone);
          }),
        ),
      ),
    close: () => Promise.resolve(),
  };
}
