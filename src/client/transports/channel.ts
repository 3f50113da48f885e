import { Observable } from 'rxjs';
import type { OpenChannel, ServerChannel } from '../../common/channel.js';
import { wrapError } from '../errors.js';
import type { Transport, TransportListener } from './transport.js';

/** One duplex channel for all messages, such as a child's standard input and output. */
export function channelTransport(channel: ServerChannel, listener: TransportListener): Transport {
  let open: OpenChannel;
  try {
    open = channel.open(listener);
  } catch (error) {
    throw wrapError('unreachable', 'The server could not be started', error);
  }
  const send = (message: object, complete: boolean): Observable<never> =>
    new Observable((subscriber) => {
      try {
        open.send(message);
      } catch (error) {
        // A `TypeError` means that the caller's params cannot be serialized.
        throw error instanceof TypeError ? error : wrapError('unreachable', 'The message could not be sent', error);
      }
      if (complete) subscriber.complete();
    });
  return {
    kind: 'stdio',
    request: (request) => send({ jsonrpc: '2.0', ...request }, false),
    send: (message) => send(message, true),
    close: () => open.close(),
  };
}
