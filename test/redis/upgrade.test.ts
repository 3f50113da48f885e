import { randomUUID } from 'node:crypto';
import { redisTasks } from 'mcp-rx/redis';
import { describe, expect, test } from 'vitest';
import { callOf, gist, request } from '../http/wire.js';
import { accept, form } from '../server/questions.js';
import { text } from '../server/serving.js';
import { taskServer } from '../tasks/serving.js';
import { auth, current, handlersOn } from './handlers.js';
import { startRedis } from './redis-server.js';
import { buildReleased } from './released.js';
import { watchesOf } from './workshop.js';

const redis = await startRedis();
const [first, second] = [await buildReleased('0.1.0'), await buildReleased('0.2.0')];
const say = (data, level = 'info') => ['notifications/message', { level, data }];

// As in a rolling deploy, or its rollback: whatever begins `here` goes on `there`.
describe.each([
  ['0.1.0', 'this release', [first, current]],
  ['this release', '0.1.0', [current, first]],
  ['0.2.0', 'this release', [second, current]],
  ['this release', '0.2.0', [current, second]],
])('from %s to %s, on one Redis', (_from, _to, builds) => {
  async function opened(options) {
    const parts = handlersOn(redis.url, { builds, auth, ...options });
    const session = await parts.at(0).with({ authorization: 'Bearer ann' }).open();
    return { ...parts, here: parts.at(0, session), there: parts.at(1, session) };
  }

  test('a session keeps its subject and log level, counts against the cap, and can be deleted', async () => {
    const { at, here, there, prefix, told, errors } = await opened({ maxSessions: 1 });
    await (await here.post(request(1, 'logging/setLevel', { level: 'error' }))).rest();
    expect(await (await there.call(2, 'logs')).gists()).toEqual(['error', 'logged']);
    expect(await there.with({ authorization: 'Bearer bob' }).ping()).toBe(404);
    await expect(at(1).with({ authorization: 'Bearer bob' }).open()).rejects.toThrow('maxSessions');

    const call = await here.call(3, 'wait');
    await call.next();
    // An earlier release reports "expired" if its write of the call races with the deletion.
    await expect
      .poll(() => redis.command('HVALS', `${prefix}v1:calls:${here.sessionId}`).then(String))
      .toContain('"3"');
    expect((await there.delete()).status).toBe(204);
    expect(await call.last()).toMatchObject({ error: { message: expect.stringContaining('deleted') } });
    expect([await here.ping(), told.at(-1), errors]).toEqual([404, 'aborted go', []]);
  });

  test('a stream resumes while its call runs, after it has ended, and after any event', async () => {
    const { here, there, signal, told } = await opened();
    const [running, away] = [await here.call(1, 'wait'), await here.call(2, 'wait', { until: 'away', hangUp: true })];
    await Promise.all([running.next(), away.rest()]);
    const resumed = await there.get(running.lastId);
    expect(await running.gists()).toEqual([]);
    for (const name of ['go', 'away']) signal(name);
    expect(await resumed.gists()).toEqual([2, 'nearly', 'go']);
    await expect.poll(() => told).toContain('finished away');
    expect(await (await there.get(away.lastId)).gists()).toEqual(
      [1, 2, 'nearly', 'away'].slice(away.events.length - 1),
    );
    const progress = resumed.events.find(({ data }) => data);
    for (const side of [here, there]) expect(await (await side.get(progress.id)).gists()).toEqual(['nearly', 'go']);
  });

  test('a question is shown again and answered, and a call is cancelled', async () => {
    const { here, there, told } = await opened();
    const call = await here.call(1, 'ask');
    await call.next();
    const resumed = await there.get(call.lastId);
    await there.answer(await resumed.next());
    expect(await resumed.gists()).toEqual([2, 'file:///answered']);

    const cancelled = await here.call(2, 'wait');
    await cancelled.next();
    await there.cancel(2);
    expect([await cancelled.gists(), told.at(-1)]).toEqual([[], 'aborted go']);
  });

  test('in json mode a question goes to the GET stream there', async () => {
    const { here, there } = await opened({ json: true });
    const [stream, call] = [await there.get(), here.call(1, 'ask')];
    await there.answer(await stream.next().then(() => stream.next()));
    expect(await (await call).gists()).toEqual(['file:///answered']);
  });

  test('announcements reach GET streams and listens, once and in order, also over a resumption', async () => {
    const { at, here, there, servers } = await opened();
    const listens = [0, 1].map((index) => at(index).with({ authorization: 'Bearer ann' }));
    const listening = await Promise.all(
      listens.map((wire) => wire.listen(1, { resourceSubscriptions: ['note://a', 'note://b'] })),
    );
    await Promise.all(listening.map((listen) => listen.next()));
    for (const uri of ['note://a', 'note://b']) {
      servers[0].notify('notifications/resources/updated', { uri });
      for (const listen of listening) expect((await listen.next()).params.uri).toBe(uri);
    }

    const first = await here.get();
    for (const word of ['a', 'b']) servers[1].notify(...say(word));
    expect(gist(await first.next())).toBe('a');
    const resumed = await there.get(first.lastId);
    servers[0].notify(...say('not hers'), { subject: 'bob' });
    servers[0].notify(...say('c'), { subject: 'ann' });
    expect([await resumed.next(), await resumed.next()].map(gist)).toEqual(['b', 'c']);
  });

  test('a subscription moves with the GET stream', async () => {
    const { here, there, signal, told } = await opened();
    await (await here.post(request(1, 'resources/subscribe', { uri: 'note://a' }))).rest();
    const stream = await there.get();
    await expect.poll(() => told).toEqual(['watch a', 'watch a', 'unwatch a']);
    signal('change a');
    expect([(await stream.next()).params.uri, watchesOf(told, 'a')]).toEqual(['note://a', 1]);
  });

  test('a call that a closing instance cuts short ends in its error', async () => {
    const { here, there, handlers } = await opened();
    const call = await here.call(1, 'wait', { hangUp: true });
    await call.rest();
    await handlers[0].close();
    expect((await (await there.get(call.lastId)).last()).error.message).toContain('shut down');
  });

  test('the rounds of 2026-07-28 go back and forth, with their answers and what they remember', async () => {
    const { at, told } = await opened();
    const call = callOf(1, 'interview');
    let result;
    for (const [round, name] of [undefined, 'Ann', 'Lee'].entries()) {
      const [key] = Object.keys(result?.inputRequests ?? {});
      const answered = result && {
        requestState: result.requestState,
        inputResponses: { [key]: { action: 'accept', content: { name } } },
      };
      const wire = at(round).with({ authorization: 'Bearer ann' });
      ({ result } = await (await wire.alone({ ...call, params: { ...call.params, ...answered } })).last());
    }
    expect([result.content[0].text, told]).toEqual(['ticket 7: Ann Lee', ['drew a ticket']]);
  });

  test('each counts the bytes of a log as the other does, so that neither outgrows its size', async () => {
    const { here, there, prefix } = await opened({ limits: { unreadBytes: 2000 } });
    for (let id = 0; id < 30; id++) await (await [here, there][id % 2].call(id, 'slow', { ms: 1, bytes: 100 })).rest();
    const key = (name) => `${prefix}v1:${name}:${here.sessionId}`;
    const weigh = async () => {
      const entries = await redis.command('XRANGE', key('sent'), '-', '+');
      const bytes = entries.reduce((sum, [, fields]) => sum + fields.at(-1).length + 64, 0);
      return {
        small: bytes > 0 && bytes <= 2000,
        miscounted: (await redis.command('HGET', key('session'), 'bytes:sent')) - bytes,
      };
    };
    await expect.poll(weigh).toEqual({ small: true, miscounted: 0 });
  });
});

test.each([
  ['0.2.0', 'this release', [second, { redisTasks, taskServer }]],
  ['this release', '0.2.0', [{ redisTasks, taskServer }, second]],
])('a task moves from %s to %s, and reports the expiry that it has in Redis', async (_from, _to, builds) => {
  const [prefix, steps] = [`${randomUUID()}:`, []];
  const run = async (_args, { remember, mcp }) => {
    await remember('step', () => steps.push('step'));
    return (await mcp.elicit(form())).content.name;
  };
  const [here, there] = builds.map(({ redisTasks, taskServer }) =>
    taskServer(run, { store: redisTasks({ url: redis.url, prefix }), detach: { attempts: 2 } }),
  );
  const { taskId, inputRequests } = await there.until((await here.call()).taskId, { status: 'input_required' });
  await here.server.close();
  await there.request('tasks/update', { taskId, inputResponses: { [Object.keys(inputRequests)[0]]: accept('Bo') } });
  const { createdAt, ttlMs } = await there.until(taskId, { result: text('Bo') });
  const expiry = await redis.command('PEXPIRETIME', `${prefix}tasks:v1:task:${taskId}`);
  expect(Math.abs(Date.parse(createdAt) + ttlMs - expiry)).toBeLessThan(100);
  expect([steps, here.errors, there.errors]).toEqual([['step'], [], []]);
});
