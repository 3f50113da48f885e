export type { ServerChannel } from '../common/channel.js';
export { mcpClient } from './client.js';
export { ConnectionError } from './errors.js';
export type { ClientCallOptions, ClientLimits, ClientTarget, McpClientOptions, QuestionHandler } from './options.js';
export type { McpClient, ReceivedEvent } from './types.js';
export type { TypedResult } from '../common/typed-calls.js';
