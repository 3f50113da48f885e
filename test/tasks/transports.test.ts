import { mcpHttpHandler } from 'mcp-rx';
import { mcpClient } from 'mcp-rx/client';
import { serve } from 'mcp-rx/node';
import { describe, expect, onTestFinished, test, vi } from 'vitest';
import { WAYS } from '../everywhere.js';
import { virtualClock } from '../http/fixture.js';
import { request, Wire } from '../http/wire.js';
import { gate, taskServer, WITH_TASKS } from './serving.js';

const { capabilities } = WITH_TASKS;
const _meta = { 'io.modelcontextprotocol/clientCapabilities': capabilities };
const start = async (handler) =>
  (await (await new Wire(handler).alone(request(1, 'tools/call', { name: 'work', _meta }))).last()).result;
const textOf = ({ content }) => content[0].text;

test.each([
  ['a given grace period', { graceMs: 10_000 }],
  ['the default grace period', undefined],
])('close() gives a task %s', async (_what, options) => {
  const { server, until } = taskServer(() => new Promise((resolve) => setTimeout(resolve, 300, 'done')));
  const handler = mcpHttpHandler(server);
  const { taskId } = await start(handler);
  const closed = handler.close(options).then(() => server.close());
  expect(textOf((await until(taskId, { status: 'completed' })).result)).toBe('done');
  await closed;
});

test('a client collects the result of a task that ends during a shutdown, before the port closes', async () => {
  const [started, done] = [gate(), gate()];
  const { server } = taskServer(() => (started.open(), done.opened), { settings: { pollIntervalMs: 200 } });
  const { url, close } = await serve(mcpHttpHandler(server), { port: 0 });
  const client = mcpClient(url);
  onTestFinished(() => client.close());
  const result = client.callTool('work');
  await started.opened;
  const closed = close({ graceMs: 60_000 });
  done.open('done');
  expect(textOf(await result)).toBe('done');
  await closed;
});

test('close() waits a poll interval and 5 s for a result that nobody collects', async () => {
  const pass = virtualClock();
  const done = gate();
  const handler = mcpHttpHandler(taskServer(() => done.opened, { settings: { pollIntervalMs: 1000 } }).server);
  await start(handler);
  const closed = vi.fn();
  void handler.close({ graceMs: 60_000 }).then(closed);
  done.open('done');
  await pass(5900);
  expect(closed).not.toHaveBeenCalled();
  await pass(200);
  expect(closed).toHaveBeenCalled();
});

test('a host that stops after the response refuses a task, and does not run it', async () => {
  const run = vi.fn();
  const result = await start(mcpHttpHandler(taskServer(run).server, { persistent: false }));
  expect([result.isError, textOf(result)]).toEqual([true, expect.stringContaining('cannot run a task')]);
  expect(run).not.toHaveBeenCalled();
});

test('running tasks count against limits.heldBytes until they end', async () => {
  const done = gate();
  const { server, until } = taskServer(() => done.opened);
  const handler = mcpHttpHandler(server, { limits: { heldBytes: 1_000_000 } });
  const results = [];
  for (let count = 0; count < 40; count++) results.push(await start(handler));
  const accepted = results.filter(({ taskId }) => taskId);
  expect(accepted.length).toBeGreaterThan(20);
  expect(textOf(results.at(-1))).toContain('limits.heldBytes');

  done.open('done');
  for (const { taskId } of accepted) await until(taskId, { status: 'completed' });
  expect(await start(handler)).toMatchObject({ resultType: 'task' });
});

describe.each(WAYS.filter(({ sessions }) => !sessions))('$name', (way) => {
  test('a task outlives its request, and tasks/cancel aborts it', async () => {
    const aborted = gate();
    const run = (_args, { signal }) => (signal.addEventListener('abort', aborted.open), new Promise(() => {}));
    const client = await way.open(taskServer(run).server, { capabilities });
    const { taskId } = (await client.callTool('work')).result;
    expect((await client.request('tasks/get', { taskId })).result.status).toBe('working');
    await client.request('tasks/cancel', { taskId });
    await aborted.opened;
  });
});
