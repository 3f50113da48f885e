import { execFile } from 'node:child_process';
import { readFile } from 'node:fs/promises';
import { connect, createServer } from 'node:net';
import { setImmediate as nextTurn, setTimeout as sleep } from 'node:timers/promises';
import { promisify } from 'node:util';
import { mcpHttpHandler, McpServer, tool } from 'mcp-rx';
import { redisStore } from 'mcp-rx/redis';
import { firstValueFrom, Subject } from 'rxjs';
import { expect, onTestFinished, test } from 'vitest';
import { callOf, gist, initializeOf, Wire } from '../http/wire.js';
import { handlersOn } from './handlers.js';
import { listening } from '../node/sockets.js';
import { freePort, startRedis } from './redis-server.js';
import { STATE_SECRET } from './workshop.js';

const redis = await startRedis();
/** Leases run out by Redis's own clock, so only real time will do. */
const LONGER_THAN_A_LEASE_MS = 10_000;
const subscribers = async () => String(await redis.command('CLIENT', 'LIST')).match(/ sub=1 /g)?.length ?? 0;
const OUTAGES = [
  { name: 'is down', begin: () => redis.stop(), end: () => redis.start() },
  { name: 'hangs', begin: () => redis.hang(), end: () => redis.thaw() },
];

test.each(OUTAGES)(
  'while Redis $name, requests get 503, and afterwards all that was under way arrives once',
  async ({ begin, end }) => {
    const { at, wire, signal, server, errors } = handlersOn(redis.url);
    const session = await wire.open();
    const [direct, cut, slow] = await Promise.all(
      ['go', 'go', 'later'].map((until, id) => at(0, session).call(id, 'wait', { until })),
    );
    await Promise.all([direct, cut, slow].map((call) => call.next()));
    const [resumed, resumedSlow, stream] = await Promise.all(
      [cut.lastId, slow.lastId, undefined].map((id) => at(1, session).get(id)),
    );

    await begin();
    signal('go');
    server.notify('notifications/tools/list_changed');
    expect(await direct.gists()).toEqual([2, 'nearly', 'go']);
    for (const reply of await Promise.all([session.call(5, 'echo'), session.delete(), wire.post(initializeOf())])) {
      expect(await reply.refusal()).toMatchObject({ status: 503, message: expect.stringContaining('store') });
      expect(reply.headers['retry-after']).toBe('1');
    }
    await sleep(LONGER_THAN_A_LEASE_MS);
    expect(await (await wire.alone(callOf(1, 'echo', { text: 'needs none' }))).gists()).toEqual(['needs none']);
    expect(errors.map(({ message }) => message)).toContainEqual(
      expect.stringContaining('The session store at 127.0.0.1'),
    );
    expect(errors.length).toBeLessThanOrEqual(3);
    await end();

    expect(await resumed.gists()).toEqual([2, 'nearly', 'go']);
    expect(gist(await stream.next())).toBe('notifications/tools/list_changed');
    signal('later');
    expect(await resumedSlow.gists()).toEqual([2, 'nearly', 'later']);
    await expect.poll(() => session.ping()).toBe(200);
  },
);

test('close() resolves while Redis hangs', async () => {
  const { wire, handlers } = handlersOn(redis.url);
  const call = await (await wire.open()).call(1, 'wait');
  await call.next();
  redis.hang();
  onTestFinished(() => redis.thaw());
  await Promise.all(handlers.map((handler) => handler.close({ graceMs: 0 })));
  expect(await call.gists()).toEqual(['error -32603']);
});

test('a Redis that hangs keeps no process alive', async () => {
  const program = `
    import { mcpHttpHandler, McpServer } from 'mcp-rx';
    import { redisStore } from 'mcp-rx/redis';
    const handler = mcpHttpHandler(new McpServer({ stateSecret: '${STATE_SECRET}', onError() {} }), { store: redisStore({ url: '${redis.url}' }) });
    console.log(String((await handler(new Request('http://localhost', { method: 'DELETE', headers: { 'mcp-session-id': 'a' } }))).status));`;
  redis.hang();
  onTestFinished(() => redis.thaw());
  const args = ['--import', 'tsx', '--input-type=module', '--eval', program];
  expect((await promisify(execFile)(process.execPath, args, { timeout: 50_000 })).stdout.trim()).toBe('503');
});

test('close() leaves the session, and the end of its calls, to the other instances', async () => {
  const { at, wire, handlers, events } = handlersOn(redis.url);
  const session = await wire.open();
  const [call, stream] = [await at(0, session).call(1, 'wait', { hangUp: true }), await at(0, session).get()];
  await call.rest();
  await handlers[0].close();
  expect(await stream.gists()).toEqual([]);
  expect((await at(1, session).get(stream.lastId)).status).toBe(200);
  expect(await (await at(2, session).get(call.lastId)).last()).toMatchObject({
    id: 1,
    error: { message: expect.stringContaining('shut down') },
  });
  expect(await at(0, session).ping()).toBe(200);
  expect(events.filter(({ type }) => type === 'session-closed')).toEqual([]);
});

test('nothing that was under way at close() connects again, and the next use does', async () => {
  const { at, wire, handlers, server } = handlersOn(redis.url);
  for (let turns = 0; turns < 8; turns++) {
    const session = await wire.open();
    const call = await at(0, session).call(1, 'wait');
    await call.next();
    const [resumed, stream] = [await at(1, session).get(call.lastId), await at(2, session).get()];
    server.notify('notifications/news');
    for (let turn = 0; turn < turns; turn++) await nextTurn();
    await Promise.all(handlers.map((handler) => handler.close({ graceMs: 0 })));
    await Promise.all([call, resumed, stream].map((reply) => reply.rest()));
    await sleep(100);
    await expect.poll(subscribers).toBe(0);
  }

  const stream = await at(0, await at(0).open()).get();
  server.notify('notifications/afterwards');
  expect(gist(await stream.next())).toBe('notifications/afterwards');
});

test('close() ends a call that waits for its tool list, and the next call can be answered on another instance', async () => {
  const list$ = new Subject();
  const ask = tool({ name: 'ask', run: async (_args, { mcp }) => (await mcp.listRoots()).roots[0].uri });
  const { at, wire, prefix } = handlersOn(redis.url);
  const server = new McpServer({ tools: () => firstValueFrom(list$), stateSecret: STATE_SECRET });
  const handler = mcpHttpHandler(server, { store: redisStore({ url: redis.url, prefix }) });
  onTestFinished(() => handler.close({ graceMs: 0 }));
  const session = await wire.open();

  const closing = new Wire(handler, session.url, session.headers);
  const cut = closing.call(1, 'ask');
  await expect.poll(() => list$.observed).toBe(true);
  await handler.close({ graceMs: 0 });
  expect((await (await cut).last()).error.message).toContain('shut down');

  list$.next([]);
  const replied = closing.call(2, 'ask');
  await expect.poll(() => list$.observed).toBe(true);
  list$.next([ask]);
  const call = await replied;
  await at(0, session).answer(await call.next());
  expect(await call.gists()).toEqual(['file:///answered']);
});

test('a Redis that has forgotten the scripts, or cut the connections, costs no session', async () => {
  const { wire } = handlersOn(redis.url);
  const session = await wire.open();
  const call = await session.call(1, 'ask');
  const question = await call.next().then(() => call.next());
  await redis.command('SCRIPT', 'FLUSH');
  expect(await session.ping()).toBe(200);
  await redis.command('CLIENT', 'KILL', 'TYPE', 'pubsub');
  await expect.poll(async () => (await session.answer(question)).status).toBe(202);
  expect(await call.gists()).toEqual([2, 'file:///answered']);
});

test('a session that is gone long before its TTL counts as deleted, even without a pub/sub message', async () => {
  const { at, wire, prefix } = handlersOn(redis.url);
  const session = await wire.open();
  const call = await at(0, session).call(1, 'wait');
  await call.next();
  const resumed = await at(1, session).get(call.lastId);
  await redis.command('DEL', ...(await redis.keys(`${prefix}v1:session:`)));
  expect((await resumed.last()).error.message).toContain('deleted');
});

test('what Redis stored, but could not confirm, is delivered once', async () => {
  const unconfirmed = new Set(['announced', 'nearly']);
  const relay = createServer((client) => {
    const upstream = connect(Number(new URL(redis.url).port), '127.0.0.1');
    let cut = false;
    client.on('data', (bytes) => {
      cut ||= [...unconfirmed].some((word) => bytes.includes(word) && unconfirmed.delete(word));
      upstream.write(bytes);
    });
    upstream.on('data', (bytes) => (cut ? client.destroy() : client.write(bytes)));
    for (const socket of [client, upstream]) socket.on('error', () => undefined);
    client.on('close', () => upstream.destroy());
  });
  const { at, wire, server, signal } = handlersOn(`redis://${new URL(await listening(relay)).host}`, { json: true });
  const session = await wire.open();
  const stream = await at(1, session).get();
  const say = (data) => server.notify('notifications/message', { level: 'info', data });
  say('first'); // From here on Redis has the scripts.
  const call = at(0, session).call(1, 'wait');
  await stream.next().then(() => stream.next());

  say('announced');
  expect(gist(await stream.next())).toBe('announced');
  signal('go');
  await call;
  expect([await stream.next(), await stream.next()].map(gist)).toEqual([2, 'nearly']);
  await expect.poll(subscribers).toBe(3);
  say('last');
  expect([gist(await stream.next()), unconfirmed.size]).toEqual(['last', 0]);
});

test('the ACL rules of the docs are enough', async () => {
  const [, rules] = /^ACL SETUSER (.*)$/m.exec(await readFile('docs/redis.md', 'utf8'));
  await redis.command('ACL', 'SETUSER', ...rules.split(' '));
  const { wire, server, errors } = handlersOn(redis.url.replace('//', '//mcp:password@'), { prefix: 'mcp-rx:' });
  const session = await wire.open();
  const [call, stream] = [await session.call(1, 'ask'), await session.get()];
  await session.answer(await call.next().then(() => call.next()));
  server.notify('notifications/news');
  expect([await call.gists(), gist(await stream.next())]).toEqual([[2, 'file:///answered'], 'notifications/news']);
  expect([(await session.delete()).status, errors]).toEqual([204, []]);
});

test('a Redis that is out of memory gives 503, and says why once', async () => {
  const { at, errors } = handlersOn(redis.url);
  await redis.command('CONFIG', 'SET', 'maxmemory', 1);
  onTestFinished(() => redis.command('CONFIG', 'SET', 'maxmemory', 0));
  for (let round = 0; round < 3; round++) {
    expect((await at(0).post(initializeOf())).status).toBe(503);
    expect(await at(0).with({ 'mcp-session-id': 'unknown' }).ping()).toBe(404);
  }
  expect(errors).toMatchObject([{ message: expect.stringContaining('OOM') }]);
});

test.each([
  ['a wrong password', () => redis.url.replace('//', '//nobody:hunter2@'), 'WRONGPASS'],
  ['a port where nothing listens', async () => `redis://:hunter2@127.0.0.1:${await freePort()}`, 'ECONNREFUSED'],
])('%s gives 503, and an error that names the cause and not the password', async (_name, url, cause) => {
  const { at, errors } = handlersOn(await url());
  for (let round = 0; round < 3; round++) expect((await at(0).post(initializeOf())).status).toBe(503);
  expect(errors).toHaveLength(1);
  expect(errors[0].message).toContain(cause);
  expect(errors[0].message).not.toContain('hunter2');
});

test('a bad option throws at construction, and never shows the URL', () => {
  for (const options of [
    'redis://:hunter2@host',
    { url: 'http://:hunter2@host' },
    { url: 'redis://:hunter2@host/db' },
    {},
  ]) {
    expect(() => redisStore(options)).toThrow(/^redisStore: (?!.*hunter2).*url/);
  }
  expect(() => redisStore({ url: redis.url, prefx: 'a' })).toThrow('no option "prefx"');
  const store = redisStore({ url: redis.url });
  expect(() => mcpHttpHandler(new McpServer(), { store })).toThrow('stateSecret');
  expect(() => mcpHttpHandler(new McpServer({ stateSecret: STATE_SECRET }), { store, stateless: true })).toThrow(
    'stateless',
  );
});
