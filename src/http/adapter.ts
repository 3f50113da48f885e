import type { Observable } from 'rxjs';

// What the endpoint needs from a host. The Web and the Node adapter only translate, and the endpoint decides.

/** HTTP headers, with names in lower case. */
export type HeaderFields = Readonly<Record<string, string>>;

/** Receives a request's body. */
export interface BodyReader {
  /** Receives the next chunk. Returns false to stop reading. */
  next(chunk: Uint8Array): boolean;
  /** The body is complete. A host that has already parsed it passes the value here, and no bytes. */
  end(given?: { readonly parsed: unknown }): void;
  fail(error: unknown): void;
}

/** An incoming request. On Node, a Web `Request` would cost more than all the rest of a call. */
export interface HttpRequest {
  readonly method: string;
  readonly url: string;
  /** The URL, or only its path and query if that is cheaper. */
  readonly target: string;
  /** Emits when to send the headers of a call that has emitted nothing. A call that ends sooner needs no stream. */
  readonly headersDelay$: Observable<unknown>;
  /** `name` is in lower case. */
  header(name: string): string | undefined;
  read(reader: BodyReader): void;
  toRequest(): Request;
  /** Calls back if the client disconnects before the reply ends, or already has. Returns an unsubscribe function. */
  onAbort(callback: () => void): () => void;
}

/** Where the reply goes. */
export interface HttpResponse extends Pick<HttpRequest, 'onAbort'> {
  /** Whether it has back-pressure. After `end`, whether some bytes are not yet flushed. */
  readonly full: boolean;
  /** Calls back once, asynchronously, when there is no back-pressure. */
  whenReady(callback: () => void): void;
  /** Calls back when it is cheapest to start writing. */
  scheduleWrite?(callback: () => void): void;
  /** Sends a whole reply. `closeAfter` turns off keep-alive. */
  send(status: number, headers: HeaderFields, body: string | undefined, closeAfter: boolean): void;
  /** Sends the status and the headers. `write` and `end` follow. */
  open(status: number, headers: HeaderFields, closeAfter: boolean): void;
  write(chunk: string | Uint8Array): void;
  end(): void;
  /** Drops the connection. */
  abort(): void;
}

/** Enough microtasks for an async function that waits for nothing to return. A timer would cost a millisecond. */
export async function afterMicrotasks(): Promise<void> {
  for (let tick = 0; tick < 8; tick++) await Promise.resolve();
}
