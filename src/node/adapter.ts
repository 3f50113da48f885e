import type { IncomingMessage, ServerResponse } from 'node:http';
import { Socket } from 'node:net';
import { clearTimeout, setTimeout } from 'node:timers';
import { Observable } from 'rxjs';
import type { BodyReader, HeaderFields, HttpRequest, HttpResponse } from '../http/adapter.js';

/** A call that only queries a nearby cache or database ends within this delay. Fake timers in tests do not stop it. */
const HEADERS_DELAY = new Observable((subscriber) => {
  const timer = setTimeout(() => subscriber.next(0), 10);
  return () => clearTimeout(timer);
});

/** Express adds these. */
type HostedRequest = IncomingMessage & { body?: unknown; originalUrl?: string };

/** Adapts a `node:http` request and its response. */
export class NodeAdapter implements HttpRequest, HttpResponse {
  readonly headersDelay$ = HEADERS_DELAY;
  readonly method: string;
  full = false;
  /** Whether this adapter ended the response. The host app may end it too. */
  private ended = false;
  /** Whether the host app has sent a response of its own. */
  private hostResponded = false;
  private webRequest?: Request;

  constructor(
    private readonly req: HostedRequest,
    private readonly res: ServerResponse,
    private readonly parsedBody: unknown,
  ) {
    this.method = req.method ?? 'GET';
  }

  get target(): string {
    return this.req.originalUrl ?? this.req.url ?? '/';
  }

  get url(): string {
    const { req, target: path } = this;
    const scheme = 'encrypted' in Object(req.socket) ? 'https' : 'http';
    const origin = `${scheme}://${this.header('host')}`;
    // The client wrote both parts, and a `Request` refuses a URL that is malformed or holds a password.
    return (
      (URL.canParse(origin) ? new URL(origin).origin : `${scheme}://localhost`) + (path.startsWith('/') ? path : '/')
    );
  }

  header(name: string): string | undefined {
    const { headers } = this.req;
    // A request from a socket always has a host: the origin check trusts one without to have been made in process.
    return (name === 'host' ? (headers.host ?? headers[':authority'] ?? '') : headers[name]) as string | undefined;
  }

  toRequest(): Request {
    const fields = Object.entries(this.req.headers).filter(([name]) => !name.startsWith(':'));
    // TRACE and its like cannot be a Request's method. They are refused right after authentication.
    const method = /^(TRAC[EK]|CONNECT)$/.test(this.method) ? 'GET' : this.method;
    return (this.webRequest ??= new Request(this.url, {
      method,
      headers: fields.map(([name, value]): [string, string] => [name, String(value)]),
    }));
  }

  /** A refused body is still drained, because a client whose upload is reset never reads the error. */
  read(reader: BodyReader): void {
    const { req } = this;
    const read = this.readByHost();
    if (read instanceof Uint8Array) {
      if (reader.next(read)) reader.end();
      return;
    }
    if (read) return reader.end(read);
    if (req.destroyed) throw new Error('the connection was lost');
    req.on('data', (data: Buffer | string) => reader.next(this.bytesOf(data)));
    req.on('end', () => reader.end());
    req.on('error', (error) => reader.fail(error));
    req.resume(); // The host may have paused it.
  }

  /** The body for a `Request`, read on demand. Cancelling the stream drains the rest. */
  bodyStream(): ReadableStream<Uint8Array> {
    const { req } = this;
    let chunks: AsyncIterator<Buffer | string, void> | undefined;
    const pull = async (stream: ReadableStreamDefaultController<Uint8Array>): Promise<void> => {
      const read = chunks ? undefined : this.readByHost();
      if (read) stream.enqueue(read instanceof Uint8Array ? read : Buffer.from(JSON.stringify(read.parsed)));
      const next = read ? undefined : await (chunks ??= req.iterator({ destroyOnReturn: false })).next();
      if (!next || next.done) stream.close();
      else stream.enqueue(this.bytesOf(next.value as Buffer | string));
    };
    const cancel = async (): Promise<void> => {
      await chunks?.return?.();
      req.resume();
    };
    return new ReadableStream({ pull, cancel }, { highWaterMark: 0 });
  }

  whenReady(callback: () => void): void {
    if (this.full) return void this.res.once(this.ended ? 'close' : 'drain', callback);
    setImmediate(callback);
  }

  /**
   * A busy server reads all the requests of one event-loop turn, and then writes all their replies. That costs far less
   * than alternating, partly because a reverse proxy on the same machine wakes only once.
   */
  scheduleWrite(callback: () => void): void {
    setImmediate(callback);
  }

  onAbort(callback: (() => void) | undefined): () => void {
    const { req, res } = this;
    const closed = (): void => {
      if (!this.ended) callback?.();
    };
    if (this.hostResponded || res.destroyed || req.socket?.destroyed) callback?.();
    else res.on('close', closed);
    // A pipelined response has no socket until its turn, and is not told if that socket closes first.
    if (res.socket === null && req.socket instanceof Socket) {
      req.socket.on('close', closed);
      res.on('socket', () => req.socket.off('close', closed));
    }
    return () => (callback = undefined);
  }

  send(status: number, headers: HeaderFields, body: string | undefined, closeAfter: boolean): void {
    const whole = status === 204 ? headers : { 'content-length': String(Buffer.byteLength(body ?? '')), ...headers };
    this.open(status, whole, closeAfter);
    this.end(body);
  }

  open(status: number, headers: HeaderFields, closeAfter: boolean): void {
    const { res } = this;
    // The host may have answered meanwhile, as a timeout middleware does.
    if ((this.hostResponded = res.headersSent)) return;
    if (closeAfter) res.shouldKeepAlive = false;
    const vary = headers.vary && res.hasHeader('vary') && [res.getHeader('vary'), headers.vary].join();
    res.writeHead(status, vary ? { ...headers, vary } : headers);
  }

  /** Only `false` from `write` means back-pressure: HTTP/2 has no `writableNeedDrain`, and a mock returns nothing. */
  write(chunk: string | Uint8Array): void {
    const { res } = this;
    if (this.hostResponded || res.writableEnded) return;
    const data = typeof chunk === 'string' ? chunk : Buffer.from(chunk.buffer, chunk.byteOffset, chunk.length);
    if (res.write(data) !== false || this.full) return;
    this.full = true;
    res.once('drain', () => (this.full &&= this.ended));
  }

  end(body?: string): void {
    const { req, res } = this;
    if (this.hostResponded || this.ended) return;
    this.ended = true;
    res.end(body);
    this.full = res.writableLength > 0 && req.socket instanceof Socket && !req.socket.destroyed && !!res.socket;
    if (this.full) res.once('close', () => (this.full = false));
  }

  abort(): void {
    this.res.destroy();
  }

  private readByHost(): Uint8Array | { readonly parsed: unknown } | undefined {
    const { req, parsedBody } = this;
    const read = parsedBody === undefined && req.readableEnded ? req.body : parsedBody;
    // A host's text or raw parser leaves the JSON to be parsed here.
    if (typeof read === 'string') return Buffer.from(read);
    if (read !== undefined) return read instanceof Uint8Array ? read : { parsed: read };
    if (!req.readableEnded) return undefined;
    throw new Error('the host had read it already. Pass it to the listener as its third argument');
  }

  private bytesOf(data: Buffer | string): Buffer {
    return typeof data === 'string' ? Buffer.from(data, this.req.readableEncoding ?? 'utf8') : data;
  }
}
