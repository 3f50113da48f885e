import { mcpHttpHandler, perSession } from 'mcp-rx';
import { callTool, testClient, toolCall } from 'mcp-rx/testing';
import { describe, expect, test, vi } from 'vitest';
import { WAYS } from '../everywhere.js';
import { virtualClock } from '../http/fixture.js';
import { accept, form } from './questions.js';
import { BOTH, failure, ROUNDS, serverRunning, text } from './serving.js';

/** A tool that gives the number of its caller's value, after `work`. `closed` has the numbers that were closed. */
function counting({ before, open, work, ...options } = {}) {
  let opened = 0;
  const closed = [];
  const close = (value) => Promise.resolve().then(() => closed.push(value));
  const valueOf = perSession(async (context) => (await open?.(context), ++opened), { close, ...options });
  const server = serverRunning(
    async (args, context) => {
      if (before) await before();
      const value = await valueOf(context);
      await work?.(args);
      return `${value}`;
    },
    { input: { type: 'object' } },
  );
  const valueFor = async (caller, args?) => (await callTool(server, 'work', args, caller)).result;
  return { server, closed, valueFor };
}
const subject = (name) => ({ protocolVersion: ROUNDS, auth: { subject: name } });

const LOST = failure(expect.stringMatching(/is lost.*idleMs and max/));

function gate() {
  let open;
  const opened = new Promise((resolve) => (open = resolve));
  return { open, wait: () => opened };
}

test('each session, and each subject with no session, has one value, also when its first calls overlap', async () => {
  const { valueFor } = counting();
  const callers = [
    { sessionId: 'a' },
    { sessionId: 'a' },
    { sessionId: 'b' },
    subject('a'),
    subject('a'),
    { sessionId: 'a', auth: { subject: 'eve' } },
  ];
  expect(await Promise.all(callers.map((caller) => valueFor(caller)))).toMatchObject([...'112334'].map(text));
});

test.each([{ protocolVersion: ROUNDS }, { stateless: true }])(
  'the caller %j has neither, and is refused',
  async (caller) => {
    expect(await counting().valueFor(caller)).toMatchObject(failure(expect.stringContaining('Sign in')));
  },
);

test('the end of a session closes its value, and waits for that; closing the handler or the server closes the rest', async () => {
  const { server, closed, valueFor } = counting();
  const handler = mcpHttpHandler(server);
  const clients = [
    testClient(handler),
    testClient(handler),
    testClient(handler.with(subject('a')), { protocolVersion: ROUNDS }),
  ];
  for (const client of clients) await client.callTool('work');
  await valueFor(subject('b'));
  await clients[0].close();
  expect(closed).toEqual([1]);
  await handler.close({ graceMs: 0 });
  expect(closed.toSorted()).toEqual([1, 2, 3]);
  await server.close();
  expect(closed.toSorted()).toEqual([1, 2, 3, 4]);
});

test('a value is closed after idleMs unused, and never while a call uses it', async () => {
  const advance = virtualClock();
  const { closed, valueFor } = counting({
    idleMs: 100,
    work: ({ ms }) => ms && new Promise((resolve) => setTimeout(resolve, ms)),
  });
  await valueFor({});
  const slow = valueFor({}, { ms: 500 });
  await advance(599);
  expect([await slow, closed]).toEqual([text('1'), []]);
  await advance(1);
  expect([closed, await valueFor({}), await valueFor({})]).toEqual([[1], LOST, text('2')]);
});

describe.each(WAYS)('$name', (way) => {
  describe.each([
    ['max', { max: 1 }, (valueFor) => valueFor(subject('other')), '3'],
    ['idleMs', { idleMs: 1 }, () => {}, '2'],
  ])('a value that is closed for %s', (_limit, limits, displace, next) => {
    async function afterLoss(options) {
      const { server, closed, valueFor } = counting({ ...limits, ...options });
      const client = await way.open(server, { auth: { subject: 'ada' } });
      await client.callTool('work');
      await displace(valueFor);
      await vi.waitFor(() => expect(closed).toEqual([1]), { interval: 2, timeout: 20_000 });
      return client;
    }

    test('fails one call, and the next has a new value', async () => {
      const client = await afterLoss();
      expect((await client.callTool('work')).result).toMatchObject(LOST);
      expect((await client.callTool('work')).text).toBe(next);
    });

    test('fails no call with reopen', async () => {
      expect((await (await afterLoss({ reopen: true })).callTool('work')).text).toBe(next);
    });
  });
});

test('an idleMs that is longer than any timer still ends', async () => {
  const advance = virtualClock();
  const { closed, valueFor } = counting({ idleMs: 2 ** 32 });
  await valueFor({});
  await advance(2 ** 32 - 1);
  expect(closed).toEqual([]);
  await advance(1);
  expect(closed).toEqual([1]);
});

test('past max the longest unused is closed, and with all in use the call is refused', async () => {
  const { server, closed, valueFor } = counting({ max: 2, work: ({ hang }) => hang && new Promise(() => {}) });
  for (const name of ['a', 'b', 'a', 'c']) await valueFor(subject(name));
  await vi.waitFor(() => expect(closed).toEqual([2]), 20_000);
  for (const name of ['a', 'c']) server.handle(toolCall('work', { hang: true }, subject(name))).subscribe();
  expect(await valueFor(subject('d'))).toMatchObject(failure(expect.stringContaining('busy')));
});

test.each([
  ['is pushed out', () => {}],
  ['is closing already', (handler) => void handler.close({ graceMs: 0 })],
])('with no place left, a value is opened only once the one that %s has closed', async (_which, begin) => {
  const [open, closing] = [vi.fn(), gate()];
  const { server, valueFor } = counting({ max: 1, open, close: closing.wait });
  const handler = mcpHttpHandler(server);
  await testClient(handler).callTool('work');
  begin(handler);
  await new Promise(setImmediate);
  const next = valueFor(subject('b'));
  expect(await valueFor(subject('c'))).toMatchObject(failure(expect.stringContaining('busy')));
  expect(open).toHaveBeenCalledOnce();
  closing.open();
  expect(await next).toMatchObject(text('2'));
});

test('the cancellation of the call that opens a value does not fail another that waits for it', async () => {
  const open = vi.fn().mockImplementationOnce(({ signal }) => new Promise((_, reject) => (signal.onabort = reject)));
  const { server, valueFor } = counting({ open });
  const first = server.handle(toolCall('work', {}, subject('a'))).subscribe();
  const second = valueFor(subject('a'));
  await new Promise(setImmediate);
  first.unsubscribe();
  expect(await second).toMatchObject(text('1'));
});

test('a call that has been cancelled opens nothing', async () => {
  const [open, slow] = [vi.fn(), gate()];
  const { server } = counting({ open, before: slow.wait });
  server.handle(toolCall('work')).subscribe().unsubscribe();
  await server.close();
  slow.open();
  await new Promise(setImmediate);
  expect([open.mock.calls, server.errors]).toEqual([[], []]);
});

test("the end of a transport leaves open a subject's value that a call through another is using", async () => {
  const slow = gate();
  const { server, closed, valueFor } = counting({ work: ({ wait }) => wait && slow.wait() });
  const handler = mcpHttpHandler(server);
  await testClient(handler.with(subject('a')), { protocolVersion: ROUNDS }).callTool('work');
  const other = valueFor(subject('a'), { wait: true });
  await new Promise(setImmediate);
  await handler.close({ graceMs: 0 });
  expect(closed).toEqual([]);
  slow.open();
  expect(await other).toMatchObject(text('1'));
  await server.close();
  expect(closed).toEqual([1]);
});

test('a shutdown closes a value that a cancelled tool is still stuck on', async () => {
  const work = vi.fn(() => new Promise(() => {}));
  const { server, closed } = counting({ work });
  const handler = mcpHttpHandler(server);
  const client = testClient(handler.with(subject('a')), { protocolVersion: ROUNDS });
  const call = client.callTool('work').catch(() => {});
  await vi.waitFor(() => expect(work).toHaveBeenCalled(), { interval: 2, timeout: 20_000 });
  await Promise.all([handler.close({ graceMs: 1 }), call]);
  expect(closed).toEqual([1]);
});

test('an open that fails is tried again by the next call, and closes nothing', async () => {
  const { closed, valueFor } = counting({ open: vi.fn().mockRejectedValueOnce(new Error('down')) });
  expect([await valueFor({}), await valueFor({}), closed]).toEqual([failure('down'), text('1'), []]);
});

test.each(BOTH)('in %s open may ask', async (protocolVersion) => {
  const { server } = counting({ open: ({ mcp }) => mcp.elicit(form()) });
  const call = () => callTool(server, 'work', {}, { ...subject('a'), protocolVersion, answers: [accept('Ada')] });
  expect(await call()).toMatchObject({ result: text('1'), questions: [{}] });
  expect(await call()).toMatchObject({ result: text('1'), questions: [] });
  await server.close();
});

test('a value that opens after the shutdown is closed', async () => {
  let finish;
  const { server, closed, valueFor } = counting({ open: () => new Promise((resolve) => (finish = resolve)) });
  void valueFor({});
  const closing = server.close();
  finish();
  await closing;
  expect(closed).toEqual([1]);
});
