import { around, McpServer, progress, tool, ToolError } from 'mcp-rx';
import { deadline } from 'mcp-rx/operators';
import { toolCall } from 'mcp-rx/testing';
import { lastValueFrom, Observable, of } from 'rxjs';
import { describe, expect, test, vi } from 'vitest';
import { z } from 'zod';
import { WAYS } from '../everywhere.js';
import { serverOf, serverRunning, text } from './serving.js';

describe.each(WAYS)('$name', (way) => {
  test('an unexpected error is masked, and onError gets it with the id that the client reads', async () => {
    const [thrown, onError] = [new Error('postgres://app:hunter2@db'), vi.fn()];
    const server = new McpServer({ tools: [tool({ name: 'work', run: () => Promise.reject(thrown) })], onError });
    const report = await (await way.open(server)).callTool('work');
    expect(onError).toHaveBeenCalledExactlyOnceWith(thrown, expect.anything(), expect.stringMatching(/^\w{8}$/));
    expect(report.text).toBe(`The tool failed with an internal error (id ${onError.mock.calls[0][2]}).`);
    expect(JSON.stringify(report)).not.toContain('hunter2');
  });

  test.each([
    ['an Observable', () => of('a', progress(1), 'b', 'c')],
    [
      'a generator',
      async function* () {
        yield* ['a', 'b', 'c'];
      },
    ],
    [
      'a generator that yields one and returns another',
      async function* () {
        yield 'a';
        return 'b';
      },
    ],
  ])('several results from %s fail the call, which names last() and toArray()', async (_what, run) => {
    const { result } = await (await way.open(serverRunning(run))).callTool('work');
    expect(result).toMatchObject({ isError: true, ...text(expect.stringMatching(/last\(\).*toArray\(\)/)) });
  });

  test.each([
    ['Map', new Map([[1, 2]])],
    ['Set', new Set([1])],
    ['Promise', Promise.resolve(1)],
    ['Error', new Error('x')],
    ['NaN', NaN],
  ])('a %s in a remembered value fails the call', async (name, value) => {
    const server = serverRunning(async (_args, { remember }) => (await remember('key', () => ({ value })), 'done'));
    const { result } = await (await way.open(server)).callTool('work');
    expect(result).toMatchObject({ isError: true, ...text(expect.stringContaining(name)) });
  });

  test.each([
    [
      'content in place of an output',
      () => text('hello'),
      { output: z.object({ a: z.number().optional() }) },
      'its output too',
    ],
    ['an isError that is text', () => ({ content: [], isError: 'declined' }), {}, 'not a boolean'],
    ['an error that is returned', () => new ToolError('No'), {}, 'Throw it'],
    [
      'arguments given to next()',
      () => 'ran',
      { operators: [around((_call, next) => next({ a: 5 }))] },
      'not its arguments',
    ],
  ])('%s fails the call, and reaches onError', async (_what, run, options, fix) => {
    const server = serverRunning(run, options);
    expect((await (await way.open(server)).callTool('work')).result.isError).toBe(true);
    expect(server.errors).toMatchObject([{ message: expect.stringContaining(fix) }]);
  });

  test.each(['a client', 'a deadline'])(
    "an around's lock outlasts a tool that %s cancels, and that runs on",
    async (who) => {
      const [unlock, leaving] = [vi.fn(), new AbortController()];
      let finish, signal;
      const run = (_args, context) => {
        ({ signal } = context);
        if (who === 'a client') setImmediate(() => leaving.abort());
        return new Promise((resolve) => (finish = resolve));
      };
      const lock = around((_call, next, { defer }) => (defer(unlock), next()));
      const client = await way.open(
        serverRunning(run, { operators: who === 'a client' ? [lock] : [deadline(1), lock] }),
      );
      await client.callTool('work', {}, { signal: leaving.signal });
      await vi.waitFor(() => expect(signal.aborted).toBe(true), 20_000);
      await new Promise(setImmediate);
      expect(unlock).not.toHaveBeenCalled();
      finish();
      await vi.waitFor(() => expect(unlock).toHaveBeenCalledOnce(), 20_000);
    },
  );

  test("a change to a tool's _meta shows in the next list", async () => {
    const _meta = { version: 1 };
    const client = await way.open(serverOf({ tools: [tool({ name: 'work', _meta, run() {} })] }));
    const listed = async () => (await client.request('tools/list')).result.tools[0]._meta;
    expect(await listed()).toEqual({ version: 1 });
    _meta.version = 2;
    expect(await listed()).toEqual({ version: 2 });
  });
});

test('a call that is frozen works', async () => {
  const call = toolCall('work');
  for (const part of [call, call.params, call.client]) Object.freeze(part);
  expect((await lastValueFrom(serverRunning(() => 'done').handle(call))).result).toMatchObject(text('done'));
});

test.each(WAYS.filter(({ transport }) => transport !== 'handle'))(
  'an instant call by $name makes at most 4 subscriptions',
  async (way) => {
    const client = await way.open(serverRunning(() => 'done'));
    const subscribe = vi.spyOn(Observable.prototype, 'subscribe');
    await client.callTool('work');
    // The stdio client of these tests makes one itself.
    const count = subscribe.mock.calls.length - (way.transport === 'stdio' ? 1 : 0);
    subscribe.mockRestore();
    expect(count).toBeLessThanOrEqual(4);
  },
);
