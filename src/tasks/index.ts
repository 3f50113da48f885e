export type { DetachOptions } from './detach.js';
export type { TaskStore } from './store.js';
export { type McpTasks, mcpTasks, type McpTasksOptions } from './tasks.js';
export type { TaskEvent, TaskStatus } from './wire.js';
