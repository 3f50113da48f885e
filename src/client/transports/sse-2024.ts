import { AsyncSubject, concatWith, EMPTY, mergeMap, NEVER, type Observable, tap } from 'rxjs';
import { endsOf } from '../../common/lines.js';
import { ConnectionError, failedWith } from '../errors.js';
import { cookiesOf, type Endpoint } from './endpoint.js';
import { parseJson } from './parse.js';
import type { HeaderValues, Transport, TransportListener } from './transport.js';

/** The HTTP+SSE transport of 2024: one GET carries all that the server sends, and first names the URL to POST to. */
export function sseTransport(endpoint: Endpoint, listener: TransportListener): Transport {
  const url$ = new AsyncSubject<string>();
  let defaultHeaders: HeaderValues | undefined;
  const reading = endpoint
    .send({ method: 'GET' }, (reply) => {
      defaultHeaders = cookiesOf(reply);
      return endpoint.events(reply, (ends) => listener.tooLarge(ends));
    })
    .pipe(
      tap(({ event = 'message', data }) => {
        if (event === 'endpoint') {
          url$.next(endpoint.sameOrigin(data));
          url$.complete();
        } else if (event === 'message' && data.trim()) {
          const message = parseJson(data, listener.messageBytes);
          if (failedWith(message, 'too-large')) listener.tooLarge(endsOf(data));
          else listener.receive(message);
        }
      }),
    )
    .subscribe({
      error: (error: Error) => listener.end(error),
      complete: () => listener.end(new ConnectionError('interrupted', 'The server ended its stream.')),
    });

  const post = (body: { method?: string }, headers?: HeaderValues): Observable<never> =>
    url$.pipe(
      mergeMap((url) =>
        endpoint.send({ method: 'POST', url, body, defaultHeaders, headers }, (reply) => {
          // A proxy may hold the stream open after the server behind it has restarted.
          if (reply.status === 404) listener.expire();
          return reply.ok ? EMPTY : endpoint.failure(reply, body.method ?? 'an answer');
        }),
      ),
    );

  return {
    kind: 'sse',
    request: (request, { headers }) => post({ jsonrpc: '2.0', ...request } as object, headers).pipe(concatWith(NEVER)),
    send: post,
    close() {
      reading.unsubscribe();
      url$.complete();
      return Promise.resolve();
    },
  };
}
