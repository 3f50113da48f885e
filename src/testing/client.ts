import type { Tool } from 'mcp-rx';
import { type ClientCallOptions, ConnectionError, mcpClient } from 'mcp-rx/client';
import { catchError, EMPTY, firstValueFrom, type Observable, ReplaySubject, Subject, takeUntil } from 'rxjs';
import { SIGNAL } from '../common/client-rules.js';
import { type CallParameters, toolName, type TypedResult } from '../common/typed-calls.js';
import { checkOptions, OBJECT } from '../protocol/checks.js';
import { isResponse, LISTEN, metaOf, type ServerMessage, type ServerQuestion } from '../protocol/messages.js';
import { answerer, type Answers, asFunction } from './answers.js';
import {
  CLIENT_RULES,
  clientOf,
  type ClientOptions,
  NO_LIMITS,
  REQUEST_RULES,
  type RequestOptions,
  withTasks,
} from './options.js';
import { RawHttp } from './raw-http.js';
import { report, resultOf, type ToolReport } from './report.js';

interface TestClientOptions extends ClientOptions {
  /** Sent with every request, such as `authorization`. */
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
   * with `answers`, it sends the follow-up requests and emits the questions; without, `input_required` is the response.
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
  checkOptions('testClient', options, { ...CLIENT_RULES, headers: OBJECT, answers: REQUEST_RULES.answers });
  const { revision, logLevel, ...described } = clientOf(options);
  const { sessions } = revision;
  const client = mcpClient(handlerOrUrl, {
    ...described,
    logLevel: sessions && logLevel === 'debug' ? undefined : logLevel,
    headers: options.headers,
    reconnect: false,
    sessionStream: false,
    resumeMs: 0,
    limits: NO_LIMITS,
  });
  const session = async (): ReturnType<typeof client.connect> => client.server ?? client.connect();
  const raw = new RawHttp(handlerOrUrl, options.headers, async () => (sessions ? session() : described));
  const defaultAnswers = options.answers && asFunction(options.answers);
  const closed$ = new Subject<void>();

  function call(
    method: string,
    params: object = {},
    given: RequestOptions = {},
    overrides?: ClientCallOptions,
  ): Observable<ServerMessage> {
    checkOptions('call', given, REQUEST_RULES);
    const { answers = defaultAnswers, ...request } = given;
    // The client would correct some fields of `_meta`. A test's are sent as they are, right or wrong.
    const meta = { ...metaOf({ ...params }), ...given.meta };
    const sent = { ...request, meta, onQuestion: answerer(answers), rounds: !!answers, tasks: false, ...overrides };
    return client.call(method, { ...params }, sent).pipe(catchError(unwrapError), takeUntil(closed$));
  }

  const request: TestClient['request'] = async (method, params, given) =>
    (await report((answers) => call(method, params, { ...given, answers }), given?.answers ?? defaultAnswers)).result;

  return {
    get sessionId() {
      return client.server?.sessionId;
    },
    connect: async () => (sessions ? (await session()).result : request('server/discover')),
    call: (method, params, given) => call(method, params, given),
    request,
    async callTool(tool: unknown, args: unknown = {}, { signal, ...given }: ToolOptions = {}) {
      const params = { name: toolName(tool), arguments: args };
      checkOptions('callTool', { signal }, { signal: SIGNAL });
      const capabilities = options.capabilities ?? withTasks(described.capabilities);
      return report(
        (answers) => call('tools/call', params, { ...given, answers }, { capabilities, tasks: true }),
        given.answers ?? defaultAnswers,
        signal,
      ) as Promise<never>;
    },
    answer: (question, result) => raw.answer(question, { result }),
    notify: (method, params) => client.notify(method, params && { ...params }),
    async listen(notifications = EVERY_LIST) {
      const received$ = new ReplaySubject<ServerMessage>();
      const source$ = sessions ? await raw.listen(defaultAnswers) : call(LISTEN, { notifications });
      source$.pipe(takeUntil(closed$)).subscribe(received$);
      const first = sessions ? undefined : await firstValueFrom(received$);
      if (first && isResponse(first)) resultOf(first);
      return received$.asObservable();
    },
    post: (body, headers) => raw.send('POST', body, headers),
    close() {
      closed$.next();
      return client.close();
    },
  };
}

/** Undoes the client's wrapping: a stream that ends with no response completes, and an error of `fetch` is rethrown. */
function unwrapError(error: unknown): Observable<never> {
  if (!(error instanceof ConnectionError)) throw error;
  if (error.reason === 'interrupted' && !error.cause) return EMPTY;
  throw error.reason === 'unreachable' ? error.cause : error;
}
