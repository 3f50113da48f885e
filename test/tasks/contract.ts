import { setTimeout as sleep } from 'node:timers/promises';
import { around, McpError, ToolError } from 'mcp-rx';
import { approve, concurrency, deadline, observe, redact } from 'mcp-rx/operators';
import { mcpCall } from 'mcp-rx/testing';
import { filter, firstValueFrom, NEVER, retry } from 'rxjs';
import { describe, expect, test, vi } from 'vitest';
import { accept, form } from '../server/questions.js';
import { failure, text } from '../server/serving.js';
import { gate, taskServer, WITH_TASKS } from './serving.js';

const ADA = { auth: { subject: 'ada', scopes: ['reports'] } };
const UNKNOWN = { code: -32602, message: 'The task is unknown, or has expired. Call its tool again.' };
const waitFor = (check) => vi.waitFor(check, { timeout: 20_000, interval: 5 });

/** What holds with every store. */
export function taskContract(makeStore) {
  const serve = (run, options?) => taskServer(run, { store: makeStore(), ...options });

  test('a call is accepted at once, shows its progress, and ends with its result', async () => {
    const [first, second] = [gate(), gate()];
    const { call, until, events } = serve(async (_args, { mcp }) => {
      mcp.progress(1, 3);
      await first.opened;
      mcp.progress(2, 3, 'Nearly');
      return second.opened;
    });
    const { taskId, ...accepted } = await call({}, { ...ADA, progressToken: false });
    expect(accepted).toMatchObject({ resultType: 'task', status: 'working', ttlMs: 3600_000, pollIntervalMs: 10 });
    await until(taskId, { status: 'working', statusMessage: '1 of 3', createdAt: accepted.createdAt }, ADA);
    first.open();
    await until(taskId, { statusMessage: 'Nearly' }, ADA);
    second.open('done');
    await until(taskId, { resultType: 'complete', status: 'completed', result: text('done') }, ADA);
    await waitFor(() =>
      expect(events).toEqual(
        ['working', 'completed'].map((status) => ({ taskId, status, name: 'work', subject: 'ada' })),
      ),
    );
  });

  test.each([
    ['a ToolError', new ToolError('Sold out'), { status: 'completed', result: failure('Sold out') }, 0],
    ['a crash', new Error('secret'), { status: 'completed', result: failure(expect.stringContaining('internal')) }, 1],
    ['an McpError', new McpError(-31000, 'Busy', 1), { status: 'failed', error: { code: -31000, data: 1 } }, 0],
  ])('%s ends a task as it would end the call', async (_what, thrown, end, reported) => {
    const { call, until, errors } = serve(() => Promise.reject(thrown), { maskErrors: true });
    await until((await call()).taskId, end);
    expect(errors).toHaveLength(reported);
  });

  test.each([
    ['cannot be serialized', () => ({ content: [], _meta: { size: 1n } })],
    ['is too large to keep', () => 'x'.repeat(17 * 2 ** 20)],
  ])('a result that %s fails the task, and is reported', async (_what, run) => {
    const { call, until, errors } = serve(run);
    await until((await call()).taskId, { status: 'failed', error: { code: -32603 } });
    expect(errors).toHaveLength(1);
  });

  test('questions wait in inputRequests, are answered one by one, and the body runs once', async () => {
    const run = vi.fn(async (_args, { mcp }) => {
      const answers = await Promise.all([mcp.elicit(form('a')), mcp.elicit(form('b'))]);
      return answers.map(({ content }) => content.name).join();
    });
    const { call, until, request, get, events } = serve(run);
    const { taskId } = await call();
    const two = { inputRequests: expect.toSatisfy((asked) => Object.keys(asked ?? {}).length === 2) };
    const { inputRequests } = await until(taskId, { status: 'input_required', ...two });
    const [a, b] = Object.keys(inputRequests);
    expect(inputRequests[a]).toEqual({ method: 'elicitation/create', params: form('a') });
    await waitFor(() => expect(events).toHaveLength(2));

    const update = (inputResponses) => request('tasks/update', { taskId, inputResponses });
    await expect(update({ [a]: { action: 'maybe' } })).rejects.toMatchObject({ code: -32602 });
    await update({ [a]: accept('Ada'), stray: 5 });
    expect(Object.keys((await get(taskId)).inputRequests)).toEqual([b]);
    await update({ [a]: accept('Eve'), [b]: accept('Bo') });
    await until(taskId, { status: 'completed', result: text('Ada,Bo') });
    expect(run).toHaveBeenCalledOnce();
    await waitFor(() =>
      expect(events.map(({ status }) => status)).toEqual(['working', 'input_required', 'working', 'completed']),
    );
  });

  test('a question that times out is taken off the task', async () => {
    const done = gate();
    const { call, until } = serve((_args, { mcp }) =>
      mcp.elicit(form(), { timeoutMs: 1 }).catch(() => (mcp.progress(1, 1, 'Gave up'), done.opened)),
    );
    const { taskId } = await call();
    expect(await until(taskId, { status: 'working', statusMessage: 'Gave up' })).not.toHaveProperty('inputRequests');
  });

  test('cancelling stops the work and runs its cleanups, and the status stays', async () => {
    const [started, cleaned] = [gate(), gate()];
    const { call, request, get, events } = serve((_args, { signal, defer }) => {
      defer(cleaned.open);
      started.open();
      return new Promise((resolve) => signal.addEventListener('abort', () => resolve('late')));
    });
    const { taskId } = await call();
    await started.opened;
    await request('tasks/cancel', { taskId });
    await cleaned.opened;
    await request('tasks/cancel', { taskId });
    expect(await get(taskId)).toMatchObject({ status: 'cancelled' });
    expect(events.map(({ status }) => status)).toEqual(['working', 'cancelled']);
  });

  test.each(['tasks/get', 'tasks/update', 'tasks/cancel'])(
    "%s gives one error for a task that is unknown or another's, and needs the tool's scopes",
    async (method) => {
      const { call, request, get } = serve(() => NEVER, { scopes: ['reports'] });
      const { taskId } = await call({}, ADA);
      const eve = { auth: { subject: 'eve', scopes: ['reports'] } };
      for (const [id, caller] of [
        [crypto.randomUUID(), ADA],
        ['*', ADA],
        [taskId, eve],
        [taskId, {}],
      ]) {
        await expect(request(method, { taskId: id }, caller)).rejects.toMatchObject(UNKNOWN);
      }
      await expect(request(method, { taskId }, { auth: { subject: 'ada' } })).rejects.toThrow('"reports"');
      await expect(request(method, { taskId }, { ...ADA, capabilities: {} })).rejects.toMatchObject({ code: -32021 });
      expect((await get(taskId, ADA)).status).toBe('working');
    },
  );

  test('a task that expires is stopped, gives that same error, and frees its place', async () => {
    const stopped = gate();
    const { call, get, events } = serve((_args, { defer }) => (defer(stopped.open), NEVER), {
      settings: { ttlMs: 500, max: 1 },
    });
    const { taskId } = await call();
    await stopped.opened;
    expect(events.map(({ status }) => status)).toEqual(['working', 'failed']);
    await waitFor(() => expect(get(taskId)).rejects.toMatchObject(UNKNOWN));
    await waitFor(async () => expect(await call()).toHaveProperty('taskId'));
  });

  describe('the TTL counts from the last activity', () => {
    const settings = { ttlMs: 1500 };
    const expiryOf = ({ createdAt, ttlMs }) => Date.parse(createdAt) + ttlMs;
    /** Waits until the clock, which the store shares, has passed a time. */
    const reach = (time) => waitFor(() => expect(Date.now()).toBeGreaterThan(time));

    test.each([
      ['progress', ({ mcp }, step) => mcp.progress(step)],
      ['progress with one message', ({ mcp }, step) => mcp.progress(step, undefined, 'Busy')],
      ['a checkpoint', ({ remember }, step) => remember('step', () => step)],
    ])('%s keeps a task, with its place under max, past the expiry that it began with', async (_what, act) => {
      let busy = true;
      const run = async (_args, context) => {
        for (let step = 1; busy; step++) await Promise.all([act(context, step), sleep(50)]);
        return 'done';
      };
      const { call, get, until } = serve(run, { settings: { ...settings, max: 1 } });
      const accepted = await call();
      await reach(expiryOf(accepted) + 100);
      const task = await get(accepted.taskId);
      expect(task).toMatchObject({ status: 'working', createdAt: accepted.createdAt });
      expect(expiryOf(task)).toBe(Date.parse(task.lastUpdatedAt) + settings.ttlMs);
      expect(await call()).toMatchObject(failure(expect.stringContaining('(max)')));
      busy = false;
      await until(accepted.taskId, { result: text('done') });
    });

    const answer = ({ taskId, inputRequests }) => [
      'tasks/update',
      { taskId, inputResponses: { [Object.keys(inputRequests)[0]]: accept('Ada') } },
    ];
    test.each([
      ['an answer', answer, gate().opened, 'working'],
      ['a result', answer, 'done', 'completed'],
      ['a cancellation', ({ taskId }) => ['tasks/cancel', { taskId }], 'done', 'cancelled'],
    ])('after %s a task lasts until the expiry that it reports, and no longer', async (_what, ask, end, status) => {
      const run = (_args, { mcp }) => mcp.elicit(form()).then(() => end);
      const { call, get, until, request, events } = serve(run, { settings });
      const asked = await until((await call()).taskId, { status: 'input_required' });
      await reach(expiryOf(asked) - 750);
      await request(...ask(asked));
      await reach(expiryOf(asked) + 50);
      const task = await get(asked.taskId);
      expect(task.status).toBe(status);
      await reach(expiryOf(task) + 50);
      await expect(get(asked.taskId)).rejects.toMatchObject(UNKNOWN);
      await waitFor(() => expect(events.at(-1).status).toBe(status === 'working' ? 'failed' : status));
    });
  });

  test('past max creation is refused, and the tool does not run', async () => {
    const run = vi.fn(() => NEVER);
    const { call } = serve(run, { settings: { max: 2 } });
    const results = await Promise.all([1, 2, 3, 4].map(() => call()));
    expect(results.filter(({ taskId }) => taskId)).toHaveLength(2);
    expect(results.find(({ isError }) => isError)).toMatchObject(failure(expect.stringContaining('(max)')));
    expect(run).toHaveBeenCalledTimes(2);
  });

  test.each([
    ['a client without the extension', { capabilities: {} }],
    ['a client in a session', { protocolVersion: '2025-11-25' }],
  ])('%s gets the tool inline, or with required an error', async (_who, caller) => {
    expect(await serve(() => 'done').call({}, caller)).toMatchObject(text('done'));
    await expect(serve(() => 'done', { detach: { required: true } }).call({}, caller)).rejects.toMatchObject({
      code: -32021,
      data: { requiredCapabilities: { extensions: { 'io.modelcontextprotocol/tasks': {} } } },
    });
  });

  test('with afterMs a quick call is answered inline and leaves no task, and one that asks is a task at once', async () => {
    const seen = [];
    const { call, events, errors } = serve(
      ({ how }, { mcp }) => (how === 'ask' ? mcp.elicit(form()) : how === 'throw' ? JSON.parse('{') : 'quick'),
      { detach: { afterMs: 60_000 }, settings: { max: 2 }, outside: [observe(({ reason }) => seen.push(reason))] },
    );
    expect(await call()).toMatchObject({ resultType: 'complete', ...text('quick') });
    expect(await call({ how: 'throw' })).toMatchObject({ isError: true });
    expect([events, seen, errors.length]).toEqual([[], [undefined, 'crash'], 1]);
    expect(await call({ how: 'ask' })).toMatchObject({ resultType: 'task' });
  });

  test('with afterMs a slow call becomes a task, and one that is cancelled before that is stopped', async () => {
    const done = gate();
    const slow = serve(() => done.opened, { detach: { afterMs: 5 } });
    const { taskId } = await slow.call();
    done.open('slow');
    await slow.until(taskId, { result: text('slow') });

    const stopped = gate();
    const { server } = serve((_args, { mcp, defer }) => (defer(stopped.open), mcp.progress(1), NEVER), {
      detach: { afterMs: 60_000 },
    });
    const first = await firstValueFrom(server.handle(mcpCall('tools/call', { name: 'work' }, WITH_TASKS)));
    expect(first.method).toBe('notifications/progress');
    await stopped.opened;
  });

  test('an operator outside asks first by rounds, and one inside asks through the task', async () => {
    const { call, until, request } = serve(() => 'done', {
      inside: [approve({ message: 'inside' })],
      outside: [approve()],
    });
    const { inputRequests, requestState } = await call();
    const yes = (asked) => Object.fromEntries(Object.keys(asked).map((key) => [key, { action: 'accept' }]));
    const { taskId } = await call({}, {}, { requestState, inputResponses: yes(inputRequests) });
    const asking = await until(taskId, { status: 'input_required' });
    expect(JSON.stringify(asking.inputRequests)).toContain('inside');
    await request('tasks/update', { taskId, inputResponses: yes(asking.inputRequests) });
    await until(taskId, { result: text('done') });
  });

  test('a limit outside governs the work, but a deadline there bounds only the wait for the handle', async () => {
    const done = gate();
    const outer = serve(() => done.opened, { outside: [concurrency({ max: 1, queue: 0 })] });
    const [accepted, refused] = [await outer.call(), await outer.call()];
    expect(refused).toMatchObject({ isError: true });
    done.open('done');
    await outer.until(accepted.taskId, { result: text('done') });

    const slow = serve(() => new Promise((resolve) => setTimeout(resolve, 700, 'late')), { outside: [deadline(500)] });
    await slow.until((await slow.call()).taskId, { result: text('late') });

    const inner = serve(() => NEVER, { inside: [deadline(5)] });
    await inner.until((await inner.call()).taskId, { result: failure(expect.stringContaining('5 ms')) });
  });

  test("an observer outside is told of the work's end, once, and a redaction outside covers it", async () => {
    const [seen, done] = [[], gate()];
    const { call, until } = serve(() => done.opened.then(() => Promise.reject(new Error('key sk-1'))), {
      outside: [redact((said) => said.replace('sk-1', '***')), observe((observation) => seen.push(observation))],
    });
    const { taskId } = await call();
    expect(seen).toEqual([]);
    done.open();
    await until(taskId, { result: failure('key ***') });
    expect(seen).toMatchObject([{ taskId, outcome: 'tool-error', reason: 'crash' }]);
  });

  test('a retry inside keeps the checkpoints that went well, and does the failed step again', async () => {
    const [good, shaky] = [vi.fn(() => 1), vi.fn().mockRejectedValueOnce(new Error('once')).mockReturnValue(2)];
    const run = async (_args, { remember }) => `${await remember('good', good)}${await remember('shaky', shaky)}`;
    const { call, until } = serve(run, { inside: [retry(1)] });
    await until((await call()).taskId, { result: text('12') });
    expect([good.mock.calls.length, shaky.mock.calls.length]).toEqual([1, 2]);
  });

  test('an around outside that calls next twice gets both results, in one task', async () => {
    const both = around(async (_call, next) => text((await next()).content[0].text + (await next()).content[0].text));
    let runs = 0;
    const { call, until } = serve(async (_args, { remember }) => `${await remember('run', () => ++runs)}`, {
      outside: [both],
    });
    await until((await call()).taskId, { result: text('12') });
  });

  test("a listen is told of the caller's own tasks, from where they stand to their end", async () => {
    const done = gate();
    const { server, call } = serve(() => done.opened);
    const [mine, theirs] = [await call({}, ADA), await call()];
    const heard = [];
    const notifications = { taskIds: [mine.taskId, theirs.taskId, 'unknown'] };
    server
      .handle(mcpCall('subscriptions/listen', { notifications }, { ...WITH_TASKS, ...ADA }))
      .subscribe((message) => heard.push(message));
    await waitFor(() => expect(heard).toHaveLength(2));
    done.open('done');
    await waitFor(() => expect(heard).toHaveLength(3));
    expect(heard).toMatchObject([
      { params: { notifications: { taskIds: [mine.taskId] } } },
      { method: 'notifications/tasks', params: { taskId: mine.taskId, status: 'working' } },
      { method: 'notifications/tasks', params: { status: 'completed', result: text('done') } },
    ]);
  });

  test('a listener gets a task that expires as failed', async () => {
    const { server, call } = serve(() => NEVER, { settings: { ttlMs: 1000 } });
    const { taskId, createdAt } = await call();
    const listen$ = server.handle(
      mcpCall('subscriptions/listen', { notifications: { taskIds: [taskId] } }, WITH_TASKS),
    );
    const { params } = await firstValueFrom(listen$.pipe(filter(({ params }) => params?.status === 'failed')));
    expect(params).toMatchObject({
      taskId,
      createdAt,
      error: { code: -32603, message: expect.stringContaining('expired') },
    });
  });

  test('closing the server fails a task that has one attempt, waits for its cleanups, and takes no more', async () => {
    const cleanup = vi.fn(() => new Promise(setImmediate));
    const started = gate();
    const { server, call, events } = serve((_args, { defer }) => (defer(cleanup), started.open(), NEVER));
    await call();
    await started.opened;
    await server.close();
    expect(cleanup).toHaveResolvedTimes(1);
    expect(events.at(-1).status).toBe('failed');
    expect(await call()).toMatchObject(failure(expect.stringContaining('shutting down')));
  });
}
