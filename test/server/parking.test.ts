import { around, McpServer, tool, ToolError } from 'mcp-rx';
import { approve, concurrency, observe, rateLimit } from 'mcp-rx/operators';
import { mcpTasks } from 'mcp-rx/tasks';
import { finalize, retry } from 'rxjs';
import { describe, expect, onTestFinished, test, vi } from 'vitest';
import { WAYS } from '../everywhere.js';
import { fixture } from '../http/fixture.js';
import { request } from '../http/wire.js';
import { gate, STATE_SECRET, WITH_TASKS } from '../tasks/serving.js';
import { accept, form } from './questions.js';
import { text } from './serving.js';

const ADA = { auth: { subject: 'ada' } };

/** A tool that charges a card and then asks, with a trace of its side effects, cleanups and operators. */
function shop({ task = false, operators = [], timeoutMs = undefined, rerun = undefined } = {}) {
  const trace = [];
  const tasks = mcpTasks({ pollIntervalMs: 10 });
  const buy = tool({
    name: 'buy',
    rerun,
    operators: [...(task ? [tasks.detach()] : []), ...operators],
    async run(_args, { mcp, defer }) {
      defer(() => void trace.push('cleanup'));
      trace.push('charge');
      try {
        const { content } = await mcp.elicit(form(), { key: 'who', timeoutMs });
        return `sold to ${content.name}`;
      } finally {
        trace.push('finally');
      }
    },
  });
  const onTools = (operator) => (source, call) => (call.method === 'tools/call' ? operator(source, call) : source);
  const audit = around(async (_call, next) => {
    trace.push('before');
    const result = await next();
    trace.push(`after: ${result.content[0].text}`);
    return result;
  });
  const server = new McpServer({
    tools: [buy],
    extensions: [tasks],
    stateSecret: STATE_SECRET,
    operators: [audit, observe(({ outcome }) => trace.push(`observed: ${outcome}`))].map(onTools),
  });
  onTestFinished(() => server.close());
  return { server, trace };
}

const ONCE = ['before', 'charge', 'finally', 'cleanup', 'after: sold to Ada', 'observed: ok'];

/** Calls a tool as a client with the tasks extension would, and gives its final result. */
async function finalResult(client, name, answer = () => accept('Ada')) {
  const { result } = await client.callTool(name, {}, { answers: answer });
  if (result.resultType !== 'task') return result;
  const { taskId } = result;
  const inputResponses = {};
  return vi.waitFor(
    async () => {
      const task = (await client.request('tasks/get', { taskId })).result;
      for (const key of Object.keys(task.inputRequests ?? {})) inputResponses[key] ??= answer();
      if (task.status === 'input_required') await client.request('tasks/update', { taskId, inputResponses });
      expect(task.status).toBe('completed');
      return task.result;
    },
    { timeout: 20_000, interval: 10 },
  );
}

describe.each(WAYS)('$name', (way) => {
  const open = (server) => way.open(server, { ...ADA, capabilities: WITH_TASKS.capabilities });

  test.each([
    ['a tool that asks', false],
    ['a task that asks', true],
  ])('%s runs its side effects, its cleanups and each operator once', async (_what, task) => {
    const { server, trace } = shop({ task, operators: [rateLimit({ limit: 1, windowMs: 3_600_000 })] });
    expect(await finalResult(await open(server), 'buy')).toMatchObject(text('sold to Ada'));
    expect(trace).toEqual(ONCE);
  });

  describe.each([
    ['a tool', false, undefined],
    ['a rerunnable tool', false, true],
    ['a task', true, undefined],
  ])('under retry, %s', (_what, task, rerun) => {
    test.each([
      ['asks its own question in each attempt', [], ({ mcp }) => mcp.elicit(form())],
      ['is approved for each attempt', [approve()], () => {}],
    ])('%s', async (_how, inner, ask) => {
      const tasks = mcpTasks({ pollIntervalMs: 10 });
      const trace = [];
      const run = async (_args, context) => {
        await ask(context);
        trace.push('attempt');
        throw new ToolError('failed');
      };
      const answer = () => (trace.push('answer'), accept('Ada'));
      const operators = [...inner, retry(2), ...(task ? [tasks.detach()] : [])];
      const server = new McpServer({ tools: [tool({ name: 'pay', rerun, operators, run })], extensions: [tasks] });
      onTestFinished(() => server.close());
      expect(await finalResult(await open(server), 'pay', answer)).toMatchObject(text('failed'));
      expect(trace).toEqual(Array(3).fill(['answer', 'attempt']).flat());
    });
  });

  test('under retry, a tool repeats the work that it remembered before its question', async () => {
    let holds = 0;
    const run = async (_args, { mcp, remember }) => {
      const hold = await remember('hold', () => ++holds);
      const { content } = await mcp.elicit(form());
      if (content.name === 'typo') throw new ToolError('Unknown name');
      return `${hold} for ${content.name}`;
    };
    const client = await open(new McpServer({ tools: [tool({ name: 'book', operators: [retry(1)], run })] }));
    expect((await client.callTool('book', {}, { answers: [accept('typo'), accept('Ada')] })).text).toBe('2 for Ada');
  });

  test('a question times out while another that was asked with it stays open', async () => {
    const timedOut = gate();
    const run = async (_args, { mcp }) => {
      const offer = mcp.elicit(form('Offer?'), { timeoutMs: 100 }).catch(() => (timedOut.open(), 'timed out'));
      return (await Promise.all([offer, mcp.elicit(form())]))[0];
    };
    const client = await open(new McpServer({ tools: [tool({ name: 'sell', run })] }));
    const answers = () => timedOut.opened.then(() => accept('Ada'));
    expect((await client.callTool('sell', {}, { answers })).text).toBe('timed out');
  });

  test("the server's operators block a task's result, and run one task at a time", async () => {
    const tasks = mcpTasks({ pollIntervalMs: 10 });
    let [running, most] = [0, 0];
    const run = async () => {
      most = Math.max(most, ++running);
      await new Promise((resolve) => setTimeout(resolve, 20));
      running--;
      return 'secret';
    };
    const operators = [around(async (_call, next) => (await next(), text('blocked'))), concurrency({ max: 1 })];
    const server = new McpServer({
      tools: [tool({ name: 'work', operators: [tasks.detach()], run })],
      extensions: [tasks],
      operators: operators.map((one) => (source, call) => (call.name === 'work' ? one(source, call) : source)),
    });
    onTestFinished(() => server.close());
    const client = await open(server);
    const results = await Promise.all([1, 2, 3].map(() => finalResult(client, 'work')));
    expect([results, most]).toMatchObject([Array(3).fill(text('blocked')), 1]);
  });

  test("a server's concurrency lets a client poll and answer the task that holds its slot", async () => {
    const tasks = mcpTasks({ pollIntervalMs: 10 });
    const run = async (_args, { mcp }) => (await mcp.elicit(form())).content.name;
    const tools = [tool({ name: 'work', operators: [tasks.detach()], run })];
    const server = new McpServer({ tools, extensions: [tasks], operators: [concurrency({ max: 1 })] });
    onTestFinished(() => server.close());
    expect(await finalResult(await open(server), 'work')).toMatchObject(text('Ada'));
  });

  test('closing while a question is open cancels the call, and runs its cleanups once', async () => {
    const { server, trace } = shop();
    const [client, asked, leaving] = [await open(server), gate(), new AbortController()];
    const call = client.callTool('buy', {}, { answers: () => void asked.open(), signal: leaving.signal });
    await asked.opened;
    await client.close();
    // Without a transport, the server owns the parked calls and the subscriber owns the others.
    if (way.transport === 'handle') await (way.sessions ? leaving.abort() : server.close());
    await vi.waitFor(() => expect(trace).toContain('cleanup'), 20_000);
    expect(trace.toSorted()).toEqual(['before', 'charge', 'cleanup', 'finally', 'observed: cancelled']);
    leaving.abort();
    await call.catch(() => {});
  });
});

describe.each(WAYS.filter(({ sessions }) => !sessions))('a follow-up request, by $name', (way) => {
  const notWaiting = { code: -32602, message: expect.stringMatching(/sticky routing.*rerun: true/) };

  /** Runs a call up to the question after the `earlier` answers, and gives the params of its follow-up request. */
  async function parked(client, earlier = []) {
    const name = 'buy';
    const leaving = new AbortController();
    // The abort comes after the request has ended, so it only stops this client from answering.
    const { messages } = await client.callTool(
      name,
      {},
      { signal: leaving.signal, answers: () => earlier.shift() ?? leaving.abort() },
    );
    const { requestState, inputRequests } = messages.at(-1).result;
    const inputResponses = { [Object.keys(inputRequests)[0]]: accept('Ada') };
    return { name, arguments: {}, requestState, inputResponses };
  }
  const send = (client, params) => client.request('tools/call', params, { answers: () => accept('Ada') });

  test('that is repeated fails, and nothing runs twice', async () => {
    const { server, trace } = shop();
    const client = await way.open(server, ADA);
    const followUp = await parked(client);
    const replies = await Promise.all([send(client, followUp), send(client, followUp)]);
    expect(replies.filter(({ text }) => text === 'sold to Ada')).toHaveLength(1);
    expect(replies.find(({ error }) => error).error).toMatchObject(notWaiting);
    expect((await send(client, followUp)).error).toMatchObject(notWaiting);
    expect(trace).toEqual(ONCE);
  });

  test('gets the logs of the parked call, and is told how many did not fit', async () => {
    let log;
    const run = async (_args, { mcp }) => ((log = mcp.log), await mcp.elicit(form()), 'done');
    const client = await way.open(new McpServer({ tools: [tool({ name: 'buy', run })] }));
    const followUp = await parked(client);
    for (let count = 0; count < 130; count++) log('info', count);
    const { logs } = await send(client, followUp);
    expect([logs.length, logs[0].data.dropped]).toEqual([101, 30]);
  });

  test('that is late fails, as the call was cancelled when its question timed out', async () => {
    // On a busy machine, a shorter timeout can pass before the question has been sent.
    const { server, trace } = shop({ timeoutMs: 500 });
    const client = await way.open(server, ADA);
    const followUp = await parked(client);
    await vi.waitFor(() => expect(trace).toContain('cleanup'), { timeout: 10_000 });
    expect((await send(client, followUp)).error).toMatchObject(notWaiting);
    expect(trace.toSorted()).toEqual(['before', 'charge', 'cleanup', 'finally', 'observed: cancelled']);
  });

  test('from another caller, or with other arguments, fails and leaves the call parked', async () => {
    const { server, trace } = shop();
    const client = await way.open(server, ADA);
    const followUp = await parked(client);
    for (const host of [{ auth: { subject: 'bob' } }, {}]) {
      expect((await send(await way.open(server, host), followUp)).error).toMatchObject(notWaiting);
    }
    expect((await send(client, { ...followUp, arguments: { free: true } })).error).toMatchObject(notWaiting);
    expect((await send(client, followUp)).text).toBe('sold to Ada');
    expect(trace).toEqual(ONCE);
  });

  test('that reaches another process fails there, and still works at the first', async () => {
    const [first, second] = [shop(), shop()];
    const client = await way.open(first.server, ADA);
    const followUp = await parked(client);
    expect((await send(await way.open(second.server, ADA), followUp)).error).toMatchObject(notWaiting);
    expect((await send(client, followUp)).text).toBe('sold to Ada');
    expect([first.trace, second.trace]).toEqual([ONCE, []]);
  });

  test.each([
    ['the tool is rerunnable', { rerun: true }, 1],
    ['an operator asked before the function began', { operators: [approve()] }, 0],
  ])('that reaches another process runs there if %s', async (_why, options, chargedAtFirst) => {
    const [first, second] = [shop(options), shop(options)];
    const followUp = await parked(await way.open(first.server, ADA));
    expect((await send(await way.open(second.server, ADA), followUp)).text).toBe('sold to Ada');
    const charges = ({ trace }) => trace.filter((step) => step === 'charge').length;
    expect([charges(first), charges(second)]).toEqual([chargedAtFirst, 1]);
  });

  test('to the question of a retry runs a rerunnable tool in another process, with the new answer', async () => {
    const run = async (_args, { mcp }) => {
      const { name } = (await mcp.elicit(form())).content;
      if (name === 'typo') throw new ToolError('Unknown name');
      return `sold to ${name}`;
    };
    const tools = [tool({ name: 'buy', rerun: true, operators: [retry(1)], run })];
    const start = () => {
      const server = new McpServer({ tools, stateSecret: STATE_SECRET });
      onTestFinished(() => server.close());
      return way.open(server, ADA);
    };
    const followUp = await parked(await start(), [accept('typo')]);
    expect((await (await start()).request('tools/call', followUp)).text).toBe('sold to Ada');
  });

  test('with an approval runs the tool once in another process, however often it is sent', async () => {
    const [first, second] = [shop({ operators: [approve()] }), shop({ operators: [approve()] })];
    const followUp = await parked(await way.open(first.server, ADA));
    const client = await way.open(second.server, ADA);
    await Promise.all([send(client, followUp), send(client, followUp)]);
    expect((await send(client, followUp)).error).toMatchObject(notWaiting);
    expect(second.trace).toEqual(ONCE);
  });

  test.each([
    ['in the tool', []],
    ['in an operator', [approve()]],
  ])(
    'that cancels ends a call that is parked %s, for its own caller alone, and runs nothing',
    async (_at, operators) => {
      const [first, second] = [shop({ operators }), shop({ operators })];
      const client = await way.open(first.server, ADA);
      const cancel = { ...(await parked(client)), _meta: { 'mcp-rx/cancel': true } };
      await send(await way.open(second.server, ADA), cancel);
      await send(await way.open(first.server, { auth: { subject: 'bob' } }), cancel);
      expect([first.trace.includes('observed: cancelled'), second.trace]).toEqual([false, []]);
      expect((await send(client, cancel)).error.code).toBe(-32800);
      expect(first.trace).toContain('observed: cancelled');
    },
  );
});

describe('over HTTP in 2026-07-28', () => {
  const call = (wire, name, more = {}) =>
    wire.alone(request(1, 'tools/call', { name, arguments: {}, ...more })).then((reply) => reply.last());
  const ends = vi.fn();
  const asks = tool({
    name: 'asks',
    operators: [finalize(ends)],
    run: async (_args, { mcp }) => (await mcp.listRoots({ key: 'roots' }), 'done'),
  });
  const answer = (wire, { result: { requestState } }) =>
    call(wire, 'asks', { requestState, inputResponses: { roots: { roots: [] } } });

  test('a graceful shutdown waits for a parked call, and accepts its follow-up request alone', async () => {
    const { wire, handler } = fixture({}, { tools: [asks] });
    const question = await call(wire, 'asks');
    const closed = handler.close({ graceMs: Infinity });
    expect((await call(wire, 'asks')).error.message).toContain('shutting down');
    expect((await answer(wire, question)).result).toMatchObject(text('done'));
    await closed;
  });

  test('a shutdown whose grace period ends waits for the cleanups of the calls that it cancels', async () => {
    let cleaned = false;
    const cleanup = () => new Promise((resolve) => setTimeout(resolve, 50)).then(() => (cleaned = true));
    const run = (_args, { mcp, defer }) => (defer(cleanup), mcp.listRoots().then(() => 'done'));
    const { wire, handler } = fixture({}, { tools: [tool({ name: 'asks', run })] });
    await call(wire, 'asks');
    await handler.close({ graceMs: 1 });
    expect(cleaned).toBe(true);
  });

  test('parked calls count in limits.totalCalls, and the oldest is cancelled to make room', async () => {
    const { wire } = fixture({ limits: { totalCalls: 2 } }, { tools: [asks] });
    ends.mockClear();
    const [oldest, , newest] = [await call(wire, 'asks'), await call(wire, 'asks'), await call(wire, 'asks')];
    expect(ends).toHaveBeenCalledOnce();
    expect((await answer(wire, oldest)).error.code).toBe(-32602);
    expect((await answer(wire, newest)).result).toMatchObject(text('done'));
  });

  test('a request that needs the memory of one parked call evicts that one, and is served', async () => {
    const { wire } = fixture({ limits: { heldBytes: 1_000_000 } }, { tools: [asks] });
    const large = { _meta: { padding: 'x'.repeat(250_000) } };
    ends.mockClear();
    for (let count = 0; count < 3; count++) await call(wire, 'asks', large);
    expect(ends).not.toHaveBeenCalled();
    expect((await call(wire, 'asks', large)).result.resultType).toBe('input_required');
    expect(ends).toHaveBeenCalledOnce();
  });

  test('a host that keeps nothing between requests refuses a question that would park', async () => {
    const { wire } = fixture({ persistent: false }, { tools: [asks] });
    expect((await call(wire, 'asks')).result).toMatchObject({
      isError: true,
      ...text(expect.stringContaining('rerun: true')),
    });
  });
});
