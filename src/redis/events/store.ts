import type { EventStore } from 'mcp-rx/events';
import type { ServerIdentity } from '../../server/extension.js';
import { checkRedis } from '../connection/check.js';
import { addressOf, type RedisOptions } from '../connection/options.js';
import { LABEL, openLogs } from './logs.js';

/** Events in Redis or Valkey. Give it to `mcpEvents` as its `store`. */
export interface RedisEvents extends EventStore {
  /** Rejects with the cause if Redis cannot be used. Await it after you make the server, to fail at start. */
  check(this: void): Promise<void>;
}

/** Puts events and webhook subscriptions in Redis or Valkey, so that they work on every instance and after a restart. */
export function redisEvents(options: RedisOptions): RedisEvents {
  const address = addressOf('redisEvents', options);
  let server: ServerIdentity | undefined;
  return {
    openLogs(retention, host) {
      server = host.identity;
      return openLogs(address, retention, host);
    },
    check: () => checkRedis(address, LABEL, server),
  };
}
