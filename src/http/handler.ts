import type { Observable } from 'rxjs';
import type { HostInfo } from '../definitions/call.js';
import type { McpServer } from '../server/server.js';
import { type CloseOptions, Endpoint } from './endpoint.js';
import type { McpHttpEvent } from './events.js';
import type { McpHttpOptions } from './options.js';
import { WebAdapter } from './web.js';

/** An MCP endpoint, as a function from a Web `Request` to a `Response`. */
export interface McpHttpHandler {
  /** Serves MCP on any path. It never rejects. */
  (request: Request): Promise<Response>;
  /** How many sessions are open. With a shared store, the count as it was last read. */
  sessions(this: void): number;
  /** Ends every session and stream; with a shared store, this instance's part in them. The handler stays usable. */
  close(this: void, options?: CloseOptions): Promise<void>;
  /** The same handler, told what the host app knows about a request. */
  with(this: void, host: HostInfo): (request: Request) => Promise<Response>;
  /** What no call sees: sessions that open and close, refusals, and dropped messages. */
  readonly events$: Observable<McpHttpEvent>;
  /** For `mcp-rx/node`, which serves the handler without a `Request` and a `Response`. */
  readonly endpoint?: object;
}

/** Serves an `McpServer` over streamable HTTP. A bad option throws here. */
export function mcpHttpHandler(server: McpServer, options: McpHttpOptions = {}): McpHttpHandler {
  const endpoint = new Endpoint(server, options);
  const handlerFor = (host?: () => HostInfo) => async (request: Request) => {
    const adapter = new WebAdapter(request);
    await endpoint.serve(adapter, adapter, host);
    return adapter.response ?? new Response(null, { status: 500 });
  };
  return Object.assign((endpoint.handler = handlerFor()), {
    sessions: () => endpoint.manager.store.count,
    close: (options?: CloseOptions) => endpoint.close(options),
    with: (host: HostInfo) => handlerFor(() => host),
    events$: endpoint.events.values$,
    endpoint,
  });
}
