import { once } from 'node:events';
import { createServer } from 'node:http';
import { McpServer, mcpHttpHandler, tool } from 'mcp-rx';
import { mcpClient } from 'mcp-rx/client';
import { describe, expect, onTestFinished, test } from 'vitest';

const SESSION = '2025-11-25';
const ROUNDS = '2026-07-28';

const message = (fields) => JSON.stringify({ jsonrpc: '2.0', ...fields });
const refuse = (status, text, code = -32000) => new Response(message({ error: { code, message: text } }), { status });
const sse = (body, headers?) => new Response(body, { headers: { 'content-type': 'text/event-stream', ...headers } });
const accepted = () => new Response(null, { status: 202 });
const opened = { protocolVersion: SESSION, capabilities: { logging: {} } };

function clientOf(target, options?) {
  const client = mcpClient(target, options);
  onTestFinished(() => client.close());
  return client;
}

/** A server with sessions. `before` may reply in its place. */
const older = (before?, headers?) => async (request) => {
  const body = request.method === 'POST' ? await request.json() : {};
  if (body.method === 'server/discover') return refuse(400, 'Bad Request: Server not initialized');
  if (body.method === 'initialize') return new Response(message({ id: body.id, result: opened }), { headers });
  const reply = await before?.(body, request);
  if (reply || request.method !== 'POST') return reply || new Response(null, { status: 405 });
  return body.id === undefined ? accepted() : new Response(message({ id: body.id, result: {} }));
};

function stream() {
  const { readable, writable } = new TextEncoderStream();
  const writer = writable.getWriter();
  return { readable, write: (text) => void writer.write(text).catch(() => {}) };
}

describe('a failed call says whether it may have run', () => {
  test.each([
    [401, false],
    [429, false],
    [500, true],
    [504, true],
  ])('after HTTP %i: %s', async (status, mayHaveRun) => {
    const client = clientOf(older(({ method }) => method === 'tools/call' && new Response('No', { status })));
    await expect(client.callTool('pay')).rejects.toMatchObject({ status, mayHaveRun });
  });

  test('not after a failed handshake', async () => {
    const client = clientOf(() => new Response('Oops', { status: 500 }));
    await expect(client.callTool('pay')).rejects.toMatchObject({ status: 500, mayHaveRun: false });
  });

  test.each([{ resultType: 'input_required' }, { resultType: 'task', taskId: 'x' }])(
    'after $resultType, even if the next request is refused',
    async (result) => {
      const replies = [new Response(message({ id: 1, result }))];
      const client = clientOf(() => replies.pop() ?? new Response('No', { status: 401 }), { protocolVersion: ROUNDS });
      await expect(client.callTool('pay')).rejects.toMatchObject({ status: 401, mayHaveRun: true });
    },
  );

  test('after a reset, but not after a refused connection', async () => {
    const http = createServer((req) => req.resume().on('end', () => req.socket.destroy()));
    await once(http.listen(0, '127.0.0.1'), 'listening');
    const client = clientOf(`http://127.0.0.1:${http.address().port}`, { protocolVersion: ROUNDS });
    await expect(client.callTool('pay')).rejects.toMatchObject({ reason: 'unreachable', mayHaveRun: true });
    await once(http.close(), 'close');
    await expect(client.callTool('pay')).rejects.toMatchObject({ reason: 'unreachable', mayHaveRun: false });
  });
});

describe('after a restart', () => {
  const restarting = (reply) => {
    const replies = [reply];
    return older(({ method }) => method === 'tools/call' && replies.pop(), { 'mcp-session-id': 's' });
  };

  test.each([
    [400, 'Bad Request: Server not initialized'],
    [400, 'Bad Request: No valid session ID provided'],
    [400, 'Session 1f3a not found'],
    [400, 'Invalid or missing session ID'],
    [401, 'Unauthorized: Session not found'],
    [422, 'Unexpected message, expect initialize request'],
  ])('%i "%s" leads to a new session', async (status, text) => {
    expect(await clientOf(restarting(refuse(status, text))).callTool('t')).toEqual({ content: [] });
  });

  test.each([
    [400, 'Invalid session name', -32602],
    [400, 'The card was declined', -32000],
    [500, 'Session not found', -32000],
    [200, 'Session not found', -32000],
  ])('%i "%s" is the answer, and the call is not sent again', async (status, text, code) => {
    await expect(clientOf(restarting(refuse(status, text, code))).callTool('t')).rejects.toThrow(text);
  });

  test.each([
    [SESSION, ROUNDS],
    [ROUNDS, SESSION],
  ])('a server that spoke %s and now speaks %s is called once', async (before, after) => {
    let runs = 0;
    const server = new McpServer({ tools: [tool({ name: 't', run: () => `${++runs}` })] });
    let handler = mcpHttpHandler(server, { protocolVersions: [before] });
    const client = clientOf((request) => handler(request), { sessionStream: false });
    await client.callTool('t');
    handler = mcpHttpHandler(server, { protocolVersions: [after] });
    expect((await client.callTool('t')).content).toEqual([{ type: 'text', text: '2' }]);
    expect(client.server.protocolVersion).toBe(after);
  });
});

describe('without a session id', () => {
  test('a call is cancelled by notification', async () => {
    const controller = new AbortController();
    const cancelled = [];
    const handler = older(({ method, params }) => {
      if (method === 'notifications/cancelled') cancelled.push(params.requestId);
      if (method === 'tools/call') controller.abort();
    });
    await expect(clientOf(handler).callTool('t', {}, { id: 'a', signal: controller.signal })).rejects.toThrow('abort');
    await expect.poll(() => cancelled).toEqual(['a']);
  });

  test('a stream is resumed', async () => {
    const handler = older(({ method }, { headers }) => {
      if (method === 'tools/call') return sse('id: 7\nretry: 1\ndata: \n\n');
      return headers.get('last-event-id') === '7' && sse(`data: ${message({ id: 'a', result: { n: 1 } })}\n\n`);
    });
    expect(await clientOf(handler).callTool('t', {}, { id: 'a' })).toMatchObject({ n: 1 });
  });
});

test('a response may come on the session’s stream, after a 202', async () => {
  const { readable, write } = stream();
  const handler = older(({ id, method }, request) => {
    if (request.method === 'GET') return sse(readable);
    if (method !== 'tools/call') return;
    setTimeout(() => write(`data: ${message({ id, result: { n: 1 } })}\n\n`));
    return accepted();
  });
  expect(await clientOf(handler).callTool('t')).toMatchObject({ n: 1 });
});

test.each([
  ['refuses', () => new Response('Oops', { status: 500 })],
  ['ignores', () => new Promise(() => {})],
])('a server that %s logging/setLevel is used', async (_name, reply) => {
  const handler = older(({ method }) => method === 'logging/setLevel' && reply());
  expect(await clientOf(handler, { logLevel: 'info', limits: { probeMs: 10 } }).callTool('t')).toEqual({ content: [] });
});

test('a load balancer gets back the cookie of the handshake, and not that of a call', async () => {
  const seen = [];
  const reply = ({ id, method }, { headers }) => {
    seen.push(headers.get('cookie'));
    return (
      method === 'tools/call' && new Response(message({ id, result: {} }), { headers: { 'set-cookie': 'user=a' } })
    );
  };
  const client = clientOf(older(reply, { 'set-cookie': 'lb=2; Path=/; HttpOnly' }));
  await client.callTool('t');
  await client.callTool('t');
  expect(new Set(seen)).toEqual(new Set(['lb=2']));
});

test('a redirect to HTTPS on the same host is followed', async () => {
  const secure = older();
  const handler = (request) =>
    request.url.startsWith('https:') ? secure(request) : Response.redirect('https://localhost/mcp', 308);
  expect(await clientOf(handler).callTool('t')).toEqual({ content: [] });
});

test('on the shared stream of 2024, a result past the limit fails only its own call', async () => {
  const { readable, write } = stream();
  write('event: endpoint\ndata: /post\n\n');
  const handler = async (request) => {
    if (request.url.endsWith('/mcp'))
      return request.method === 'GET' ? Response.redirect('http://localhost/sse', 302) : refuse(405, 'No');
    if (request.method === 'GET') return sse(readable);
    const { id, params } = await request.json();
    const result = { ...opened, text: 'x'.repeat(params?.name === 'huge' ? 20_000 : 1) };
    if (id !== undefined) `data: ${message({ result, id })}\r\n\r\n`.match(/.{1,3000}/gs).forEach(write);
    return accepted();
  };
  const client = clientOf(handler, { limits: { messageBytes: 5000 } });
  expect(await Promise.allSettled([client.callTool('huge'), client.callTool('small')])).toMatchObject([
    { reason: { reason: 'too-large' } },
    { value: { text: 'x' } },
  ]);
});

test('on the shared stream of 2024, a 404 fails the calls that wait for that stream', async () => {
  const { readable, write } = stream();
  write('event: endpoint\ndata: /post\n\n');
  const handler = async (request) => {
    if (request.method === 'GET') return sse(readable);
    if (request.url.endsWith('/mcp')) return refuse(405, 'No');
    const { id, method, params } = await request.json();
    if (method === 'initialize') write(`data: ${message({ id, result: opened })}\n\n`);
    return params?.name === 'refused' ? new Response('No such session', { status: 404 }) : accepted();
  };
  const client = clientOf(handler);
  expect(await Promise.allSettled([client.callTool('waiting'), client.callTool('refused')])).toMatchObject([
    { reason: { reason: 'interrupted', mayHaveRun: true } },
    { reason: { status: 404, mayHaveRun: false } },
  ]);
});

test.each([
  [400, 'No valid session ID provided'],
  [401, 'The token has expired'],
  [404, 'Session not found'],
])('a call whose answer is refused with %i may have run, and is not sent again', async (status, text) => {
  let calls = 0;
  const reply = ({ method, result }) => {
    if (result) return refuse(status, text);
    if (method !== 'tools/call') return;
    calls++;
    const { readable, write } = stream();
    write(`data: ${message({ id: 'q', method: 'roots/list' })}\n\n`);
    return sse(readable);
  };
  const client = clientOf(older(reply, { 'mcp-session-id': 's' }), { onQuestion: () => ({ roots: [] }) });
  await expect(client.callTool('pay')).rejects.toMatchObject({ status, mayHaveRun: true });
  expect(calls).toBe(1);
});

test('a call that has its own stream finishes after its session has been replaced', async () => {
  const { readable, write } = stream();
  const replies = [sse(readable), refuse(404, 'Session not found')];
  const client = clientOf(older(({ method }) => method === 'tools/call' && replies.shift(), { 'mcp-session-id': 's' }));
  const slow = client.callTool('slow', {}, { id: 'slow' });
  await expect.poll(() => replies.length).toBe(1);
  await client.callTool('quick');
  write(`data: ${message({ id: 'slow', result: { n: 1 } })}\n\n`);
  expect(await slow).toMatchObject({ n: 1 });
});

test('a reply is read to its end after the response, so that its socket can be reused', async () => {
  const { readable, write } = stream();
  let signal;
  const handler = older(({ id, method }, request) => {
    if (method !== 'tools/call') return;
    signal = request.signal;
    write(`data: ${message({ id, result: {} })}\n\n`);
    return sse(readable);
  });
  const client = clientOf(handler);
  await client.callTool('t');
  expect(signal.aborted).toBe(false);
  await client.close();
  expect(signal.aborted).toBe(true);
});

test('a 2026-07-28 program that starts slowly, and then refuses initialize, is reached', async () => {
  const unread = [];
  const open = ({ receive }) => ({
    close: async () => {},
    send(sent) {
      // It starts to read only after the probe has timed out.
      if (unread.push(sent) === 1) return;
      for (const { id, method } of unread.length === 2 ? unread : [sent]) {
        const refusal = { error: { code: -32601, message: 'No' } };
        receive({ id, ...(method === 'initialize' ? refusal : { result: { supportedVersions: [ROUNDS] } }) });
      }
    },
  });
  expect(await clientOf({ open }, { limits: { probeMs: 1 } }).connect()).toMatchObject({ protocolVersion: ROUNDS });
});
