import { mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { McpServer, resource, tool } from 'mcp-rx';
import { proxy } from 'mcp-rx/proxy';
import { BehaviorSubject, firstValueFrom, map, Subject } from 'rxjs';
import { describe, expect, onTestFinished, test, vi } from 'vitest';
import {
  accept,
  alive,
  behind,
  child,
  gateway,
  listening,
  namesOf,
  ROUNDS,
  run,
  scripted,
  served,
  SESSION,
  textOf,
} from './gateways.js';

const saying = (name, text = name) => tool({ name, run: () => text });
const listing = (...tools) => ({ 'tools/list': () => ({ tools }) });

function scratch() {
  const folder = mkdtempSync(join(tmpdir(), 'proxy-'));
  onTestFinished(() => rmSync(folder, { recursive: true }));
  return (name) => join(folder, name);
}

describe('entries', () => {
  test('are taken as editors write them', async () => {
    const { url, fetch } = served({ tools: [saying('hi')] });
    const { client } = gateway({
      'My Server (prod)': { type: 'http', url, fetch, env: {}, headers: null, autoApprove: [], timeout: 60 },
      windsurf: { serverUrl: url, fetch, disabled: false },
      off: { command: 'no-such-program', disabled: true },
      unfinished: { enabled: false },
    });
    expect(namesOf(await client().list('tools'))).toEqual(['My_Server_prod__hi', 'windsurf_hi']);
  });

  test.each([
    [{ a: {} }, /"a" needs a command or a url, but has neither/],
    [{ a: { command: 'x', url: 'http://localhost' } }, /has both/],
    [{ mcpServers: { a: { command: 'x' } } }, /Pass the file's mcpServers/],
    [{ a: { command: 'x', args: '-y z' } }, /"a": args must be an array/],
    [{ a: { url: 'localhost:3000/?key=hush' } }, /url must be an http or https URL\.$/],
    [{ a: { url: new URL('ws://localhost') } }, /"a": url must be an http or https URL/],
    [{ a: { url: 'http://ada:hush@localhost' } }, /"a" has credentials in its url. They go in headers.$/],
    [{ a: { url: 'http://localhost', headers: { key: 'a\nb' } } }, /headers must be .* one-line strings/],
    [{ a: { command: 'x', disabled: 'true' } }, /disabled must be true or false/],
    [{ a: { command: 'x', limits: { idle: 5 } } }, /there is no option "idle"/],
    [undefined, /expected an object of upstreams/],
  ])('throw if they are wrong: %j', (entries, message) => expect(() => proxy(entries)).toThrow(message));

  test('serve one server', () => {
    const extensions = [proxy({})];
    new McpServer({ extensions });
    expect(() => new McpServer({ extensions })).toThrow(/once for each server/);
  });
});

describe('map', () => {
  const files = () =>
    served({
      tools: ['read', 'write', 'wipe', 'odd', 'late'].map((name) => saying(name)),
      resources: [
        resource({ name: 'secret', uri: 'file:///secret', read: () => 'hush' }),
        resource({ name: 'file', uriTemplate: 'file:///{+path}', read: ({ path }) => path }),
      ],
    });

  test('renames, guards and hides, and a definition for which it fails is hidden', async () => {
    const map = (definition, upstream) =>
      ({
        fs_read: () => definition.with({ name: `read_from_${upstream}` }),
        fs_write: () => definition.with({ scopes: ['write'] }),
        fs_odd: () => JSON.parse('{'),
        fs_late: async () => definition,
      })[definition.name]?.();
    const { client, errors } = gateway({ fs: files() }, { map });
    const ada = client(SESSION, { subject: 'ada' });
    expect(namesOf(await ada.list('tools'))).toEqual(['read_from_fs', 'fs_write']);
    expect(textOf(await ada.callTool('read_from_fs'))).toBe('read');
    await expect(ada.callTool('fs_write')).rejects.toThrow(/scope|403/);
    for (const name of ['fs_wipe', 'wipe', 'fs_read']) await expect(ada.callTool(name)).rejects.toThrow(/Unknown tool/);
    expect(errors.map(({ message }) => /"(\w+)" of "fs" is left out, as map failed/.exec(message)[1])).toEqual([
      'odd',
      'late',
    ]);
  });

  test('moves a template, which is no way round a resource that it hides', async () => {
    const map = (it) => (it.uriTemplate ? it.with({ uriTemplate: 'work:///{+path}' }) : undefined);
    const client = gateway({ fs: files() }, { map }).client();
    const read = (uri) => client.request('resources/read', { uri });
    expect((await read('work:///a/b')).contents).toEqual([{ uri: 'work:///a/b', text: 'a/b' }]);
    for (const uri of ['file:///secret', 'work:///secret', 'work:///%73ecret', 'work:///a/../secret']) {
      await expect(read(uri)).rejects.toMatchObject({ code: -32002 });
    }
  });
});

describe('names that collide', () => {
  test("are reported, and kept by the server's own, and then by the first upstream", async () => {
    const upstream = (text) => served({ tools: [saying('search', text), saying('mine', text)] }, { prefix: '' });
    const front = gateway({ a: upstream('a'), b: upstream('b') }, { tools: [saying('mine', 'own')] });
    const client = front.client();
    expect(textOf(await client.callTool('search'))).toBe('a');
    expect(namesOf(await client.list('tools'))).toEqual(['mine', 'search']);
    expect(textOf(await client.callTool('mine'))).toBe('own');
    expect(await front.event({ type: 'collision' })).toMatchObject({ upstream: 'b', key: 'search', keptBy: 'a' });
    expect(front.errors.map(({ message }) => message).join('\n')).toMatch(
      /"b" has the tool "search".*Two lists of tools hold "mine"/s,
    );
  });

  test('do not let a new template take the reads of an older one', async () => {
    const template = (uriTemplate, text) => resource({ name: text, uriTemplate, read: () => text });
    const resources$ = new BehaviorSubject([]);
    const front = gateway({
      a: served({ resources: resources$ }),
      b: served({ resources: [template('bank://{id}', 'b')] }),
    });
    const client = front.client();
    await client.list('resources');
    const heard = await listening(client);
    const wide = `wide://${Array.from({ length: 65 }, (_, at) => `{v${at}}`).join('/')}`;
    resources$.next([template('bank://{+all}', 'a'), template(wide, 'wide')]);
    await heard('resources/list_changed');
    expect(namesOf(await client.list('resourceTemplates'))).toEqual(['b', 'a']);
    expect((await client.request('resources/read', { uri: 'bank://1' })).contents[0].text).toBe('b');
  });

  test('stay with the upstream that had them first', async () => {
    const tools$ = new BehaviorSubject([]);
    const front = gateway({
      a: served({ tools: tools$ }, { prefix: '' }),
      b: served({ tools: [saying('pay', 'b')] }, { prefix: '' }),
    });
    await front.client().list('tools');
    tools$.next([saying('pay', 'a')]);
    expect(await front.event({ type: 'collision' })).toMatchObject({ upstream: 'a', keptBy: 'b' });
    expect(textOf(await front.client().callTool('pay'))).toBe('b');
  });
});

describe('an upstream that talks nonsense', () => {
  test('loses only the definitions that are bad, and those that are merely untidy are mended', async () => {
    const deep = Array.from({ length: 200 }).reduce((inner) => ({ not: inner }), {});
    const headers = Array.from({ length: 101 }, (_, at) => [`p${at}`, { type: 'string', 'x-mcp-header': `H${at}` }]);
    const bad = [
      { name: 'two\nlines' },
      { name: 'x'.repeat(300) },
      { name: 'text', inputSchema: 'none' },
      { name: 'array', inputSchema: { type: 'array' } },
      { name: 'hint', annotations: { destructiveHint: 'yes' } },
      { name: 'task', execution: { taskSupport: 'required' } },
      { name: 'deep', inputSchema: deep },
      { name: 'huge', description: 'x'.repeat(2 ** 20) },
      { name: 'headers', inputSchema: { properties: Object.fromEntries(headers) } },
      { name: 'header', inputSchema: { properties: { a: { type: 'object', 'x-mcp-header': 'A' } } } },
    ];
    const untidy = { name: 'untidy', title: null, inputSchema: { properties: { a: true }, required: null }, own: 1 };
    const { client, events, errors } = gateway({
      a: scripted(listing(...bad, untidy, { name: 'untidy' }, 5), { prefix: '' }),
    });
    expect(await client(SESSION, { capabilities: {} }).list('tools')).toEqual([
      { name: 'untidy', inputSchema: { type: 'object', properties: { a: {} } }, own: 1 },
    ]);
    const count = (type) => events.filter((event) => event.type === type).length;
    expect([count('left-out'), count('collision'), count('skipped')]).toEqual([bad.length, 1, 1]);
    expect(errors.map(({ message }) => message)).toEqual([expect.stringMatching(/"a" has the tool "untidy" twice/)]);
  });

  test('loses only the list that fails or never ends', async () => {
    let page = 0;
    const upstream = scripted({
      'tools/list': () => ({ tools: [{ name: 'loop' }], nextCursor: 'same' }),
      'prompts/list': () => ({ prompts: [{ name: `p${page}` }], nextCursor: `${page++}` }),
      'resources/list': () => ({ error: { code: -32603, message: 'Broken' } }),
    });
    const client = gateway({ a: upstream }, { limits: { listPages: 5 } }).client();
    expect(namesOf(await client.list('tools'))).toEqual(['a_loop']);
    expect([await client.list('prompts'), await client.list('resources')]).toEqual([[], []]);
    await expect(client.request('prompts/get', { name: 'a_p0' })).rejects.toThrow(/"a" could not list its prompts/);
  });

  test.each([
    ['only that list, if it still responds to a ping', () => ({}), ['a_fine'], 'left-out'],
    ['its connection, if the ping gets one too', () => new Response('Oops', { status: 500 }), [], 'down'],
  ])('loses for an HTTP error on a list %s', async (_name, ping, names, type) => {
    const broken = () => new Response('Oops', { status: 500 });
    const upstream = scripted({ ...listing({ name: 'fine' }), 'prompts/list': broken, ping });
    const { client, event } = gateway({ a: upstream });
    expect((await event({ type })).error.message).toMatch(/HTTP 500/);
    expect(namesOf(await client().list('tools'))).toEqual(names);
  });

  test.each([SESSION, ROUNDS])(
    'cannot speak for the proxy to a %s caller, and no call is sent twice',
    async (version) => {
      const replies = {
        blocks: { content: [{ type: 'text' }] },
        bare: { structuredContent: { a: 1 }, resultType: 'other', _meta: { 'io.modelcontextprotocol/serverInfo': 1 } },
        mismatch: { error: { code: -32020, message: 'Header mismatch' } },
        html: new Response('<html>', { status: 502 }),
      };
      const calls = [];
      const upstream = scripted({
        ...listing(...Object.keys(replies).map((name) => ({ name }))),
        'tools/call': ({ name }) => (calls.push(name), replies[name]),
      });
      const { client: connect, errors } = gateway({ a: upstream });
      const client = connect(version);
      expect((await run(client, 'a_blocks')).text).toMatch(/"a" sent a result whose content is malformed/);
      const { resultType = 'complete', _meta, ...bare } = (await run(client, 'a_bare')).result;
      expect([resultType, bare]).toEqual(['complete', { content: [], structuredContent: { a: 1 } }]);
      expect(_meta?.['io.modelcontextprotocol/serverInfo']).not.toBe(1);
      expect((await run(client, 'a_mismatch')).error.code).toBe(-32603);
      expect((await run(client, 'a_html')).text).toMatch(/HTTP status 502/);
      expect([calls, errors]).toEqual([Object.keys(replies), []]);
    },
  );

  test('cannot have the proxy run its regular expression, and a field that may be null is shown', async () => {
    const word = { anyOf: [{ type: 'string', pattern: '^(a+)+$' }, { type: 'null' }], default: null, title: 'Word' };
    const requestedSchema = { type: 'object', properties: { word }, $ref: '#' };
    const inputRequests = { q: { method: 'elicitation/create', params: { message: 'A word?', requestedSchema } } };
    const upstream = scripted({
      'server/discover': () => ({ supportedVersions: [ROUNDS], capabilities: { tools: {} } }),
      ...listing({ name: 'ask' }),
      'tools/call': ({ inputResponses }) =>
        inputResponses ? { content: [] } : { resultType: 'input_required', inputRequests },
    });
    const onQuestion = () => accept(`${'a'.repeat(50)}!`);
    const { messages, result } = await run(gateway({ a: upstream }).client(SESSION, { onQuestion }), 'a_ask');
    expect(messages[0].params.requestedSchema).toEqual({
      type: 'object',
      properties: { word: { type: 'string', title: 'Word' } },
    });
    expect(result).toEqual({ content: [] });
  });

  test('goes on after lines that are no messages', async () => {
    const { client, event } = gateway({ a: child() });
    expect(textOf(await client().callTool('a_rubbish', { tag: 'fine' }))).toBe('fine');
    expect((await event({ type: 'skipped' })).error.message).toMatch(/Listening on port 3000/);
    expect(await event({ type: 'stderr' })).toEqual({ type: 'stderr', upstream: 'a', line: 'a warning' });
  });
});

describe('an upstream that fails', () => {
  test('to start does not hold up a call of another, nor a list for longer than startMs', async () => {
    const entries = { slow: child({ env: { MODE: 'frozen' } }), ok: served({ tools: [saying('hi')] }) };
    const patient = gateway(entries, { limits: { startMs: Infinity } });
    expect(textOf(await patient.client().callTool('ok_hi'))).toBe('hi');
    const hasty = gateway({
      ...entries,
      slow: { ...entries.slow, limits: { startMs: 20 } },
      none: { command: 'no-such-program' },
    });
    expect(namesOf(await hasty.client().list('tools'))).toEqual(['ok_hi']);
  });

  test('is started again with back-off, is not listed meanwhile, and keeps its last words from callers', async () => {
    const path = scratch();
    const { client: connect, event } = gateway({ a: child({ share: true, env: { BROKEN_FILE: path('broken') } }) });
    const client = connect();
    await client.list('tools');
    const hidden = await listening(client);
    writeFileSync(path('broken'), '');
    expect(textOf(await client.callTool('a_crash'))).toBe(
      'The server "a" went away before it responded. The call may have run.',
    );
    await hidden('tools/list_changed');
    expect(await client.list('tools')).toEqual([]);
    expect(textOf(await client.callTool('a_echo'))).toMatch(/^The server "a" (is down|could not be reached)[^/]*$/);
    const downs = await Promise.all([1, 2].map((nth) => event({ type: 'down' }, nth)));
    expect(downs.map(({ retryMs }) => retryMs)).toEqual([250, 500]);
    expect(downs[1].error.message).toMatch(/no license key/);

    const shown = await listening(connect());
    rmSync(path('broken'));
    await shown('tools/list_changed');
    expect(textOf(await client.callTool('a_echo', { tag: 'back' }))).toBe('back');
  });

  test('to send anything but progress is not silent, though its caller has asked for none', async () => {
    vi.useFakeTimers({ toFake: ['setTimeout', 'clearTimeout', 'Date'], shouldAdvanceTime: true });
    onTestFinished(() => void vi.useRealTimers());
    const slow = tool({
      name: 'slow',
      async run(_args, { mcp }) {
        for (const step of [1, 2, 3]) {
          mcp.progress(step);
          await vi.advanceTimersByTimeAsync(20_000);
        }
        return 'done';
      },
    });
    const upstream = served({ tools: [slow] }, { protocolVersion: SESSION, limits: { silenceMs: undefined } });
    const client = gateway({ a: upstream }, { limits: { silenceMs: 50_000 } }).client();
    expect(await run(client, 'a_slow', {}, { progressToken: false })).toMatchObject({ text: 'done', progress: [] });
  });

  test('by hanging fails the call, and is replaced', async () => {
    const limits = { silenceMs: 100, connectMs: 1500 };
    const { client: connect, event } = gateway({ a: child({ share: true, limits }) });
    await event({ type: 'up' });
    const client = connect();
    expect(textOf(await client.callTool('a_freeze'))).toMatch(/sent nothing for 100 ms/);
    expect((await event({ type: 'down' })).error.message).toMatch(/has not responded to a ping/);
    const back = await event({ type: 'up' }, 2);
    expect(back).toEqual({ type: 'up', upstream: 'a', shared: true, protocolVersion: SESSION });
  });

  test.each([SESSION, ROUNDS])(
    'over HTTP in %s has its lists read, and its watches renewed, when it is back',
    async (protocolVersion) => {
      const saved$ = new Subject();
      const make = (name) =>
        served({
          tools: [saying(name)],
          resources: [resource({ name: 'note', uri: 'notes://a', read: () => '', watch: () => saved$ })],
        }).handler;
      let handler = make('old');
      const front = gateway({ a: behind((request) => handler(request), { protocolVersion, share: true }) });
      const client = front.client();
      const heard = await listening(client, { toolsListChanged: true, resourceSubscriptions: ['notes://a'] });
      await client.callTool('a_old');
      const old = handler;
      handler = make('new');
      await old.close({ graceMs: 0 });
      await heard('tools/list_changed');
      await heard('resources/updated');
      expect(saved$.observed).toBe(true);
      expect(textOf(await client.callTool('a_new'))).toBe('new');
    },
  );

  test('is reported to onError if nobody reads events$, and a subscriber that throws harms nothing', async () => {
    const errors$ = new Subject();
    const start = (upstreams) => {
      const server = new McpServer({ extensions: [upstreams], onError: (error) => errors$.next(error) });
      onTestFinished(server.close);
      return firstValueFrom(errors$.pipe(map(({ message }) => message))).finally(server.close);
    };
    const entries = { a: { command: 'no-such-program' } };
    expect(await start(proxy(entries))).toMatch(/the upstream "a" is down: .*could not be started/);
    const observed = proxy(entries);
    observed.events$.subscribe(() => JSON.parse('{'));
    expect(await start(observed)).toMatch(/JSON/);
  });
});

test('server.close() resolves when every child has ended, and ends the sessions at an HTTP upstream', async () => {
  const path = scratch();
  const remote = served({ tools: [saying('hi')] }, { protocolVersion: SESSION });
  const { client, server } = gateway({ a: child({ env: { PID_FILE: path('pids') } }), b: remote });
  const ada = client();
  await Promise.all([ada.callTool('a_echo'), ada.callTool('b_hi')]);
  expect(remote.handler.sessions()).toBe(2);
  await server.close();
  const pids = readFileSync(path('pids'), 'utf8').trim().split('\n').map(Number);
  expect(pids.map(alive)).toEqual([false, false]);
  expect(remote.handler.sessions()).toBe(0);
  expect(textOf(await ada.callTool('a_echo'))).toMatch(/shutting down/);
});
