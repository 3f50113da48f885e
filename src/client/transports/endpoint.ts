import { catchError, defer, finalize, from, map, mergeMap, type Observable, of, tap } from 'rxjs';
import { defaultFetch } from '../../common/fetch.js';
import { stringifyJson } from '../../protocol/json.js';
import { type Bound, isEventStream, readEvents, readText, type SseEvent } from '../../common/reading.js';
import { ConnectionError, messageTooLarge, wrapError } from '../errors.js';
import type { ClientTarget, Settings } from '../options.js';
import type { HeaderValues, OutgoingMessage } from './transport.js';

const MAX_REDIRECTS = 5;
/** How many characters of an unexpected body go into an error message. */
const EXCERPT = 300;
/** The codes of errors in DNS, in connecting and in the TLS handshake, on Node and Bun. */
const NOT_CONNECTED = /^(ECONNREFUSED|ENOTFOUND|EAI_AGAIN|UND_ERR_CONNECT_TIMEOUT|ConnectionRefused)$|CERT|^UNABLE_TO_/;

export interface HttpRequest {
  readonly method: 'GET' | 'POST' | 'DELETE';
  readonly url?: string;
  /** The client's `headers` option overrides `defaultHeaders`, and `headers` overrides both. */
  readonly defaultHeaders?: HeaderValues;
  readonly headers?: HeaderValues;
  readonly body?: OutgoingMessage;
}

/** A server's URL or handler: makes HTTP requests to it, and reads its replies within the limits. */
export class Endpoint {
  readonly url: string;
  private readonly fetch: (url: string, init: RequestInit) => Response | Promise<Response>;
  private readonly bound: Bound;

  constructor(
    target: Extract<ClientTarget, string | URL | ((request: Request) => unknown)>,
    private readonly settings: Settings,
  ) {
    const size = settings.limits.messageBytes;
    this.bound = { size, exceeded: () => messageTooLarge(size) };
    if (typeof target === 'function') {
      if (settings.fetch) throw new TypeError('mcpClient: fetch needs a URL as the target. Wrap the handler instead.');
      this.url = 'http://localhost/mcp';
      this.fetch = (url, init) => target(new Request(url, init));
      return;
    }
    // In a browser, the URL may be relative to the page.
    const base = (globalThis as { location?: { href: string } }).location?.href;
    const url = URL.canParse(target, base) ? new URL(target, base) : undefined;
    if (!url || !/^https?:$/.test(url.protocol) || url.username || url.password) {
      throw new TypeError('mcpClient: the URL must start with http:// or https://. Credentials go in headers.');
    }
    this.url = url.href;
    this.fetch = (url, init) => (settings.fetch ?? defaultFetch)(url, init);
  }

  /** Sends a request, and emits what `read` makes of its reply. Unsubscribing aborts both. */
  send<T>(request: HttpRequest, read: (reply: Response) => Observable<T>): Observable<T> {
    return defer(() => {
      const { method, url = this.url, body } = request;
      const headers = new Headers({ accept: `${method === 'GET' ? '' : 'application/json, '}text/event-stream` });
      if (body) headers.set('content-type', 'application/json');
      for (const given of [request.defaultHeaders, this.settings.headers, request.headers]) {
        for (const name in given) headers.set(name, given[name]!);
      }
      const controller = new AbortController();
      const abort = (): void => controller.abort();
      const replied = this.follow(url, {
        method,
        headers,
        body: body && stringifyJson(body),
        signal: controller.signal,
      });
      return from(replied).pipe(
        catchError(rethrowUnreachable),
        mergeMap(read),
        tap({ error: abort, unsubscribe: abort }),
        // A body that nobody has read is released, even if a handler ignores the signal and replies later.
        finalize(() => void replied.then(discard, () => undefined)),
      );
    });
  }

  text(reply: Response): Observable<string> {
    return readText(reply, this.bound).pipe(catchError(rethrowInterrupted));
  }

  events(reply: Response, onSkipped?: Bound['onSkipped']): Observable<SseEvent> {
    if (!reply.ok || !isEventStream(reply)) return this.failure(reply, 'the stream');
    return readEvents(reply, { ...this.bound, onSkipped }).pipe(catchError(rethrowInterrupted));
  }

  /** Fails with the status and the body of an unsuccessful reply. */
  failure(reply: Response, what: string): Observable<never> {
    return this.text(reply).pipe(
      catchError(() => of('')),
      map((text) => {
        throw statusError(reply, `for ${what}`, text);
      }),
    );
  }

  /** Follows redirects within the origin only. `fetch` by itself would send the headers and the body anywhere. */
  private async follow(url: string, init: RequestInit, redirects = 0): Promise<Response> {
    const reply = await this.fetch(url, { ...init, redirect: 'manual' });
    // A browser hides a redirect's target, and enforces CORS on it.
    if (reply.type === 'opaqueredirect') return this.fetch(url, init);
    const keepsMethod = init.method === 'GET' ? [301, 302, 303, 307, 308] : [307, 308];
    const location = keepsMethod.includes(reply.status) && reply.headers.get('location');
    if (!location) return reply;
    discard(reply);
    if (redirects === MAX_REDIRECTS) throw new Error(`It redirected more than ${MAX_REDIRECTS} times.`);
    return this.follow(this.sameOrigin(location, url), init, redirects + 1);
  }

  /** Resolves a URL that came from the server, and throws if it has another origin, other than by a change to HTTPS. */
  sameOrigin(location: string, base = this.url): string {
    const url = URL.canParse(location, base) ? new URL(location, base) : undefined;
    const { origin, port } = new URL(this.url);
    if (url?.origin === origin || (!port && url?.origin === origin.replace('http:', 'https:'))) return url.href;
    const where = JSON.stringify(location.slice(0, EXCERPT));
    throw new ConnectionError('malformed', `The server points to ${where}, which is not on its own origin.`);
  }
}

export function statusError({ ok, status }: Response, what: string, text: string): ConnectionError {
  const excerpt = text.slice(0, EXCERPT).replace(/[\p{Cc}\u2028\u2029]+/gu, ' ');
  return new ConnectionError(ok ? 'malformed' : 'status', `HTTP ${status} ${what}: ${excerpt}`, { status });
}

/** The cookies that a reply sets, as a request header. Load balancers use them to keep a session on one instance. */
export function cookiesOf({ headers }: Response): HeaderValues {
  const cookie = (headers.getSetCookie?.() ?? []).map((line) => line.split(';')[0]).join('; ');
  return cookie ? { cookie } : {};
}

/** `fetch` also rejects when the connection breaks after the server has read the request. */
function rethrowUnreachable(error: unknown): never {
  const { code, syscall } = Object((error as Error | undefined)?.cause ?? error) as Record<string, unknown>;
  const sent = syscall !== 'connect' && !NOT_CONNECTED.test(String(code));
  throw wrapError('unreachable', sent ? 'The request got no reply' : 'The server could not be reached', error, sent);
}

function rethrowInterrupted(error: unknown): never {
  throw wrapError('interrupted', 'The connection broke', error);
}

function discard({ body }: Response): void {
  if (body && !body.locked) body.cancel().catch(() => undefined);
}
