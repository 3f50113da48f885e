import { serve } from 'mcp-rx/node';
import { describe, expect, onTestFinished, test } from 'vitest';
import { gist, Wire } from '../http/wire.js';
import { current, handlersOn } from './handlers.js';
import { startRedis } from './redis-server.js';
import { dump } from './snapshot.js';

const redis = await startRedis({ config: ['appendonly no'] });

/** How often Redis has run each command, inside scripts too, apart from this test's own. */
async function commands() {
  const stats = [...String(await redis.command('INFO', 'commandstats')).matchAll(/cmdstat_(\S+):calls=(\d+)/g)];
  const own = /^(hello|client|config|info|keys|hget$)/;
  return Object.fromEntries(
    stats.filter(([, name]) => !own.test(name)).map(([, name, calls]) => [name, Number(calls)]),
  );
}

/** The script of an instance's beat, which runs each second whatever the load. */
const COMMANDS_IN_A_BEAT = 15;

async function onSocket(handler) {
  const { url, close } = await serve(handler, { port: 0 });
  onTestFinished(() => close());
  return new Wire(fetch, url);
}

describe.each([
  ['in process', (handler) => new Wire(handler)],
  ['on a socket', onSocket],
])('%s', (_where, wireTo) => {
  // With 50 ms, each progress event has a script to itself, which is the worst case.
  test.each([
    ['ends at once', 'echo', { text: 'a' }, 8],
    ['waits 5 ms', 'slow', { ms: 5 }, 30],
    ['also sends 5 progress events', 'slow', { ms: 5, steps: 5 }, 71],
    ['sends them far apart', 'slow', { ms: 50, steps: 5 }, 71],
  ])('a call that %s costs Redis few commands', async (_name, tool, args, most) => {
    const session = await (await wireTo(handlersOn(redis.url, { builds: [current] }).handlers[0])).open();
    const call = async (id) => expect((await (await session.call(id, tool, args)).last()).result).toBeDefined();
    await call('first');
    await redis.command('CONFIG', 'RESETSTAT');
    const calls = 20;
    for (let id = 0; id < calls; id++) await call(id);
    const counts = await commands();
    const total = Object.values(counts).reduce((sum, count) => sum + count);
    const beats = counts.zrangebyscore ?? 0;
    // Each beat ends with a PING. One of them may belong to a beat whose script ran before the reset.
    const pings = Math.min(counts.ping ?? 0, beats + 1);
    const each = (total - COMMANDS_IN_A_BEAT * beats - pings - (counts.eval ?? 0)) / calls;
    expect(each, JSON.stringify(counts)).toBeLessThanOrEqual(most);
    expect(each).toBeGreaterThan(5);
  });
});

test('300 announcements reach 999 GET streams whole, and other requests are served meanwhile', async () => {
  const { wire, server, errors, events } = handlersOn(redis.url, { builds: [current] });
  const streams = await Promise.all(Array.from({ length: 999 }, async () => (await wire.open()).get()));
  const other = await wire.open();
  const numbers = Array.from({ length: 300 }, (_, n) => n);
  const statuses = [];
  let reading = true;
  const pings = (async () => {
    while (reading) statuses.push(await other.ping());
  })();

  for (const data of numbers) server.notify('notifications/message', { level: 'info', data });
  const heard = await Promise.all(
    streams.map(async (stream) => {
      while (!stream.events.at(-1)?.data.includes('"data":299')) await stream.read();
      return stream.events
        .splice(0)
        .flatMap(({ data }) => (data ? gist(JSON.parse(data)) : []))
        .join();
    }),
  );
  reading = false;
  await pings;
  expect(new Set(heard)).toEqual(new Set([numbers.join()]));
  expect([new Set(statuses), errors]).toEqual([new Set([200]), []]);
  expect(statuses.length).toBeGreaterThan(10);
  expect(events.filter(({ type }) => type !== 'session-opened')).toEqual([]);
}, 180_000);

describe('limits.resumeBytes bounds the logs of all sessions together', () => {
  const resumeBytes = 100_000;
  const limits = { resumeBytes };
  const sessionsOn = (wire) => Promise.all(Array.from({ length: 30 }, () => wire.open()));
  const logBytes = async (prefix) =>
    Object.values(await dump(redis, prefix))
      .flatMap(({ type, value }) => (type === 'stream' ? value : []))
      .reduce((sum, [, fields]) => sum + fields.join('').length, 0);

  test('the oldest results that clients have read go first, and nothing is lost', async () => {
    const { wire, prefix, events, signal, told } = handlersOn(redis.url, { builds: [current], limits });
    const away = await wire.open();
    const unread = await away.call(1, 'wait', { hangUp: true });
    await unread.rest();
    signal('go');
    await expect.poll(() => told).toContain('finished go');

    const calls = [];
    for (const session of await sessionsOn(wire)) {
      const call = await session.call(1, 'slow', { bytes: 20_000 });
      await call.rest();
      calls.push(() => session.get(call.events[0].id).then((resumed) => resumed.last()));
    }
    await expect.poll(() => logBytes(prefix)).toBeLessThan(resumeBytes);
    expect((await calls.at(-1)()).result.content[0].text).toHaveLength(20_000);
    expect((await calls[0]()).error.message).toContain('no longer held');
    expect(await (await away.get(unread.lastId)).last()).toMatchObject({ result: { content: [{ text: 'go' }] } });
    expect(events.filter(({ type }) => type === 'dropped')).toEqual([]);
  });

  test('then go results that nobody has fetched, which is reported, while an open question stays', async () => {
    const { wire, prefix, events, signal, told } = handlersOn(redis.url, { builds: [current], limits });
    const asked = await wire.open();
    const asking = await asked.call(1, 'ask');
    await asking.next();
    await asking.hangUp();

    const until = 'x'.repeat(20_000);
    for (const session of await sessionsOn(wire)) await (await session.call(1, 'wait', { until, hangUp: true })).rest();
    signal(until);
    await expect.poll(() => told.filter((line) => line.startsWith('finished')).length).toBe(30);
    const dropped = () => events.filter(({ reason }) => reason === 'resumeBytes').length;
    await expect.poll(dropped).toBeGreaterThanOrEqual(25);
    await expect.poll(() => logBytes(prefix)).toBeLessThan(resumeBytes);
    expect(await logBytes(prefix)).toBeGreaterThan(resumeBytes / 2);

    const resumed = await asked.get(asking.lastId);
    await asked.answer(await resumed.next());
    expect(await resumed.gists()).toEqual([2, 'file:///answered']);
  });

  test('and so do answers and cancellations that no call takes', async () => {
    const { wire, prefix } = handlersOn(redis.url, { builds: [current], limits });
    const text = 'x'.repeat(10_000);
    for (const session of await sessionsOn(wire)) {
      await session.cancel(text);
      await session.answer({ id: 'q0123456789ab-1' }, { text });
    }
    // The id of a cancellation is there twice, and counts once.
    await expect.poll(() => logBytes(prefix)).toBeLessThan(2 * resumeBytes);
  });
});
