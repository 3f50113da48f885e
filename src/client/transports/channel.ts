import { Observable } from 'rxjs';
import type { ChannelListener, OpenChannel, ServerChannel } from '../../common/channel.js';
import { wrapError } from '../errors.js';
import type { Transport } from './transport.js';

/** One duplex channel for all messages, such as a child's standard input and output. */
export function channelTransport(channel: ServerChannel, listener: ChannelListener): Transport {
  const { messageBytes, receive, skip, tooLarge, end } = listener;
  let open: OpenChannel;
  try {
    open = channel.open({ messageBytes, receive, skip, tooLarge, end });
  } catch (error) {
    throw wrapError('unreachable', 'The server could not be started', error);
  }
  return {
    kind: 'stdio',
    send: (message) =>
      new Observable((subscriber) => {
        try {
          open.send(message);
          subscriber.complete();
        } catch (error) {
          // A `TypeError` means that the caller's params cannot be serialized.
          throw error instanceof TypeError ? error : wrapError('unreachable', 'The message could not be sent', error);
        }
      }),
    close: () => open.close(),
  };
}
