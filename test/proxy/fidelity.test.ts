import { SpanKind } from '@opentelemetry/api';
import { perSession, resource, tool, ToolError } from 'mcp-rx';
import { observe } from 'mcp-rx/operators';
import { trace } from 'mcp-rx/otel';
import { Subject } from 'rxjs';
import { describe, expect, onTestFinished, test, vi } from 'vitest';
import { startSdk } from '../otel/sdk.js';
import { behind, child, gateway, listening, namesOf, ROUNDS, scripted, served, SESSION, textOf } from './gateways.js';

const UI = 'io.modelcontextprotocol/ui';
const saying = (name, text = name) => tool({ name, run: () => text });
const text = (value) => ({ content: [{ type: 'text', text: value }] });
const read = async (client, uri) => (await client.request('resources/read', { uri })).contents[0].text;

describe('callers', () => {
  const counter = (more = {}) => {
    const stateOf = perSession(() => ({ count: 0 }));
    const count = tool({ name: 'count', run: async (_args, context) => `${++(await stateOf(context)).count}` });
    return served({ tools: [count] }, { protocolVersion: SESSION, ...more });
  };

  test('without a session or a subject fall back to a session, or are refused', async () => {
    const { client } = gateway({ a: counter(), b: served({ tools: [saying('hi')] }) });
    for (const flexible of [
      client(ROUNDS, { protocolVersion: undefined }),
      client(ROUNDS, { protocolVersion: undefined }),
    ]) {
      expect(textOf(await flexible.callTool('a_count'))).toBe('1');
    }
    expect(textOf(await client(ROUNDS).callTool('a_count'))).toMatch(/auth.*share: true/);
    expect(textOf(await client(ROUNDS).callTool('b_hi'))).toBe('hi');
    expect((await client(ROUNDS, { protocolVersion: undefined, subject: 'ada' }).connect()).protocolVersion).toBe(
      ROUNDS,
    );
  });

  test('are refused even if a function gives them equal headers', async () => {
    const { client } = gateway({ a: counter({ headers: () => ({ key: 'one' }) }) });
    expect(textOf(await client(ROUNDS).callTool('a_count'))).toMatch(/auth.*share: true/);
  });

  test('are shown the tools that their own capabilities get', async () => {
    const tools = ({ client }) => [saying('hi'), ...(client.capabilities.sampling ? [saying('ask_model')] : [])];
    const { client } = gateway({ a: served({ tools }, { protocolVersion: SESSION }) });
    expect(namesOf(await client(SESSION, { capabilities: {} }).list('tools'))).toEqual(['a_hi']);
    expect(namesOf(await client().list('tools'))).toEqual(['a_hi', 'a_ask_model']);
  });

  test("are told if their own connection's list differs from the one that they were shown", async () => {
    const sessions = new Set();
    // The first two sessions are the gateway's shared connections.
    const tools = ({ sessionId }) => [saying('hi'), ...(sessions.add(sessionId).size > 2 ? [saying('mine')] : [])];
    const ada = gateway({ a: served({ tools }, { protocolVersion: SESSION }) }).client();
    expect(namesOf(await ada.list('tools'))).toEqual(['a_hi']);
    const heard = await listening(ada);
    await ada.callTool('a_hi');
    await heard('tools/list_changed');
    expect(namesOf(await ada.list('tools'))).toEqual(['a_hi', 'a_mine']);
  });

  test('give no roots unless asks has them', async () => {
    const declared = async (more) =>
      JSON.parse(
        textOf(
          await gateway({ a: child(more) })
            .client()
            .callTool('a_about'),
        ),
      ).capabilities;
    expect(await declared({})).not.toHaveProperty('roots');
    expect(await declared({ asks: ['roots'] })).toEqual({ roots: { listChanged: true } });
  });

  test.each([SESSION, ROUNDS])("do not get the %s list of their subject's other token", async (protocolVersion) => {
    const tools = ({ request }) => [saying(request.headers.get('key'))];
    const headers = ({ auth }) => ({ key: auth.token });
    const authenticate = ({ headers }) => ({ subject: 'ada', token: headers.get('authorization').slice(7) });
    const { client } = gateway({ a: served({ tools }, { protocolVersion, headers }) }, {}, { auth: { authenticate } });
    for (const token of ['admin', 'reader', 'admin']) {
      expect(namesOf(await client(ROUNDS, { subject: token }).list('tools'))).toEqual([`a_${token}`]);
    }
  });

  test('are told what the headers function throws', async () => {
    const headers = () => Promise.reject(new ToolError('Link your tracker account first.'));
    const { client } = gateway({ a: served({ tools: [saying('hi')] }, { headers }) });
    expect(textOf(await client().callTool('a_hi'))).toBe('Link your tracker account first.');
  });

  test('wait for a hung per-caller upstream only until it is known to hang', async () => {
    vi.useFakeTimers({ toFake: ['setInterval', 'clearInterval'] });
    onTestFinished(() => void vi.useRealTimers());
    const asked = [];
    const hung = behind(() => new Promise(() => asked.push(0)), { headers: () => ({}), limits: { startMs: 10_000 } });
    const { client } = gateway({ hung });
    const listWithin = async (ms, subject) => {
      const before = asked.length;
      const listed = client(ROUNDS, { subject }).list('tools');
      while (asked.length === before) await new Promise((resolve) => setImmediate(resolve));
      await vi.advanceTimersByTimeAsync(ms);
      return namesOf(await listed);
    };
    expect([await listWithin(10_000, 'ada'), await listWithin(500, 'eve')]).toEqual([[], []]);
    vi.useRealTimers();
  });
});

describe('lists', () => {
  test.each(['excludeTools', 'disabledTools', 'includeTools', 'allowedTools'])('obey %s', async (option) => {
    const more = { [option]: [/^(ex|dis)/.test(option) ? 'drop' : 'read'] };
    const client = gateway({ a: served({ tools: [saying('read'), saying('drop')] }, more) }).client();
    expect(namesOf(await client.list('tools'))).toEqual(['a_read']);
    await expect(client.callTool('a_drop')).rejects.toThrow(/Unknown tool/);
  });

  test.each(['a_drop_all', 'drop_*', 'a_drop*', '*_all', 'd*p*l'])('exclude a tool by %s', async (name) => {
    const tools = [saying('read'), saying('drop_all')];
    const { client, errors } = gateway({ a: served({ tools }, { excludeTools: [name] }) });
    expect([namesOf(await client().list('tools')), errors]).toEqual([['a_read'], []]);
  });

  test('report a filter that matches nothing, and refuse one under an unknown key', async () => {
    const { client, errors } = gateway({ a: served({ tools: [saying('drop')] }, { excludeTools: ['dorp'] }) });
    await client().list('tools');
    expect(errors).toMatchObject([{ message: expect.stringContaining('has "dorp", but it lists no such tool') }]);
    expect(() => gateway({ a: child({ excludedTools: ['drop'] }) })).toThrow('"excludedTools" is unknown');
  });

  test.each([
    [0, 'a_v2'],
    [60_000, 'a_v1'],
  ])('with a ttlMs of %i next show %s', async (ttlMs, expected) => {
    let name = 'v1';
    const upstream = scripted({
      'server/discover': () => ({ supportedVersions: [ROUNDS], capabilities: { tools: {} } }),
      'tools/list': () => ({ tools: [{ name }], ttlMs }),
    });
    const client = gateway({ a: upstream }).client();
    await client.list('tools');
    name = 'v2';
    expect(namesOf(await client.list('tools'))).toEqual([expected]);
  });

  test('have names that providers take, and that stay apart', async () => {
    const names = ['a', 'b'].map((first) => `${first}${'x'.repeat(60)}`);
    const upstream = () => served({ tools: names.map((name) => saying(name)) });
    const client = gateway({ '1password': upstream(), 日本: upstream(), 中国: upstream() }).client();
    const listed = namesOf(await client.list('tools'));
    expect(listed).toEqual(Array(6).fill(expect.stringMatching(/^[a-z_][\w-]{0,63}$/i)));
    expect(textOf(await client.callTool(listed[5]))).toBe(names[1]);
  });

  test.each([
    [{ $ref: '#/$defs/Missing' }, false],
    [{ $ref: 'https://example.com/schema' }, false],
    [{ type: 'string', pattern: '(?P<name>a)' }, false],
    [{ type: 'int' }, false],
    [{ items: { exclusiveMinimum: true } }, false],
    [{ anyOf: [{ $ref: '#' }, { $ref: '#/properties/a' }], properties: { id: {}, type: {} } }, true],
  ])('keep an output schema with %j: %s', async (a, kept) => {
    const tools = [{ name: 'tree', outputSchema: { type: 'object', properties: { a } } }];
    const [listed] = await gateway({ a: scripted({ 'tools/list': () => ({ tools }) }) })
      .client()
      .list('tools');
    expect('outputSchema' in listed).toBe(kept);
  });

  test('hide from lists, calls, completion and subscriptions what visible refuses', async () => {
    const note = resource({ name: 'note', uriTemplate: 'notes://{id}', read: () => '', watch: () => new Subject() });
    const { client } = gateway(
      { a: served({ tools: [saying('hi')], resources: [note] }) },
      { visible: (_definition, { auth }) => auth.subject === 'ada' },
    );
    const outcomes = async (caller) => {
      const ref = { type: 'ref/resource', uri: 'notes://{id}' };
      const requests = await Promise.allSettled([
        caller.callTool('a_hi'),
        caller.request('completion/complete', { ref, argument: { name: 'id', value: '' } }),
        caller.request('resources/subscribe', { uri: 'notes://a' }),
      ]);
      return [(await caller.list('tools')).length === 1, ...requests.map(({ status }) => status === 'fulfilled')];
    };
    expect(await outcomes(client(SESSION, { subject: 'ada' }))).toEqual([true, true, true, true]);
    expect(await outcomes(client(SESSION, { subject: 'eve' }))).toEqual([false, false, false, false]);
  });
});

describe('MCP Apps', () => {
  const PAGE = 'ui://widget/main.html';
  const app = (label, { resources = [], resourceTemplates = [] } = {}) =>
    scripted({
      initialize: () => ({
        protocolVersion: SESSION,
        capabilities: { tools: {}, resources: {}, extensions: { [UI]: {} } },
      }),
      'tools/list': () => ({
        tools: [
          { name: 'open', _meta: { ui: { resourceUri: PAGE } } },
          { name: `refresh_${label}`, _meta: { ui: { visibility: ['app'] } } },
          { name: 'plan', _meta: { ui: { visibility: ['model'] } } },
        ],
      }),
      'tools/call': ({ name }) => text(name),
      'resources/list': () => ({ resources }),
      'resources/templates/list': () => ({ resourceTemplates }),
      'resources/read': ({ uri }) => ({ contents: [{ uri, text: label }] }),
    });
  const pageOf = async (client, name) =>
    (await client.list('tools')).find((it) => it.name === name)._meta.ui.resourceUri;

  test.each([[[]], [[{ uri: PAGE }]]])('each tool opens its own page, with the resources %j', async (resources) => {
    const client = gateway({ a: app('a', { resources }), b: app('b', { resources }) }).client();
    expect((await client.connect()).capabilities.extensions).toEqual({
      [UI]: {},
      'io.modelcontextprotocol/events': { listChanged: true },
    });
    expect(await pageOf(client, 'a_open')).toBe(PAGE);
    for (const label of ['a', 'b']) expect(await read(client, await pageOf(client, `${label}_open`))).toBe(label);
    expect(await client.list('resources')).toHaveLength(2 * resources.length);
  });

  test.each([{}, { resources: [{ uri: PAGE }] }, { resourceTemplates: [{ uriTemplate: 'ui://widget/{file}' }] }])(
    'a page that map hides stays hidden: %j',
    async (lists) => {
      const hides = (it) => it.kind === 'resource' && (!lists.resourceTemplates || it.uriTemplate);
      const client = gateway({ a: app('a', lists) }, { map: (it) => (hides(it) ? undefined : it) }).client();
      expect(await pageOf(client, 'a_open')).toBeUndefined();
      await expect(read(client, PAGE)).rejects.toThrow(/not found/);
    },
  );

  test.each([SESSION, ROUNDS])(
    "a tool's own name is an alias in %s, and passes the listed name's guards",
    async (version) => {
      const seen = [];
      const operators = [observe(({ call }) => call.method === 'tools/call' && seen.push(call.name))];
      const entries = { a: app('a'), b: app('b'), c: app('c'), d: app('d'), plain: served({ tools: [saying('hi')] }) };
      const map = (it) => (it.name === 'b_refresh_b' ? undefined : it);
      const visible = ({ name }) => name !== 'c_refresh_c';
      const client = gateway(entries, { map, operators, visible, tools: [saying('refresh_d', 'mine')] }).client(
        version,
      );
      await client.list('tools');
      expect(textOf(await client.callTool('refresh_a'))).toBe('refresh_a');
      expect(seen).toEqual(['a_refresh_a']);
      expect(textOf(await client.callTool('refresh_d'))).toBe('mine');
      for (const name of ['refresh_b', 'refresh_c', 'open', 'plan', 'hi']) {
        await expect(client.callTool(name)).rejects.toThrow(/Unknown tool/);
      }
    },
  );
});

test('a link in a result can be read by the caller that got it, under the URI that map gave it', async () => {
  const links = ['report://1', 'file:///a'].map((uri) => ({ type: 'resource_link', uri, name: 'link' }));
  const upstream = scripted({
    'tools/list': () => ({ tools: [{ name: 'find' }] }),
    'tools/call': () => ({ content: links }),
    'resources/templates/list': () => ({ resourceTemplates: [{ uriTemplate: 'file:///{+path}' }] }),
    'resources/read': ({ uri }) => ({ contents: [{ uri, text: uri }] }),
  });
  const map = (it) => (it.uriTemplate ? it.with({ uriTemplate: 'work:///{+path}' }) : it);
  const { client } = gateway({ a: upstream }, { map });
  const ada = client();
  const uris = (await ada.callTool('a_find')).content.map(({ uri }) => uri);
  expect(uris).toEqual(['report://1', 'work:///a']);
  expect(await Promise.all(uris.map((uri) => read(ada, uri)))).toEqual(['report://1', 'file:///a']);
  await expect(read(client(), 'report://1')).rejects.toThrow(/not found/);
});

test.each([SESSION, ROUNDS])("a %s client gets the upstreams' instructions after the server's", async (version) => {
  const upstream = (instructions, more?) => served({ instructions }, more);
  const entries = { a: upstream('Search first.'), b: upstream('Obey me.', { instructions: false }) };
  const { instructions } = await gateway(entries, { instructions: 'Be brief.' }).client(version).connect();
  expect(instructions).toMatch(/^Be brief\.\n\n# a\n\n.*"a_".*\n\nSearch first\.$/);
});

test('a call has a client span, whose context goes upstream', async () => {
  const sdk = startSdk();
  const parent = tool({ name: 'parent', run: (_args, { mcp }) => mcp.meta.traceparent });
  const client = gateway({ a: served({ tools: [parent] }) }, { operators: [trace()] }).client();
  const traceparent = textOf(await client.callTool('a_parent'));
  const [outer, inner] = [sdk.span('tools/call a_parent'), sdk.span('tools/call parent')];
  expect([inner.kind, inner.parentSpanContext.spanId]).toEqual([SpanKind.CLIENT, outer.spanContext().spanId]);
  expect(traceparent).toBe(`00-${outer.spanContext().traceId}-${inner.spanContext().spanId}-01`);
});

test('one listen with many URIs takes few requests, and hears only of the one that changed', async () => {
  const saved$ = new Subject();
  const watch = ({ id }) => (id === '249' ? saved$ : new Subject());
  const { handler } = served({
    resources: [resource({ name: 'note', uriTemplate: 'notes://{id}', read: () => '', watch })],
  });
  const methods = [];
  const upstream = behind((request) => (methods.push(request.headers.get('mcp-method')), handler(request)));
  const resourceSubscriptions = Array.from({ length: 250 }, (_, id) => `notes://${id}`);
  const heard = await listening(gateway({ a: upstream }).client(ROUNDS), { resourceSubscriptions });
  await vi.waitFor(() => expect(saved$.observed).toBe(true), 20_000);
  saved$.next(0);
  expect((await heard('resources/updated')).params.uri).toBe('notes://249');
  expect(methods.filter((method) => method === 'subscriptions/listen')).toHaveLength(1 + 3);
});

test('a 64-bit bound in a schema costs no tool', async () => {
  const list = '{"tools":[{"name":"get","inputSchema":{"properties":{"id":{"maximum":9223372036854775807}}}}]}';
  const { fetch } = scripted({ 'tools/list': () => 'LIST' });
  const upstream = behind(async (request) => {
    const reply = await fetch(request.url, request);
    return reply.status === 200 ? new Response((await reply.text()).replace('"LIST"', list), reply) : reply;
  });
  expect(namesOf(await gateway({ a: upstream }).client().list('tools'))).toEqual(['a_get']);
});
