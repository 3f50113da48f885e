import { type McpCall, McpError } from 'mcp-rx';
import { MISSING_CAPABILITY } from '../protocol/errors.js';
import type { Fields } from '../protocol/json.js';
import { type ErrorObject, TASKS } from '../protocol/messages.js';
import type { StoredTask } from './store.js';

/** A task's status. The last three are final. */
export type TaskStatus = 'working' | 'input_required' | 'completed' | 'failed' | 'cancelled';

/** A change of a task's status, emitted by the instance that made it. */
export interface TaskEvent {
  readonly taskId: string;
  readonly status: TaskStatus;
  /** The tool's name. */
  readonly name?: string;
  readonly subject?: string;
}

/** Who may see a task. As JSON, it is the text of `owner`. */
export interface Owner {
  readonly name?: string;
  readonly subject?: string;
  /** What each request for it needs. */
  readonly scopes: readonly string[];
}

/** What it takes to run a task again. As JSON, it is the text of `call`. It has no token and no headers. */
export interface StoredCall extends Pick<McpCall, 'id' | 'method' | 'name' | 'params' | 'protocolVersion' | 'client'> {
  readonly auth?: { readonly subject: string; readonly scopes?: readonly string[] };
  /** The `account` of the caller's `providerToken`. */
  readonly account?: string;
  readonly attempts: number;
}

/** A task's progress, questions or outcome. As JSON, it is the text of `state`. */
export interface State {
  statusMessage?: string;
  /** By key. Some may have been answered since. */
  questions?: Record<string, { readonly method: string; readonly params?: Fields }>;
  result?: Fields;
  error?: ErrorObject;
}

export function declaresTasks({ client }: McpCall): boolean {
  return !!client.capabilities.extensions?.[TASKS];
}

export function missingCapability(what: string): McpError {
  const message = `${what} needs a client of revision 2026-07-28 or later that declares the extension ${TASKS}.`;
  return new McpError(MISSING_CAPABILITY, message, { requiredCapabilities: { extensions: { [TASKS]: {} } } });
}

/** A task as the extension's specification has it on the wire. */
export function describe(
  taskId: string,
  { status, createdAt, updatedAt, ttlMs, answered }: Omit<StoredTask, 'owner' | 'lease'>,
  { statusMessage, questions = {}, result, error }: State,
  pollIntervalMs: number,
): Fields & { inputRequests?: State['questions'] } {
  const times = { createdAt: new Date(createdAt).toISOString(), lastUpdatedAt: new Date(updatedAt).toISOString() };
  const task = { taskId, status, ...times, ttlMs, pollIntervalMs };
  if (status === 'cancelled') return task;
  if (status === 'completed') return { ...task, result };
  if (status === 'failed') return { ...task, statusMessage: error?.message, error };
  const working = statusMessage === undefined ? task : { ...task, statusMessage };
  const open = Object.entries(questions).filter(([key]) => !answered.includes(key));
  return open.length > 0 ? { ...working, status: 'input_required', inputRequests: Object.fromEntries(open) } : working;
}
