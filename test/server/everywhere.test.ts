// One table of cases, run by the test kit, the Web handler, the Node listener and stdio, in a session and by rounds.
import { around, isLog, isProgress, McpError, progress, prompt, resource, respond, tool, ToolError } from 'mcp-rx';
import { cache, deadline, only, rateLimit } from 'mcp-rx/operators';
import { mcpTasks } from 'mcp-rx/tasks';
import { catchError, finalize, NEVER, of, retry, startWith, takeUntil, tap, timer } from 'rxjs';
import { describe, expect, onTestFinished, test, vi } from 'vitest';
import { z } from 'zod';
import { WAYS } from '../everywhere.js';
import { WITH_TASKS } from '../tasks/serving.js';
import { accept, form, sampled, sampling } from './questions.js';
import { failure, serverOf, serverRunning, text } from './serving.js';

const ADA = { auth: { subject: 'ada', scopes: ['read'] } };
const throwing = (error) => () => Promise.reject(error);
const setting = (locals) => (source, call) => (Object.assign(call.locals, locals), source);
const KINDS = [
  ['tools', 'tools/call', (more) => tool({ name: 'wipe', ...more })],
  ['prompts', 'prompts/get', (more) => prompt({ name: 'wipe', ...more })],
  [
    'resources',
    'resources/read',
    ({ run, ...more }) => resource({ name: 'wipe', uri: 'do://wipe', read: run, ...more }),
  ],
];
const wipe = (list) => (list === 'resources' ? { uri: 'do://wipe' } : { name: 'wipe' });

describe.each(WAYS)('$name', (way) => {
  const call = async (server, options?, caller?) => (await way.open(server, caller)).callTool('work', {}, options);
  const overHttp = way.transport === 'web' || way.transport === 'node';

  describe('results and errors', () => {
    test.each([
      ['text', () => 'done', { result: text('done') }],
      ['a promise', async () => 'done', { result: text('done') }],
      [
        'an Observable',
        () => of(progress(1, 2), 'done'),
        { progress: [{ progress: 1, total: 2 }], result: text('done') },
      ],
      [
        'a generator',
        async function* () {
          yield progress(1);
          return 'done';
        },
        { progress: [{ progress: 1 }], result: text('done') },
      ],
      [
        'a log',
        (_args, { mcp }) => mcp.log('info', 'a\nb'),
        { logs: [{ level: 'info', data: 'a\nb' }], result: { content: [] } },
      ],
      ['a ToolError', throwing(new ToolError('Sold out')), { result: failure('Sold out') }],
      [
        'an McpError',
        throwing(new McpError(-31000, 'Busy', { s: 1 })),
        { error: { code: -31000, message: 'Busy', data: { s: 1 } } },
      ],
      ['a crash', throwing(new Error('down')), { result: failure('down') }, 1],
      ['what cannot be serialized', () => ({ content: [], _meta: { size: 1n } }), { error: { code: -32603 } }, 1],
    ])('%s', async (_what, run, expected, reported = 0) => {
      const server = serverRunning(run);
      expect(await call(server)).toMatchObject(expected);
      expect(server.errors).toHaveLength(reported);
    });

    test('bad arguments, an unknown tool and an unknown method', async () => {
      const client = await way.open(serverRunning(() => '', { input: z.object({ n: z.number() }) }));
      expect((await client.callTool('work', { n: 'one' })).result).toMatchObject(
        failure(expect.stringContaining('n: ')),
      );
      expect((await client.callTool('other')).error.code).toBe(-32602);
      expect((await client.request('made/up')).error.code).toBe(-32601);
    });
  });

  describe.each(KINDS)('%s', (list, method, define) => {
    test.each([
      ['an array', (definitions) => definitions, []],
      ['an Observable', (definitions) => of(definitions), []],
      ['a function', (definitions) => () => definitions, [method]],
      [
        'a slow function',
        (definitions) => () => new Promise((resolve) => setTimeout(resolve, 20, definitions)),
        [method],
      ],
    ])('in %s are refused to a caller without their scopes', async (_form, listOf, operatorsSee) => {
      const [run, seen] = [vi.fn(), []];
      const operators = [only(method, (source, call) => (seen.push(call.method), source))];
      const server = serverOf({ [list]: listOf([define({ run, scopes: ['write'] })]), operators });
      const { error, status } = await (await way.open(server, ADA)).request(method, wipe(list));
      expect(error).toMatchObject({ code: -32600, message: expect.stringContaining('"write"') });
      expect([status, seen, run.mock.calls]).toEqual([overHttp ? 403 : undefined, operatorsSee, []]);
    });

    test("from a function see what the server's operators put in locals", async () => {
      const run = vi.fn(() => '');
      const server = serverOf({
        [list]: ({ locals }) => (locals.readOnly ? [] : [define({ run })]),
        operators: [setting({ readOnly: true })],
      });
      expect((await (await way.open(server)).request(method, wipe(list))).error.message).toMatch(/Unknown|not found/);
      expect(run).not.toHaveBeenCalled();
    });

    test('from a function that hangs are covered by a deadline', async () => {
      const server = serverOf({ [list]: () => new Promise(() => {}), operators: [only(method, deadline(5))] });
      const { error, text } = await (await way.open(server)).request(method, wipe(list));
      expect(error?.message ?? text).toContain('within 5 ms');
    });
  });

  describe('operators', () => {
    test('start from the outside in, once each, inside only and under a retry too', async () => {
      const started = [];
      const mark = (name) => (source) => (started.push(name), source);
      const run = vi.fn().mockRejectedValueOnce(new Error('once')).mockReturnValue('done');
      const server = serverOf({
        tools: () => (started.push('list'), [tool({ name: 'work', run, operators: [mark(6), mark(5)] })]),
        operatorsFor: () => [mark(4)],
        operators: [only('tools/call', mark(3), mark(2), retry(1), mark(1))],
      });
      expect((await call(server)).text).toBe('done');
      expect(started).toEqual([1, 2, 3, 'list', 4, 5, 6]);
    });

    test("only's test sees what an operator outside has set", async () => {
      const limited = only(
        ({ locals, method }) => locals.plan === 'free' && method === 'tools/call',
        rateLimit({ limit: 1, windowMs: 60_000 }),
      );
      const client = await way.open(
        serverOf({ tools: [tool({ name: 'work', run() {} })], operators: [limited, setting({ plan: 'free' })] }),
      );
      await client.callTool('work');
      expect((await client.callTool('work')).text).toContain('Too many calls');
    });

    test.each([
      ['a cache', () => cache({ ttlMs: 60_000 })],
      ['an operator that goes on', () => (_source, call) => NEVER.pipe(startWith(respond(call, text('done'))))],
      [
        'a rescue',
        () => (source, call) =>
          source.pipe(
            tap(() => JSON.parse('{')),
            catchError(() => of(respond(call, text('done')))),
          ),
      ],
      ['an around', () => around(async () => text('done'))],
    ])('get complete when %s has made the response', async (_who, make) => {
      const ends = [];
      const note = tap({ complete: () => ends.push('complete'), unsubscribe: () => ends.push('unsubscribe') });
      const client = await way.open(
        serverRunning(() => 'done', { operators: [make(), note] }),
        ADA,
      );
      for (const count of [1, 2]) {
        expect((await client.callTool('work')).text).toBe('done');
        await vi.waitFor(() => expect(ends).toEqual(Array(count).fill('complete')), 20_000);
      }
    });

    test('that answer first keep the tool from starting', async () => {
      const run = vi.fn();
      const server = serverRunning(run, {
        operators: [(source, call) => source.pipe(startWith(respond(call, text('first'))))],
      });
      expect([(await call(server)).text, run.mock.calls]).toEqual(['first', []]);
    });

    test('see a log that the client does not take', async () => {
      const seen = [];
      const server = serverRunning((_args, { mcp }) => mcp.log('debug', 'quiet'), {
        operators: [tap((message) => isLog(message) && seen.push(message.params.data))],
      });
      const client = await way.open(server);
      if (way.sessions && way.transport !== 'handle') await client.request('logging/setLevel', { level: 'error' });
      const { logs } = await client.request('tools/call', {
        name: 'work',
        _meta: { 'io.modelcontextprotocol/logLevel': 'error' },
      });
      // The test kit's session lasts for one call, so it keeps no level.
      expect([seen, logs.length]).toEqual([['quiet'], way.sessions && way.transport === 'handle' ? 1 : 0]);
    });
  });

  describe('questions', () => {
    test('in turn and together, with one side effect', async () => {
      const pay = vi.fn(() => 7);
      const server = serverRunning(async (_args, { mcp, remember }) => {
        const order = await remember('order', pay);
        const { content } = await mcp.elicit(form());
        const [said, { roots }] = await Promise.all([mcp.createMessage(sampling()), mcp.listRoots()]);
        return [order, content.name, said.content.text, roots.length].join();
      });
      const answers = [accept('Ada'), sampled('Hi'), { roots: [] }];
      expect([(await call(server, { answers })).text, pay.mock.calls.length]).toEqual(['7,Ada,Hi,0', 1]);
    });

    test('a declined one reaches the tool, and one that the client cannot take is never sent', async () => {
      const server = serverRunning(async (_args, { mcp }) => (await mcp.elicit(form())).action);
      expect((await call(server, { answers: [{ action: 'decline' }] })).text).toBe('decline');
      const { text, error, questions } = await call(server, {}, { capabilities: {} });
      expect([text ?? error.message, questions]).toEqual([expect.stringContaining('did not declare'), []]);
    });

    // By rounds no question is open on the server, so there is none to withdraw.
    if (way.sessions) {
      test.each([
        ['times out', { timeoutMs: 5 }, (source) => source, ['inside', 'outside']],
        ['is cut off by a deadline', {}, deadline(5), ['inside', 'outside']],
        ['is cut off in silence', {}, (source) => source.pipe(takeUntil(timer(5))), ['inside', 'outside']],
        ['is cancelled', {}, (source) => source, ['inside', 'outside'], true],
      ])(
        'the operators see the withdrawal of one that %s, once',
        async (_how, options, between, who, cancel = false) => {
          const [seen, controller] = [[], new AbortController()];
          const note = (name) => tap(({ method }) => method === 'notifications/cancelled' && seen.push(name));
          const server = serverRunning((_args, { mcp }) => mcp.elicit(form(), options), {
            operators: [note('inside'), between, note('outside')],
          });
          await call(server, {
            signal: controller.signal,
            answers: () => void (cancel && setImmediate(() => controller.abort())),
          });
          await vi.waitFor(() => expect(seen).toEqual(who), 20_000);
        },
      );
    }
  });

  test('cancelling aborts the signal, lets go of the operators, and runs what was deferred', async () => {
    const [controller, happened] = [new AbortController(), []];
    const run = (_args, { mcp, signal, defer }) => {
      defer(() => happened.push('deferred'));
      mcp.progress(1);
      return new Promise((resolve) => signal.addEventListener('abort', () => resolve(void happened.push('aborted'))));
    };
    const server = serverRunning(run, { operators: [finalize(() => happened.push('finalized'))] });
    const onMessage = (message) => isProgress(message) && setImmediate(() => controller.abort());
    expect((await call(server, { signal: controller.signal, onMessage })).cancelled).toBe(true);
    await vi.waitFor(() => expect(happened.toSorted()).toEqual(['aborted', 'deferred', 'finalized']), 20_000);
    expect(server.errors).toEqual([]);
  });

  test('a detached tool is a task that asks, or in a session an ordinary call', async () => {
    const tasks = mcpTasks();
    const run = async (_args, { mcp }) => (await mcp.elicit(form())).content.name;
    const server = serverRunning(run, { operators: [tasks.detach()], extensions: [tasks] });
    onTestFinished(server.close);
    const client = await way.open(server, { capabilities: WITH_TASKS.capabilities });
    const { result, text: inline } = await client.callTool('work', {}, { answers: [accept('Ada')] });
    if (way.sessions) return expect(inline).toBe('Ada');
    const { taskId } = result;
    const get = async () => (await client.request('tasks/get', { taskId })).result;
    const [key] = await vi.waitFor(async () => Object.keys((await get()).inputRequests), 20_000);
    await client.request('tasks/update', { taskId, inputResponses: { [key]: accept('Ada') } });
    await vi.waitFor(
      async () => expect(await get()).toMatchObject({ status: 'completed', result: text('Ada') }),
      20_000,
    );
  });
});
