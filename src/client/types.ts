import type { Tool } from 'mcp-rx';
import type { Observable } from 'rxjs';
import type { Cursor, EventOccurrence } from '../common/events.js';
import type { LoggingLevel } from '../protocol/logging.js';
import type { ServerMessage, ServerNotification } from '../protocol/messages.js';
import type { CallParameters, TypedResult } from '../common/typed-calls.js';
import type { CallToolResult, Implementation, ServerCapabilities } from '../protocol/types.js';
import type { ClientCallOptions, ClientEvent } from './options.js';

/** What the client has learnt of the server on connecting. */
export interface ServerDescription {
  /** The revision that the two speak. */
  readonly protocolVersion: string;
  /** Whether that revision has sessions, as all do before 2026-07-28. */
  readonly sessions: boolean;
  /** `sse` is the HTTP+SSE transport of 2024, and `stdio` stands for any channel. */
  readonly transport: 'http' | 'sse' | 'stdio';
  /** The session's id, if an HTTP server gave one. */
  readonly sessionId?: string;
  readonly info?: Implementation;
  readonly capabilities: ServerCapabilities;
  readonly instructions?: string;
  /** The whole result of `initialize` or `server/discover`. */
  readonly result: Record<string, unknown>;
}

/** Selects the notifications that `listen` emits. */
export interface ListenFilter {
  readonly toolsListChanged?: boolean;
  readonly promptsListChanged?: boolean;
  readonly resourcesListChanged?: boolean;
  /** The URIs of resources. */
  readonly resourceSubscriptions?: readonly string[];
  /** The filters of extensions, in 2026-07-28. */
  readonly [other: string]: unknown;
}

/** An entry of a list, as the server sent it. The client checks only the field that identifies it. */
type ListEntry<Key extends string> = Readonly<Record<Key, string>> & Readonly<Record<string, unknown>>;

/** The lists that a server has, and their entries. */
export interface ServerLists {
  readonly tools: ListEntry<'name'>;
  readonly prompts: ListEntry<'name'>;
  readonly resources: ListEntry<'uri'>;
  readonly resourceTemplates: ListEntry<'uriTemplate'>;
  readonly events: ListEntry<'name'>;
}

/** Where a subscription to an event type starts, and how it is delivered. */
export interface SubscribeOptions extends Pick<ClientCallOptions, 'signal' | 'headers' | 'meta'> {
  /** The `cursor` of the last event that was handled. Default: from now on. */
  readonly cursor?: Cursor;
  /** Skips the events after `cursor` that are older than this. */
  readonly maxAgeMs?: number;
  /** Default: `push`, if the event type offers it. */
  readonly delivery?: 'poll' | 'push';
  /** Is called when the server has confirmed the subscription, and again after each reconnection. */
  readonly onActive?: (cursor: Cursor) => void;
  /** Is called when the server has skipped events. */
  readonly onGap?: (cursor: Cursor) => void;
}

/** An event. `truncated` marks the first one after a gap. */
export type ReceivedEvent = EventOccurrence & { readonly truncated?: true };

/** A client of one MCP server. It connects on first use. */
export interface McpClient {
  /** What is known of the server, once the client has connected. */
  readonly server: ServerDescription | undefined;
  /** The notifications that belong to no call, such as changes to lists. Subscribing connects, and keeps connecting. */
  readonly notifications$: Observable<ServerNotification>;
  /** Reports connections that open and end, and input that the client had to skip. */
  readonly events$: Observable<ClientEvent>;
  /** Connects now, if the client has not yet. */
  connect(this: void): Promise<ServerDescription>;
  /**
   * A call's progress, logs, questions and withdrawals of questions, and last its response, which may be an error
   * response. Subscribing sends the call, and unsubscribing cancels it. With no response, the stream fails.
   */
  call(this: void, method: string, params?: object, options?: ClientCallOptions): Observable<ServerMessage>;
  /** Resolves to a call's result. It rejects with the server's `McpError`, or with a `ConnectionError`. */
  request(this: void, method: string, params?: object, options?: ClientCallOptions): Promise<Record<string, unknown>>;
  /** Resolves to a tool's result, also when that has `isError`. */
  callTool(this: void, name: string, args?: object, options?: ClientCallOptions): Promise<CallToolResult>;
  /** A definition in place of the name gives the types of the arguments and the result. Nothing is validated. */
  callTool<Args, Output>(
    this: void,
    tool: Tool<Args, Output>,
    ...rest: CallParameters<Args, ClientCallOptions>
  ): Promise<TypedResult<Output>>;
  /** Resolves to the entries on all the pages of a list. */
  list<Kind extends keyof ServerLists>(
    this: void,
    kind: Kind,
    options?: ClientCallOptions & {
      /** Sees the whole result of each page, such as its `ttlMs`. */
      readonly onPage?: (page: Record<string, unknown>) => void;
    },
  ): Promise<ServerLists[Kind][]>;
  /**
   * Changes to lists (by default, to all three) and to resources, in every revision. The first message is
   * `notifications/subscriptions/acknowledged`, with what the server agreed to. It comes again after each
   * reconnection, as changes may have been missed.
   */
  listen(this: void, filter?: ListenFilter, options?: ClientCallOptions): Observable<ServerNotification>;
  /**
   * The occurrences of an event type, without repeats. It fails if it cannot start, or if the server terminates it. After
   * an interruption it resumes from its cursor.
   */
  subscribe(this: void, name: string, args?: object, options?: SubscribeOptions): Observable<ReceivedEvent>;
  /** Sends a notification, such as `notifications/roots/list_changed`. */
  notify(this: void, method: string, params?: object): Promise<void>;
  /** Changes the client's `logLevel`, for this session and for later ones. */
  setLogLevel(this: void, level: LoggingLevel): Promise<void>;
  /** Cancels its calls, and ends its session or its process. It never rejects, and the client cannot be used again. */
  close(this: void): Promise<void>;
}
