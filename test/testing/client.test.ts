import { isProgress, isQuestion, isResponse, McpServer, mcpHttpHandler, tool } from 'mcp-rx';
import { serve } from 'mcp-rx/node';
import { testClient } from 'mcp-rx/testing';
import { filter, firstValueFrom, lastValueFrom, NEVER, Observable, Subject, tap, toArray } from 'rxjs';
import { describe, expect, onTestFinished, test } from 'vitest';
import { greet, REVISIONS, YES } from './greet.js';

async function start(transport, server, options, handlerOptions) {
  const handler = mcpHttpHandler(server, handlerOptions);
  const serving = transport === 'socket' ? await serve(handler, { port: 0 }) : undefined;
  const client = testClient(serving?.url ?? handler, options);
  onTestFinished(async () => {
    await client.close();
    await (serving ?? handler).close();
  });
  return { client, handler };
}

describe.each(['handler', 'socket'])('to a %s', (transport) => {
  describe.each(REVISIONS)('in %s', (protocolVersion) => {
    test('a call gives its progress, logs, questions and result', async () => {
      const { client } = await start(transport, new McpServer({ tools: [greet] }), { protocolVersion });
      const { result, progress, logs, questions } = await client.callTool('greet', {}, { answers: [YES] });
      expect(result.content).toEqual([{ type: 'text', text: 'Hello, Ada' }]);
      expect(progress.at(-1)).toEqual({ progress: 1, total: 1 });
      expect(logs).toEqual([{ level: 'info', data: 'greeted' }]);
      expect(questions).toMatchObject([{ method: 'elicitation/create', params: { message: 'Name?' } }]);
    });

    test('unsubscribing cancels the work', async () => {
      const stopped$ = new Subject();
      const hang = tool({
        name: 'hang',
        run: (_args, { mcp }) => (mcp.progress(1), new Observable(() => () => stopped$.next('stopped'))),
      });
      const { client } = await start(transport, new McpServer({ tools: [hang] }), { protocolVersion });
      const stopped = firstValueFrom(stopped$);
      expect(await firstValueFrom(client.call('tools/call', { name: 'hang' }))).toSatisfy(isProgress);
      expect(await stopped).toBe('stopped');
    });

    test('listen hears a list change', async () => {
      const tools$ = new Subject();
      const { client } = await start(transport, new McpServer({ tools: tools$ }), { protocolVersion });
      tools$.next([]);
      const heard$ = await client.listen();
      tools$.next([greet]);
      const change = await firstValueFrom(heard$.pipe(filter(({ method }) => method.endsWith('list_changed'))));
      expect(change.method).toBe('notifications/tools/list_changed');
    });

    test('an error response rejects as an McpError', async () => {
      const { client } = await start(transport, new McpServer({ tools: [greet] }), { protocolVersion });
      await expect(client.request('no/such')).rejects.toMatchObject({ name: 'McpError', code: -32601 });
    });
  });

  test('a call that the server disconnects is resumed', async () => {
    const away = tool({
      name: 'away',
      run: async (_args, { mcp }) => (mcp.disconnect(), (await mcp.listRoots()).roots[0].uri),
    });
    const { client } = await start(transport, new McpServer({ tools: [away] }));
    const { result } = await client.callTool('away', {}, { answers: [{ roots: [{ uri: 'file:///a' }] }] });
    expect(result.content[0].text).toBe('file:///a');
  });

  test('with json, the questions on the session’s stream get the client’s answers', async () => {
    const { client } = await start(transport, new McpServer({ tools: [greet] }), { answers: [YES] }, { json: true });
    await client.listen();
    expect((await client.callTool('greet')).result.content[0].text).toBe('Hello, Ada');
  });

  test('header parameters are mirrored, in base64 where they must be', async () => {
    const input = { type: 'object', properties: { region: { type: 'string', 'x-mcp-header': 'Region' } } };
    const where = tool({ name: 'where', input, run: (_args, { request }) => request.headers.get('mcp-param-region') });
    const server = new McpServer({ tools: [greet, where], pageSize: 1 });
    const { client } = await start(transport, server, { protocolVersion: '2026-07-28' });
    expect((await client.callTool('where', { region: 'eu' })).result.content[0].text).toBe('eu');
    expect((await client.callTool('where', { region: 'é' })).result.content[0].text).toBe('=?base64?w6k=?=');
  });
});

test('a question can be answered by hand', async () => {
  const { client } = await start('handler', new McpServer({ tools: [greet] }));
  const answerByHand = tap((message) => isQuestion(message) && void client.answer(message, YES));
  const response = await lastValueFrom(client.call('tools/call', { name: 'greet' }).pipe(answerByHand));
  expect(response.result.content[0].text).toBe('Hello, Ada');
});

test('without answers, input_required is the response in 2026-07-28', async () => {
  const { client } = await start('handler', new McpServer({ tools: [greet] }), { protocolVersion: '2026-07-28' });
  const responses = await lastValueFrom(
    client.call('tools/call', { name: 'greet' }).pipe(filter(isResponse), toArray()),
  );
  expect(responses).toMatchObject([{ result: { resultType: 'input_required' } }]);
});

test('close ends the session and its calls', async () => {
  const { client, handler } = await start('handler', new McpServer({ tools: [greet] }));
  const asked$ = new Subject();
  const call$ = client.call('tools/call', { name: 'greet' }, { answers: () => (asked$.next(0), NEVER) });
  const ended = lastValueFrom(call$);
  await firstValueFrom(asked$);
  expect(handler.sessions()).toBe(1);
  await client.close();
  expect(await ended).toSatisfy(isQuestion);
  expect(handler.sessions()).toBe(0);
});

test('post sends a raw body with the session’s headers', async () => {
  const { client } = await start('handler', new McpServer());
  expect((await client.post({ jsonrpc: '2.0', id: 1, method: 'ping' })).status).toBe(200);
  expect((await client.post('{')).status).toBe(400);
});

test('the log level is set for the session', async () => {
  const { client } = await start('handler', new McpServer({ tools: [greet] }), { logLevel: 'error', answers: [YES] });
  expect((await client.callTool('greet')).logs).toEqual([]);
});

test('a reply that is no MCP rejects with its status', async () => {
  const client = testClient(async () => new Response('Bad gateway', { status: 502 }));
  await expect(client.connect()).rejects.toThrow('HTTP 502 with no JSON-RPC message: Bad gateway');
});

test('a server in place of a handler, or a bad option, throws', () => {
  expect(() => testClient(new McpServer())).toThrow('mcpHttpHandler(server)');
  expect(() => testClient(mcpHttpHandler(new McpServer()), { protocolVersion: '1' })).toThrow('must be one of');
});

test('after close, a request rejects, and post shows that the server has forgotten the session', async () => {
  const { client } = await start('handler', new McpServer());
  await client.request('ping');
  await client.close();
  await expect(client.request('ping')).rejects.toThrow('The client has been closed.');
  expect((await client.post({ jsonrpc: '2.0', id: 1, method: 'ping' })).status).toBe(404);
});

test.each(['2025-11-25', '2026-07-28'])('notify reaches the server in %s', async (protocolVersion) => {
  const server = new McpServer();
  const { client } = await start('handler', server, { protocolVersion });
  const received = firstValueFrom(server.received$.pipe(filter(({ method }) => method === 'acme/news')));
  await client.notify('acme/news', { n: 1 });
  expect(await received).toMatchObject({ params: { n: 1 } });
});

test('headers in a Map throw, and are not dropped', () => {
  const headers = new Map([['authorization', 'Bearer a']]);
  expect(() => testClient(mcpHttpHandler(new McpServer()), { headers })).toThrow('a plain object of strings');
});
