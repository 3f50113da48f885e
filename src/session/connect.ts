import { isObservable, Observable } from 'rxjs';
import type { ServerMessage } from '../protocol/messages.js';
import type { McpServer } from '../server/server.js';
import { Channel, channelLimits, type ConnectOptions } from './channel.js';
import { classifyMessages } from './checks/messages.js';

/**
 * Serves one client over any two-way channel of parsed messages, such as a WebSocket or a `MessagePort`, in every
 * revision. Subscribing starts it, and unsubscribing cancels its calls. When `incoming$` completes, the running calls
 * finish and the output completes. If it errors, they are cancelled, and the output has that error.
 *
 * The responses to a batch come one by one. The error for a message whose id cannot be read has no `id`.
 */
export function connect(
  server: McpServer,
  incoming$: Observable<unknown>,
  options: ConnectOptions = {},
): Observable<ServerMessage> {
  const limits = channelLimits('connect', server, options);
  if (!isObservable(incoming$)) throw new TypeError("connect: expected an Observable of the client's messages.");
  return new Observable((subscriber) => {
    const channel = new Channel(server, options, limits, { send: (message) => subscriber.next(message) });
    subscriber.add(() => void channel.manager.close(0));
    return incoming$.subscribe({
      next: (value) => subscriber.closed || channel.receive(value, classifyMessages),
      error: (error) => subscriber.error(error),
      complete() {
        channel.endInput();
        void channel.manager.close(Infinity).then(() => subscriber.complete());
      },
    });
  });
}
