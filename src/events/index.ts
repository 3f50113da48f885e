export type { Cursor, EventOccurrence, EventPage } from '../common/events.js';
export { event, type EventOptions, type EventType } from './event.js';
export { type McpEvents, mcpEvents, type McpEventsOptions } from './events.js';
export type { WebhookDelivery } from './methods.js';
export type { EventLogs, EventStore, StoredSubscription, SubscriptionStore } from './store.js';
