import { randomUUID } from 'node:crypto';
import { readFile, writeFile } from 'node:fs/promises';
import { setTimeout as sleep } from 'node:timers/promises';
import { McpServer, mcpHttpHandler } from 'mcp-rx';
import { approve } from 'mcp-rx/operators';
import { redisTasks } from 'mcp-rx/redis';
import { mcpTasks } from 'mcp-rx/tasks';
import { NEVER, takeUntil } from 'rxjs';
import { describe, expect, onTestFinished, test, vi } from 'vitest';
import { roundRobin } from '../../examples/redis/proxy.js';
import { expectScenarios } from '../conformance/suite.js';
import { TASK_SCENARIOS } from '../conformance/tasks-fixture.js';
import { accept, form } from '../server/questions.js';
import { text } from '../server/serving.js';
import { taskContract } from '../tasks/contract.js';
import { gate, STATE_SECRET, taskServer } from '../tasks/serving.js';
import { freePort, startRedis } from './redis-server.js';
import { startInstances } from './tasks-instances.js';
import { startManagedPair, startRedisCluster } from './topologies.js';

const redis = await startRedis();
const sampleFile = new URL('tasks-format-v1.json', import.meta.url);
const storeAt = (prefix, options = { url: redis.url }) => redisTasks({ ...options, prefix });
const ADA = {
  auth: { subject: 'ada', scopes: ['reports'], token: 'secret-token' },
  headers: { cookie: 'secret-cookie' },
};
const answering = ({ inputRequests }, answer) =>
  Object.fromEntries(Object.keys(inputRequests).map((key) => [key, answer]));

describe('on Redis', () => taskContract(() => storeAt(`${randomUUID()}:`)));

test(
  'three processes behind a round-robin proxy pass the official suite’s task scenarios',
  { timeout: 180_000 },
  async () => {
    const proxy = await roundRobin((await startInstances(redis.url)).urls, 0);
    onTestFinished(() => proxy.close().closeAllConnections());
    await expectScenarios(`http://127.0.0.1:${proxy.address().port}/mcp`, '2026-07-28', TASK_SCENARIOS);
  },
);

/** An instance whose tool is approved, takes a step, asks twice, and takes another. `steps` has those that it ran. */
function reporting(store) {
  const steps = [];
  const run = async ({ topic }, { remember, mcp, auth }) => {
    const first = await remember('first', () => (steps.push('first'), `secret-${topic}`));
    const names = [(await mcp.elicit(form('a'))).content.name, (await mcp.elicit(form('b'))).content.name];
    await remember('second', () => steps.push('second'));
    return [first, ...names, auth.subject, auth.token].join();
  };
  return { steps, ...taskServer(run, { store, scopes: ['reports'], detach: { attempts: 2 }, outside: [approve()] }) };
}

/** Takes a task to its second question. */
async function begin({ call, until, request }) {
  const round = await call({ topic: 'sales' }, ADA);
  const inputResponses = answering(round, { action: 'accept' });
  const { taskId } = await call({ topic: 'sales' }, ADA, { requestState: round.requestState, inputResponses });
  const asked = await until(taskId, { status: 'input_required' }, ADA);
  await request('tasks/update', { taskId, inputResponses: answering(asked, accept('Ann')) }, ADA);
  return until(taskId, { status: 'input_required' }, ADA);
}

async function finish({ request, until, steps }, asked) {
  await request('tasks/update', { taskId: asked.taskId, inputResponses: answering(asked, accept('Bo')) }, ADA);
  await until(asked.taskId, { status: 'completed', result: text('secret-sales,Ann,Bo,ada,') }, ADA);
  expect(steps).toEqual(['second']);
}

test.each([
  ['one primary', async () => undefined],
  ['a Cluster', async () => (await startRedisCluster()).options],
])('on %s a task is handed from instance to instance, and repeats no step and no question', async (_where, place) => {
  const [prefix, options] = [`{${randomUUID()}}:`, await place()];
  const [first, second] = [reporting(storeAt(prefix, options)), reporting(storeAt(prefix, options))];
  const asked = await begin(first);
  await first.server.close();
  await second.server.close();
  await finish(reporting(storeAt(prefix, options)), asked);
});

describe('a task that is handed over', () => {
  const asking = (prefix, message, options?) =>
    taskServer(async (_args, { mcp }) => (mcp.progress(1, 2, message), await mcp.elicit(form(message))).content.name, {
      store: storeAt(prefix),
      detach: { attempts: 2 },
      ...options,
    });
  async function handedOver() {
    const prefix = `${randomUUID()}:`;
    const { call, until, server } = asking(prefix, 'old');
    const asked = await until((await call()).taskId, { status: 'input_required' });
    await server.close();
    return { prefix, asked };
  }

  test('drops a question that its new run does not ask, and tells of no status that it had already', async () => {
    const { prefix, asked } = await handedOver();
    const { until, request, events } = asking(prefix, 'new');
    const onlyNew = expect.toSatisfy((all) => Object.values(all ?? {}).map(({ params }) => params.message) == 'new');
    const again = await until(asked.taskId, { inputRequests: onlyNew });
    await request('tasks/update', { taskId: asked.taskId, inputResponses: answering(again, accept('Bo')) });
    await until(asked.taskId, { result: text('Bo') });
    await expect.poll(() => events.map(({ status }) => status)).toEqual(['working', 'completed']);
  });

  test('ends if an operator outside cuts its call short on the way to detach', async () => {
    const { prefix, asked } = await handedOver();
    const cut = (source) => source.pipe(takeUntil(Promise.resolve()));
    await asking(prefix, 'old', { outside: [cut] }).until(asked.taskId, { status: 'failed' });
  });

  test('fails on an instance that lacks its tool', async () => {
    const { prefix, asked } = await handedOver();
    const error = { message: expect.stringContaining('Unknown tool') };
    await asking(prefix, 'old', { tools: [] }).until(asked.taskId, { status: 'failed', error });
  });
});

describe('an instance that lacks the secret with which another has sealed', () => {
  const NEXT = 'a secret that only one of the instances has';
  const named = expect.objectContaining({ message: expect.stringContaining('another stateSecret') });
  const ask = async (_args, { mcp }) => (await mcp.elicit(form('a'))).content.name;
  function instances(stateSecret) {
    const prefix = `${randomUUID()}:`;
    const instance = (more?) => taskServer(ask, { store: storeAt(prefix), detach: { attempts: 2 }, ...more });
    return { old: instance(), next: () => instance({ stateSecret }) };
  }

  test('a whole task tells its caller nothing of it, and onError why', async () => {
    const { old, next } = instances([NEXT, STATE_SECRET]);
    await expect(old.get((await next().call()).taskId)).rejects.toThrow('unknown');
    expect(old.errors).toEqual([named]);
  });

  test('a task that it claims loses no attempt', async () => {
    const prefix = `${randomUUID()}:`;
    const instance = (run, more?) => taskServer(run, { store: storeAt(prefix), detach: { attempts: 2 }, ...more });
    const first = instance(() => NEVER, { stateSecret: [NEXT, STATE_SECRET] });
    const { taskId } = await first.call();
    await first.server.close();
    const old = instance(() => NEVER);
    const key = `${prefix}tasks:v1:task:${taskId}`;
    await expect.poll(() => redis.command('HMGET', key, 'lease', 'handed')).toEqual(['3', '1']);
    expect(old.errors).toEqual([named]);
    await old.server.close();
    await instance(() => 'done', { stateSecret: NEXT }).until(taskId, { result: text('done') });
    expect(await redis.command('HGET', key, 'deaths')).toBe('0');
  });

  test('an answer tells onError, and after a handover the task goes on with that answer', async () => {
    const { old, next } = instances([NEXT, STATE_SECRET]);
    const { request, until } = next();
    const asked = await until((await old.call()).taskId, { status: 'input_required' });
    await request('tasks/update', { taskId: asked.taskId, inputResponses: answering(asked, accept('Bo')) });
    await expect.poll(() => old.errors).toContainEqual(named);
    await old.server.close();
    await until(asked.taskId, { result: text('Bo') });
  });

  test('a result gives an internal error, and tells onError why', async () => {
    const prefix = `${randomUUID()}:`;
    const instance = (run, more?) => taskServer(run, { store: storeAt(prefix), detach: { attempts: 2 }, ...more });
    const first = instance(() => NEVER);
    const { taskId } = await first.call();
    await first.server.close();
    await instance(() => 'done', { stateSecret: [NEXT, STATE_SECRET] }).until(taskId, { status: 'completed' });
    const old = instance(() => NEVER);
    await expect(old.get(taskId)).rejects.toMatchObject({ code: -32603 });
    expect(old.errors).toEqual([named]);
  });
});

test('after a failover, an instance that was left on the old primary finds a new task', async () => {
  const { options, primary, failOver } = await startManagedPair();
  const instance = () => taskServer(() => 'done', { store: storeAt('tasks:', options) });
  const idle = instance();
  await expect(idle.get(randomUUID())).rejects.toThrow('unknown');
  await failOver();
  await primary.command('REPLICAOF', '127.0.0.1', await freePort()); // It lags for good.
  const { taskId } = await instance().call();
  expect(await idle.get(taskId)).toMatchObject({ taskId });
});

test('another instance cancels a task, and its worker stops', async () => {
  const [prefix, started, stopped] = [`${randomUUID()}:`, gate(), gate()];
  const instance = () =>
    taskServer((_args, { defer }) => (defer(stopped.open), started.open(), NEVER), { store: storeAt(prefix) });
  const [first, second] = [instance(), instance()];
  const { taskId } = await first.call();
  await started.opened;
  await second.request('tasks/cancel', { taskId });
  await stopped.opened;
  expect(await redis.keys(prefix)).toEqual(
    ['index', 'queue', `task:${taskId}`].map((key) => `${prefix}tasks:v1:${key}`),
  );
});

test('a task that another instance has taken over starts no further step here, and is stopped', async () => {
  const [prefix, taken, stopped, step] = [`${randomUUID()}:`, gate(), gate(), vi.fn()];
  const run = async (_args, { defer, remember }) => (defer(stopped.open), await taken.opened, remember('step', step));
  const { call, get, events } = taskServer(run, { store: storeAt(prefix) });
  const { taskId } = await call();
  await redis.command('HINCRBY', `${prefix}tasks:v1:task:${taskId}`, 'lease', 1);
  taken.open();
  await stopped.opened;
  expect(step).not.toHaveBeenCalled();
  expect([await get(taskId), ...events]).toMatchObject([{ status: 'working' }, { status: 'working' }]);
});

/** An instance that renews no lease and resumes no task. */
const quiet = {
  host: { identity: new McpServer({ stateSecret: STATE_SECRET }).identity, report() {} },
  settings: { ttlMs: 60_000, max: 1 },
  leases: () => [],
  changed() {},
  resume() {},
};

test.each([
  { pauseMs: 0, lost: true, confirmed: true },
  { pauseMs: 8000, lost: true, confirmed: false },
  { pauseMs: 8000, lost: false, confirmed: true },
])('a lease is confirmed again if the reply takes as long as the lease: %o', async ({ pauseMs, lost, confirmed }) => {
  const records = storeAt(`${randomUUID()}:`).open(quiet);
  onTestFinished(() => (records.close(), void vi.useRealTimers()));
  const lease = { id: randomUUID(), number: 1 };
  await records.create(lease.id, 'owner', 'call');
  // Once Redis has both scripts, it runs them in the order of their calls.
  await Promise.all([records.write(lease, {}), records.release({ ...lease, number: 0 }, false)]);

  vi.useFakeTimers({ toFake: ['Date'] });
  const replies = Promise.all([records.write(lease, {}), lost && records.release(lease, true)]);
  vi.setSystemTime(Date.now() + pauseMs);
  expect((await replies)[0]).toBe(confirmed);
});

test('a worker whose lease has gone to another writes nothing', async () => {
  const [prefix, id, claimed] = [`${randomUUID()}:`, randomUUID(), gate()];
  const old = storeAt(prefix).open(quiet);
  await old.create(id, 'owner', 'call');
  const lease = { id, number: 1 };
  await old.write(lease, { checkpoint: [0, 'kept'] });
  await old.release(lease, true);
  const next = storeAt(prefix).open({ ...quiet, resume: claimed.open });
  onTestFinished(() => [old, next].forEach((records) => records.close()));
  expect(await claimed.opened).toMatchObject({ deaths: 0, call: 'call', checkpoints: ['kept'] });
  const before = await dump(prefix);
  for (const change of [{}, { state: 'late' }, { checkpoint: [1, 'late'] }, { status: 'completed', state: 'late' }]) {
    expect(await old.write(lease, change)).toBe(false);
  }
  expect(await dump(prefix)).toEqual(before);
});

test('with Redis down creation is refused, no tool runs, and check() tells why', async () => {
  const own = await startRedis({ until: onTestFinished });
  const [run, store] = [vi.fn(() => 'done'), redisTasks({ url: own.url })];
  await store.check();
  const { call, until } = taskServer(run, { store });
  await own.stop();
  await expect(call()).rejects.toMatchObject({ code: -32603, message: expect.stringContaining('not available') });
  await expect(store.check()).rejects.toThrow('ECONNREFUSED');
  expect(run).not.toHaveBeenCalled();
  await own.start();
  await until((await vi.waitFor(() => call(), { timeout: 20_000 })).taskId, { result: text('done') });
});

test('a server with no task at work sends Redis nothing, until a poll shows it one that it has not heard of', async () => {
  const own = await startRedis({ until: onTestFinished });
  const instance = reporting(storeAt('idle:', { url: own.url }));
  await instance.request('tasks/cancel', { taskId: (await begin(instance)).taskId }, ADA);
  instance.steps.length = 0;
  const scripts = async () => /cmdstat_evalsha:calls=(\d+)/.exec(await own.command('INFO', 'commandstats'))[1];
  // A timer would show within two beats.
  await vi.waitFor(async () => expect([await scripts(), await sleep(3200)][0]).toBe(await scripts()), {
    timeout: 25_000,
  });
  await finish(instance, await loadSample(own, 'idle:'));
});

test('a shared store needs a stateSecret', () => {
  expect(() => new McpServer({ extensions: [mcpTasks({ store: storeAt('none:') })] })).toThrow('stateSecret');
});

test('the store of tasks is refused as that of sessions', () => {
  const server = new McpServer({ stateSecret: STATE_SECRET });
  expect(() => mcpHttpHandler(server, { store: storeAt('none:') })).toThrow('use redisStore()');
});

/** Every hash under a prefix, by its name after the prefix. */
async function dump(prefix) {
  const keys = (await redis.keys(prefix)).filter((key) => !/:(queue|index)$/.test(key));
  const read = async (key) => [key.slice(prefix.length), { ...(await redis.command('HGETALL', key)) }];
  return Object.fromEntries(await Promise.all(keys.map(read)));
}

/** Stores the sample's task, which has been handed over, and tells no instance. Gives the question that it waits at. */
async function loadSample({ command }, prefix) {
  const { asked, hashes } = JSON.parse(await readFile(sampleFile, 'utf8'));
  for (const [key, fields] of Object.entries(hashes)) {
    await command('HSET', prefix + key, ...Object.entries(fields).flat());
    await command('PEXPIRE', prefix + key, 60_000);
  }
  const [queue, { entry }] = [`${prefix}tasks:v1:queue`, hashes[`tasks:v1:task:${asked.taskId}`]];
  await command('DEL', queue);
  await command('XADD', queue, entry, 'task', asked.taskId);
  await command('XGROUP', 'CREATE', queue, 'workers', '$');
  await command('XCLAIM', queue, 'workers', 'nobody', 0, entry, 'TIME', 1, 'FORCE', 'JUSTID');
  return asked;
}

describe('format 1', () => {
  const layout = (hashes) =>
    Object.entries(hashes).map(([key, fields]) => [key.replace(/:[\w-]{36}$/, ''), Object.keys(fields).length]);

  test('is what is written, with nothing readable in it, and every key expires', async () => {
    const prefix = `${randomUUID()}:`;
    const instance = reporting(storeAt(prefix));
    const asked = await begin(instance);
    await instance.server.close();
    const hashes = await dump(prefix);
    if (process.env.WRITE_SAMPLE)
      await writeFile(
        sampleFile,
        JSON.stringify({ asked: { taskId: asked.taskId, inputRequests: asked.inputRequests }, hashes }, null, 2),
      );
    expect(layout(hashes)).toEqual(layout(JSON.parse(await readFile(sampleFile, 'utf8')).hashes));
    expect(JSON.stringify(hashes)).not.toMatch(/secret-|"ada"|reports|sales/);
    for (const key of await redis.keys(prefix)) expect(await redis.command('PTTL', key)).toBeGreaterThan(0);
  });

  test('as the first release stored it, a task goes on from its checkpoint', async () => {
    const prefix = `${randomUUID()}:`;
    const asked = await loadSample(redis, prefix);
    await finish(reporting(storeAt(prefix)), asked);
  });
});
