import type { Tool } from 'mcp-rx';
import { type ClientCallOptions, ConnectionError, type McpClient, mcpClient } from 'mcp-rx/client';
import { catchError, defer, EMPTY, firstValueFrom, type Observable, ReplaySubject, Subject, takeUntil } from 'rxjs';
import { checkOptions, OBJECT } from '../protocol/checks.js';
import { SIGNAL } from '../common/client-rules.js';
import { isResponse, LISTEN, notification, type ServerMessage, type ServerQuestion } from '../protocol/messages.js';
import { type CallParameters, toolName, type TypedResult } from '../common/typed-calls.js';
import { ANSWERS, type Answers, handlerOf, reader } from './answers.js';
import { report, resultOf, toEnd, type ToolReport } from './call-tool.js';
import { RawHttp } from './raw-http.js';
import {
  callOptionsOf,
  CLIENT_RULES,
  clientOf,
  type ClientOptions,
  NO_LIMITS,
  REQUEST_RULES,
  type RequestOptions,
  textsOf,
  withTasks,
} from './requests.js';

/** The options of `testClient`. */
export interface TestClientOptions extends ClientOptions {
  /** Incoming with every request, such as `authorization`. */
  readonly headers?: Record<string, string>;
  /** For the questions of calls that have no `answers` of their own, and those on the session's stream. */
  readonly answers?: Answers;
}

type ToolOptions = RequestOptions & { readonly signal?: AbortSignal };

/** A client for tests: answers come from a script, and it does nothing that the test has not asked for. */
export interface TestClient {
  /** Known once the client has connected, in a revision that has sessions. */
  readonly sessionId: string | undefined;
  /** Resolves to the result of `initialize` or `server/discover`. A session also opens by itself, on first use. */
  connect(this: void): Promise<Record<string, unknown>>;
  /**
   * A call's messages, which end with its response. Subscribing sends it, and unsubscribing cancels it. In 2026-07-28,
   * with `answers`, it plays every round and emits their questions; without, `input_required` is the response.
   */
  call(this: void, method: string, params?: object, options?: RequestOptions): Observable<ServerMessage>;
  /** Resolves to a call's result, or rejects with its error as an `McpError`. */
  request(this: void, method: string, params?: object, options?: RequestOptions): Promise<Record<string, unknown>>;
  /** Calls a tool to its end, as `callTool` does. It alone follows a task: `call` and `request` give the handle. */
  callTool(this: void, name: string, args?: object, options?: ToolOptions): Promise<ToolReport>;
  /** A definition in place of the name gives the types of the arguments and the result. */
  callTool<Args, Output>(
    this: void,
    tool: Tool<Args, Output>,
    ...rest: CallParameters<Args, ToolOptions>
  ): Promise<ToolReport<TypedResult<Output>>>;
  /** Answers a question in a session by hand. */
  answer(this: void, question: ServerQuestion, result: object): Promise<void>;
  /** Sends a notification. */
  notify(this: void, method: string, params?: object): Promise<void>;
  /**
   * Opens the session's stream, or in 2026-07-28 a `subscriptions/listen` for `notifications` (default: every list's
   * changes). Resolves when it is open, to an Observable that replays all that it has carried.
   */
  listen(this: void, notifications?: object): Promise<Observable<ServerMessage>>;
  /** POSTs any body, with the session's headers. A string goes as it is. */
  post(this: void, body: unknown, headers?: Record<string, string>): Promise<Response>;
  /** Ends its calls, its streams and its session. */
  close(this: void): Promise<void>;
}

const EVERY_LIST = { toolsListChanged: true, promptsListChanged: true, resourcesListChanged: true };

/** A client that speaks real HTTP messages, to a handler in this process or to a URL. It wraps `mcpClient`. */
export function testClient(
  handlerOrUrl: string | URL | ((request: Request) => Promise<Response>),
  options: TestClientOptions = {},
): TestClient {
  if (typeof handlerOrUrl !== 'function' && !URL.canParse(handlerOrUrl)) {
    throw new TypeError('testClient: expected a URL, or a handler such as mcpHttpHandler(server).');
  }
  checkOptions('testClient', options, { ...CLIENT_RULES, headers: OBJECT, answers: ANSWERS });
  const { revision, logLevel, ...described } = clientOf(options);
  const { sessions } = revision;
  const headers = textsOf(options.headers);
  const open = (): McpClient =>
    mcpClient(handlerOrUrl, {
      ...described,
      logLevel: sessions && logLevel === 'debug' ? undefined : logLevel,
      headers,
      reconnect: false,
      sessionStream: false,
      resumeMs: 0,
      limits: NO_LIMITS,
    });
  let client = open();
  let deleted = false;
  const raw = new RawHttp(handlerOrUrl, headers, async () =>
    sessions ? (client.server ?? (await client.connect())) : { protocolVersion: revision.version, sessions },
  );
  const shared = options.answers && reader(options.answers);
  const closed$ = new Subject<void>();

  const send = (
    method: string,
    params: object,
    given: RequestOptions,
    more?: ClientCallOptions,
  ): Observable<ServerMessage> => {
    checkOptions('call', given, REQUEST_RULES);
    const script = given.answers ?? shared;
    const asked = { ...callOptionsOf(params, given), rounds: !!script, tasks: false, ...more };
    return defer(() =>
      deleted
        ? raw.refused(method, params)
        : client.call(method, { ...params }, { ...asked, onQuestion: handlerOf(script) }),
    ).pipe(catchError(asSeen), takeUntil(closed$));
  };
  const call: TestClient['call'] = (method, params = {}, given = {}) => send(method, params, given);
  const request: TestClient['request'] = async (method, params, given) =>
    resultOf(
      await toEnd(given?.answers ?? shared, undefined, (answers) => call(method, params, { ...given, answers })),
    );

  return {
    get sessionId() {
      return client.server?.sessionId;
    },
    connect: async () => (sessions ? (client.server ?? (await client.connect())).result : request('server/discover')),
    call,
    request,
    async callTool(tool: unknown, args: unknown = {}, { signal, ...given }: ToolOptions = {}) {
      const name = toolName(tool);
      checkOptions('callTool', { signal }, { signal: SIGNAL });
      const capabilities = options.capabilities ?? withTasks(described.capabilities);
      return report(given.answers ?? shared, signal, (answers) =>
        send('tools/call', { name, arguments: args }, { ...given, answers }, { capabilities, tasks: true }),
      ) as Promise<never>;
    },
    answer: ({ id }, result) => raw.tell({ jsonrpc: '2.0', id, result }),
    notify: (method, params) => raw.tell(notification(method, params)),
    async listen(notifications = EVERY_LIST) {
      const heard$ = new ReplaySubject<ServerMessage>();
      const source$ = sessions ? await raw.listen(shared) : call(LISTEN, { notifications });
      source$.pipe(takeUntil(closed$)).subscribe(heard$);
      const first = sessions ? undefined : await firstValueFrom(heard$);
      if (first && isResponse(first)) resultOf([first]);
      return heard$.asObservable();
    },
    post: (body, headers) => raw.post(body, headers),
    async close() {
      closed$.next();
      const closed = client;
      // A test may go on, to see the server refuse the session. With none to end, the client stays usable.
      deleted = closed.server?.sessionId !== undefined;
      if (!deleted) client = open();
      await closed.close();
    },
  };
}

/** A stream that the server ends with no response completes, and what `fetch` or the handler threw is passed on. */
function asSeen(error: unknown): Observable<never> {
  if (!(error instanceof ConnectionError)) throw error;
  if (error.reason === 'interrupted' && !error.cause) return EMPTY;
  throw error.reason === 'unreachable' ? error.cause : error;
}
