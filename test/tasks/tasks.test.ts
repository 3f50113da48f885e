import { around, McpServer, mcpHttpHandler, tool } from 'mcp-rx';
import { serve } from 'mcp-rx/node';
import { only } from 'mcp-rx/operators';
import { mcpTasks } from 'mcp-rx/tasks';
import { callTool } from 'mcp-rx/testing';
import { NEVER } from 'rxjs';
import { describe, expect, onTestFinished, test } from 'vitest';
import { expectScenarios } from '../conformance/suite.js';
import { TASK_SCENARIOS, taskServer as scenarioServer } from '../conformance/tasks-fixture.js';
import { accept, form } from '../server/questions.js';
import { failure, text } from '../server/serving.js';
import { taskContract } from './contract.js';
import { gate, taskServer } from './serving.js';

describe('in memory', () => taskContract(() => undefined));

describe('the memory store keeps within maxBytes', () => {
  const settings = { maxBytes: 100_000 };

  test('when running tasks end with more than it has room for, and still takes a small result', async () => {
    const [large, small] = [gate(), gate()];
    const { call, until, errors } = taskServer(({ size }) => (size ? large : small).opened, { settings });
    const accepted = await Promise.all([1, 1, 1, 1, 0].map((size) => call({ size })));
    const last = accepted.pop();
    large.open('x'.repeat(47_000));
    const final = { status: expect.stringMatching(/completed|failed/) };
    const ends = await Promise.all(accepted.map(({ taskId }) => until(taskId, final)));
    const noRoom = { error: { code: -32603, message: expect.stringContaining('no room for its result (maxBytes)') } };
    expect(ends.filter(({ status }) => status === 'failed')).toMatchObject([noRoom, noRoom]);
    expect(errors).toHaveLength(2);
    small.open('y'.repeat(5800));
    await until(last.taskId, { result: text('y'.repeat(5800)) });
    expect(await call()).toMatchObject(failure(expect.stringContaining('(maxBytes)')));
  });

  test.each([
    ['x', 'completed'],
    ['語', 'failed'],
  ])('in bytes, not characters: 60,000 of %s are %s', async (character, status) => {
    const { call, until } = taskServer(() => character.repeat(60_000), { settings });
    await until((await call()).taskId, { status });
  });

  test('by refusing an answer, whose question stays open', async () => {
    const run = async (_args, { mcp }) => (await mcp.elicit(form())).content.name;
    const { call, until, request } = taskServer(run, { settings });
    const { taskId, inputRequests } = await until((await call()).taskId, { status: 'input_required' });
    const answer = (name) =>
      request('tasks/update', { taskId, inputResponses: { [Object.keys(inputRequests)[0]]: accept(name) } });
    await expect(answer('x'.repeat(100_000))).rejects.toThrow('this answer (maxBytes)');
    await answer('Ada');
    await until(taskId, { result: text('Ada') });
  });
});

test("on the server's list, detach takes the operators before it into the task, which needs the tool's scopes", async () => {
  const tasks = mcpTasks();
  const shout = around(async (_call, next) => text((await next()).content[0].text.toUpperCase()));
  const { call, until, get } = taskServer(() => NEVER, {
    tools: [tool({ name: 'work', scopes: ['reports'], run: () => 'done' })],
    extensions: [tasks],
    operators: [only('tools/call', shout), only(({ name }) => name === 'work', tasks.detach())],
  });
  const holding = (...scopes) => ({ auth: { subject: 'ada', scopes } });
  const { taskId } = await call({}, holding('reports', 'other'));
  await until(taskId, { result: text('DONE') }, holding('reports'));
  await expect(get(taskId, holding('other'))).rejects.toMatchObject({ code: -32600 });
});

test('the official suite’s task scenarios pass, with no warning', { timeout: 180_000 }, async () => {
  const errors = [];
  const server = scenarioServer({ onError: (error) => errors.push(error) });
  const { url, close } = await serve(mcpHttpHandler(server), { port: 0 });
  onTestFinished(() => close().then(server.close));
  await expectScenarios(url, '2026-07-28', TASK_SCENARIOS);
  expect(errors).toEqual([]);
});

test.each([
  [() => mcpTasks({ ttlMs: 1.5 }), 'ttlMs must be a whole number'],
  [() => mcpTasks({ store: {} }), 'redisTasks()'],
  [() => mcpTasks().detach({ attempts: 0 }), 'attempts must be'],
  [() => mcpTasks().detach({ after: 5 }), 'afterMs'],
  [() => mcpTasks().detach(NEVER), 'Write tasks.detach()'],
  [() => ((tasks) => [1, 2].map(() => new McpServer({ extensions: [tasks] })))(mcpTasks()), 'its own mcpTasks()'],
])('a mistake in the setup throws, and names the fix (%#)', (make, fix) => {
  expect(make).toThrow(fix);
});

test('detach on a server without the extension fails its call, and names the fix', async () => {
  const tools = [tool({ name: 'work', operators: [mcpTasks().detach()], run: () => 'ran' })];
  const { result } = await callTool(new McpServer({ tools, onError() {}, maskErrors: false }), 'work');
  expect(result).toMatchObject({ isError: true, content: [{ text: expect.stringContaining('extensions: [tasks]') }] });
});
