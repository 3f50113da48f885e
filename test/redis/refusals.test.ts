import { mcpHttpHandler } from 'mcp-rx';
import { redisStore, redisTasks } from 'mcp-rx/redis';
import { createCluster } from 'redis';
import { BehaviorSubject, NEVER } from 'rxjs';
import { beforeEach, describe, expect, onTestFinished, test, vi } from 'vitest';
import { gist, Wire } from '../http/wire.js';
import { text } from '../server/serving.js';
import { taskServer } from '../tasks/serving.js';
import { freePort, startRedis } from './redis-server.js';
import { startRedisCluster, startSentinel } from './topologies.js';

const redis = await startRedis();
const [OLD, NEXT] = ['old', 'next'].map((word) => word.padEnd(32, '-'));
const MARKER = 'mcp-rx:server:v1';
const saying = (words) => expect.objectContaining({ message: expect.stringMatching(words) });
beforeEach(() => redis.command('FLUSHALL'));

/** An instance with both stores. */
function instance({ address = { url: redis.url }, run = () => 'done', sessionTtlMs, ...options } = {}) {
  const stores = [redisStore(address), redisTasks(address)];
  const parts = taskServer(run, { store: stores[1], detach: { attempts: 2 }, stateSecret: OLD, ...options });
  const handler = mcpHttpHandler(parts.server, { store: stores[0], sessionTtlMs });
  const close = () => Promise.all([handler.close({ graceMs: 0 }), parts.server.close()]);
  onTestFinished(close);
  return { ...parts, stores, wire: new Wire(handler), close };
}

async function expectServed({ wire, call, until, errors }) {
  expect(await (await wire.open()).ping()).toBe(200);
  await until((await call()).taskId, { result: text('done') });
  expect(errors).toEqual([]);
}

/** Requests fail before any check(), and each store reports the cause once. */
async function expectRefused({ wire, call, errors, stores }, cause) {
  for (let turn = 0; turn < 2; turn++) {
    await expect(wire.open()).rejects.toThrow('not available');
    await expect(call()).rejects.toThrow('not available');
  }
  expect(errors).toEqual([saying(cause), saying(cause)]);
  for (const store of stores) await expect(store.check()).rejects.toThrow(cause);
}

describe.each([
  ['another secret', { stateSecret: NEXT }],
  ['another name', { name: 'shop' }],
])('a second server with %s, on the default prefix', (_what, other) => {
  const TAKEN = /prefix "mcp-rx:" belongs to a server named "payroll".*its own prefix.*mcp-rx:server:v1/;
  const payroll = (more?) => instance({ name: 'payroll', ...more });
  const second = (more?) => payroll({ ...other, ...more });

  test.each([
    ['a session', ({ wire }) => wire.open()],
    ['a task', ({ call }) => call()],
    ['check()', ({ stores }) => stores[0].check()],
  ])('is refused once the first has used Redis for %s, and served with a prefix of its own', async (_use, use) => {
    const first = payroll();
    await use(first);
    await expectRefused(second(), TAKEN);
    await expectServed(first);
    await expectServed(second({ address: { url: redis.url, prefix: 'shop:' } }));
  });

  test("never gets the first's announcements, on a listen that began before the first did", async () => {
    const [first, shop] = [payroll(), second({ tools: new BehaviorSubject([]) })];
    const listen = await shop.wire.listen(1, { toolsListChanged: true });
    expect((await listen.next()).params.notifications).toEqual({ toolsListChanged: true });
    // Whichever has the marker by now, the other is refused.
    first.server.notify('notifications/tools/list_changed', { total: '1.2M' });
    await expect.poll(() => [...first.errors, ...shop.errors]).toContainEqual(saying('its own prefix'));
    await shop.close();
    expect(JSON.stringify(await listen.rest())).not.toContain('1.2M');
  });

  test("cannot announce to the first's clients", async () => {
    const [first, shop] = [payroll(), second()];
    const stream = await (await first.wire.open()).get();
    shop.server.notify('notifications/message', { level: 'info', data: 'foreign' });
    await expect.poll(() => shop.errors).toContainEqual(saying('session store.*its own prefix'));
    first.server.notify('notifications/message', { level: 'info', data: 'own' });
    expect(gist(await stream.next())).toBe('own');
  });

  test('does not claim a task while the first has no instance', async () => {
    const run = vi.fn(() => 'foreign');
    const [first, shop] = [payroll({ run: () => NEVER }), second({ run })];
    const { taskId } = await first.call();
    await first.close();
    await expect(shop.get(taskId)).rejects.toThrow('not available');
    await payroll().until(taskId, { result: text('done') });
    expect(await redis.command('HMGET', `mcp-rx:tasks:v1:task:${taskId}`, 'lease', 'deaths')).toEqual(['3', '0']);
    expect(run).not.toHaveBeenCalled();
  });
});

describe('one server', () => {
  test('rotates its secret while the instances of each step still run, and keeps its sessions', async () => {
    let previous = instance();
    const { headers } = await previous.wire.open();
    for (const stateSecret of [[OLD, NEXT], [NEXT, OLD], [NEXT]]) {
      const next = instance({ stateSecret });
      for (const { wire } of [next, previous]) expect(await wire.with(headers).ping()).toBe(200);
      await previous.close();
      await expectServed((previous = next));
    }
  });

  test('changes its name in a rolling deploy, if it states its prefix', async () => {
    const before = instance({ name: 'before' });
    const { headers } = await before.wire.open();
    const after = instance({ name: 'after', address: { url: redis.url, prefix: 'mcp-rx:' } });
    for (const { wire } of [after, before]) expect(await wire.with(headers).ping()).toBe(200);
  });

  test('whose secret was replaced outright is refused on any prefix, until the marker is deleted', async () => {
    const address = { url: redis.url, prefix: 'own:' };
    const before = instance({ address });
    const { headers } = await before.wire.open();
    await before.close();
    const after = instance({ address, stateSecret: NEXT });
    await expectRefused(after, /delete the key own:server:v1/);
    await redis.command('DEL', 'own:server:v1');
    expect(await after.wire.with(headers).ping()).toBe(200);
  });
});

describe('the marker', () => {
  // Every later release has to derive this fingerprint from this secret.
  test('has format 1', async () => {
    await instance({ name: 'payroll' }).call();
    expect({ ...(await redis.command('HGETALL', MARKER)) }).toEqual({ '7Wqy7WHbeSQBbwvq': 'payroll' });
  });

  test.each([
    ['a session', { sessionTtlMs: 100_000 }, ({ wire }) => wire.open()],
    ['a task', { settings: { ttlMs: 100_000 } }, ({ call }) => call()],
  ])('lasts as long as %s, and at most 10 s longer', async (_what, options, use) => {
    const server = instance(options);
    await use(server);
    await server.close();
    const expiryOf = (key) => redis.command('PEXPIRETIME', key);
    const last = Math.max(...(await Promise.all((await redis.keys()).map(expiryOf))));
    expect((await expiryOf(MARKER)) - last).toSatisfy((ms) => ms > -10 && ms < 10_000);
  });
});

describe('the setup of Redis', () => {
  const start = (...config) => startRedis({ config, until: onTestFinished });
  const withoutInfo = 'user default on nopass ~* &* +@all -info';

  test.each([
    [['maxmemory 50mb', 'maxmemory-policy volatile-lru'], /maxmemory-policy volatile-lru.*allowEviction/],
    [['maxmemory 50mb', 'maxmemory-policy allkeys-lfu', 'rename-command CONFIG ""'], /allkeys-lfu.*allowEviction/],
    [[withoutInfo], /\+info.*allowEviction/],
    [['rename-command INFO ""'], /INFO is not allowed.*allowEviction/],
  ])('%j is refused, unless allowEviction is set', async (config, cause) => {
    const own = await start(...config);
    await expectRefused(instance({ address: { url: own.url } }), cause);
    expect(await own.command('DBSIZE')).toBe(0);
    await expectServed(instance({ address: { url: own.url, allowEviction: true } }));
  });

  test.each(['maxmemory 50mb', 'maxmemory-policy allkeys-lru'])('%s alone evicts nothing', async (config) => {
    await expectServed(instance({ address: { url: (await start(config)).url } }));
  });

  test('is reported though an outage came first, and is accepted once it has been corrected', async () => {
    const own = await start('maxmemory 50mb', 'maxmemory-policy volatile-lru');
    await own.stop();
    const { wire, errors } = instance({ address: { url: own.url } });
    await expect(wire.open()).rejects.toThrow('not available');
    await own.start();
    await expect.poll(() => errors).toContainEqual(saying('session store.*volatile-lru'));
    await own.command('CONFIG', 'SET', 'maxmemory-policy', 'noeviction');
    await vi.waitFor(() => wire.open(), 20_000);
  });

  test.each([
    ['Sentinel', startSentinel],
    ['a Cluster', startRedisCluster],
  ])('with %s, it is that of the primary which has the keys', async (_where, startTopology) => {
    const { primary, options } = await startTopology();
    await expectServed(instance({ address: options }));
    await primary.command('CONFIG', 'SET', 'maxmemory', '50mb', 'maxmemory-policy', 'allkeys-lru');
    await expectRefused(instance({ address: options }), /allkeys-lru/);
  });

  test('cluster mode is refused behind url', async () => {
    const node = await start('cluster-enabled yes', `cluster-port ${await freePort()}`);
    await node.command('CLUSTER', 'ADDSLOTSRANGE', 0, 16_383);
    await expectRefused(instance({ address: { url: node.url, allowEviction: true } }), /cluster mode.*rootNodes/);
  });
});

test('cluster is refused on a node-redis without getNodeClientForKey, which 6.1 added', () => {
  let owner = createCluster({ rootNodes: [] });
  while (!Object.hasOwn(owner, 'getNodeClientForKey')) owner = Object.getPrototypeOf(owner);
  const method = Object.getOwnPropertyDescriptor(owner, 'getNodeClientForKey');
  delete owner.getNodeClientForKey;
  onTestFinished(() => void Object.defineProperty(owner, 'getNodeClientForKey', method));
  for (const store of [redisStore, redisTasks])
    expect(() => store({ cluster: { rootNodes: [{ url: redis.url }] } })).toThrow('6.1 or later');
});
