import type { McpServer, Tool } from 'mcp-rx';
import { mcpClient } from 'mcp-rx/client';
import { fromEvent, lastValueFrom, map, NEVER, type Observable, Subject, takeUntil, toArray } from 'rxjs';
import { SIGNAL } from '../common/client-rules.js';
import { INTERNAL_ERROR, McpError } from '../protocol/errors.js';
import { isPromise } from '../protocol/eventually.js';
import { type Fields, quote } from '../protocol/json.js';
import {
  isLog,
  isProgress,
  isQuestion,
  isResponse,
  type LogNotification,
  type ProgressNotification,
  type ServerMessage,
  type ServerQuestion,
} from '../protocol/messages.js';
import { type CallParameters, toolName, type TypedResult } from '../common/typed-calls.js';
import type { CallToolResult } from '../protocol/types.js';
import { checkOptions } from '../protocol/checks.js';
import { type Answers, handlerOf, isAssertion, reader, type ScriptedAnswer } from './answers.js';
import { CALL_RULES, callFrom, type CallOptions } from './calls.js';
import { channelTo } from './channel.js';
import { asReceived } from './received.js';
import { callOptionsOf, clientOf, NO_LIMITS, withTasks } from './requests.js';

/** All that a client saw of one call to a tool. */
export interface ToolReport<Result = CallToolResult> {
  readonly result: Result;
  readonly progress: Omit<ProgressNotification['params'], 'progressToken'>[];
  readonly logs: LogNotification['params'][];
  readonly questions: Pick<ServerQuestion, 'method' | 'params'>[];
  /** From `callTool(server, …)`: the unexpected error that the result masks. A client never sees it. */
  readonly cause?: unknown;
}

/** What `callTool` takes beside a call's options. */
export interface CallToolOptions extends CallOptions {
  /** Cancels the call, or its task. `callTool` then rejects with the signal's reason. */
  readonly signal?: AbortSignal;
}

/**
 * Calls a tool to its end, through every operator and round, and through its task if it becomes one, with no HTTP.
 * Rejects with an `McpError` if the response is a JSON-RPC error, and with an `Error` if the tool asks a question that
 * `answers` does not cover. An error that the server masks is the `cause` of the report, or of the `McpError`.
 */
export function callTool(
  server: McpServer,
  name: string,
  args?: object,
  options?: CallToolOptions,
): Promise<ToolReport>;
/** A definition in place of the name gives the types of the arguments and the result. */
export function callTool<Args, Output>(
  server: McpServer,
  tool: Tool<Args, Output>,
  ...rest: CallParameters<Args, CallToolOptions>
): Promise<ToolReport<TypedResult<Output>>>;
export async function callTool(
  server: McpServer,
  tool: string | Tool,
  args: unknown = {},
  options: CallToolOptions = {},
): Promise<ToolReport<unknown>> {
  if (typeof (server as Partial<McpServer> | undefined)?.handle !== 'function') {
    throw new TypeError(`callTool: expected an McpServer, but got ${quote(server)}. For a handler, use testClient().`);
  }
  checkOptions('callTool', options, { ...CALL_RULES, signal: SIGNAL });
  let crash: ErrorOptions | undefined;
  try {
    const seen = await reportFrom(
      server,
      { name: toolName(tool), arguments: args },
      options,
      (cause) => (crash = { cause }),
    );
    // An operator such as `retry` may have recovered from the error.
    return seen.result.isError ? { ...seen, ...crash } : seen;
  } catch (error) {
    throw error instanceof McpError && error.code === INTERNAL_ERROR ? Object.assign(error, crash) : error;
  }
}

async function reportFrom(
  server: McpServer,
  params: Fields,
  { signal, answers: script, ...given }: CallToolOptions,
  onError: (error: unknown) => void,
): Promise<ToolReport> {
  const { revision, ...described } = clientOf(given);
  if (revision.sessions) {
    return report(script, signal, (answers) =>
      server.handle(callFrom({ onError }, 'tools/call', params, { ...given, answers })),
    );
  }
  const capabilities = given.capabilities ?? withTasks(described.capabilities);
  const client = mcpClient(channelTo(server, given, onError), { ...described, capabilities, limits: NO_LIMITS });
  const call = callOptionsOf(params, { ...given, id: undefined, progressToken: given.progressToken ?? given.id ?? 1 });
  try {
    return await report(script, signal, (answers) =>
      client.call('tools/call', params, { ...call, onQuestion: handlerOf(answers) }),
    );
  } finally {
    await client.close();
  }
}

export async function report(
  script: Answers | undefined,
  signal: AbortSignal | undefined,
  call: (answers: Answers) => Observable<ServerMessage>,
): Promise<ToolReport> {
  const messages = await toEnd(script, signal, call);
  return {
    result: resultOf(messages) as unknown as CallToolResult,
    progress: messages.filter(isProgress).map(({ params }) => {
      const step: Partial<typeof params> & { progress: number } = { ...params };
      delete step.progressToken;
      return step;
    }),
    logs: messages.filter(isLog).map(({ params }) => params),
    questions: messages.filter(isQuestion).map(({ method, params }) => ({ method, params })),
  };
}

/**
 * Gathers a call's messages. A question past the end of the script rejects, where it would else wait ten minutes. So does
 * an assertion that fails in the script, which would else pass for the client's refusal.
 */
export function toEnd(
  script: Answers | undefined,
  signal: AbortSignal | undefined,
  call: (answers: Answers) => Observable<ServerMessage>,
): Promise<ServerMessage[]> {
  signal?.throwIfAborted();
  const aborted$ = signal ? fromEvent(signal, 'abort').pipe(map(() => signal.throwIfAborted())) : NEVER;
  const stuck$ = new Subject<never>();
  const read = reader(script);
  const failed = (error: unknown): never => {
    if (isAssertion(error)) stuck$.error(error);
    throw error;
  };
  const answers: Answers = (question) => {
    const given = (answer: ScriptedAnswer | undefined): ScriptedAnswer | undefined => {
      if (answer !== undefined) return answer;
      const asking = `${question.method} ${JSON.stringify(question.params)}`;
      stuck$.error(new Error(`The server asked ${asking}, and the answers option has no answer to it.`));
      return undefined;
    };
    try {
      const answer = read(question);
      return isPromise(answer) ? Promise.resolve(answer).then(given, failed) : given(answer);
    } catch (error) {
      return failed(error);
    }
  };
  return lastValueFrom(call(answers).pipe(takeUntil(stuck$), takeUntil(aborted$), map(asReceived), toArray()));
}

export function resultOf(messages: readonly ServerMessage[]): Fields {
  const response = messages.find(isResponse);
  if (!response) throw new Error('The call ended without a response.');
  if (response.error) throw new McpError(response.error.code, response.error.message, response.error.data);
  return response.result;
}
