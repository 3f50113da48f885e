import type { Observable } from 'rxjs';
import type { ChannelListener } from '../../common/channel.js';
import type { Fields } from '../../protocol/json.js';
import type { Revision } from '../../protocol/revisions.js';
import type { ServerDescription } from '../types.js';

export type HeaderValues = Readonly<Record<string, string>>;

/** A request, a notification, or the answer to a question. */
export interface OutgoingMessage {
  readonly jsonrpc: '2.0';
  readonly id?: string | number;
  readonly method?: string;
  readonly params?: Fields;
}

export interface SendOptions {
  readonly headers?: HeaderValues;
  /** Called when the head of a request's HTTP reply has arrived. */
  readonly onStatus?: (status: number) => void;
}

/** The connection that a transport serves. It receives what arrives outside the stream of any one request. */
export interface TransportOwner extends ChannelListener {
  readonly revision: Revision;
  /** Set when the handshake has finished. */
  readonly server?: ServerDescription;
  readonly ended$: Observable<unknown>;
}

/** Carries messages to a server and back. Only `http` has a stream for each request. The others have one shared stream. */
export interface Transport {
  readonly kind: ServerDescription['transport'];
  readonly sessionId?: string;
  /** The errors of requests that never started, because the session or the choice of revision had expired. */
  readonly expiredRequests?: WeakSet<Error>;
  /** Sends a message. It emits what arrives on a request's own stream, or else completes when the server has the message. */
  send(message: OutgoingMessage, options: SendOptions): Observable<unknown>;
  /** Keeps the session's GET stream open until the connection ends. Resolves after the first attempt to open it. */
  openSessionStream?(): Promise<void>;
  /** Never rejects. */
  close(): Promise<void>;
}
