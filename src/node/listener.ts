import type { IncomingMessage, ServerResponse } from 'node:http';
import type { HostInfo } from '../definitions/call.js';
import type { Endpoint } from '../http/endpoint.js';
import type { McpHttpHandler } from '../http/handler.js';
import { checkOptions, FUNCTION } from '../protocol/checks.js';
import { NodeAdapter } from './adapter.js';
import { serveFetch } from './fetch.js';

/** What `toNodeListener` takes from the app around it. */
export interface NodeListenerOptions<Req> {
  /** Says what the host app knows about a request, such as the user that its middleware found. */
  readonly host?: (req: Req) => HostInfo | undefined | Promise<HostInfo | undefined>;
}

/** Serves one request of `node:http`. A host that has parsed the body passes it third. */
export type NodeListener<Req = IncomingMessage> = (req: Req, res: ServerResponse, parsedBody?: unknown) => void;

/** A listener for `node:http`, Express (also behind `express.json()`) and Fastify (after `reply.hijack()`). */
export function toNodeListener<Req extends IncomingMessage = IncomingMessage>(
  handler: McpHttpHandler,
  options: NodeListenerOptions<Req> = {},
): NodeListener<Req> {
  const endpoint = endpointOf(handler);
  checkOptions('toNodeListener', options, { host: FUNCTION });
  const { host } = options;
  const wrapped = endpoint.handler !== handler;
  if (wrapped && host)
    throw new TypeError('toNodeListener: host cannot reach past a wrapper. Call handler.with() in the wrapper.');
  return (req, res, parsedBody) => {
    // Express passes its `next` in third place.
    const adapter = new NodeAdapter(req, res, typeof parsedBody === 'function' ? undefined : parsedBody);
    if (wrapped) void serveFetch(handler, adapter, res, endpoint.manager.server.report);
    else void endpoint.serve(adapter, adapter, host && (() => host(req)));
  };
}

export function endpointOf(handler: McpHttpHandler): Endpoint {
  if (typeof handler === 'function' && handler.endpoint) return handler.endpoint as Endpoint;
  throw new TypeError('Expected what mcpHttpHandler(server) returns, or Object.assign(wrapper, handler).');
}
