import type { TaskStore } from 'mcp-rx/tasks';
import type { ServerIdentity } from '../../server/extension.js';
import { checkRedis } from '../connection/check.js';
import { addressOf, type RedisOptions } from '../connection/options.js';
import { LABEL, openRecords } from './records.js';

/** Tasks in Redis or Valkey. Give it to `mcpTasks` as its `store`. */
export interface RedisTasks extends TaskStore {
  /** Rejects with the cause if Redis cannot be used. Await it after you make the server, to fail at start. */
  check(this: void): Promise<void>;
}

/** Puts tasks in Redis or Valkey, so that any instance serves any of them, and takes over those of one that has died. */
export function redisTasks(options: RedisOptions): RedisTasks {
  const address = addressOf('redisTasks', options);
  let server: ServerIdentity | undefined;
  return {
    shared: true,
    open(user) {
      // To TypeScript this is a `SessionStore` too.
      if (!('resume' in user))
        throw new TypeError('redisTasks() is the store of mcpTasks. For the sessions of a handler, use redisStore().');
      server = user.host.identity;
      return openRecords(address, user);
    },
    check: () => checkRedis(address, LABEL, server),
  };
}
