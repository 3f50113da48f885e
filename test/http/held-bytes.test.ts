import { once } from 'node:events';
import { createServer } from 'node:http';
import { progress, tool } from 'mcp-rx';
import { toNodeListener } from 'mcp-rx/node';
import { concat, NEVER, of } from 'rxjs';
import { describe, expect, test } from 'vitest';
import { listening, rawPost, rawSocket } from '../node/sockets.js';
import { containing, fixture, served, turn, virtualClock } from './fixture.js';
import { callOf, gist, initializeOf, request } from './wire.js';

const MB = 1_000_000;
const noRoom = { status: 503, message: containing('limits.heldBytes') };
/** Each `{}` costs its 3 bytes of text, and 64 as a value. */
const weighing = (bytes) => ({ rows: Array.from({ length: Math.floor(bytes / 67) }, () => ({})) });
const large = tool({ name: 'large', run: () => 'x'.repeat(MB) });
const smallCallPasses = async (wire) => expect(await (await wire.alone(callOf(9, 'echo'))).gists()).toEqual(['echo']);

/** A body that has sent `bytes`, and sends the rest when it is told to. */
function halfSent(wire, bytes) {
  const text = Buffer.from(JSON.stringify(request(1, 'ping')).padEnd(bytes + 1));
  let finish;
  const body = new ReadableStream({
    start(stream) {
      stream.enqueue(text.subarray(0, -1));
      finish = () => (stream.enqueue(text.subarray(-1)), stream.close());
    },
  });
  return { reply: wire.post(body), finish };
}

describe.each([
  ['in process', fixture],
  ['on a socket', served],
])('%s', (_where, start) => {
  test('running calls count by their values, and small calls, answers and cancellations pass them', async () => {
    const { wire, nextRun, events } = await start({ limits: { heldBytes: MB } });
    const session = await wire.open();
    const first = await session.call(1, 'manual', weighing(0.98 * MB));
    const refused = await session.call(2, 'manual', weighing(0.1 * MB));
    expect([refused.headers['retry-after'], await refused.refusal()]).toMatchObject(['1', noRoom]);
    expect(events.at(-1)).toMatchObject({ type: 'refused', reason: 'held-bytes' });

    await smallCallPasses(wire);
    const asking = await session.call(3, 'ask');
    await session.answer(await asking.next());
    expect(await asking.gists()).toEqual(['file:///answered']);
    await session.cancel(1);
    await Promise.all([first.rest(), (await nextRun()).stopped]);
    expect((await session.call(4, 'echo', weighing(0.98 * MB))).status).toBe(200);
  });

  test('an answer counts until its call ends, and a large one that finds no room fails its question', async () => {
    const keeps = tool({
      name: 'keeps',
      run: (_args, { mcp }) => concat(mcp.ask('roots/list'), of(progress(1)), NEVER),
    });
    const { wire } = await start({ limits: { heldBytes: MB } }, { tools: [keeps] });
    const session = await wire.open();
    async function afterAnswer(id) {
      const reply = await session.call(id, 'keeps');
      const question = await reply.next();
      await session.post({ jsonrpc: '2.0', id: question.id, result: { roots: [], ...weighing(0.6 * MB) } });
      return gist(await reply.next());
    }
    expect([await afterAnswer(1), await afterAnswer(2)]).toEqual([1, containing('limits.heldBytes')]);
    await session.cancel(1);
    expect(await afterAnswer(3)).toBe(1);
  });

  test('a message that could never fit gets 413, as trying again would not help', async () => {
    const { wire } = await start({ limits: { heldBytes: MB } });
    const reply = await wire.alone(callOf(1, 'echo', weighing(2 * MB)));
    expect(await reply.refusal()).toMatchObject({ ...noRoom, status: 413 });
  });

  test('whatever way a request ends, it gives its weight back', async () => {
    const { wire } = await start({ limits: { heldBytes: MB } });
    const session = await wire.open('2025-03-26');
    const heavy = weighing(0.6 * MB);
    for (const send of [
      () => session.call(1, 'echo', heavy),
      () => session.call(1, 'unknown', heavy),
      () => session.post([callOf(1, 'echo', heavy), callOf(2, 'echo')], { accept: 'application/json' }),
      () => session.post({ jsonrpc: '2.0', id: 'q', result: heavy }),
      () => session.post(callOf(1, 'echo', heavy), { accept: 'text/html' }),
      () => wire.call(1, 'echo', heavy),
      () => wire.alone(callOf(1, 'echo', heavy), { 'mcp-name': 'other' }),
    ]) {
      await (await send()).response.text();
      expect(await (await session.call(2, 'echo', heavy)).gists()).toEqual(['echo']);
    }
  });
});

test('client descriptions count until their sessions end, and a plain client still gets a session', async () => {
  const { wire } = fixture({ limits: { heldBytes: 2 * MB } });
  const open = () => wire.post(initializeOf(undefined, { capabilities: weighing(0.6 * MB) }));
  const [first] = [await open(), await open()];
  expect(await (await open()).refusal()).toMatchObject(noRoom);
  expect(await (await wire.open()).ping()).toBe(200);
  await wire.with({ 'mcp-session-id': first.headers['mcp-session-id'] }).delete();
  expect((await open()).status).toBe(200);
});

test('the URIs of a listen count while it is open', async () => {
  const { wire } = fixture({ limits: { heldBytes: 2 * MB } });
  const resourceSubscriptions = Array.from({ length: 50 }, (_, at) => `note:///${at}`.padEnd(2000, 'x'));
  const first = await wire.listen(1, { resourceSubscriptions });
  expect(await (await wire.listen(2, { resourceSubscriptions })).refusal()).toMatchObject(noRoom);
  expect((await wire.listen(3)).status).toBe(200);
  await first.hangUp();
  expect((await wire.listen(4, { resourceSubscriptions })).status).toBe(200);
});

test('a session’s subscriptions count, with what their calls carried, until they are dropped', async () => {
  const session = await fixture({ limits: { heldBytes: MB } }).wire.open();
  const send = async (method, name, more = {}) =>
    (await (await session.post(request(1, `resources/${method}`, { uri: `note:///${name}`, ...more }))).last()).error;
  const junk = weighing(0.6 * MB);
  expect(await send('subscribe', 'a', junk)).toBeUndefined();
  expect(await send('subscribe', 'b', junk)).toMatchObject({ code: -32603, message: noRoom.message });
  await send('unsubscribe', 'a');
  expect(await send('subscribe', 'b', junk)).toBeUndefined();
});

test('bodies that are half sent count, until limits.bodyMs refuses them', async () => {
  const pass = virtualClock();
  const { wire } = fixture({ stateless: true, limits: { heldBytes: MB, bodyMs: 2500 } });
  const slowest = halfSent(wire, 0.45 * MB);
  await pass(500);
  const slow = halfSent(wire, 0.45 * MB);
  await pass(100);
  expect(await (await halfSent(wire, 0.45 * MB).reply).refusal()).toMatchObject(noRoom);
  await smallCallPasses(wire);

  await pass(2000);
  const newcomer = halfSent(wire, 0.45 * MB);
  expect(await (await slowest.reply).refusal()).toMatchObject({ status: 408, message: containing('limits.bodyMs') });
  for (const { finish } of [slow, newcomer]) finish();
  expect([(await slow.reply).status, (await newcomer.reply).status]).toEqual([200, 200]);
});

test('a body that is half sent does not hold graceMs', async () => {
  const { handler } = fixture();
  const server = createServer(toNodeListener(handler));
  const { socket, until } = await rawSocket(await listening(server));
  const bytes = rawPost(initializeOf());
  socket.write(bytes.slice(0, -1));
  await once(server, 'request');
  await handler.close({ graceMs: Infinity });
  socket.write(bytes.slice(-1));
  expect(await until(/\r\n/)).toMatch(/^HTTP\/1.1 200/);
});

test.each([
  ['a lone response', (wire, id) => wire.alone(callOf(id, 'large'))],
  [
    'a stream',
    async (wire, id, nextRun) => {
      const reply = await (await wire.open()).call(id, 'manual');
      (await nextRun()).finish('x'.repeat(MB));
      return reply;
    },
  ],
])('results that nobody reads count, as %s, and the oldest readers are cut', async (_kind, send) => {
  const pass = virtualClock();
  const { wire, nextRun } = fixture({ limits: { heldBytes: 3.5 * MB } }, { tools: [large] });
  const replies = [];
  for (let id = 0; id < 6; id++) await pass(10).then(async () => replies.push(await send(wire, id, nextRun)));
  await smallCallPasses(wire);
  const lengths = replies.map((reply) => reply.gists().then(([text]) => text.length, String));
  expect(await Promise.all(lengths)).toEqual([...Array(3).fill(containing('cut off')), MB, MB, MB]);
});

test('a reply that is cut and cannot be resumed is reported as dropped, with its limit', async () => {
  const pass = virtualClock();
  const { wire, events } = fixture({ limits: { heldBytes: 1.5 * MB, resumeMs: 60_000 } }, { tools: [large] });
  for (const id of [1, 2]) await wire.alone(callOf(id, 'large')).then(() => pass(10));
  await pass(60_000);
  expect(events).toEqual(['heldBytes', 'resumeMs'].map((reason) => ({ type: 'dropped', reason, count: 1 })));
});

test('a result larger than the whole budget still reaches a client that reads it', async () => {
  const { wire } = await served({ limits: { heldBytes: 1000 } }, { tools: [large] });
  expect((await (await wire.alone(callOf(1, 'large'))).gists())[0]).toHaveLength(MB);
});

test('the results of a JSON batch that wait for each other count', async () => {
  const { wire } = fixture({ json: true, limits: { heldBytes: 2.5 * MB } }, { tools: [large] });
  const reply = await (await wire.open('2025-03-26')).post([1, 2, 3].map((id) => callOf(id, 'large')));
  expect((await reply.gists()).map((text) => text.slice(0, 12))).toEqual([
    'x'.repeat(12),
    'x'.repeat(12),
    'error -32603',
  ]);
});

test.each([
  ['totalCalls', { totalCalls: 3 }, {}],
  ['sessionCalls', { sessionCalls: 3 }, {}],
  ['heldBytes', { heldBytes: MB }, weighing(0.3 * MB)],
])('at %s, the call whose client has been gone longest gives way', async (_limit, limits, args) => {
  const { wire, nextRun } = fixture({ limits });
  const session = await wire.open();
  const [back, gone, later] = [
    await session.call(1, 'manual', args),
    await session.call(2, 'manual', args),
    await session.call(3, 'manual', args),
  ];
  for (const reply of [back, gone, later]) await reply.event().then(() => reply.hangUp());
  await session.get(back.lastId);
  await turn();

  expect(await (await session.call(4, 'echo', args)).gists()).toEqual(['echo']);
  const runs = [await nextRun(), await nextRun(), await nextRun()];
  expect(runs.map(({ signal }) => signal.aborted)).toEqual([false, true, false]);
  expect((await (await session.get(gone.lastId)).last()).error.message).toContain('make room');
});

test.each([
  [
    'a stream',
    async (wire, nextRun) => {
      const reply = await (await wire.open()).call(1, 'manual');
      (await nextRun()).finish();
      return reply;
    },
  ],
  ['a large response', (wire) => wire.alone(callOf(1, 'large'))],
])('a reader that takes nothing of %s is let go after resumeMs, and no sooner', async (_kind, send) => {
  const pass = virtualClock();
  const { wire, handler, nextRun } = fixture({ limits: { resumeMs: 60_000 } }, { tools: [large] });
  const reply = await send(wire, nextRun);
  let closed = false;
  void handler.close({ graceMs: Infinity }).then(() => (closed = true));
  await pass(59_999);
  expect(closed).toBe(false);
  await pass(6000);
  expect(closed).toBe(true);
  await expect(reply.rest()).rejects.toThrow('cut off');
});

test('a reader that is slow, and keeps reading, is not let go', async () => {
  const pass = virtualClock();
  const { wire } = fixture({ limits: { resumeMs: 1000 } }, { tools: [large] });
  const reply = await wire.alone(callOf(1, 'large'));
  do await pass(900);
  while (await reply.read());
  expect((await reply.gists())[0]).toHaveLength(MB);
});
