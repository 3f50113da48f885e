import type { Observable } from 'rxjs';
import type { Eventually } from '../protocol/eventually.js';
import type { HeaderParam } from '../protocol/header-params.js';
import type { Fields } from '../protocol/json.js';
import type { LoggingLevel } from '../protocol/logging.js';
import type { Answer, RequestId, ServerMessage, ServerNotification, ServerQuestion } from '../protocol/messages.js';
import type { ClientCapabilities, Implementation } from '../protocol/types.js';

/** Who sent a request, as `authenticate` or the host app found. */
export interface AuthInfo {
  /** Who is calling. Sessions, caches and sealed state belong to it, so it should include the tenant. */
  subject: string;
  scopes?: readonly string[];
  /** In milliseconds since 1970. */
  expiresAt?: number;
  token?: string;
  claims?: object;
  /**
   * With `oauthProxy`: the user's access token at the provider, refreshed when needed. A stored task keeps `account`,
   * by which another instance finds the token.
   */
  providerToken?: { (): Promise<string>; readonly account?: string };
  /** With `oauthProxy`: whether the sign-in has since ended, or has lost one of `scopes`. Event subscriptions ask it. */
  isRevoked?: (scopes: readonly string[]) => Promise<boolean>;
}

/** What the host app or an operator hands to a tool. Give its fields types by declaration merging. */
export interface Locals {
  [key: string]: unknown;
}

/** What the host app knows about a client. */
export interface HostInfo {
  readonly auth?: AuthInfo;
  readonly locals?: Partial<Locals>;
}

/** A client's name, version and capabilities. */
export interface ClientDescription {
  readonly info?: Implementation;
  readonly capabilities: ClientCapabilities;
}

/** One request from a client. */
export interface McpCall {
  readonly id: RequestId;
  readonly method: string;
  /** Not yet validated. An operator's `source` reads it when subscribed, so it may be replaced. */
  params: Record<string, unknown>;
  /** The tool's or prompt's name, or the resource's canonical URI. For a metric, see `labelsOf`. */
  readonly name?: string;
  readonly protocolVersion: string;
  readonly sessionId?: string;
  readonly client: ClientDescription;
  readonly auth?: AuthInfo;
  /** The HTTP request, for its headers. Its body has been read. */
  readonly request?: Request;
  readonly locals: Locals;
  /** The transport's side of the call. A call without one has no session. */
  readonly peer?: Peer;
}

/** Sees a whole call as one stream. A failure is the stream's error. */
export interface McpOperator {
  (source: Observable<ServerMessage>, call: McpCall): Observable<ServerMessage>;
  /** The method names that it selects. Making a server that lacks one of them throws. */
  readonly methods?: readonly string[];
  /** Rewrites what `server.notify()` sends, if the operator is on the server's own list. */
  readonly mapNotification?: (message: ServerNotification) => ServerNotification;
}

/** What a transport must know of a definition, or of an extension's method, to refuse a call for it. */
export interface Target {
  readonly kind: string;
  readonly name: string;
  readonly scopes: readonly string[];
  /** The arguments that a 2026-07-28 client repeats in `Mcp-Param` headers. */
  readonly headerParams?: readonly HeaderParam[];
  /** The parameter of an extension's method that a 2026-07-28 client repeats in `Mcp-Name`. */
  readonly nameParam?: string;
}

/** A notification that belongs to no call. Each field of `to` that is given must match the client. */
export interface Announcement {
  readonly message: ServerNotification;
  readonly to?: { readonly subject?: string; readonly sessionId?: string };
}

/** A subscription to one resource. */
export interface ResourceUpdates {
  readonly updates$: Observable<ServerNotification>;
  /** The normalized URIs under which `notify()` reaches it. */
  readonly aliases: readonly string[];
}

/** What the server needs from a call's session. */
export interface PeerSession {
  readonly logLevel: LoggingLevel;
  setLogLevel(level: LoggingLevel): Eventually<void>;
  /** `uri` is as the client sent it. False if the client already has as many subscriptions as it may. */
  subscribe(uri: string, updates: ResourceUpdates): Eventually<boolean>;
  /** Ends the subscriptions that `isTarget` picks. A store that has kept their normalized URIs passes them as `aliases`. */
  unsubscribe(isTarget: (uri: string, aliases?: readonly string[]) => boolean): Eventually<void>;
  /** Whether it restores a stored subscription, which is kept even while no resource has its URI. */
  readonly restoring?: boolean;
  nextQuestionId(): string;
  /** Emits the client's answer, in the async context of the subscriber. */
  answerTo(question: ServerQuestion): Observable<Answer>;
  /** Sends outside any call: over HTTP, on the session's GET stream. */
  send(message: ServerMessage): void;
  /**
   * With a shared store: records that this instance keeps state for the session in memory. It gives the number of times
   * that the claim has passed from one instance to another.
   */
  claim?(): Promise<number> | undefined;
  /** Runs `cleanup` when the session ends, and waits for it. Returns the function that cancels that. */
  defer?(cleanup: () => Promise<void>): () => void;
}

/** Why a call outlives its response: as a task, at a question, for a cleanup or a watch, or as it ignores `signal`. */
export type Retention = 'task' | 'parked' | 'cleanup' | 'watch' | 'cancelled';

/** What the server needs from the transport that carries a call. */
export interface Peer {
  readonly session?: PeerSession;
  /** Identifies the client of a two-way channel such as stdio, which has no session in 2026-07-28. */
  readonly channelId?: string;
  /** What carries the call, in OpenTelemetry's terms. */
  readonly network?: { readonly transport: 'tcp' | 'pipe'; readonly protocol?: 'http' };
  /** The revisions that the transport serves. Default: all. */
  readonly versions?: readonly string[];
  /** How many URIs one client may subscribe to. Default: any number. */
  readonly maxSubscriptions?: number;
  /**
   * Runs before any operator and before the server's scope check. It refuses the call by throwing an `McpError`. If
   * `targets` depends on a list function or on `visible`, it is `undefined`, and this runs again once it is known.
   */
  authorize?(call: McpCall, targets: readonly Target[] | undefined): Eventually<void>;
  /** Whether the host stops running between requests, so that no call can be parked and no task can run. */
  readonly ephemeral?: boolean;
  request?(): Request | undefined;
  /** Gets each unexpected error that is masked in a response, as `onError` does. */
  onError?(error: unknown): void;
  /** Is told of each answer, which the call may hold until it ends. It fails the question by throwing. */
  answered?(result: Fields): void;
  /** Ends the connection of a stream that the client can resume. */
  disconnect?(): void;
  /**
   * If the client is behind, gives an Observable that emits when it has caught up. A sender that waits for that loses no
   * notification to `limits.unreadBytes`.
   */
  backPressure?(): Observable<unknown> | undefined;
  /** For `subscriptions/listen`: what other instances announce. It completes when the request must end. */
  announcements?(call: McpCall): Observable<Announcement>;
  /**
   * Counts the call against the limits beyond its response, until the returned function is called. It throws if a task
   * would exceed them. `cancel` ends a parked call, on eviction or shutdown.
   */
  retain?(reason: Retention, cancel?: () => void): () => void;
  /** Makes a graceful shutdown wait until the returned function is called. Only if the client can poll meanwhile. */
  delayShutdown?(): () => void;
  /** Runs `cleanup` when the transport closes, and waits for it. Returns the function that cancels that. */
  defer?(cleanup: () => Promise<void>): () => void;
}
