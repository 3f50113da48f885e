import type { McpHttpHandler } from 'mcp-rx';
import { asyncScheduler, isObservable, type Subscription } from 'rxjs';
import { trimOldest } from '../protocol/trim.js';
import { durations, type MetricsOptions } from './histogram.js';

/** With a shared store, a session may end on another instance, and then this one gets no event for it. */
const MAX_OPEN = 100_000;

/**
 * Records each session of a handler in the histogram `mcp.server.session.duration`, when the session ends. Unsubscribe
 * to stop.
 */
export function sessionMetrics(handler: McpHttpHandler, options: MetricsOptions = {}): Subscription {
  if (!isObservable((handler as Partial<McpHttpHandler> | undefined)?.events$)) {
    throw new TypeError('sessionMetrics: it is not an operator. Call it with what mcpHttpHandler(server) returns.');
  }
  const record = durations('sessionMetrics', options, 'mcp.server.session.duration', 'How long an MCP session lasts.');
  const open = new Map<string, { readonly since: number; readonly protocolVersion: string }>();

  return handler.events$.subscribe((event) => {
    if (event.type === 'session-opened') {
      open.set(event.sessionId, { since: asyncScheduler.now(), protocolVersion: event.protocolVersion });
      trimOldest(open, MAX_OPEN);
    }
    if (event.type !== 'session-closed') return;
    const session = open.get(event.sessionId);
    if (!session) return;
    open.delete(event.sessionId);
    record(Math.max(0, asyncScheduler.now() - session.since), {
      'mcp.protocol.version': session.protocolVersion,
      'network.transport': 'tcp',
      'network.protocol.name': 'http',
      'mcp_rx.reason': event.reason,
    });
  });
}
