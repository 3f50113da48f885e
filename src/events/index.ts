export type { Cursor, EventOccurrence, EventPage } from '../common/events.js';
export { event, type EventType } from './event.js';
export { type McpEvents, mcpEvents } from './events.js';
export type { WebhookDelivery } from './methods.js';
export type { EventStore } from './store.js';
