import { promises as dns } from 'node:dns';
import { request as httpRequest, type IncomingMessage } from 'node:http';
import { request as httpsRequest } from 'node:https';
import { isIP } from 'node:net';
import { noop } from 'rxjs';
import { isPublicAddress } from './addresses.js';

export interface GuardOptions {
  /** Origins that may use `http:` and private addresses, such as `http://localhost:4000`. */
  readonly trustedOrigins?: readonly string[];
  /** Resolves a host name to its IP addresses. Default: the system's resolver. */
  readonly lookup?: (hostname: string) => Promise<readonly string[]>;
  /** Covers the lookup, the request and the response body. Default: 5 s. */
  readonly timeoutMs?: number;
  /** The largest response body. Default: 64 KiB. */
  readonly maxBytes?: number;
}

/** The guard refused a URL, an address or a response. The message never has a resolved address. */
export class GuardError extends Error {
  override readonly name = 'GuardError';

  constructor(
    readonly reason: 'url' | 'address' | 'timeout' | 'size',
    message: string,
  ) {
    super(message);
  }
}

/** After these errors nothing was sent, so the host's next address can be tried. */
const NOT_CONNECTED = ['ECONNREFUSED', 'ENETUNREACH', 'EHOSTUNREACH', 'EADDRNOTAVAIL'];
const NO_BODY = [204, 205, 304];

/**
 * A `fetch` for URLs that callers choose, which prevents server-side request forgery. It requires `https:` and public
 * addresses, and returns a redirect without following it. It connects to the address that it checked, so DNS rebinding
 * has no effect. The response body is read in full before the promise resolves.
 */
export function guardedFetch(options: GuardOptions = {}): typeof fetch {
  const { lookup = systemLookup, timeoutMs = 5_000, maxBytes = 65_536 } = options;
  const trusted = new Set(options.trustedOrigins?.map(originOf));

  async function resolve(url: URL): Promise<readonly string[]> {
    const isTrusted = trusted.has(url.origin);
    if (url.protocol !== 'https:' && !isTrusted) throw new GuardError('url', 'The URL must use https.');
    const addresses = isIP(hostOf(url)) ? [hostOf(url)] : await lookup(url.hostname);
    if (addresses.length > 0 && (isTrusted || addresses.every(isPublicAddress))) return addresses;
    throw new GuardError('address', `${url.hostname} does not resolve to public addresses only.`);
  }

  async function exchange(request: Request, signal: AbortSignal): Promise<Response> {
    const addresses = await resolve(new URL(request.url));
    const body = request.body ? new Uint8Array(await request.arrayBuffer()) : undefined;
    for (let at = 0; ; at++) {
      signal.throwIfAborted();
      try {
        return await toResponse(await send(request, body, addresses[at]!, signal), maxBytes);
      } catch (error) {
        if (at === addresses.length - 1 || !NOT_CONNECTED.includes((error as { code: string }).code)) throw error;
      }
    }
  }

  return async (input, init) => {
    const request = new Request(input, init);
    const caller = init?.signal ?? request.signal;
    caller.throwIfAborted();
    const stop = new AbortController();
    const cancel = (): void => stop.abort(caller.reason);
    const timer = setTimeout(() => stop.abort(new GuardError('timeout', `No response in ${timeoutMs} ms.`)), timeoutMs);
    caller.addEventListener('abort', cancel);
    // A lookup cannot be aborted, so the signal has to win a race.
    const stopped = new Promise<never>((_resolve, reject) => {
      stop.signal.addEventListener('abort', () => reject(stop.signal.reason as Error));
    });
    try {
      return await Promise.race([stopped, exchange(request, stop.signal)]);
    } finally {
      clearTimeout(timer);
      caller.removeEventListener('abort', cancel);
      // A host may respond and then stop reading. This ends the rest of the upload.
      stop.abort();
    }
  };
}

function originOf(text: string): string {
  if (/^https?:\/\//i.test(text) && URL.canParse(text)) return new URL(text).origin;
  throw new TypeError(`trustedOrigins needs origins such as "http://localhost:4000", but has ${JSON.stringify(text)}.`);
}

/** Without the brackets of an IPv6 address. */
function hostOf(url: URL): string {
  return url.hostname.replace(/^\[|\]$/g, '');
}

async function systemLookup(hostname: string): Promise<string[]> {
  return (await dns.lookup(hostname, { all: true })).map(({ address }) => address);
}

/** The socket is given the address, and not a `lookup` option, which a runtime could ignore. */
function send(
  request: Request,
  body: Uint8Array | undefined,
  address: string,
  signal: AbortSignal,
): Promise<IncomingMessage> {
  const url = new URL(request.url);
  const options = {
    host: address,
    port: url.port || undefined,
    servername: isIP(hostOf(url)) ? undefined : url.hostname,
    path: url.pathname + url.search,
    method: request.method,
    headers: {
      'user-agent': 'mcp-rx',
      ...Object.fromEntries(request.headers),
      host: url.host,
      ...(body && { 'content-length': body.length }),
    },
    signal,
  };
  return new Promise((resolve, reject) => {
    const sending = (url.protocol === 'https:' ? httpsRequest : httpRequest)(options, resolve);
    // If the upload fails after the response has ended, Node emits the error on the socket, where it has no listener.
    sending.on('socket', (socket) => sending.reusedSocket || socket.on('error', noop));
    sending.on('error', reject).end(body);
  });
}

async function toResponse(message: IncomingMessage, maxBytes: number): Promise<Response> {
  const chunks: Buffer[] = [];
  let size = 0;
  for await (const chunk of message as AsyncIterable<Buffer>) {
    size += chunk.length;
    if (size > maxBytes) throw new GuardError('size', `The response is larger than ${maxBytes} bytes.`);
    chunks.push(chunk);
  }
  const status = message.statusCode!;
  const headers = Object.entries(message.headers).map(([name, value]): [string, string] => [name, String(value)]);
  return new Response(NO_BODY.includes(status) ? null : Buffer.concat(chunks), { status, headers });
}
