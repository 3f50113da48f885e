import type { McpCall, McpServer, Tool } from 'mcp-rx';
import { mcpClient } from 'mcp-rx/client';
import { SIGNAL } from '../common/client-rules.js';
import { type CallParameters, toolName, type TypedResult } from '../common/typed-calls.js';
import { checkOptions } from '../protocol/checks.js';
import { INTERNAL_ERROR, McpError } from '../protocol/errors.js';
import { type Fields, quote } from '../protocol/json.js';
import type { Answers } from './answers.js';
import { callFrom, type Peer } from './calls.js';
import { channelTo } from './channel.js';
import { CALL_RULES, type CallOptions, clientOf, NO_LIMITS, withTasks } from './options.js';
import { report, type ToolReport } from './report.js';

interface CallToolOptions extends CallOptions {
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
    const seen = await run(server, { name: toolName(tool), arguments: args }, options, (cause) => (crash = { cause }));
    // An operator such as `retry` may have recovered from the error.
    return seen.result.isError ? { ...seen, ...crash } : seen;
  } catch (error) {
    throw error instanceof McpError && error.code === INTERNAL_ERROR ? Object.assign(error, crash) : error;
  }
}

/** In a session a call is one request. In 2026-07-28 it may take several, which a real client sends. */
function run(
  server: McpServer,
  params: Fields,
  { signal, answers, ...options }: CallToolOptions,
  onError: Peer['onError'],
): Promise<ToolReport<Fields>> {
  const { revision, ...described } = clientOf(options);
  if (revision.sessions) {
    const callWith = (answers: Answers): McpCall =>
      callFrom({ onError }, 'tools/call', params, { ...options, answers });
    return report((answer) => server.handle(callWith(answer)), answers, signal);
  }
  const { id, progressToken, meta, capabilities = withTasks(described.capabilities) } = options;
  const channel = channelTo(server, { ...options, capabilities }, onError);
  const client = mcpClient(channel, { ...described, capabilities, limits: NO_LIMITS });
  return report(
    (onQuestion) => client.call('tools/call', params, { id, progressToken, meta, onQuestion }),
    answers,
    signal,
  ).finally(() => client.close());
}
