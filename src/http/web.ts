import { of } from 'rxjs';
import { afterMicrotasks, type BodyReader, type HeaderFields, type HttpRequest, type HttpResponse } from './adapter.js';

const encoder = new TextEncoder();

/** No timer is used, because a test that has stopped the clock would wait for its `Response` for ever. */
const NO_DELAY = /* @__PURE__ */ of(0);

/** Adapts a Web `Request`, and builds its `Response`. */
export class WebAdapter implements HttpRequest, HttpResponse {
  readonly headersDelay$ = NO_DELAY;
  readonly method: string;
  response?: Response;
  private stream?: ReadableStreamDefaultController<Uint8Array>;
  private waiting?: () => void;
  private abortListeners?: Set<() => void>;
  private disconnected = false;

  constructor(private readonly source: Request) {
    this.method = source.method;
  }

  get url(): string {
    return this.source.url;
  }

  get target(): string {
    return this.source.url;
  }

  get full(): boolean {
    return !!this.stream && this.stream.desiredSize! <= 0;
  }

  header(name: string): string | undefined {
    return this.source.headers.get(name) ?? undefined;
  }

  toRequest(): Request {
    return this.source;
  }

  read(reader: BodyReader): void {
    if (this.source.bodyUsed) throw new TypeError('it had been read already. Give the handler request.clone()');
    const body = this.source.body?.getReader();
    const fail = (error: unknown): void => reader.fail(error);
    const take = ({ done, value }: ReadableStreamReadResult<Uint8Array>): void => {
      if (done) reader.end();
      else if (reader.next(value)) body!.read().then(take, fail);
      else body!.cancel().catch(fail);
    };
    if (body) body.read().then(take, fail);
    else reader.end();
  }

  whenReady(callback: () => void): void {
    if (this.full) this.waiting = callback;
    else void afterMicrotasks().then(callback);
  }

  onAbort(callback: () => void): () => void {
    const { signal } = this.source;
    // Some hosts abort the request, and others cancel the response's body.
    if (!this.abortListeners) signal.addEventListener('abort', this.onDisconnect.bind(this));
    const abortListeners = (this.abortListeners ??= new Set()).add(callback);
    if (this.disconnected || signal.aborted) this.onDisconnect();
    return () => void abortListeners.delete(callback);
  }

  send(status: number, headers: HeaderFields, body: string | undefined): void {
    this.response = new Response(body, { status, headers });
  }

  open(status: number, headers: HeaderFields): void {
    const body = new ReadableStream<Uint8Array>({
      start: (stream) => void (this.stream = stream),
      pull: () => {
        const { waiting } = this;
        this.waiting = undefined;
        waiting?.();
      },
      cancel: () => {
        this.stream = undefined;
        this.onDisconnect();
      },
    });
    this.response = new Response(body, { status, headers });
    if (this.disconnected) this.end();
  }

  write(chunk: string | Uint8Array): void {
    this.stream?.enqueue(typeof chunk === 'string' ? encoder.encode(chunk) : chunk);
  }

  end(): void {
    this.stream?.close();
    this.stream = undefined;
  }

  abort(): void {
    this.stream?.error(new DOMException('The reply was cut off, as it was not being read.', 'AbortError'));
    this.stream = undefined;
    this.onDisconnect();
  }

  private onDisconnect(): void {
    this.disconnected = true;
    for (const callback of this.abortListeners ?? []) if (this.abortListeners!.delete(callback)) callback();
    this.end();
  }
}
