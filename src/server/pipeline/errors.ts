import {
  INTERNAL_ERROR,
  INVALID_PARAMS,
  InvalidArgumentsError,
  McpError,
  messageOf,
  ToolError,
} from '../../protocol/errors.js';
import { errorResponse, respond, type ServerResponse } from '../../protocol/messages.js';
import type { Execution } from '../execution.js';

/** Whether an error was thrown on purpose, for the client to read. All others are masked, and go to `onError`. */
export function isExpected(error: unknown): error is McpError | ToolError {
  return error instanceof McpError || error instanceof ToolError;
}

/** The response for an error. A tool's failure is a result, so that the model reads it and can adapt. */
export function responseFor(error: unknown, execution: Execution): ServerResponse {
  const { call, server } = execution;
  if (error instanceof McpError) return errorResponse(call.id, error.code, messageOf(error), error.data);
  if (call.method === 'tools/call') {
    const id = isExpected(error) ? undefined : reportWithId(error, execution);
    const masked = id !== undefined && server.maskErrors !== false;
    const text = masked ? `The tool failed with an internal error (id ${id}).` : messageOf(error);
    return respond(call, { content: [{ type: 'text', text }], isError: true });
  }
  if (!isExpected(error)) return internalError(error, execution);
  const code = error instanceof InvalidArgumentsError ? INVALID_PARAMS : INTERNAL_ERROR;
  return errorResponse(call.id, code, messageOf(error));
}

/** Reports an unexpected error, and gives the JSON-RPC error that stands for it. */
export function internalError(error: unknown, execution: Execution): ServerResponse {
  return errorResponse(execution.call.id, INTERNAL_ERROR, `Internal error (id ${reportWithId(error, execution)})`);
}

/** The id correlates the masked error that a client saw with the server's log. It is not secret. */
function reportWithId(error: unknown, { server, call, peer }: Execution): string {
  const id = Math.random().toString(16).slice(2, 10).padEnd(8, '0');
  server.report(error, call, id);
  peer.onError?.(error);
  return id;
}
