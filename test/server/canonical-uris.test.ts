import { around, McpError, McpServer, resource } from 'mcp-rx';
import { only } from 'mcp-rx/operators';
import { Subject } from 'rxjs';
import { describe, expect, test } from 'vitest';
import { WAYS } from '../everywhere.js';

const read = (variables) => JSON.stringify(variables);
const at = (uri, more?) => resource({ name: uri, [uri.includes('{') ? 'uriTemplate' : 'uri']: uri, read, ...more });
const deny = around(() => {
  throw new McpError(-32600, 'denied');
});

const CASES = [
  ['file:///secret.txt', 'file:///secret.txt', ['file:///./secret.txt', 'file://localhost/%73ecret.txt']],
  ['file:///my notes.md', 'file:///my notes.md', ['file:///my%20notes.md']],
  ['file:///{+path}', 'file:///a/secret', ['file:///b/../a/secret', 'file:///a%2Fsecret', 'file:///b%2F..%2Fa/secret']],
  ['mail://{to}', 'mail://ada%40x', ['mail://ada@x', 'MAIL://%61da%40x']],
  ['x://r{?a,b}', 'x://r?a=1%202&b=2', ['x://r?b=2&a=1+2', 'x://r?a=1%202&other&b=2&b=2']],
  ['https://{host}/a', 'https://example.com/a', ['https://EXAMPLE.com/a', 'https://example.com:443/a']],
  [
    'https://{+rest}',
    'https://xn--bcher-kva.example/',
    ['https://b%C3%BCcher.example:443/', 'https://B%C3%BCcher.example'],
  ],
  ['https://{host}', 'https://example.com', ['https://example.com/', 'https://example.com:443']],
  ['https://{host}:{port}/a', 'https://example.com:443/a', ['https://EXAMPLE.com:443/a']],
];
const LISTS = { 'a fixed list': (list) => list, 'a list function': (list) => async () => list };

describe.each(WAYS)('$name', (way) => {
  /** Subscribes as the revision does, and gives the response or the acknowledgement. */
  const subscribe = (client, uri) =>
    way.sessions
      ? client.request('resources/subscribe', { uri })
      : new Promise((resolve) => {
          const params = { notifications: { resourceSubscriptions: [uri] } };
          const hear = (message) => message.method && resolve(message);
          client.request('subscriptions/listen', params, { onMessage: hear }).then(resolve, () => {});
        });

  describe.each(Object.entries(LISTS))('with %s', (_name, listOf) => {
    test.each(CASES)('a guard on %s as %s holds for every equivalent URI', async (declared, canonical, others) => {
      const resources = listOf([at(declared, { watch: () => new Subject() })]);
      const guarded = ({ name, params }) =>
        (name === canonical && params.uri === canonical) ||
        params.notifications?.resourceSubscriptions.includes(canonical);
      const client = await way.open(new McpServer({ resources, operators: [only((call) => !!guarded(call), deny)] }));
      const open = await way.open(new McpServer({ resources }));
      for (const uri of [canonical, ...others]) {
        expect((await client.request('resources/read', { uri })).error?.message).toBe('denied');
        expect((await subscribe(client, uri)).error?.message).toBe('denied');
        expect((await open.request('resources/read', { uri })).result.contents[0].uri).toBe(uri);
      }
    });

    test('a guard on a completion sees the template as its author wrote it', async () => {
      const resources = listOf([at('file:///my notes/{name}')]);
      const operators = [only(({ params }) => params.ref?.uri === 'file:///my notes/{name}', deny)];
      const client = await way.open(new McpServer({ resources, operators }));
      const ref = { type: 'ref/resource', uri: 'file:///my%20notes/%7Bname%7D' };
      const { error } = await client.request('completion/complete', { ref, argument: { name: 'name', value: '' } });
      expect(error.message).toBe('denied');
    });
  });

  test('a URI with two readings is refused, and one with a single reading works', async () => {
    const client = await way.open(
      new McpServer({ resources: [at('u://{user}-{id}', { watch: () => new Subject() })] }),
    );
    const refusal = { code: -32602, message: expect.stringContaining('ambiguous') };
    expect((await client.request('resources/read', { uri: 'u://mary-jane-7' })).error).toMatchObject(refusal);
    expect((await subscribe(client, 'u://mary-jane-7')).error).toMatchObject(refusal);
    const { result } = await client.request('resources/read', { uri: 'u://mary-7' });
    expect(JSON.parse(result.contents[0].text)).toEqual({ user: 'mary', id: '7' });
  });

  // `server.handle()` has a scripted session, which keeps no subscriptions.
  if (way.transport === 'handle' && way.sessions) return;

  test.each([
    ['subject', (name) => ({ auth: { subject: name } })],
    ['claims', (name) => ({ auth: { subject: 'same', claims: { name } } })],
    ['locals', (name) => ({ locals: { name } })],
  ])('callers whose %s differ each get their own run of a watch that reads the call', async (_what, hostOf) => {
    const watched = [];
    const watch = (_variables, { call: { auth, locals } }) => {
      watched.push(locals.name ?? auth.claims?.name ?? auth.subject);
      return new Subject();
    };
    const server = new McpServer({ resources: [at('mail://inbox', { watch })] });
    for (const name of ['ada', 'bob']) await subscribe(await way.open(server, hostOf(name)), 'mail://inbox');
    await expect.poll(() => watched).toEqual(['ada', 'bob']);
  });

  test('anonymous callers share a watch that does not read the call', async () => {
    const changes$ = new Subject();
    const server = new McpServer({ resources: [at('news://today', { watch: () => changes$ })] });
    for (let count = 0; count < 3; count++) await subscribe(await way.open(server), 'news://today');
    expect(changes$.observers).toHaveLength(1);
  });

  if (!way.sessions) return;

  test.each(CASES)('unsubscribing from %s takes any equivalent URI', async (declared, canonical, others) => {
    const changes$ = new Subject();
    const client = await way.open(new McpServer({ resources: [at(declared, { watch: () => changes$ })] }));
    for (const uri of [canonical, ...others]) {
      await client.request('resources/subscribe', { uri: others[0] });
      expect(changes$.observed).toBe(true);
      await client.request('resources/unsubscribe', { uri });
      expect(changes$.observed).toBe(false);
    }
  });
});
