import { around, compose, McpError, progress, questionsOf, resource, tool, ToolError } from 'mcp-rx';
import { callTool, toolCall } from 'mcp-rx/testing';
import { concatMap, delay, lastValueFrom, map, NEVER, of, tap, timer, toArray } from 'rxjs';
import { describe, expect, test, vi } from 'vitest';
import { gate } from '../tasks/serving.js';
import { accept, form } from './questions.js';
import { BOTH, failure, responseTo, serverOf, serverRunning, text } from './serving.js';

const turn = () => new Promise(setImmediate);
const nameFrom = async (mcp, message?) => (await mcp.elicit(form(message))).content.name;
const withText = (said) => around((call, next) => next({ ...call.params, arguments: { said } }));
const echo = ({ said }) => said;

describe.each(BOTH)('in %s', (protocolVersion) => {
  const answers = ({ params }) => accept(params.message.toUpperCase());
  const call = (server, args = {}) => callTool(server, 'work', args, { protocolVersion, answers });
  const resultOf = async (run, options?) => (await call(serverRunning(run, options))).result;

  describe('around', () => {
    test('the client gets no result before the function has returned, and gets its failure instead', async () => {
      const commit = around(async (_call, next) => (await next(), Promise.reject(new ToolError('Not committed'))));
      expect(await resultOf(() => 'done', { operators: [commit] })).toMatchObject(failure('Not committed'));
    });

    test('next rejects with the very thing that was thrown', async () => {
      const thrown = new McpError(-31000, 'Busy');
      const rescue = around((_call, next) => next().catch((error) => text(String(error === thrown))));
      expect(await resultOf(() => Promise.reject(thrown), { operators: [rescue] })).toMatchObject(text('true'));
    });

    test('it and its tool both ask and remember, with the same keys, and each keeps its own', async () => {
      const done = [];
      const step = async (who, { remember, mcp }) => [
        await remember('key', () => (done.push(who), who)),
        await nameFrom(mcp, who),
      ];
      const policy = (who) =>
        around(async (_call, next, context) => {
          const before = await step(who, context);
          const { content } = await next();
          return text([...before, content[0].text, await nameFrom(context.mcp, who)].join());
        });
      const run = async (_args, context) => (context.mcp.progress(1), (await step('tool', context)).join());
      const report = await call(serverRunning(run, { operators: [policy('in'), policy('out')] }));
      expect(report.result).toMatchObject(text('out,OUT,in,IN,tool,TOOL,IN,OUT'));
      expect(report.questions.map(({ params }) => params.message)).toEqual(['out', 'in', 'tool', 'in', 'out']);
      expect([done, report.progress[0]]).toEqual([['out', 'in', 'tool'], { progress: 1 }]);
    });

    test.each([
      ['in turn', async (next, params) => [await next(params('a')), await next(params('b'))]],
      ['at once', (next, params) => Promise.all([next(params('a')), next(params('b'))])],
    ])('two runs of next %s each have their own params, memories and questions', async (_how, twice) => {
      const both = around(async (call, next) => {
        const results = await twice(next, (said) => ({ ...call.params, arguments: { said } }));
        return text(results.map(({ content }) => content[0].text).join());
      });
      const later = (source) => timer(1).pipe(concatMap(() => source));
      const run = async ({ said }, { remember, mcp }) =>
        (await remember('key', () => said)) + (await nameFrom(mcp, said));
      expect(await resultOf(run, { input: { type: 'object' }, operators: [later, both] })).toMatchObject(text('aA,bB'));
    });

    test.each([
      ['in a list', (inside, outside) => [inside, withText('new'), outside]],
      ['in compose', (inside, outside) => [compose(inside, withText('new'), outside)]],
    ])('next(params) changes them for what lies inside only, %s', async (_how, stack) => {
      const seen = [];
      const note = (source, call) => source.pipe(tap(() => seen.push(call.params.arguments.said)));
      const { result } = await call(serverRunning(echo, { input: { type: 'object' }, operators: stack(note, note) }), {
        said: 'old',
      });
      expect([result, seen]).toMatchObject([text('new'), ['new', 'old']]);
    });

    test('next(params) fails, and says why, if the source was piped by hand', async () => {
      const byHand = (source, call) => withText('new')(source.pipe(delay(1)), call);
      const { result } = await call(serverRunning(echo, { input: { type: 'object' }, operators: [byHand] }));
      expect(result).toMatchObject(failure(expect.stringContaining('compose')));
    });

    test("next(params) on a resource's own operator reads another of its URIs", async () => {
      const operators = [around((_call, next) => next({ uri: 'notes://b' }))];
      const server = serverOf({
        resources: [resource({ name: 'n', uriTemplate: 'notes://{id}', operators, read: ({ id }) => id })],
      });
      const { result } = await responseTo(server, 'resources/read', { uri: 'notes://a' }, { protocolVersion });
      expect(result.contents).toEqual([{ uri: 'notes://b', text: 'b' }]);
    });

    test('a retry by next calls the operators inside once', async () => {
      const [operator, run] = [
        vi.fn((source) => source),
        vi.fn().mockRejectedValueOnce(new Error()).mockReturnValue('done'),
      ];
      const again = around((_call, next) => next().catch(() => next()));
      expect(await resultOf(run, { operators: [operator, again] })).toMatchObject(text('done'));
      expect(operator).toHaveBeenCalledOnce();
    });

    test.each([
      ['returns nothing', async (_call, next) => void (await next()), 'Return that of next()'],
      ['returns its refusal', () => new ToolError('No'), 'returned an error, which is no result'],
      ['returns bare data for a tool', () => ({ total: 3 }), 'returned an object with no content'],
      ['gives next a string', (_call, next) => next('a'), "next takes the call's params"],
      ['defers no function', (_call, _next, { defer }) => defer('a'), 'defer(() =>'],
    ])('a function that %s fails its call, and the message names the fix', async (_what, policy, fix) => {
      const server = serverRunning(() => 'done', { operators: [around(policy)] });
      expect((await call(server)).result).toMatchObject(failure(expect.stringContaining(fix)));
      expect(server.errors).toHaveLength(1);
    });
  });

  describe('defer', () => {
    test('a lock that is held around a question is released once, before the response', async () => {
      const happened = [];
      const hold = (name, { defer }) => (
        happened.push(`+${name}`),
        defer(() => turn().then(() => happened.push(`-${name}`)))
      );
      const outer = around((_call, next, context) => (hold('outer', context), next()));
      const sent = tap((message) => message.result && happened.push('sent'));
      await resultOf((_args, context) => (hold('a', context), hold('b', context), nameFrom(context.mcp)), {
        operators: [outer, sent],
      });
      expect(happened).toEqual(['+outer', '+a', '+b', '-b', '-a', '-outer', 'sent']);
    });

    test('it waits for a function that is still working, after a cancellation too', async () => {
      let finish;
      const cleanup = vi.fn();
      const server = serverRunning(
        (_args, { defer }) => (defer(cleanup), new Promise((resolve) => (finish = resolve))),
      );
      server
        .handle(toolCall('work', {}, { protocolVersion }))
        .subscribe()
        .unsubscribe();
      await turn();
      expect(cleanup).not.toHaveBeenCalled();
      finish();
      await turn();
      expect(cleanup).toHaveBeenCalledOnce();
    });

    test('it waits for a function that has asked, and does other work before it awaits the answer', async () => {
      const happened = [];
      await resultOf(async (_args, { mcp, defer }) => {
        defer(() => happened.push('cleaned'));
        const answer = mcp.elicit(form());
        await new Promise((resolve) => setTimeout(resolve, 10));
        happened.push('worked');
        await answer;
      });
      expect(happened.slice(0, 2)).toEqual(['worked', 'cleaned']);
    });

    test('with an Observable it runs when that ends, or is unsubscribed', async () => {
      const cleanup = vi.fn();
      await resultOf(
        (_args, { defer, mcp }) => (defer(cleanup), mcp.ask('elicitation/create', form()).pipe(map(() => ''))),
      );
      const server = serverRunning((_args, { defer }) => (defer(cleanup), NEVER));
      server
        .handle(toolCall('work', {}, { protocolVersion }))
        .subscribe()
        .unsubscribe();
      expect(cleanup).toHaveBeenCalledTimes(2);
    });

    test('one that comes late runs at once', async () => {
      let defer;
      await resultOf((_args, context) => void (defer = context.defer));
      const cleanup = vi.fn();
      defer(cleanup);
      expect(cleanup).toHaveBeenCalledOnce();
    });
  });

  describe('a generator', () => {
    test.each([
      [
        'returns',
        async function* () {
          yield progress(1);
          return 'done';
        },
      ],
      [
        'yields',
        async function* () {
          yield progress(1);
          yield 'done';
        },
      ],
    ])('yields progress, and %s its result', async (_how, run) => {
      expect(await call(serverRunning(run))).toMatchObject({ progress: [{ progress: 1 }], result: text('done') });
    });

    test('asks', async () => {
      expect(
        await resultOf(async function* (_args, { mcp }) {
          yield await nameFrom(mcp, 'a');
        }),
      ).toMatchObject(text('A'));
    });

    test('that is cancelled runs its finally, and then what it deferred', async () => {
      const happened = [];
      const server = serverRunning(async function* (_args, { defer }) {
        defer(() => happened.push('deferred'));
        try {
          for (let step = 1; ; step++) yield await turn().then(() => progress(step));
        } finally {
          await turn();
          happened.push('finally');
        }
      });
      const running = server.handle(toolCall('work', {}, { protocolVersion })).subscribe(() => running.unsubscribe());
      await vi.waitFor(() => expect(happened).toEqual(['finally', 'deferred']), 20_000);
    });
  });

  test('a context that is spread keeps every part', async () => {
    const inner = async ({ signal, mcp, remember, defer, call, request, locals, extra }) => {
      defer(() => undefined);
      return [
        signal.aborted,
        await remember('key', () => 1),
        await nameFrom(mcp, 'a'),
        call.name,
        request.method,
        locals,
        extra,
      ].join();
    };
    expect(await resultOf((_args, context) => inner({ ...context, extra: 'more' }))).toMatchObject(
      text('false,1,A,work,POST,[object Object],more'),
    );
  });

  test('questionsOf gives the questions of a message', async () => {
    const asked = gate();
    const server = serverRunning(
      (_args, { mcp }) => (mcp.progress(1), Promise.race([mcp.elicit(form()), asked.opened])),
    );
    const messages$ = server.handle(toolCall('work', {}, { protocolVersion }));
    const endIfAsked = (message) => questionsOf(message).length > 0 && asked.open('done');
    const messages = await lastValueFrom(messages$.pipe(tap(endIfAsked), toArray()));
    expect(messages.flatMap(questionsOf)).toEqual([
      { jsonrpc: '2.0', id: expect.any(String), method: 'elicitation/create', params: form() },
    ]);
  });
});

test("operatorsFor runs once for a definition, and its operators lie between the definition's and the server's", async () => {
  const mark = (name) => around(async (_call, next) => text(`${(await next()).content[0].text} ${name}`));
  const operatorsFor = vi.fn(({ name }) => [mark(`for-${name}`)]);
  const work = tool({ name: 'work', operators: [mark('own')], run: () => of('done') });
  const server = serverOf({ tools: () => [work], operatorsFor, operators: [mark('server')] });
  for (let count = 0; count < 2; count++)
    expect((await callTool(server, 'work')).result).toEqual(text('done own for-work server'));
  expect(operatorsFor).toHaveBeenCalledOnce();
});
