import { around, McpError, prompt, resource, tool, ToolError } from 'mcp-rx';
import { approve, redact } from 'mcp-rx/operators';
import { mcpTasks } from 'mcp-rx/tasks';
import { BehaviorSubject, filter, firstValueFrom, Observable, Subject } from 'rxjs';
import { describe, expect, test } from 'vitest';
import { z } from 'zod';
import {
  accept,
  EVERY_QUESTION,
  gateway,
  listening,
  namesOf,
  ROUNDS,
  run,
  served,
  SESSION,
  textOf,
} from './gateways.js';

const WORD = z.object({ word: z.string() });

function workshop(protocolVersion) {
  const seen = {
    starts: 0,
    meta: undefined,
    started$: new Subject(),
    stopped$: new Subject(),
    unwatched$: new Subject(),
  };
  const saved$ = new Subject();
  const tasks = mcpTasks({ pollIntervalMs: 10 });
  const tools$ = new BehaviorSubject([
    tool({
      name: 'work',
      run(_args, { mcp }) {
        seen.meta = mcp.meta;
        mcp.progress(1, 2, 'half');
        mcp.log('debug', 'fine');
        mcp.log('error', 'the secret is out', 'db');
        return { content: [{ type: 'text', text: 'done' }], _meta: { 'com.example/cost': 3 } };
      },
    }),
    tool({
      name: 'interview',
      async run(_args, { mcp, remember }) {
        await remember('start', () => void seen.starts++);
        const [form, model, { roots }] = await Promise.all([
          mcp.elicit({ message: 'A word?', requestedSchema: WORD }),
          mcp.createMessage({ messages: [{ role: 'user', content: { type: 'text', text: 'Hi' } }], maxTokens: 5 }),
          mcp.listRoots(),
        ]);
        const visit = await mcp.elicit({ mode: 'url', message: 'Sign in', url: 'https://example.com/in' });
        return [form.content.word, model.model, roots[0].uri, visit.action].join(' ');
      },
    }),
    tool({
      name: 'ask',
      run: async (_args, { mcp }) => (await mcp.elicit({ message: 'A word?', requestedSchema: WORD })).action,
    }),
    tool({ name: 'hang', run: () => new Observable(() => (seen.started$.next(0), () => seen.stopped$.next(0))) }),
    tool({
      name: 'sum',
      input: z.object({ a: z.number() }),
      output: z.object({ b: z.number() }),
      run: ({ a }) => ({ b: a + 1 }),
    }),
    tool({ name: 'count', output: z.array(z.number()), run: () => [1, 2] }),
    tool({ name: 'refuse', run: () => Promise.reject(new ToolError('Not today.')) }),
    tool({ name: 'fail', run: () => Promise.reject(new McpError(-31000, 'Out of stock.', { left: 0 })) }),
    tool({ name: 'save', run: () => saved$.next('a') }),
    tool({ name: 'grow', run: () => tools$.next([...tools$.value, tool({ name: 'grown', run: () => 'new' })]) }),
    tool({ name: 'report', operators: [tasks.detach({ required: true })], run: async () => 'reported' }),
  ]);
  const entry = served(
    {
      extensions: [tasks],
      tools: tools$,
      prompts: [
        prompt({
          name: 'greet',
          input: z.object({ who: z.string(), how: z.string().optional() }),
          complete: { who: (value, _context, { how }) => [`${value}da`, how] },
          run: ({ who }) => `Hello, ${who}`,
        }),
      ],
      resources: [
        resource({ name: 'readme', uri: 'docs://readme', read: () => 'Read me' }),
        resource({
          name: 'note',
          uriTemplate: 'notes://{id}',
          read: ({ id }) => (id === 'none' ? undefined : `Note ${id}`),
          complete: { id: () => ['a'] },
          watch: ({ id }) =>
            new Observable((subscriber) => {
              subscriber.add(() => seen.unwatched$.next(id));
              return saved$.pipe(filter((saved) => saved === id)).subscribe(subscriber);
            }),
        }),
      ],
    },
    { protocolVersion },
  );
  return { entry, seen };
}

const onQuestion = ({ method, params }) => {
  if (method === 'roots/list') return { roots: [{ uri: 'file:///home' }] };
  if (method === 'elicitation/create')
    return params.requestedSchema?.properties.word ? accept('blue') : { action: 'accept' };
  return { role: 'assistant', model: 'small', content: { type: 'text', text: 'Hi' } };
};

const pairs = [
  [SESSION, undefined],
  [ROUNDS, undefined],
  [ROUNDS, 'ada'],
].flatMap(([caller, subject]) => [SESSION, ROUNDS].map((upstream) => [caller, subject ?? 'anonymous', upstream]));

describe.each(pairs)('a %s caller (%s) in front of a %s upstream', (caller, subject, upstream) => {
  const setUp = (options = {}, clientOptions = {}) => {
    const { entry, seen } = workshop(upstream);
    const share = caller === ROUNDS && subject === 'anonymous';
    const front = gateway({ shop: { ...entry, share, asks: EVERY_QUESTION } }, options);
    const signedIn = subject === 'anonymous' ? undefined : subject;
    return { ...front, seen, client: front.client(caller, { subject: signedIn, onQuestion, ...clientOptions }) };
  };

  test('gets whole lists at its first request, and the results and errors that the upstream gives', async () => {
    const { client, errors } = setUp({ name: 'front', tools: [tool({ name: 'mine', run: () => 'mine' })] });
    const tools = await client.list('tools');
    expect(namesOf(tools).slice(0, 3)).toEqual(['mine', 'shop_work', 'shop_interview']);
    expect(tools.find(({ name }) => name === 'shop_sum').outputSchema.properties).toEqual({ b: { type: 'number' } });
    // A session knows only objects as structured content, and a list is wrapped for it once.
    const wrapped = caller === SESSION || upstream === SESSION;
    expect(tools.find(({ name }) => name === 'shop_count').outputSchema.type).toBe(wrapped ? 'object' : 'array');
    expect((await client.callTool('shop_count')).structuredContent).toEqual(wrapped ? { result: [1, 2] } : [1, 2]);
    const sum = await client.callTool('shop_sum', { a: 1 });
    expect(sum.structuredContent).toEqual({ b: 2 });
    expect(sum._meta?.['io.modelcontextprotocol/serverInfo'].name).toBe(caller === ROUNDS ? 'front' : undefined);
    expect(await run(client, 'shop_refuse')).toMatchObject({ text: 'Not today.', result: { isError: true } });
    expect((await run(client, 'shop_fail')).error).toEqual({
      code: -31000,
      message: 'Out of stock.',
      data: { left: 0 },
    });

    const { messages } = await client.request('prompts/get', { name: 'shop_greet', arguments: { who: 'Ada' } });
    expect(messages[0].content.text).toBe('Hello, Ada');
    const read = async (uri) => (await client.request('resources/read', { uri })).contents;
    expect(await read('docs://readme')).toEqual([{ uri: 'docs://readme', text: 'Read me' }]);
    expect(await read('notes://a')).toEqual([{ uri: 'notes://a', text: 'Note a' }]);
    await expect(read('notes://none')).rejects.toMatchObject({ code: caller === ROUNDS ? -32602 : -32002 });
    expect(errors).toEqual([]);
  });

  test('gets progress under its own token, logs at its own level, and _meta in both directions', async () => {
    const { client, seen } = setUp(
      { operators: [redact((text) => text.replace('secret', '…'))] },
      { logLevel: 'info' },
    );
    const call = await run(client, 'shop_work', {}, { progressToken: 'mine', meta: { traceparent: '00-1' } });
    expect(call.progress).toEqual([{ progressToken: 'mine', progress: 1, total: 2, message: 'half' }]);
    expect(call.logs).toEqual(['the … is out']);
    expect(call.result._meta['com.example/cost']).toBe(3);
    expect(seen.meta.traceparent).toBe('00-1');
  });

  test('answers every kind of question, and the call starts once, whoever else asks before or after it', async () => {
    const askAfter = around(async (_call, next, { mcp }) => {
      const result = await next();
      await mcp.elicit({ message: 'Happy?', requestedSchema: WORD });
      return result;
    });
    const { client, seen, errors } = setUp({ operatorsFor: () => [approve(), askAfter] });
    expect((await run(client, 'shop_interview')).text).toBe('blue small file:///home accept');
    expect(seen.starts).toBe(1);
    expect(errors).toEqual([]);
  });

  test('can decline a question, and is not asked one that it has no capability for', async () => {
    const declining = setUp({}, { onQuestion: () => ({ action: 'decline' }) });
    expect((await run(declining.client, 'shop_ask')).text).toBe('decline');
    const { error, text, messages } = await run(setUp({}, { capabilities: {} }).client, 'shop_ask');
    expect(messages).toHaveLength(1);
    expect(error?.message ?? text).toMatch(/needs the capability/);
  });

  test('cancels the call upstream', async () => {
    const { client, seen } = setUp();
    const [started, stopped] = [firstValueFrom(seen.started$), firstValueFrom(seen.stopped$)];
    const calling = client.call('tools/call', { name: 'shop_hang' }).subscribe();
    await started;
    calling.unsubscribe();
    await expect(stopped).resolves.toBe(0);
  });

  test('completes arguments and variables', async () => {
    const { client } = setUp();
    const complete = async (ref, name, context?) =>
      (await client.request('completion/complete', { ref, argument: { name, value: 'A' }, context })).completion.values;
    const filled = { arguments: { how: 'warmly' } };
    expect(await complete({ type: 'ref/prompt', name: 'shop_greet' }, 'who', filled)).toEqual(['Ada', 'warmly']);
    expect(await complete({ type: 'ref/resource', uri: 'notes://{id}' }, 'id')).toEqual(['a']);
  });

  test('hears of changes to resources and lists, until it leaves', async () => {
    const { client, seen } = setUp();
    const heard = await listening(client, { toolsListChanged: true, resourceSubscriptions: ['notes://a'] });
    await client.callTool('shop_save');
    expect((await heard('resources/updated')).params.uri).toBe('notes://a');
    await client.callTool('shop_grow');
    await heard('tools/list_changed');
    expect(textOf(await client.callTool('shop_grown'))).toBe('new');
    const unwatched = firstValueFrom(seen.unwatched$);
    await client.close();
    expect(await unwatched).toBe('a');
  });

  if (upstream === ROUNDS)
    test('gets the result of a tool that runs only as a task', async () => {
      expect((await run(setUp().client, 'shop_report')).text).toBe('reported');
    });

  if (caller === ROUNDS)
    test("runs an upstream's tool, with its questions, as a task of the proxy's", async () => {
      const tasks = mcpTasks({ pollIntervalMs: 10 });
      const capabilities = { elicitation: { form: {}, url: {} }, sampling: {}, roots: {} };
      const { client, seen } = setUp(
        { extensions: [tasks], operatorsFor: () => [tasks.detach({ required: true })] },
        { capabilities: { ...capabilities, extensions: { 'io.modelcontextprotocol/tasks': {} } } },
      );
      expect((await run(client, 'shop_interview')).text).toBe('blue small file:///home accept');
      expect(seen.starts).toBe(1);
    });
});

describe('a call that is parked at an upstream’s question', () => {
  function setUp({ limits, totalCalls, protocolVersion = SESSION } = {}) {
    const stopped$ = new Subject();
    const started = [];
    const ask = tool({
      name: 'ask',
      input: z.object({ tag: z.number() }),
      async run({ tag }, { mcp, defer }) {
        started.push(tag);
        defer(() => stopped$.next(tag));
        return `${tag} ${(await mcp.elicit({ message: 'A word?', requestedSchema: WORD })).content.word}`;
      },
    });
    const entry = served({ tools: [ask] }, { protocolVersion, prefix: '' });
    const stateSecret = 's'.repeat(32);
    const front = gateway({ shop: entry }, { limits, stateSecret }, { limits: { totalCalls } });
    const round = (subject, tag, last?, on = front) =>
      on.client(ROUNDS, { subject }).request(
        'tools/call',
        {
          ...{ name: 'ask', arguments: { tag }, requestState: last?.requestState },
          inputResponses: last && { [Object.keys(last.inputRequests)[0]]: accept('blue') },
        },
        { rounds: false },
      );
    return { ...front, round, started, stopped$, another: () => gateway({ shop: entry }, { stateSecret }) };
  }

  test('goes on once, and only for its caller', async () => {
    const { round, started } = setUp();
    const first = await round('ada', 1);
    await expect(round('eve', 1, first)).rejects.toMatchObject({ code: -32602 });
    expect(textOf(await round('ada', 1, first))).toBe('1 blue');
    await expect(round('ada', 1, first)).rejects.toThrow('No call is waiting');
    expect(started).toEqual([1]);
  });

  test('is cancelled when its answer is overdue', async () => {
    const { round, stopped$ } = setUp({ limits: { answerMs: 50 } });
    const stopped = firstValueFrom(stopped$);
    await round('ada', 1);
    expect(await stopped).toBe(1);
  });

  test.each([SESSION, ROUNDS])(
    'is cancelled in a %s upstream when it is evicted at totalCalls',
    async (protocolVersion) => {
      const { round, stopped$ } = setUp({ totalCalls: 3, protocolVersion });
      const stopped = firstValueFrom(stopped$);
      const parked = [];
      for (const tag of [1, 2, 3, 4]) parked.push(await round('ada', tag));
      expect(await stopped).toBe(1);
      expect(textOf(await round('ada', 2, parked[1]))).toBe('2 blue');
    },
  );

  test.each([SESSION, ROUNDS])('is not run again by another instance, with a %s upstream', async (protocolVersion) => {
    const { round, started, another } = setUp({ protocolVersion });
    const first = await round('ada', 1);
    await expect(round('ada', 1, first, another())).rejects.toThrow('sticky routing');
    expect(textOf(await round('ada', 1, first))).toBe('1 blue');
    expect(started).toEqual([1]);
  });
});

test('an upstream that does without a question which the caller cannot take gives its result', async () => {
  const ask = tool({
    name: 'ask',
    run: (_args, { mcp }) =>
      mcp.elicit({ message: 'A word?', requestedSchema: WORD }).then(
        () => 'asked',
        () => 'did without',
      ),
  });
  const front = gateway({ shop: served({ tools: [ask] }, { protocolVersion: SESSION, share: true }) });
  expect((await run(front.client(ROUNDS, { capabilities: {} }), 'shop_ask')).text).toBe('did without');
});
