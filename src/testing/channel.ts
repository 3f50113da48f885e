import type { McpServer } from 'mcp-rx';
import type { ServerChannel } from 'mcp-rx/client';
import { Subscription } from 'rxjs';
import { CANCELLATION, type ClientRequest, respond } from '../protocol/messages.js';
import { callFrom, type Peer } from './calls.js';
import type { CallOptions } from './options.js';

/**
 * Passes the requests of one 2026-07-28 call to `server.handle()`. It ignores cancellations: closing it cancels every
 * request, and the call if that is parked at a question.
 */
export function channelTo(server: McpServer, options: CallOptions, onError: Peer['onError']): ServerChannel {
  const running = new Subscription();
  const retain: Peer['retain'] = (reason, cancel) => {
    if (reason === 'parked') running.add(cancel);
    return () => cancel && running.remove(cancel);
  };
  return {
    open: (listener) => ({
      send(message) {
        const { id, method, params } = message as ClientRequest;
        if (method === CANCELLATION) return;
        // The client sends this to learn that a cancellation has arrived. Operators need not see it.
        if (method === 'server/discover') return listener.receive(respond({ id }, {}));
        const messages$ = server.handle(callFrom({ onError, retain }, method, params, { ...options, id }));
        running.add(
          messages$.subscribe({ next: (it) => listener.receive(it), error: (it: Error) => listener.end(it) }),
        );
      },
      close: () => Promise.resolve(running.unsubscribe()),
    }),
  };
}
