import { once } from 'node:events';
import { createServer, type Server } from 'node:http';
import { type AddressInfo, isIPv6, type Socket } from 'node:net';
import { setImmediate as nextTurn, setTimeout as sleep } from 'node:timers/promises';
import type { CloseOptions } from '../http/endpoint.js';
import type { McpHttpHandler } from '../http/handler.js';
import { checkOptions, COUNT, FUNCTION, NAME, OBJECT, type Rule } from '../protocol/checks.js';
import { MAX_DELAY_MS } from '../protocol/time.js';
import { DEFAULT_GRACE_MS } from '../session/limits.js';
import { NodeAdapter } from './adapter.js';
import { serveFetch } from './fetch.js';
import { endpointOf, toNodeListener } from './listener.js';

/** Where `serve` listens. */
export interface ServeOptions {
  /** Default: 3000. With 0, a free one. */
  readonly port?: number;
  /** Default: 127.0.0.1, which other machines cannot reach. */
  readonly hostname?: string;
  /**
   * How long an idle connection is kept, in milliseconds. It has to be longer than the load balancer in front keeps one,
   * or that sends requests on sockets that are closing. Default: 65 s; Google's needs 620 s.
   */
  readonly keepAliveTimeout?: number;
  /** How many connections may be open. One past it is closed at once. A session's GET stream takes one. Default: 5,000. */
  readonly maxConnections?: number;
  /** Other paths, such as `/healthz`, each with a function from its `Request` to its `Response`. They skip `auth`. */
  readonly routes?: Readonly<Record<string, (request: Request) => Response | Promise<Response>>>;
}

/** A server that is listening. */
export interface Serving {
  /** The endpoint, ending in `/mcp`. */
  readonly url: string;
  /** Closes the handler, and then the server. */
  close(this: void, options?: CloseOptions): Promise<void>;
}

/** How long a slow reader has, after the handler has closed, to take its last bytes. */
const LINGER_MS = 1000;
const CHECK_MS = 10;
/** Each header costs far more memory than its bytes, which Node limits to 16 KiB in all. */
const MAX_HEADERS = 100;

const RULES: Record<keyof ServeOptions, Rule> = {
  port: [Number.isInteger, 'a whole number'],
  hostname: NAME,
  keepAliveTimeout: [
    (ms) => Number.isInteger(ms) && (ms as number) > 0 && (ms as number) < MAX_DELAY_MS - 1000,
    'a whole number of milliseconds above 0',
  ],
  maxConnections: COUNT,
  routes: OBJECT,
};

/** Serves a handler on a `node:http` server of its own. Rejects if the port cannot be had. */
export async function serve(handler: McpHttpHandler, options: ServeOptions = {}): Promise<Serving> {
  checkOptions('serve', options, RULES);
  const { port = 3000, hostname = '127.0.0.1', keepAliveTimeout = 65_000, maxConnections = 5000 } = options;
  const listener = toNodeListener(handler);
  const { manager } = endpointOf(handler);
  const { report } = manager.server;
  const routes = routesOf(options.routes ?? {});
  const answering = new Set<unknown>();
  const server = createServer({ keepAliveTimeout }, (req, res) => {
    if (req.rawHeaders.length > 2 * MAX_HEADERS)
      return void res.writeHead(431, { connection: 'close' }).end(`A request may have ${MAX_HEADERS} headers.`);
    const route = routes.size > 0 && routes.get(req.url!.split('?')[0]!);
    if (!route) return listener(req, res);
    answering.add(res.once('close', () => answering.delete(res)));
    void serveFetch(route, new NodeAdapter(req, res, undefined), res, report);
  });
  // Node discards the headers past this count, so it keeps one more, by which such a request is known and refused.
  server.maxHeadersCount = MAX_HEADERS + 1;
  server.maxConnections = maxConnections;
  server.once('drop', () =>
    report(new Error(`serve: ${maxConnections} connections are open, so new ones are refused. Raise maxConnections.`)),
  );
  const sockets = new Set<Socket>();
  server.on('connection', (socket) => sockets.add(socket.on('close', () => sockets.delete(socket))));
  await once(server.listen(port, hostname), 'listening');

  return {
    url: `http://${isIPv6(hostname) ? `[${hostname}]` : hostname}:${(server.address() as AddressInfo).port}/mcp`,
    async close(closeOptions) {
      // The handler is usable again once it has closed, but a call that it took then would be cut.
      manager.closing++;
      try {
        // The port stays open through the grace period, for answers and resumptions.
        const deadline = Date.now() + (closeOptions?.graceMs ?? DEFAULT_GRACE_MS);
        await Promise.all([handler.close(closeOptions), until(() => answering.size === 0 || !(Date.now() < deadline))]);
        await shutDown(server, sockets);
        await handler.close({ graceMs: 0 }); // A late answer or resumption may have woken a store.
      } finally {
        manager.closing--;
      }
    },
  };
}

/** The routes by their percent-encoded path. */
function routesOf(given: NonNullable<ServeOptions['routes']>): Map<string, (typeof given)[string]> {
  const paths = Object.keys(given);
  checkOptions('serve: routes', given, Object.fromEntries(paths.map((path) => [path, FUNCTION])), paths);
  const bad = paths.find((path) => !/^\/(?!\/)[^?#*:]*$/.test(path) || path === '/mcp');
  if (bad !== undefined) {
    const rule = 'A route is one exact path that begins with /, has no pattern or query, and is not /mcp';
    throw new TypeError(`serve: routes cannot have ${JSON.stringify(bad)}. ${rule}.`);
  }
  return new Map(paths.map((path) => [new URL(path, 'http://localhost').pathname, given[path]!]));
}

async function until(done: () => boolean): Promise<void> {
  while (!done()) await sleep(CHECK_MS);
}

async function shutDown(server: Server, sockets: ReadonlySet<Socket>): Promise<void> {
  let timedOut = false;
  const linger = setTimeout(() => (timedOut = true), LINGER_MS);
  // The last replies must leave their sockets first, as Node closes one that is still being written as idle.
  await nextTurn();
  await until(() => timedOut || [...sockets].every(({ writableLength }) => writableLength === 0));
  server.close();
  await until(() => {
    server.closeIdleConnections();
    // Node does not count as idle a connection that a client has opened in advance, as fetch and browsers do.
    for (const socket of sockets) if (timedOut || socket.bytesRead === 0) socket.destroy();
    return sockets.size === 0;
  });
  clearTimeout(linger);
}
