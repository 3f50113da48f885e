export { callTool } from './call-tool.js';
export { mcpCall, toolCall } from './calls.js';
export { type TestClient, testClient } from './client.js';
export { asyncMarbles } from './marbles/async-marbles.js';
export { marbles } from './marbles/marbles.js';
export type { AsyncMarbleHelpers, MarbleHelpers } from './marbles/types.js';
export type { ToolReport } from './report.js';
export type { TypedResult } from '../common/typed-calls.js';
