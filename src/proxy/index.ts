export { readMcpConfig } from './config/read.js';
export type { ApiEntry, ConfigProblem, McpConfig } from './config/types.js';
export type { UpstreamStatus } from './events.js';
export type { UpstreamOptions } from './options.js';
export { type McpProxy, proxy } from './proxy.js';
