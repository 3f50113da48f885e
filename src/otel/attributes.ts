import type { Attributes } from '@opentelemetry/api';
import { InvalidArgumentsError, labelsOf, type McpCall, McpError } from 'mcp-rx';
import type { Observation } from 'mcp-rx/operators';
import {
  INTERNAL_ERROR,
  INVALID_PARAMS,
  INVALID_REQUEST,
  METHOD_NOT_FOUND,
  PARSE_ERROR,
  RESOURCE_NOT_FOUND,
} from '../protocol/errors.js';
import { isObject } from '../protocol/json.js';
import { type ErrorObject, isSubscription } from '../protocol/messages.js';

/** The instrumentation scope. */
export const SCOPE = 'mcp-rx';

/** The semantic conventions count these as client errors, and not as failures of the server. */
const CLIENT_ERRORS = [PARSE_ERROR, INVALID_REQUEST, METHOD_NOT_FOUND, INVALID_PARAMS, RESOURCE_NOT_FOUND];

/** A call's method, target and transport. A client cannot choose these values, so their cardinality is bounded. */
export function callAttributes(call: McpCall, { method, name } = labelsOf(call)): Attributes {
  const attributes: Attributes = { 'mcp.method.name': method, 'mcp.protocol.version': call.protocolVersion };
  const { ref } = call.params;
  const isPrompt =
    method === 'prompts/get' || (method === 'completion/complete' && isObject(ref) && ref.type === 'ref/prompt');
  if (method === 'tools/call') attributes['gen_ai.operation.name'] = 'execute_tool';
  if (method === 'tools/call' && name !== undefined) attributes['gen_ai.tool.name'] = name;
  if (isPrompt && name !== undefined) attributes['gen_ai.prompt.name'] = name;
  const network = call.peer?.network;
  if (network) attributes['network.transport'] = network.transport;
  if (network?.protocol) attributes['network.protocol.name'] = network.protocol;
  return attributes;
}

/** A call's attributes with its outcome. `error.type` is set only if it failed. */
export function endAttributes(observation: Observation): Attributes {
  const { call, outcome, reason, cached } = observation;
  const attributes = callAttributes(call);
  // The conventions have no names for these two.
  if (reason) attributes['mcp_rx.reason'] = reason;
  if (cached) attributes['mcp_rx.cached'] = true;
  if (outcome === 'tool-error') attributes['error.type'] = 'tool_error';
  // Cancellation is the normal end of a subscription.
  if (outcome === 'cancelled' && !isSubscription(call.method)) attributes['error.type'] = 'cancelled';
  const code = rpcErrorOf(observation)?.code;
  if (code !== undefined) {
    attributes['rpc.status_code'] = `${code}`;
    if (!CLIENT_ERRORS.includes(code)) attributes['error.type'] = `${code}`;
  }
  return attributes;
}

/** The JSON-RPC error that the client gets, if it gets one. */
export function rpcErrorOf({ outcome, reason, response, error }: Observation): ErrorObject | undefined {
  if (outcome !== 'error') return undefined;
  if (response) return response.error;
  if (error instanceof McpError) return error;
  const code = error instanceof InvalidArgumentsError ? INVALID_PARAMS : INTERNAL_ERROR;
  return { code, message: reason === 'crash' ? 'Internal error' : (error as Error).message };
}
