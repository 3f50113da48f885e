import { randomInt } from 'node:crypto';
import { isIP } from 'node:net';
import * as redis from 'redis';
import type { RedisClientOptions, RedisClusterOptions, RedisSentinelOptions } from 'redis';
import { reasonOf } from '../../common/errors.js';
import type { Address } from './options.js';

/**
 * node-redis's clients for one primary, for Sentinel or for a Cluster, behind one interface. They never reconnect by
 * themselves, because the store must know when it has missed published messages.
 */
export interface Clients {
  /** Connects, and subscribes to the channel. */
  connect(): Promise<void>;
  send(command: string[]): Promise<unknown>;
  /** Sends INFO to the primary that has the keys. */
  info(): Promise<unknown>;
  /** A round trip on the subscriber's socket. */
  checkSubscriber(): Promise<unknown>;
  destroy(): void;
}

interface ClientHooks {
  /** On a Cluster it also picks the shard, as it has the hash tag of every key. */
  readonly channel: string;
  /** Ends every socket, also those of a handshake that hangs, which no `destroy` reaches. */
  readonly signal: AbortSignal;
  readonly published: (message: string) => void;
  readonly lost: (cause: unknown) => void;
}

/** A `Connection` has a time limit that covers connecting too, and costs less than the client's own. */
const NO_TIMEOUT = { commandOptions: { timeout: 0 } };
/** Short enough to try another Sentinel, or another node, within that limit. */
const DISCOVERY_MS = 2000;

export function clientsFor({ client, sentinel, cluster }: Address, hooks: ClientHooks): Clients {
  if (sentinel) return throughSentinel(sentinel, hooks);
  return cluster ? onCluster(cluster, hooks) : onPrimary(client!, hooks);
}

/** Returns a copy, as node-redis writes to the options that it gets. */
function withoutReconnect<Options extends { socket?: object }>(
  options: Options | undefined,
  signal: AbortSignal,
  socketDefaults?: object,
): Options {
  const socket = { ...socketDefaults, ...options?.socket, reconnectStrategy: false, signal };
  return { ...(options as Options), socket, maintNotifications: 'disabled' };
}

function onPrimary(options: RedisClientOptions, { channel, signal, published, lost }: ClientHooks): Clients {
  // Node sends no server name unless it is told to, and some hosts route by it. An IP address may not be one.
  const host = options.url ? new URL(options.url).hostname : (options.socket as { host?: string } | undefined)?.host;
  const named = host && !isIP(host.replace(/^\[|\]$/g, '')) ? { servername: host } : {};
  const create = (): redis.RedisClientType => {
    const client = redis.createClient({ ...withoutReconnect(options, signal, named), ...NO_TIMEOUT });
    client.on('error', lost).unref();
    return client;
  };
  // A separate connection, as Redis cuts a subscriber whose replies are large.
  const [commands, subscriber] = [create(), create()];
  return {
    async connect() {
      await Promise.all([commands.connect(), subscriber.connect()]);
      await subscriber.subscribe(channel, published);
    },
    send: (command) => commands.sendCommand(command),
    info: () => commands.sendCommand(['INFO']),
    checkSubscriber: () => subscriber.sendCommand(['PING']),
    destroy: () => [commands, subscriber].forEach((client) => client.destroy()),
  };
}

function throughSentinel(options: RedisSentinelOptions, { channel, signal, published, lost }: ClientHooks): Clients {
  // The client always asks the first, and would wait for ever for one that hangs.
  const nodes = options.sentinelRootNodes;
  const first = randomInt(nodes.length);
  const sentinel = redis.createSentinel({
    ...options,
    ...NO_TIMEOUT,
    sentinelRootNodes: [...nodes.slice(first), ...nodes.slice(0, first)],
    nodeClientOptions: withoutReconnect(options.nodeClientOptions, signal),
    sentinelClientOptions: withoutReconnect(options.sentinelClientOptions, signal, { connectTimeout: DISCOVERY_MS }),
    maxCommandRediscovers: 0,
    reserveClient: true,
  });
  // One Sentinel that is down is not a failure, but its error is the cause if all are.
  let cause: unknown;
  sentinel.on('error', (error) => (cause = error instanceof Error ? error : cause));
  return {
    async connect() {
      await sentinel.connect().catch((error: Error) => {
        throw /sentinels/.test(error.message) ? withCause(error, cause) : error;
      });
      sentinel.on('client-error', ({ type, error }) => type === 'MASTER' && lost(error));
      sentinel.on(
        'topology-change',
        ({ type }) => type === 'MASTER_CHANGE' && lost(new Error('the primary has changed')),
      );
      await sentinel.subscribe(channel, published);
    },
    send: (command) => sentinel.sendCommand(false, command),
    info: () => sentinel.sendCommand(false, ['INFO']),
    // The client does not expose its subscriber socket, so an UNSUBSCRIBE stands in for a PING.
    checkSubscriber: () => sentinel.unsubscribe(`${channel}:check`),
    destroy: () => void sentinel.destroy().catch(lost),
  };
}

function onCluster(options: RedisClusterOptions, { channel, signal, published, lost }: ClientHooks): Clients {
  const cluster = redis.createCluster({
    ...options,
    ...NO_TIMEOUT,
    defaults: withoutReconnect(options.defaults, signal, { connectTimeout: DISCOVERY_MS }),
    // All keys are on one shard, and no other node needs to be up.
    minimizeConnections: true,
    useReplicas: false,
  });
  let cause: unknown;
  cluster.on('error', (error: unknown) => (cause = error)).on('node-error', lost);
  return {
    async connect() {
      await cluster.connect().catch((error: Error) => Promise.reject(withCause(error, cause)));
      await Promise.all([cluster.sSubscribe(channel, published), cluster.getNodeClientForKey(channel)]);
      cluster.on('node-connect', () => lost(new Error('its slot has moved to another node')));
    },
    send: (command) => cluster.sendCommand(channel, false, command),
    // The cluster client would send a command that has no key to any node.
    info: async () => (await cluster.getNodeClientForKey(channel)).sendCommand(['INFO']),
    checkSubscriber: () => cluster.sUnsubscribe(`${channel}:check`),
    destroy: () => cluster.destroy(),
  };
}

/** Adds the cause to node-redis's "none is available" error, which lacks it. */
function withCause(error: Error, cause: unknown): Error {
  return cause ? new Error(`${error.message}: ${reasonOf(cause)}`, { cause }) : error;
}
