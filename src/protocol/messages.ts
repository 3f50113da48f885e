import { type Fields, isObject } from './json.js';
import type { LoggingLevel } from './logging.js';

/** The id that ties a response to its request. */
export type RequestId = string | number;

/** A message from the server that needs no answer. */
export interface ServerNotification {
  readonly jsonrpc: '2.0';
  readonly id?: undefined;
  readonly method: string;
  readonly params?: Fields;
}

/** Reports a call's progress. */
export interface ProgressNotification extends ServerNotification {
  readonly method: 'notifications/progress';
  readonly params: { progressToken: string | number; progress: number; total?: number; message?: string };
}

/** A line of a call's log, for the client to show. */
export interface LogNotification extends ServerNotification {
  readonly method: 'notifications/message';
  readonly params: { level: LoggingLevel; data: unknown; logger?: string };
}

/** A request that the server makes of the client. */
export interface ServerQuestion {
  readonly jsonrpc: '2.0';
  readonly id: string;
  readonly method: string;
  readonly params?: Fields;
}

/** The `error` of a JSON-RPC response. */
export interface ErrorObject {
  readonly code: number;
  readonly message: string;
  readonly data?: unknown;
}

/** The last message of a call: its result, or its error. */
export type ServerResponse = { readonly jsonrpc: '2.0'; readonly id: RequestId; readonly method?: undefined } & (
  { readonly result: Fields; readonly error?: undefined } | { readonly error: ErrorObject; readonly result?: undefined }
);

/** Anything in a call's stream: a notification, a question or the response. */
export type ServerMessage = ServerNotification | ServerQuestion | ServerResponse;

export interface ClientRequest {
  readonly id: RequestId;
  readonly method: string;
  readonly params: Fields;
}

/** A client's response to a question. */
export interface Answer {
  readonly id?: unknown;
  readonly result?: unknown;
  readonly error?: unknown;
}

export const PROGRESS = 'notifications/progress';
export const LOG = 'notifications/message';
export const CANCELLATION = 'notifications/cancelled';
export const RESOURCE_UPDATED = 'notifications/resources/updated';
export const LISTEN = 'subscriptions/listen';
export const EVENT_STREAM = 'events/stream';

/** Whether a request is a subscription, which runs until it is cancelled. */
export function isSubscription(method: string | undefined): boolean {
  return method === LISTEN || method === EVENT_STREAM;
}

export const ACKNOWLEDGED = 'notifications/subscriptions/acknowledged';

/** The key of the tasks extension among a client's or a server's capabilities. */
export const TASKS = 'io.modelcontextprotocol/tasks';

/** The `_meta` keys of revision 2026-07-28. */
export const META = {
  protocolVersion: 'io.modelcontextprotocol/protocolVersion',
  clientInfo: 'io.modelcontextprotocol/clientInfo',
  clientCapabilities: 'io.modelcontextprotocol/clientCapabilities',
  logLevel: 'io.modelcontextprotocol/logLevel',
  serverInfo: 'io.modelcontextprotocol/serverInfo',
  subscriptionId: 'io.modelcontextprotocol/subscriptionId',
  /** In an `input_required` result: the call is parked, and the server accepts `cancel`. */
  parked: 'mcp-rx/parked',
  /** In a follow-up request: it cancels the parked call. 2026-07-28 has no message for that. */
  cancel: 'mcp-rx/cancel',
} as const;

/** Whether a message is the call's response, with a result or an error. */
export function isResponse(message: ServerMessage): message is ServerResponse {
  return message.method === undefined;
}

/** Whether a message is a question for the client. */
export function isQuestion(message: ServerMessage): message is ServerQuestion {
  return message.method !== undefined && message.id !== undefined;
}

/** True of every notification, progress and logs included. */
export function isNotification(message: ServerMessage): message is ServerNotification {
  return message.id === undefined;
}

/** Whether a message is a progress notification. */
export function isProgress(message: ServerMessage): message is ProgressNotification {
  return message.method === PROGRESS;
}

/** Whether a message is a line of the call's log. */
export function isLog(message: ServerMessage): message is LogNotification {
  return message.method === LOG;
}

const TASK_HANDLE = 'mcp-rx/task';

/** The message with which a call becomes a task. Operators see it. The client gets the task's handle as its response. */
export function taskHandle(taskId: string): ServerNotification {
  return notification(TASK_HANDLE, { taskId });
}

/** Whether a message says that the call has become a task. Its `params.taskId` names the task. */
export function isTaskHandle(message: ServerMessage): boolean {
  return message.method === TASK_HANDLE;
}

/** Whether a message is an `input_required` response. Operators see one when a call ends at a question, to run again. */
export function isInputRequired(message: ServerMessage): boolean {
  return isResponse(message) && message.result?.resultType === 'input_required';
}

/** The questions in a message, in whichever revision. Those of an `input_required` response have their keys as ids. */
export function questionsOf(message: ServerMessage): ServerQuestion[] {
  if (isQuestion(message)) return [message];
  const asked = isResponse(message) && isInputRequired(message) && message.result?.inputRequests;
  if (!isObject(asked)) return [];
  return Object.entries(asked).map(([id, question]) => ({ ...(question as ServerQuestion), jsonrpc: '2.0', id }));
}

/** The response that answers `call` with `result`. An operator that answers by itself emits it. */
export function respond(call: { readonly id: RequestId }, result: object): ServerResponse {
  return { jsonrpc: '2.0', id: call.id, result: result as Fields };
}

export function errorResponse(id: RequestId, code: number, message: string, data?: unknown): ServerResponse {
  return { jsonrpc: '2.0', id, error: data === undefined ? { code, message } : { code, message, data } };
}

export function notification(method: string, params?: object): ServerNotification {
  return params ? { jsonrpc: '2.0', method, params: params as Fields } : { jsonrpc: '2.0', method };
}

/** Larger numbers do not survive `JSON.parse`, so their response would carry another id. */
export function isRequestId(id: unknown): id is RequestId {
  return typeof id === 'string' || (typeof id === 'number' && Math.abs(id) <= Number.MAX_SAFE_INTEGER);
}

export function metaOf(holder: Fields | undefined): Fields {
  return isObject(holder?._meta) ? holder._meta : {};
}

/** The tool's or prompt's name, or the resource's URI. */
export function nameOf(method: string, params: Fields): string | undefined {
  const byName = method === 'tools/call' || method === 'prompts/get' || /^events\/(?!list)/.test(method);
  const name = byName ? params.name : method.startsWith('resources/') ? params.uri : undefined;
  return typeof name === 'string' ? name : undefined;
}

/** Tells a client how many notifications it will never get. */
export function lossNotice(dropped: number, because: string): ServerNotification {
  const message = `Notifications were dropped, because ${because}: ${dropped}.`;
  return notification(LOG, { level: 'warning', logger: 'mcp-rx', data: { message, dropped } });
}
