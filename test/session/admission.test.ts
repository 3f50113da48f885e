import { gzipSync } from 'node:zlib';
import { McpServer, tool } from 'mcp-rx';
import { describe, expect, test, vi } from 'vitest';
import { WAYS } from '../everywhere.js';
import { fixture, served, virtualClock } from '../http/fixture.js';
import { callOf, gist, initializeOf, Wire } from '../http/wire.js';

describe.each(WAYS.filter(({ transport }) => transport !== 'handle'))('$name', (way) => {
  test('a caller whose auth has expired is refused', async () => {
    const run = vi.fn();
    const auth = { subject: 'ada', scopes: ['write'], expiresAt: Date.now() - 1 };
    const server = new McpServer({ tools: [tool({ name: 'erase', scopes: ['write'], run })] });
    const { error } = await (await way.open(server, { auth })).callTool('erase');
    expect(error.message).toContain('expired');
    expect(run).not.toHaveBeenCalled();
  });
});

test('a second initialize that is refused leaves a stdio session as it was', async () => {
  const way = WAYS.find(({ transport, sessions }) => transport === 'stdio' && sessions);
  const client = await way.open(
    new McpServer({ tools: [tool({ name: 'id', run: (_a, { call }) => call.sessionId })] }),
  );
  const { text: before } = await client.callTool('id');
  expect((await client.request('initialize', { protocolVersion: 5 })).error).toBeDefined();
  expect([before, (await client.callTool('id')).text]).toEqual([expect.any(String), before]);
});

test.each([
  ['in process', fixture],
  ['on a socket', served],
])('a gzipped body gets 415, %s', async (_where, start) => {
  const { wire } = await start();
  const body = new Blob([gzipSync(JSON.stringify(initializeOf()))]).stream();
  const reply = await wire.post(body, { 'content-encoding': 'gzip' });
  expect(await reply.refusal()).toMatchObject({ status: 415, message: expect.stringContaining('Content-Encoding') });
});

test('a GET stream and a listen end within 30 s of a revocation', async () => {
  const pass = virtualClock();
  let revoked = false;
  const { handler, say } = fixture();
  const wire = new Wire(handler.with({ auth: { subject: 'ada', isRevoked: async () => revoked } }));
  const [get, listen] = [await (await wire.open()).get(), await wire.listen(1)];
  await pass(61_000);
  say('before');
  expect(gist(await get.next())).toBe('before');
  revoked = true;
  await pass(30_000);
  say('after');
  expect(await get.gists()).toEqual([]);
  expect((await listen.last()).result).toBeDefined();
});

test.each([
  ['in process', fixture],
  ['on a socket', served],
])('a cancelled call counts against limits.heldBytes until its function returns, %s', async (_where, start) => {
  const runs = [];
  const run = (_args, { signal }) => new Promise((finish) => runs.push({ signal, finish }));
  const tools = [tool({ name: 'deaf', input: { type: 'object' }, run })];
  const { wire } = await start({ limits: { heldBytes: 1_000_000 } }, { tools });
  const send = (name, init?) => wire.alone(callOf(1, name, { text: 'x'.repeat(600_000) }), {}, init);
  const leaving = new AbortController();
  send('deaf', { signal: leaving.signal }).catch(() => {});
  await vi.waitFor(() => expect(runs).toHaveLength(1), 20_000);
  leaving.abort();
  await vi.waitFor(() => expect(runs[0].signal.aborted).toBe(true), 20_000);
  expect((await send('echo')).status).toBe(503);
  runs[0].finish();
  expect((await send('echo')).status).toBe(200);
});
