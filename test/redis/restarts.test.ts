import { expect, test } from 'vitest';
import { officialClient, startCluster } from './cluster.js';
import { startRedis } from './redis-server.js';
import { watchesOf } from './workshop.js';

const redis = await startRedis();

test('a rolling restart of three instances, under 200 busy sessions, loses no session and no accepted call', async () => {
  const { url, told, start, stop } = await startCluster(redis.url);
  const clients = await Promise.all(Array.from({ length: 200 }, () => officialClient(url)));
  const [finished, failures, calls] = [new Set(), [], clients.map(() => 0)];
  let busy = true;
  const work = clients.map(async ({ call }, session) => {
    for (let n = 0; busy; calls[session] = ++n) {
      const name = `${session}.${n}`;
      // Long enough to leave this process, which is the proxy too, the time to accept new connections.
      const ms = 1000 + ((session * 37 + n * 101) % 1000);
      const result = await call('job', { name, ms }, { timeout: 120_000 }).catch((error) => error);
      if (result === `${name} file:///root`) finished.add(name);
      else failures.push({ name, result });
    }
  });

  const everySessionGoesOn = () => {
    const before = [...calls];
    return expect.poll(() => calls.every((n, session) => n > before[session] + 1), { timeout: 150_000 }).toBe(true);
  };
  await everySessionGoesOn();
  for (const index of [0, 1, 2]) {
    expect(await stop(index, 'SIGTERM')).toBe(0);
    await start(index);
    await everySessionGoesOn();
  }
  busy = false;
  await Promise.all(work);

  expect(failures).toEqual([]);
  const started = told.filter((line) => line.startsWith('started ')).map((line) => line.split(' ')[1]);
  expect(started.toSorted()).toEqual([...finished].toSorted());
  expect(told.filter((line) => line.startsWith('error'))).toEqual([]);

  await clients[0].call('notify', { params: { level: 'info', data: 'all there' } });
  await expect.poll(() => clients.filter(({ heard }) => heard.join() === 'all there').length).toBe(200);
}, 300_000);

test("after kill -9 of a call's instance, its client gets an error within 15 s, and its session goes on", async () => {
  const { url, wire, prefix, told, tellers, stop } = await startCluster(redis.url);
  const { call, transport } = await officialClient(url);
  let lastId;
  const onresumptiontoken = (id) => (lastId ??= id);
  const progress = [];
  const doomed = call(
    'wait',
    {},
    { onprogress: (event) => progress.push(event), onresumptiontoken, timeout: 15_000 },
  ).catch((error) => error);
  await expect.poll(() => progress.length * told.length).toBe(1);
  // Progress can reach the client before Redis lists the call. An unlisted call counts as lost only after a delay.
  await expect.poll(() => redis.keys(`${prefix}v1:calls:`)).toHaveLength(1);
  await stop(tellers.get('waiting go'), 'SIGKILL');
  expect(await doomed).toMatchObject({ code: -32603, message: expect.stringContaining('has stopped') });
  for (let round = 0; round < 3; round++) expect(await call('form')).toBe('Ann');
  // A client that only polls is told at once: the error is there with the head.
  const polled = await wire.with({ 'mcp-session-id': transport.sessionId }).get(lastId);
  await polled.read();
  expect(polled.events.at(-1).data).toContain('has stopped');
});

test.each(['SIGTERM', 'SIGKILL'])('a subscription outlives the instance that watched for it (%s)', async (signal) => {
  const cluster = await startCluster(redis.url);
  const { told, tellers } = cluster;
  const { client, heard } = await officialClient(cluster.url);
  await client.subscribeResource({ uri: 'note://a' });
  cluster.signal('change a');
  await expect.poll(() => heard.length > 0 && watchesOf(told, 'a')).toBe(1);

  const watcher = tellers.get('watch a');
  await cluster.stop(watcher, signal);
  await expect.poll(() => tellers.get('watch a')).not.toBe(watcher);
  heard.length = 0;
  cluster.signal('change a');
  await expect.poll(() => heard).toEqual(['note://a']);
});

test('across a restart of Redis, sessions and calls go on, and no request gets 404', async () => {
  const { url, wire, told, signal } = await startCluster(redis.url);
  const { call, heard, transport } = await officialClient(url);
  const running = call('wait', { until: 'after' });
  const session = wire.with({ 'mcp-session-id': transport.sessionId });
  await call('notify', { params: { level: 'info', data: 'before' } });
  await expect.poll(() => [told, heard]).toEqual([['waiting after'], ['before']]);
  const statuses = [];
  let asking = true;
  const pings = (async () => {
    while (asking) statuses.push(await session.ping());
  })();

  await expect.poll(() => statuses).toContain(200);
  await redis.stop();
  await expect.poll(() => statuses.at(-1)).toBe(503);
  await redis.start();
  await expect.poll(() => statuses.slice(-3)).toEqual([200, 200, 200]);
  asking = false;
  await pings;
  expect(new Set(statuses)).toEqual(new Set([200, 503]));

  expect(await call('form')).toBe('Ann');
  await call('notify', { params: { level: 'info', data: 'back' } });
  await expect.poll(() => heard).toEqual(['before', 'back']);
  signal('after');
  expect(await running).toBe('after');
});

test('maxSessions is exact over all processes, and once the sessions have expired no key is left', async () => {
  const { wire, prefix } = await startCluster(redis.url, { maxSessions: 25, sessionTtlMs: 8000 });
  const outcomes = await Promise.allSettled(Array.from({ length: 150 }, () => wire.open()));
  const sessions = outcomes.flatMap(({ value }) => value ?? []);
  expect(sessions).toHaveLength(25);
  expect(outcomes.filter(({ reason }) => reason?.message.includes('maxSessions'))).toHaveLength(125);

  const [session] = sessions;
  await (
    await session.post({ jsonrpc: '2.0', id: 1, method: 'resources/subscribe', params: { uri: 'note://a' } })
  ).rest();
  await (await session.call(2, 'notify', { params: { level: 'info', data: 'news' } })).rest();
  await (await session.get()).next();
  const abandoned = await session.call(3, 'ask');
  await abandoned.next();
  await abandoned.hangUp();
  expect((await redis.keys(prefix)).length).toBeGreaterThan(30);
  await expect.poll(() => redis.keys(prefix)).toEqual([]);
});
