// Every place where the server calls the user's code, with a throw and with a rejection. Vitest fails the run on any
// error that is left uncaught, which is what would end a process.
import { around, perSession, prompt, resource, tool } from 'mcp-rx';
import { approve, cache, only, rateLimit, redact } from 'mcp-rx/operators';
import { mcpCall } from 'mcp-rx/testing';
import { delay, finalize, map, NEVER, Observable } from 'rxjs';
import { describe, expect, test, vi } from 'vitest';
import { z } from 'zod';
import { BOTH, messagesOf, ROUNDS, serverOf } from './serving.js';

const MISTAKES = {
  throws: () => {
    throw new Error('a mistake');
  },
  rejects: () => Promise.reject(new Error('a mistake')),
};
const CALL = ['tools/call', { name: 'a' }];
const COMPLETE = ['completion/complete', { ref: { type: 'ref/prompt', name: 'a' }, argument: { name: 'id' } }];
const withTool = (more, options?) => ({ tools: [tool({ name: 'a', run: () => 'done', ...more })], ...options });
const withNotes = (more) => ({
  resources: [resource({ name: 'n', uriTemplate: 'n://{id}', read: () => '', ...more })],
});
const standard = (validate) => ({ '~standard': { ...z.object({})['~standard'], validate } });

/** By place: the server's options, the request, and whether the call fails. */
const IN_A_CALL = {
  'a tool': (bad) => [withTool({ run: bad }), CALL, true],
  "a tool's generator": (bad) => [
    withTool({
      run: async function* () {
        yield await bad();
      },
    }),
    CALL,
    true,
  ],
  'an input schema': (bad) => [withTool({ input: standard(bad) }), CALL, true],
  "a Zod schema's refine": (bad) => [withTool({ input: z.object({}).refine(bad) }), CALL, true],
  'an output schema': (bad) => [withTool({ output: standard(bad), run: () => ({}) }), CALL, true],
  'remembered work': (bad) => [withTool({ run: (_args, { remember }) => remember('key', bad) }), CALL, true],
  'a deferred cleanup': (bad) => [withTool({ run: (_args, { defer }) => defer(bad) }), CALL, false],
  'a prompt': (bad) => [{ prompts: [prompt({ name: 'a', run: bad })] }, ['prompts/get', { name: 'a' }], true],
  'a completer': (bad) => [{ prompts: [prompt({ name: 'a', run: () => '', complete: { id: bad } })] }, COMPLETE, true],
  "a resource's read": (bad) => [withNotes({ read: bad }), ['resources/read', { uri: 'n://1' }], true],
  "a resource's list": (bad) => [withNotes({ list: bad }), ['resources/list'], true],
  'a list function': (bad) => [{ tools: bad }, CALL, true],
  'an operator': (bad) => [withTool({ operators: [bad] }), CALL, true],
  "only's test": (bad) => [withTool({ operators: [only(bad, (source) => source)] }), CALL, true],
  "a rate limit's key": (bad) => [
    withTool({ operators: [rateLimit({ limit: 1, windowMs: 1, key: bad })] }),
    CALL,
    true,
  ],
  "a cache's key": (bad) => [withTool({ operators: [cache({ ttlMs: 1, key: bad })] }), CALL, true],
  "an approval's message": (bad) => [withTool({ operators: [approve({ message: bad })] }), CALL, true],
  'a redaction': (bad) => [withTool({ operators: [redact(bad)] }), CALL, true],
  'an around': (bad) => [withTool({ operators: [around(bad)] }), CALL, true],
  operatorsFor: (bad) => [withTool({}, { operatorsFor: bad }), CALL, true],
  "an extension's method": (bad) => [{ extensions: [{ methods: { m: { run: bad } } }] }, ['m'], true],
  "perSession's open": (bad) => [withTool({ run: (_args, context) => perSession(bad)(context) }), CALL, true],
};

describe.each(Object.entries(MISTAKES))('code that %s', (_how, bad) => {
  test.each(Object.keys(IN_A_CALL).flatMap((place) => BOTH.map((version) => [place, version])))(
    'in %s, in %s, is reported once, and its call ends',
    async (place, protocolVersion) => {
      const [options, [method, params], fails] = IN_A_CALL[place](bad);
      const server = serverOf(options);
      const { error, result } = (
        await messagesOf(server, mcpCall(method, params, { protocolVersion, auth: { subject: 'ada' } }))
      ).at(-1);
      expect(!!(error ?? result.isError)).toBe(fails);
      await new Promise(setImmediate);
      expect(server.errors).toHaveLength(1);
    },
  );

  const cancelling =
    (run) =>
    (server = serverOf(withTool({ run }))) => (
      server
        .handle(mcpCall(...CALL))
        .subscribe()
        .unsubscribe(),
      server
    );
  const listening = (options) => () => {
    const server = serverOf(options);
    const notifications = { resourceSubscriptions: ['n://1'] };
    server.handle(mcpCall('subscriptions/listen', { notifications }, { protocolVersion: ROUNDS })).subscribe();
    return server;
  };
  const subscribing = (subscribe) => () => {
    const server = serverOf();
    subscribe(server);
    server.notify('notifications/news');
    server.receive({ method: 'notifications/news', params: {} });
    return server;
  };
  const closing = (options) => async () => {
    const server = serverOf(options);
    await messagesOf(server, mcpCall(...CALL));
    return (await server.close(), server);
  };

  test.each([
    ['an abort listener', cancelling((_args, { signal }) => (signal.addEventListener('abort', bad), NEVER))],
    [
      'an abort listener that is an object',
      cancelling((_args, { signal }) => (signal.addEventListener('abort', { handleEvent: bad }), NEVER)),
    ],
    ['onabort', cancelling((_args, { signal }) => ((signal.onabort = bad), NEVER))],
    [
      "a cancelled generator's finally",
      cancelling(async function* () {
        try {
          yield 'a';
        } finally {
          await bad();
        }
      }),
    ],
    ['a watch', listening(withNotes({ watch: bad }))],
    ['a subscriber of notifications$', subscribing((server) => server.notifications$.subscribe(bad))],
    ['a subscriber of received$', subscribing((server) => server.received$.subscribe({ next: bad }))],
    [
      'a subscriber behind delay()',
      subscribing((server) => server.notifications$.pipe(delay(1)).pipe(map(String)).subscribe(bad)),
    ],
    [
      "an extension's listen",
      () =>
        ((server) => (
          server
            .handle(mcpCall('subscriptions/listen', { notifications: {} }, { protocolVersion: ROUNDS }))
            .subscribe(),
          server
        ))(serverOf({ extensions: [{ listen: bad }] })),
    ],
    ["an extension's close", closing({ extensions: [{ close: bad }] })],
    [
      "perSession's close",
      closing(withTool({ run: (_args, context) => perSession(() => 'a', { close: bad })(context) })),
    ],
  ])('in %s is reported once', async (_place, make) => {
    const server = await make();
    await vi.waitFor(() => expect(server.errors).toHaveLength(1), { interval: 2, timeout: 20_000 });
    await new Promise(setImmediate);
    expect(server.errors).toHaveLength(1);
  });

  test('in onError goes to the console', async () => {
    const printed = vi.spyOn(console, 'error').mockImplementation(() => {});
    await messagesOf(serverOf(withTool({ run: bad }, { onError: bad })), mcpCall(...CALL));
    await vi.waitFor(() => expect(printed).toHaveBeenCalledOnce(), 20_000);
    printed.mockRestore();
  });
});

const revoked = Proxy.revocable({}, {});
revoked.revoke();

test.each([
  ['an error whose message throws', () => Object.defineProperty(new Error(), 'message', { get: MISTAKES.throws })],
  ['a revoked Proxy', () => revoked.proxy],
  ['undefined', () => undefined],
  ['a symbol', () => Symbol()],
])('throwing %s fails the call, and is reported once', async (_what, make) => {
  const throwing = () => {
    throw make();
  };
  for (const protocolVersion of BOTH) {
    for (const run of [throwing, (_args, { remember }) => remember('key', throwing)]) {
      const server = serverOf(withTool({ run }));
      expect(await messagesOf(server, mcpCall(...CALL, { protocolVersion }))).toMatchObject([
        { result: { isError: true } },
      ]);
      expect(server.errors.length).toBe(1);
    }
  }
});

test.each([
  ['ends', (list) => new Observable((subscriber) => void setImmediate(() => subscriber.complete())).pipe(list)],
  ['fails', (list) => new Observable((subscriber) => void setImmediate(() => subscriber.error('down'))).pipe(list), 2],
  ['is closed', (list) => NEVER.pipe(list)],
])('a teardown that throws in a list that %s is reported', async (_when, make, count = 1) => {
  const server = serverOf({ tools: make(finalize(MISTAKES.throws)) });
  await new Promise(setImmediate);
  await server.close();
  expect(server.errors).toHaveLength(count);
});

test('an operator that fails behind a stream for users is reported, where it has no handler', () => {
  const server = serverOf();
  server.notifications$.pipe(map(MISTAKES.throws)).subscribe();
  server.notify('notifications/news');
  expect(server.errors).toHaveLength(1);
});
