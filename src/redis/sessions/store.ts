import type { ServerIdentity } from '../../server/extension.js';
import type { SessionStore, StoreContext } from '../../session/store.js';
import { checkRedis } from '../connection/check.js';
import { addressOf, type RedisOptions } from '../connection/options.js';
import { LABEL } from '../instance/instance.js';
import { RedisSessions } from './sessions.js';

/** What `redisStore()` returns. Give it to `mcpHttpHandler` as `store`. */
export interface RedisStore extends SessionStore {
  /**
   * Tries the options on a connection of its own, and rejects with the cause if Redis cannot be used. Await it after you
   * make the handler and before you serve, so that it also finds another server on the prefix.
   */
  check(this: void): Promise<void>;
}

/** Puts a handler's sessions in Redis or Valkey, so that any instance serves any request. It connects on first use. */
export function redisStore(options: RedisOptions): RedisStore {
  const address = addressOf('redisStore', options);
  let server: ServerIdentity | undefined;
  return {
    open(context: StoreContext) {
      server = context.server.identity;
      return new RedisSessions(context, address);
    },
    check: () => checkRedis(address, LABEL, server),
  };
}
