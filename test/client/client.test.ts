import { mkdtemp, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { build } from 'esbuild';
import { around, isLog, isProgress, isQuestion, McpServer, mcpHttpHandler, tool } from 'mcp-rx';
import { mcpClient } from 'mcp-rx/client';
import { serve } from 'mcp-rx/node';
import { approve, cache, concurrency, deadline, observe, only, redact } from 'mcp-rx/operators';
import { spawnServer } from 'mcp-rx/stdio';
import { firstValueFrom, lastValueFrom, NEVER, ReplaySubject, retry, take, toArray } from 'rxjs';
import { beforeAll, describe, expect, onTestFinished, test } from 'vitest';
import { cuttingProxy } from '../http/cutting-proxy.js';
import { ADA, FORM, textOf, workshop } from './fixture.js';

const SESSION = '2025-11-25';
const ROUNDS = '2026-07-28';

let program;
beforeAll(async () => {
  const folder = await mkdtemp(join(tmpdir(), 'client-'));
  program = join(folder, 'server.cjs');
  const entryPoints = [fileURLToPath(new URL('workshop-stdio.ts', import.meta.url))];
  await build({ entryPoints, outfile: program, bundle: true, platform: 'node', logLevel: 'error' });
  return () => rm(folder, { recursive: true });
});

function handlerOf(options?, server = workshop()) {
  const handler = mcpHttpHandler(server, options);
  onTestFinished(() => handler.close({ graceMs: 0 }).then(() => server.close()));
  return handler;
}

async function urlOf(handler) {
  const { url, close } = await serve(handler, { port: 0 });
  onTestFinished(() => close());
  return url;
}

function clientOf(target, options?) {
  const client = mcpClient(target, options);
  onTestFinished(() => client.close());
  return client;
}

const TARGETS = {
  handler: () => handlerOf(),
  socket: () => urlOf(handlerOf()),
  json: () => handlerOf({ json: true }),
  stdio: () => spawnServer({ command: 'node', args: [program] }),
};

const messagesOf = (call$) => lastValueFrom(call$.pipe(toArray()));
function record(source$) {
  const heard$ = new ReplaySubject();
  const subscription = source$.subscribe(heard$);
  const methods = async (count) => (await messagesOf(heard$.pipe(take(count)))).map(({ method }) => method);
  return { heard$, methods, stop: () => subscription.unsubscribe() };
}
const ACKNOWLEDGED = 'notifications/subscriptions/acknowledged';

describe.each([
  ['handler', SESSION],
  ['handler', '2025-03-26'],
  ['handler', undefined],
  ['socket', SESSION],
  ['socket', undefined],
  ['json', SESSION],
  ['stdio', SESSION],
  ['stdio', undefined],
])('to a %s, asking for revision %s', (kind, protocolVersion) => {
  const start = async (options?) =>
    clientOf(await TARGETS[kind](), { protocolVersion, logLevel: 'info', onQuestion: () => ADA, ...options });

  test('it describes the server, reads every page, keeps unknown fields, and gives errors whole', async () => {
    const client = await start();
    expect(await client.connect()).toMatchObject({
      protocolVersion: protocolVersion ?? ROUNDS,
      info: { name: 'workshop', version: '1.2.3' },
      capabilities: { tools: {} },
    });
    expect(await client.list('tools')).toHaveLength(11);
    expect(await client.list('prompts')).toEqual([]);
    expect(await client.callTool('odd')).toMatchObject({ 'com.example/new': 1 });
    await expect(client.callTool('fail')).rejects.toMatchObject({ name: 'McpError', code: 4001, data: { why: 1 } });
  });

  test('a call’s stream has its progress, question, log and response, and a task’s has the same outcome', async () => {
    const client = await start();
    const onQuestion = () => ({ action: 'accept', content: { name: 'Bo' } });
    const messages = await messagesOf(client.call('tools/call', { name: 'greet' }, { id: 'mine', onQuestion }));
    expect(messages.at(-1)).toMatchObject({ id: 'mine', result: { content: [{ text: 'Hello, Bo' }] } });
    expect(messages.find(isProgress).params).toMatchObject({ progress: 1, message: 'asking' });
    expect(messages.filter(isQuestion)).toMatchObject([{ params: { message: 'Name?' } }]);
    // With json the log goes on another stream, where the response may overtake it.
    if (kind !== 'json') expect(messages.filter(isLog)).toMatchObject([{ params: { data: 'greeted' } }]);
    expect(textOf(await client.callTool('greet_later'))).toBe('Hello, Ada');
  });

  test.each(['hang', 'hang_later'])('unsubscribing from %s stops the work', async (name) => {
    const client = await start();
    expect((await firstValueFrom(client.call('tools/call', { name }))).params.message).toBe('hanging');
    expect(textOf(await client.callTool('stopped'))).toBe('stopped');
  });

  test('header parameters reach a tool that was never listed, and another client’s _meta is not passed on', async () => {
    const client = await start();
    expect(textOf(await client.callTool('where', { region: 'é' }))).toBe('é');
    const _meta = { kept: 1, progressToken: 'theirs', 'io.modelcontextprotocol/protocolVersion': '1999-01-01' };
    const meta = JSON.parse(textOf(await client.request('tools/call', { name: 'meta', _meta }, { meta: { more: 2 } })));
    expect(meta).toMatchObject({ kept: 1, more: 2, progressToken: expect.any(Number) });
  });

  test('listens hear what they asked for, and one that ends leaves the other its resource', async () => {
    const client = await start();
    const first = record(client.listen({ resourceSubscriptions: ['note://a'] }));
    const second = record(client.listen({ toolsListChanged: true, resourceSubscriptions: ['note://a', 'no://such'] }));
    await first.methods(1);
    expect((await firstValueFrom(second.heard$)).params.notifications).toEqual({
      toolsListChanged: true,
      resourceSubscriptions: ['note://a'],
    });
    first.stop();
    await client.callTool('change');
    expect(await messagesOf(second.heard$.pipe(take(3)))).toMatchObject([
      { method: ACKNOWLEDGED },
      { params: { uri: 'note://a' } },
      { method: 'notifications/tools/list_changed' },
    ]);
  });

  test('a signal and close() each fail a call, and a closed client takes no more', async () => {
    const client = await start();
    const controller = new AbortController();
    const aborted = record(client.call('tools/call', { name: 'hang' }, { signal: controller.signal }));
    const closed = record(client.call('tools/call', { name: 'hang' }));
    await Promise.all([aborted.methods(1), closed.methods(1)]);
    controller.abort(new Error('Enough'));
    await expect(aborted.methods(2)).rejects.toThrow('Enough');
    await client.close();
    await expect(closed.methods(2)).rejects.toMatchObject({ name: 'ConnectionError', reason: 'closed' });
    await expect(client.callTool('odd')).rejects.toMatchObject({ reason: 'closed' });
  });
});

describe.each(['handler', 'json', 'stdio'])('in a session with a %s', (kind) => {
  test('a question that is withdrawn aborts its handler, and the call is told', async () => {
    let aborted;
    const signalled = new Promise((resolve) => (aborted = resolve));
    const onQuestion = (_question, { signal }) => (signal.addEventListener('abort', aborted), NEVER);
    const client = clientOf(await TARGETS[kind](), { protocolVersion: SESSION, onQuestion });
    const messages = await messagesOf(client.call('tools/call', { name: 'impatient' }));
    expect(textOf(messages.at(-1).result)).toBe('gave up');
    if (kind === 'json') return; // There the response may overtake the question.
    expect(messages.map(({ method }) => method)).toEqual(['elicitation/create', 'notifications/cancelled', undefined]);
    await signalled;
  });

  test('with two calls in flight, a question goes to its own call if the wire tells which, else to the client', async () => {
    const client = clientOf(await TARGETS[kind](), { protocolVersion: SESSION, onQuestion: () => ADA });
    const other = record(client.call('tools/call', { name: 'hang' }, { onQuestion: () => ({ action: 'decline' }) }));
    await other.methods(1);
    const onQuestion = () => ({ action: 'accept', content: { name: 'Bo' } });
    const result = await client.callTool('greet', {}, { onQuestion });
    expect(textOf(result)).toBe(kind === 'handler' ? 'Hello, Bo' : 'Hello, Ada');
  });
});

test('rounds and tasks can be left to the caller', async () => {
  const client = clientOf(handlerOf(), { onQuestion: () => ADA });
  const { inputRequests, requestState } = await client.request('tools/call', { name: 'greet' }, { rounds: false });
  const inputResponses = { [Object.keys(inputRequests)[0]]: ADA };
  const params = { name: 'greet', requestState, inputResponses };
  expect(textOf(await client.request('tools/call', params, { rounds: false }))).toBe('Hello, Ada');
  expect(await client.callTool('hang_later', {}, { tasks: false })).toMatchObject({ resultType: 'task' });
});

test('a call can declare its own capabilities and log level in 2026-07-28', async () => {
  const client = clientOf(handlerOf());
  await expect(client.callTool('greet')).rejects.toMatchObject({ code: -32021 });
  const options = { capabilities: { elicitation: {} }, logLevel: 'info', onQuestion: () => ADA };
  expect((await messagesOf(client.call('tools/call', { name: 'greet' }, options))).filter(isLog)).toHaveLength(1);
});

test('a session that has ended is replaced, with its log level and subscriptions, and the call runs once', async () => {
  let runs = 0;
  const count = (source, call) => (call.name === 'greet' && runs++, source);
  const handler = handlerOf({}, workshop({ operators: [count] }));
  const client = clientOf(handler, { protocolVersion: SESSION, onQuestion: () => ADA });
  const events = record(client.events$);
  const listen = record(client.listen({ resourceSubscriptions: ['note://a'] }));
  await listen.methods(1);
  await client.setLogLevel('error');
  const { sessionId } = client.server;
  await handler.close({ graceMs: 0 });

  const messages = await messagesOf(client.call('tools/call', { name: 'greet' }));
  expect(textOf(messages.at(-1).result)).toBe('Hello, Ada');
  expect(messages.filter(isLog)).toEqual([]);
  expect(runs).toBe(1);
  expect(client.server.sessionId).not.toBe(sessionId);
  await listen.methods(2);
  await client.callTool('change');
  expect(await listen.methods(3)).toEqual([ACKNOWLEDGED, ACKNOWLEDGED, 'notifications/resources/updated']);
  const types = (await messagesOf(events.heard$.pipe(take(3)))).map(({ type }) => type);
  expect(types).toEqual(['connected', 'disconnected', 'connected']);
  await client.close();
  expect(handler.sessions()).toBe(0);
});

test('without reconnect, a session that has ended is the server’s own error', async () => {
  const handler = handlerOf();
  const client = clientOf(handler, { protocolVersion: SESSION, reconnect: false });
  await client.connect();
  await handler.close({ graceMs: 0 });
  await expect(client.callTool('odd')).rejects.toMatchObject({ name: 'McpError' });
  expect(handler.sessions()).toBe(0);
});

test.each([SESSION, ROUNDS])('notifications$ has list changes in %s', async (protocolVersion) => {
  const server = workshop();
  const client = clientOf(handlerOf({}, server), { protocolVersion });
  const heard = firstValueFrom(client.notifications$);
  await firstValueFrom(client.listen());
  server.notify('notifications/tools/list_changed');
  expect((await heard).method).toBe('notifications/tools/list_changed');
});

describe.each([SESSION, ROUNDS])('a call that waits for an answer in %s frees its lock', (protocolVersion) => {
  test.each([
    ['it is aborted', ({ leaving }) => (leaving.abort(), new Promise(() => {}))],
    ['its question handler throws', () => Promise.reject(new Error('No display'))],
    ['the client closes', ({ client }) => (void client.close(), new Promise(() => {}))],
  ])('when %s', async (_when, giveUp) => {
    const input = { type: 'object', properties: { region: { type: 'string', 'x-mcp-header': 'Region' } } };
    const run = async (_args, { mcp }) => (await mcp.elicit(FORM)).content.name;
    const edit = tool({ name: 'edit', input, operators: [concurrency({ max: 1 })], run });
    const url = await urlOf(handlerOf({}, new McpServer({ tools: [edit] })));
    const leaving = new AbortController();
    const client = clientOf(url, { protocolVersion, onQuestion: () => giveUp({ client, leaving }) });
    await client.callTool('edit', { region: 'eu' }, { signal: leaving.signal }).catch(() => {});
    const next = clientOf(url, { protocolVersion, onQuestion: () => ADA });
    expect(textOf(await next.callTool('edit'))).toBe('Ada');
  });
});

describe.each([SESSION, ROUNDS])('operators, in %s,', (protocolVersion) => {
  function start(run, operators, options?) {
    const seen = [];
    const work = tool({
      name: 'work',
      input: { type: 'object' },
      run: (args, context) => (seen.push(args), run(args, context)),
    });
    const handler = handlerOf({}, new McpServer({ tools: [work] }));
    return { seen, client: clientOf(handler, { protocolVersion, operators, ...options }) };
  }

  test('see one call through all its rounds, and how it ended', async () => {
    const outcomes = [];
    const operators = [observe(({ call, outcome }) => outcomes.push([call.name, outcome]))];
    const client = clientOf(handlerOf(), { protocolVersion, operators, onQuestion: () => ADA });
    await client.callTool('greet');
    await client.callTool('fail').catch(() => undefined);
    await firstValueFrom(client.call('tools/call', { name: 'hang' }));
    expect(outcomes).toEqual([
      ['greet', 'ok'],
      ['fail', 'error'],
      ['hang', 'cancelled'],
    ]);
  });

  test('change what is sent and what comes back', async () => {
    const rename = around((call, next) => next({ ...call.params, arguments: { word: 'secret' } }));
    const { client } = start(({ word }) => `a ${word}`, [rename, redact((text) => text.replace('secret', '***'))]);
    expect(textOf(await client.callTool('work', { word: 'other' }))).toBe('a ***');
  });

  test('can ask the user before anything is sent', async () => {
    const answers = [{ action: 'decline' }, { action: 'accept', content: {} }];
    const { client, seen } = start(() => 'ran', [only('tools/call', approve())], { onQuestion: () => answers.shift() });
    await expect(client.callTool('work')).rejects.toMatchObject({ reason: 'not-approved' });
    expect(seen).toEqual([]);
    expect(textOf(await client.callTool('work'))).toBe('ran');
  });

  test('can retry an error response, and answer from a cache', async () => {
    const client = clientOf(handlerOf(), { protocolVersion, operators: [(source) => source.pipe(retry(1))] });
    await expect(client.callTool('fail')).rejects.toMatchObject({ code: 4001 });
    const { client: caching, seen } = start(() => 'ran', [cache({ ttlMs: 60_000, key: () => 'me' })]);
    await caching.connect();
    await caching.callTool('work');
    expect(textOf(await caching.callTool('work'))).toBe('ran');
    expect(seen).toHaveLength(1);
  });

  test('cover connecting too', async () => {
    const client = clientOf(() => new Promise(() => {}), { protocolVersion, operators: [deadline(1)] });
    await expect(client.callTool('work')).rejects.toMatchObject({ reason: 'deadline' });
  });
});

test('a mistake names its fix', async () => {
  expect(() => mcpClient(new McpServer())).toThrow('mcpHttpHandler(server)');
  expect(() => mcpClient('localhost:3000')).toThrow('must start with http://');
  expect(() => mcpClient('http://localhost', { timeout: 1 })).toThrow('there is no option "timeout"');
  expect(() => mcpClient('http://localhost', { headers: new Headers() })).toThrow('a plain object');
  const client = clientOf(handlerOf(), { onQuestion() {} });
  await expect(client.list('tools/list')).rejects.toThrow('one of tools, prompts');
  await expect(client.callTool({ name: 'greet' })).rejects.toThrow('callTool: expected a name');
  await expect(client.callTool('greet')).rejects.toThrow('onQuestion returned nothing');
  const loop = { all: [] };
  loop.all.push(loop);
  await expect(client.callTool('odd', loop)).rejects.toThrow('circular');
});

test('a stream that is cut in the middle of its events is resumed, with nothing lost or repeated', async () => {
  let runs = 0;
  const count = tool({
    name: 'count',
    run(_args, { mcp }) {
      runs++;
      for (let step = 1; step <= 20; step++) mcp.log('info', step);
      return mcp.elicit(FORM).then(() => 'counted');
    },
  });
  const heard$ = new ReplaySubject();
  let cuts = 0;
  const cutAfter = () => (cuts++ < 3 ? 500 : Infinity);
  const url = await urlOf(handlerOf({}, new McpServer({ tools: [count] })));
  const proxy = await cuttingProxy(url, cutAfter, () => firstValueFrom(heard$));
  const options = { protocolVersion: SESSION, sessionStream: false, resumeMs: 0, onQuestion: () => ADA };
  clientOf(proxy.url, options).call('tools/call', { name: 'count' }).subscribe(heard$);
  const messages = await messagesOf(heard$);
  expect(messages.filter(isLog).map(({ params }) => params.data)).toEqual(
    Array.from({ length: 20 }, (_, at) => at + 1),
  );
  expect(textOf(messages.at(-1).result)).toBe('counted');
  expect([runs, proxy.cuts > 0]).toEqual([1, true]);
});
