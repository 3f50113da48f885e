import { type Observable, Subject } from 'rxjs';
import type { McpOperator } from 'mcp-rx';
import type { ServerChannel } from '../common/channel.js';
import { arrayOf, checkOptions, FLAG, FUNCTION, OBJECT, type Rule } from '../protocol/checks.js';
import { CLIENT_LIMITS, LEVEL, PROGRESS_TOKEN, REQUEST_ID, SIGNAL, VERSION } from '../common/client-rules.js';
import { isObject } from '../protocol/json.js';
import type { LoggingLevel } from '../protocol/logging.js';
import { type ServerQuestion, TASKS } from '../protocol/messages.js';
import type { ClientCapabilities, Implementation } from '../protocol/types.js';

/** The server's URL, a Web handler such as `mcpHttpHandler(server)`, or what `spawnServer` gives. */
export type ClientTarget = string | URL | ((request: Request) => Response | Promise<Response>) | ServerChannel;

/**
 * Answers a question of the server's. Throwing refuses it. When the answer is no longer wanted, `signal` aborts, and
 * an Observable is unsubscribed.
 */
export type QuestionHandler = (
  question: ServerQuestion,
  context: { readonly signal: AbortSignal },
) => object | Promise<object> | Observable<object>;

/** Limits on the memory that a server can make the client use, and on the time to connect. */
export interface ClientLimits {
  /** The size of one message, and of all the pages of one `list()`. Default: 32 MiB. */
  readonly messageBytes?: number;
  /** The entries of one `list()`. Default: 10,000. */
  readonly listItems?: number;
  /** The pages of one `list()`. Default: 1,000. */
  readonly listPages?: number;
  /** The questions that are open at once in a session, a round or a task. Default: 1,000. */
  readonly questions?: number;
  /** The time to start the server and agree on a revision. Default: 60 s. */
  readonly connectMs?: number;
  /** How long a server may leave `server/discover` unanswered before the client tries `initialize`. Default: 5 s. */
  readonly probeMs?: number;
}

/** The options of `mcpClient`. */
export interface McpClientOptions {
  /** Default: the newest revision that both sides speak. */
  readonly protocolVersion?: string;
  /** How the client names itself to the server. */
  readonly clientInfo?: Implementation;
  /** What the client declares, exactly. Default: tasks, and forms if there is an `onQuestion`. */
  readonly capabilities?: ClientCapabilities;
  /** The least severe logs that the server should send. Default: the server's choice, which in 2026-07-28 is none. */
  readonly logLevel?: LoggingLevel;
  /** Sent with every HTTP request, such as `authorization`. */
  readonly headers?: Readonly<Record<string, string>>;
  /** Replaces the global `fetch`, for example to add OAuth. */
  readonly fetch?: (url: string, init: RequestInit) => Promise<Response>;
  /** Each sees every call as one stream, through all its rounds and its task. The last is the outermost. */
  readonly operators?: readonly McpOperator[];
  /** Answers the questions of calls that have no `onQuestion` of their own, and those that belong to no call. */
  readonly onQuestion?: QuestionHandler;
  /**
   * On stdio, a log or a question names no call, and goes to the only pending one. While this returns `false`, it belongs
   * to no call. That suits a client whose calls come from several users.
   */
  readonly inferCall?: () => boolean;
  /** With `false`, a session or a process that has ended is not replaced. Default: `true`. */
  readonly reconnect?: boolean;
  /** With `false`, the client does not open a session's own stream, the HTTP GET. Default: `true`. */
  readonly sessionStream?: boolean;
  /** The wait before a session's stream that was cut is resumed. Default: what the server asks for, or 1 s. */
  readonly resumeMs?: number;
  readonly limits?: ClientLimits;
}

/** The options of one call. */
export interface ClientCallOptions {
  /** Cancels the call, which then fails with the signal's reason. */
  readonly signal?: AbortSignal;
  /** Answers this call's questions, in place of the client's `onQuestion`. */
  readonly onQuestion?: QuestionHandler;
  /** More HTTP headers, for each request that the call makes. */
  readonly headers?: Readonly<Record<string, string>>;
  /** More fields for `_meta`, such as `traceparent`. */
  readonly meta?: Readonly<Record<string, unknown>>;
  /** Overrides the client's, in 2026-07-28. A session has one level for all its calls. */
  readonly logLevel?: LoggingLevel;
  /** Overrides the client's, in 2026-07-28. A session declares its capabilities once. */
  readonly capabilities?: ClientCapabilities;
  /** With `false`, an `input_required` result is the response, and the next round is yours to send. */
  readonly rounds?: boolean;
  /** With `false`, a task's handle is the response, and the task is yours to follow. */
  readonly tasks?: boolean;
  /** Default: a number that the client has not used. */
  readonly id?: string | number;
  /** Default: the call's id. With `false`, the call asks for no progress. */
  readonly progressToken?: string | number | false;
}

const HEADERS: Rule = [
  (value) =>
    isObject(value) && !(Symbol.iterator in value) && Object.values(value).every((it) => typeof it === 'string'),
  'a plain object of strings, not a Headers or a Map',
];

const RULES: Record<keyof McpClientOptions, Rule> = {
  protocolVersion: VERSION,
  clientInfo: OBJECT,
  capabilities: OBJECT,
  logLevel: LEVEL,
  headers: HEADERS,
  fetch: FUNCTION,
  operators: arrayOf(FUNCTION),
  onQuestion: FUNCTION,
  inferCall: FUNCTION,
  reconnect: FLAG,
  sessionStream: FLAG,
  resumeMs: [(ms) => Number.isFinite(ms) && (ms as number) >= 0, 'a number of milliseconds'],
  limits: OBJECT,
};

export const CALL_RULES: Record<keyof ClientCallOptions, Rule> = {
  signal: SIGNAL,
  onQuestion: FUNCTION,
  headers: HEADERS,
  meta: OBJECT,
  logLevel: LEVEL,
  capabilities: OBJECT,
  rounds: FLAG,
  tasks: FLAG,
  id: REQUEST_ID,
  progressToken: PROGRESS_TOKEN,
};

/**
 * - `connected`: a session, or a process, is ready for calls.
 * - `disconnected`: it has ended, or could not be started. Closing the client does not send this.
 * - `skipped`: the server sent something unusable that failed no call, such as a line that is not JSON.
 */
export type ClientEvent =
  | { readonly type: 'connected'; readonly protocolVersion: string }
  | { readonly type: 'disconnected' | 'skipped'; readonly error: Error };

/** A client's options with their defaults, and the state that its connections share. */
export interface Settings extends McpClientOptions {
  readonly clientInfo: Implementation;
  readonly capabilities: ClientCapabilities;
  readonly limits: Required<ClientLimits>;
  logLevel?: LoggingLevel;
  readonly events$: Subject<ClientEvent>;
  /** Emits a `skipped` event. */
  skip(this: void, error: Error): void;
  nextId(): number;
}

export function settingsOf(options: McpClientOptions): Settings {
  checkOptions('mcpClient', options, RULES);
  const { limits = {}, onQuestion } = options;
  checkOptions('mcpClient: limits', limits, CLIENT_LIMITS satisfies Record<keyof ClientLimits, Rule>);
  const events$ = new Subject<ClientEvent>();
  let requests = 0;
  return {
    ...options,
    clientInfo: options.clientInfo ?? { name: 'mcp-rx-client', version: '1.0.0' },
    capabilities: options.capabilities ?? { ...(onQuestion && { elicitation: {} }), extensions: { [TASKS]: {} } },
    limits: {
      messageBytes: limits.messageBytes ?? 32 * 2 ** 20,
      listItems: limits.listItems ?? 10_000,
      listPages: limits.listPages ?? 1000,
      questions: limits.questions ?? 1000,
      connectMs: limits.connectMs ?? 60_000,
      probeMs: limits.probeMs ?? 5000,
    },
    events$,
    skip: (error) => events$.next({ type: 'skipped', error }),
    nextId: () => ++requests,
  };
}
