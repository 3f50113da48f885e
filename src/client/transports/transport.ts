import type { Observable } from 'rxjs';
import type { ChannelListener } from '../../common/channel.js';
import type { ClientRequest } from '../../protocol/messages.js';

export type HeaderValues = Readonly<Record<string, string>>;

/** Receives what arrives outside the stream of any one request. */
export interface TransportListener extends ChannelListener {
  /** The session, or the choice of revision, has expired. Calls that have streams of their own may still finish. */
  expire(): void;
}

export interface SendOptions {
  readonly headers?: HeaderValues;
  /** Called with the HTTP status of the reply. */
  readonly onStatus?: (status: number) => void;
  /** Called before the error, if the request never started because of such an expiry. */
  readonly onExpired?: () => void;
}

/** Carries messages to a server and back. */
export interface Transport {
  readonly kind: 'http' | 'sse' | 'stdio';
  readonly sessionId?: string;
  /** The value of the `Mcp-Protocol-Version` header. */
  protocolVersion?: string;
  /** Whether a handshake has chosen that revision, so that another handshake may choose a different one. */
  negotiated?: boolean;
  /**
   * Sends a request, and emits the messages of its own stream, which is resumed until `isAnswered`. On a transport with
   * one shared stream, it stays open and emits nothing.
   */
  request(request: ClientRequest, options: SendOptions, isAnswered: () => boolean): Observable<unknown>;
  /** Sends a notification or an answer, and completes when the server has it. */
  send(message: object, headers?: HeaderValues): Observable<never>;
  /** Passes the session's GET stream to the listener, and emits after each attempt to open it. */
  sessionStream?(): Observable<void>;
  /** Never rejects. */
  close(): Promise<void>;
}
