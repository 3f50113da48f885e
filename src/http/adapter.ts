import type { Observable } from 'rxjs';

// What the endpoint needs from a host. The Web and the Node adapter only translate, and the endpoint decides.

/** HTTP headers, with names in lower case. */
export type HeaderFields = Readonly<Record<string, string>>;

/** Receives a request's body. */
export interface BodyReader {
  /** Takes the next bytes, and says whether more are wanted. */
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
  /** Emits when a silent call's headers should go out. A call that ends sooner needs no stream. */
  readonly headDelay$: Observable<unknown>;
  /** `name` is in lower case. */
  header(name: string): string | undefined;
  read(reader: BodyReader): void;
  toRequest(): Request;
  /** Calls back if the client leaves before the reply has ended, or has left. Returns the function that cancels that. */
  onAbort(callback: () => void): () => void;
}

/** Where the reply goes. */
export interface HttpResponse extends Pick<HttpRequest, 'onAbort'> {
  /** Whether it has back-pressure. After its end, whether some of it has yet to leave the process. */
  readonly full: boolean;
  /** Calls back once: when the client can take more, and the work in hand has run. */
  whenReady(callback: () => void): void;
  /** Calls back when it is cheapest to start writing. */
  batch?(callback: () => void): void;
  /** Sends a whole reply. With `last`, the connection is closed after it. */
  send(status: number, headers: HeaderFields, body: string | undefined, last: boolean): void;
  /** Sends the status and the headers. `write` and `end` follow. */
  open(status: number, headers: HeaderFields, last: boolean): void;
  write(chunk: string | Uint8Array): void;
  end(): void;
  /** Drops the connection. */
  abort(): void;
}

/** Enough microtasks for an async function that waits for nothing to return. A timer would cost a millisecond. */
export async function afterMicrotasks(): Promise<void> {
  for (let tick = 0; tick < 8; tick++) await Promise.resolve();
}
