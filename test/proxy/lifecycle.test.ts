import { mkdtempSync, readFileSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { mcpHttpHandler, McpServer, resource, tool } from 'mcp-rx';
import { serve } from 'mcp-rx/node';
import { approve, observe } from 'mcp-rx/operators';
import { firstValueFrom, Subject } from 'rxjs';
import { describe, expect, onTestFinished, test, vi } from 'vitest';
import { alive, child, gateway, listening, namesOf, ROUNDS, served, SESSION, textOf } from './gateways.js';

const saying = (name, text = name) => tool({ name, run: () => text });
const pidOf = async (client, name = 'a') => JSON.parse(textOf(await client.callTool(`${name}_about`))).pid;

function pidFile() {
  const folder = mkdtempSync(join(tmpdir(), 'proxy-'));
  onTestFinished(() => rmSync(folder, { recursive: true }));
  const PID_FILE = join(folder, 'pids');
  return { PID_FILE, folder, pids: () => readFileSync(PID_FILE, 'utf8').trim().split('\n').map(Number) };
}

describe('update', () => {
  test('under 50 busy callers fails no call to an unchanged upstream, and leaves no process behind', async () => {
    const { PID_FILE, pids } = pidFile();
    const steady = served({ tools: [saying('hi')] }, { protocolVersion: SESSION });
    const entries = (step) => ({
      steady: { url: steady.url, fetch: steady.fetch, protocolVersion: SESSION },
      changing: child({ share: true, env: { PID_FILE, STEP: step } }),
      [`added${step}`]: child({ env: { PID_FILE } }),
    });
    const { upstreams, client, errors } = gateway(entries(0));
    let busy = true;
    const texts = new Set();
    const work = async (caller, name) => {
      while (busy) {
        texts.add(textOf(await caller.callTool(name, { tag: 'hi' })));
        await new Promise((resolve) => setImmediate(resolve));
      }
    };
    const callers = Array.from({ length: 50 }, (_, at) => client(at % 2 ? SESSION : ROUNDS, { subject: `user${at}` }));
    const working = callers.map((caller, at) => work(caller, at < 45 ? 'steady_hi' : 'changing_echo'));
    for (const step of [1, 2]) {
      await pidOf(callers[0], `added${step - 1}`);
      await upstreams.update(entries(step));
    }
    busy = false;
    await Promise.all(working);
    await upstreams.update({ steady: entries(0).steady });
    expect([[...texts], errors, pids().filter(alive)]).toEqual([['hi'], [], []]);
    expect(namesOf(await callers[1].list('tools'))).toEqual(['steady_hi']);
  });

  test('lets a running call finish, and cuts one that outlasts graceMs', async () => {
    const [started$, finish$] = [new Subject(), new Subject()];
    const slow = tool({ name: 'slow', run: () => (started$.next(0), firstValueFrom(finish$)) });
    const entry = served({ tools: [slow] });
    const { upstreams, client } = gateway({ a: { url: entry.url, fetch: entry.fetch } });
    const caller = client();
    const heard = await listening(caller);
    const [finished] = [caller.callTool('a_slow'), await firstValueFrom(started$)];
    const updated = upstreams.update({ b: { url: entry.url, fetch: entry.fetch } });
    await heard('tools/list_changed');
    expect(namesOf(await caller.list('tools'))).toEqual(['b_slow']);
    finish$.next('done');
    expect(textOf(await finished)).toBe('done');
    await updated;
    const [cut] = [caller.callTool('b_slow'), await firstValueFrom(started$)];
    await upstreams.update({}, { graceMs: 0 });
    expect(textOf(await cut)).toMatch(/may have run/);
  });

  test('changes nothing if an entry is invalid', async () => {
    const { upstreams, client } = gateway({ a: served({ tools: [saying('hi')] }) });
    await expect(upstreams.update({ b: {} })).rejects.toThrow(/"b" needs a command or a url/);
    await expect(upstreams.restart('b')).rejects.toThrow(/no upstream "b"/);
    expect(textOf(await client().callTool('a_hi'))).toBe('hi');
  });

  test('stops a call of a newly excluded tool that was waiting for approval', async () => {
    const entry = served({ tools: [saying('pay')] });
    const { upstreams, client } = gateway({ a: entry }, { operatorsFor: () => [approve()] });
    const onQuestion = () =>
      upstreams.update({ a: { ...entry, excludeTools: ['pay'] } }).then(() => ({ action: 'accept' }));
    expect(textOf(await client().callTool('a_pay', {}, { onQuestion }))).toMatch(/removed.* has not run/);
  });
});

describe('processes', () => {
  test.each([{}, { sampling: {} }])('one client (%j) costs one, also across a restart', async (capabilities) => {
    const { PID_FILE, folder, pids } = pidFile();
    const { upstreams, client, events } = gateway({ a: child({ env: { PID_FILE, LOCK: join(folder, 'lock') } }) });
    const caller = client(SESSION, { capabilities });
    await caller.list('tools');
    const pid = await pidOf(caller);
    expect(pids().filter(alive)).toEqual([pid]);
    expect(upstreams.status().a).toMatchObject({ state: 'up', connections: 1 });
    await upstreams.restart('a');
    expect([await pidOf(caller)]).toEqual(pids().filter(alive));
    expect([alive(pid), events.filter(({ type }) => type === 'down')]).toEqual([false, []]);
  });
});

test.each([SESSION, ROUNDS])('a subscription outlives the restart of a %s upstream', async (protocolVersion) => {
  const saved$ = new Subject();
  const note = resource({ name: 'note', uri: 'notes://a', read: () => '', watch: () => saved$ });
  const { upstreams, client } = gateway({ a: served({ resources: [note] }, { protocolVersion }) });
  const heard = await listening(client(), { resourceSubscriptions: ['notes://a'] });
  await upstreams.restart('a');
  await heard('resources/updated');
  await vi.waitFor(() => expect(saved$.observed).toBe(true), 20_000);
  await upstreams.update({});
  await vi.waitFor(() => expect(saved$.observed).toBe(false), 20_000);
});

describe('status', () => {
  test.each([SESSION, ROUNDS])('follows the outage and the recovery of a %s URL, with no call', async (version) => {
    const start = (port) => serve(mcpHttpHandler(new McpServer({ tools: [saying('hi')] })), { port });
    let remote = await start(0);
    onTestFinished(() => remote.close({ graceMs: 0 }));
    const reasons = [];
    const front = gateway(
      { a: { url: remote.url, protocolVersion: version } },
      { limits: { pingMs: 50 }, operators: [observe(({ reason }) => reason && reasons.push(reason))] },
    );
    const becomes = (status) => vi.waitFor(() => expect(front.upstreams.status().a).toMatchObject(status), 10_000);
    expect(front.upstreams.status().a.state).toBe('starting');
    await becomes({ state: 'up', tools: 1, connections: 1 });
    const ada = front.client(SESSION, { subject: 'ada' });
    await ada.list('tools');

    await remote.close({ graceMs: 0 });
    await becomes({ state: 'down', tools: 0, error: expect.any(String) });
    await vi.waitFor(async () => expect(await ada.list('tools')).toEqual([]), 10_000);
    expect(textOf(await ada.callTool('a_hi'))).toBe('The server "a" could not be reached. The call has not run.');
    expect(reasons).toEqual(['upstream-down']);
    expect((await front.event({ type: 'failed' })).call).toMatchObject({ name: 'a_hi', subject: 'ada' });

    remote = await start(Number(new URL(remote.url).port));
    await becomes({ state: 'up', tools: 1 });
    expect(textOf(await ada.callTool('a_hi'))).toBe('hi');
  });

  test('is needs-login after a 401, which a caller is told too', async () => {
    const { upstreams, client } = gateway({ a: served({}, {}, { auth: { authenticate: () => undefined } }) });
    expect(textOf(await client().callTool('a_hi'))).toMatch(/"a" needs a new sign-in/);
    expect(upstreams.status().a.state).toBe('needs-login');
    await expect(client().callTool('b_hi')).rejects.toThrow(/Unknown tool/);
  });
});
