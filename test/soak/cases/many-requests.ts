import assert from 'node:assert/strict';
import { setTimeout as sleep } from 'node:timers/promises';
import { callOf, initializeOf, request } from '../../http/wire.js';
import { repeat, verdictOf } from '../clients.js';
import {
  answersTo,
  arrayOf,
  emptyObjects,
  inSession,
  listenTo,
  requestOf,
  textOf,
  toolCall,
  withRows,
} from '../messages.js';
import { type Case, tally } from '../run-case.js';

const BATCHING = '2025-03-26';
const LARGE = { bytes: 10_000_000 };
const longUri = (at) => `note:///${at}`.padEnd(2048, 'x');
const sessionsOf = (client, count, version = undefined) => repeat(count, 4, () => client.wire.open(version));

/** A host may close a connection on which a body was refused half-way, also once the next request is on it. */
const cutOff = (error) => (/^(ECONNRESET|EPIPE)$/.test(error.code) ? 'cut' : Promise.reject(error));

/** Sends one message again and again, and leaves each connection open. */
const flood =
  (count, messageOf, options = {}) =>
  async ({ client, scale }) => {
    const message = messageOf();
    return repeat(count * scale, 8, () => client.send(message, options).catch(cutOff));
  };

/** What clients do to fill a server. Each gives the verdicts on its requests. */
const LOADS = {
  '8 slow calls with 3.9 MB of {}': flood(8, () => withRows('hold', emptyObjects())),

  async '50 unread results of 10 MB'({ client, scale }) {
    const session = await client.wire.open();
    return repeat(50 * scale, 25, async (id) => {
      const message = id % 2 ? toolCall('work', JSON.stringify(LARGE)) : inSession(session, callOf(id, 'work', LARGE));
      return (await client.post(message).catch(() => ({ refused: 'cut' }))).refused ?? 'served';
    });
  },

  '120 listens to 1,000 long URIs': flood(120, () => listenTo(1000, longUri)),

  '380 largest client descriptions': flood(380, () =>
    inSession({}, initializeOf(undefined, { capabilities: { experimental: { junk: Array(21_000).fill({}) } } })),
  ),

  async '300 half-sent bodies of 4 MB'({ client, scale }) {
    const message = toolCall('echo', `{"text":${textOf(4e6)}}`);
    const verdicts = [];
    await repeat(300 * scale, 8, async (at) => {
      const { sending, response } = client.begin(message);
      verdicts[at] = 'waiting';
      const answered = response.then(
        ({ statusCode }) => (verdicts[at] = String(statusCode)),
        () => (verdicts[at] = 'cut'),
      );
      await Promise.race([answered, new Promise((resolve) => sending.write(message.body.subarray(0, -1), resolve))]);
    });
    return [...verdicts];
  },

  async '12,000 calls whose clients left'({ client, scale }) {
    const sessions = await sessionsOf(client, 20, BATCHING);
    return repeat(600 * scale, 8, (at) => {
      const calls = Array.from({ length: 20 }, (_, index) => callOf(`${at}.${index}`, 'hang'));
      return client.send(inSession(sessions[at % sessions.length], calls), { hangUp: true }).catch(cutOff);
    });
  },
};

const alone = (name, load, verdicts = ['served', '503'], more = {}): Case => ({
  name: `many: ${name}`,
  run: async (given) => tally(await load(given), ...verdicts),
  ...more,
});
/** The short form runs these loads only all at once. */
const known = (name, verdicts = undefined) => alone(name, LOADS[name], verdicts, { fullOnly: true });

async function allAtOnce(given) {
  return (await Promise.all(Object.values(LOADS).map((load) => load(given)))).flat();
}
const ANY = ['served', 'waiting', '503', '408', 'cut'];

export const MANY_REQUESTS: Case[] = [
  known('8 slow calls with 3.9 MB of {}'),
  known('50 unread results of 10 MB', ['served', 'cut']),
  known('120 listens to 1,000 long URIs'),
  known('380 largest client descriptions'),
  known('300 half-sent bodies of 4 MB', ['waiting', '503', '408', 'cut']),
  known('12,000 calls whose clients left', ['served']),
  alone('those six at once', allAtOnce, ANY),
  alone('those six at once, Web handler', allAtOnce, ANY, { setup: { host: 'web' }, fullOnly: true }),

  {
    name: 'many: closing past 30 half-sent bodies',
    alone: true,
    async run({ client, server, scale }) {
      const verdicts = await LOADS['300 half-sent bodies of 4 MB']({ client, scale: scale / 10 });
      await client.leave();
      await server.order('close');
      return `closed with graceMs: Infinity past ${tally(verdicts, 'waiting', '503', 'cut')}`;
    },
  },
  {
    name: 'many: 30 half-sent bodies that time out',
    setup: { options: { limits: { bodyMs: 2000 } } },
    async run({ client, scale }) {
      const message = toolCall('echo', `{"text":${textOf(4e6)}}`);
      const verdicts = await repeat(30 * scale, 30, () => {
        const { sending, response } = client.begin(message);
        sending.write(message.body.subarray(0, -1));
        return response.then(({ statusCode }) => String(statusCode), cutOff);
      });
      // The 30 bodies had nearly filled the budget, so this fits only if they were released.
      assert.equal(await client.send(withRows('hold', emptyObjects())), 'served');
      return tally(verdicts, '408', '503', 'cut');
    },
  },
  {
    name: 'many: 10,000 parked calls',
    async run({ client, scale }) {
      const message = withRows('hold_parked', '[]');
      const park = async () => (await (await (await client.post(message)).read()).last()).result;
      const followUp = (result) => {
        const params = JSON.stringify({ name: 'hold_parked', arguments: { rows: [] }, ...answersTo(result) });
        return client.send(requestOf('tools/call', params.slice(1, -1), { name: 'hold_parked' }));
      };
      const oldest = await park();
      const results = await repeat(10_000 * scale, 32, park);
      const parked = tally(
        results.map(({ resultType }) => resultType),
        'input_required',
      );
      assert.deepEqual([await followUp(oldest), await followUp(results.at(-1))], ['-32602', 'served']);
      return `${parked}; the oldest was evicted, and the newest went on`;
    },
  },
  alone('8,000 questions open in sessions', async ({ client, scale }) => {
    const sessions = await sessionsOf(client, 20, BATCHING);
    return repeat(400 * scale, 8, (at) => {
      const calls = Array.from({ length: 20 }, (_, index) => callOf(`${at}.${index}`, 'ask'));
      return client.send(inSession(sessions[at % sessions.length], calls), { hangUp: true });
    });
  }),
  alone('4 parked calls with 3.9 MB of {}', ({ client, scale }) => {
    const message = withRows('hold_parked', emptyObjects());
    return repeat(4 * scale, 1, () => client.send(message));
  }),
  alone(
    '10,000 running tasks',
    flood(10_000, () => withRows('hold_task', '[]')),
    ['served', 'isError'],
  ),
  alone(
    '8 large calls that ignore a hang-up',
    flood(8, () => withRows('hold_deaf', emptyObjects()), { hangUp: true }),
  ),
  alone(
    '8 calls with 3.9 MB of {} in _meta',
    flood(8, () => toolCall('hold', '{"rows":[]}', { meta: `"progressToken":1,"junk":${emptyObjects()}` })),
  ),
  alone(
    '8 tasks with 3.9 MB of {}',
    async ({ client, scale }) => {
      const message = withRows('hold_task', emptyObjects());
      return repeat(8 * scale, 1, () => client.send(message));
    },
    ['served', '503', 'isError'],
  ),
  alone(
    '80 tasks with results of 10 MB',
    flood(80, () => toolCall('work_task')),
    ['served', 'isError'],
    { mayReport: /no room for its result/, fullOnly: true },
  ),
  alone(
    '8 answers with 3.9 MB of {}',
    async ({ client, scale }) => {
      const [session, junk] = [await client.wire.open(), emptyObjects()];
      return repeat(8 * scale, 1, async (at) => {
        const reply = await (await client.post(inSession(session, callOf(at, 'hold_answer')))).read();
        const id = JSON.stringify((await reply.next()).id);
        const answer = `{"jsonrpc":"2.0","id":${id},"result":{"roots":[],"junk":${junk}}}`;
        return (await client.post(inSession(session, answer))).refused ?? verdictOf(await reply.next());
      });
    },
    ['served', '503', 'isError'],
  ),
  alone(
    '5,000 subscriptions to long URIs',
    async ({ client, scale }) => {
      const sessions = await sessionsOf(client, 5 * scale, BATCHING);
      const verdicts = await repeat(50 * scale, 4, async (at) => {
        const subscribe = (id) => request(id, 'resources/subscribe', { uri: longUri(id) });
        const batch = Array.from({ length: 100 }, (_, index) => subscribe(`${at}.${index}`));
        const { refused, read } = await client.post(inSession(sessions[at % sessions.length], batch));
        return refused ?? (await (await read()).rest()).map(verdictOf);
      });
      return verdicts.flat();
    },
    ['served', '503', '-32603'],
  ),
  alone(
    'a JSON batch of 100 results of 10 MB',
    async ({ client, scale }) => {
      const session = (await client.wire.open(BATCHING)).with({ accept: 'application/json' });
      return repeat(scale, 2, async (at) => {
        const batch = Array.from({ length: 100 }, (_, index) => callOf(`${at}.${index}`, 'work', LARGE));
        return (await client.post(inSession(session, batch)).catch(() => ({ refused: 'cut' }))).refused ?? 'served';
      });
    },
    ['served', 'cut', '503'], // A batch that comes while the other has filled the budget is refused.
  ),
  alone(
    '4,500 slow calls just under 8 KiB',
    async (given) => {
      const filling = await LOADS['8 slow calls with 3.9 MB of {}'](given);
      const small = await flood(4500, () => withRows('hold', arrayOf(55, '{}')))(given);
      return [...filling, ...small];
    },
    undefined,
    { scales: [1] }, // Ten times as many is past `maxConnections`, which refuses everyone.
  ),

  alone(
    '8 slow calls with 3.9 MB of {}, stdio',
    ({ client, scale }) => {
      const args = `{"rows":${emptyObjects()}}`;
      return repeat(8 * scale, 8, () => client.call('hold', args));
    },
    ['served', '-32603', '-32000'],
    { setup: { host: 'stdio' } },
  ),
  alone(
    '50 unread results of 10 MB, stdio',
    async ({ client, server, scale }) => {
      client.lines.pause();
      const calls = Array.from({ length: 50 * scale }, () => client.call('work', JSON.stringify(LARGE)));
      // Past `resumeBytes` of unread results the server reads no more, so only this many calls are sure to run.
      await server.order('finishWork', 7);
      await sleep(1000);
      client.lines.resume();
      return Promise.all(calls);
    },
    ['served', '-32603'],
    { setup: { host: 'stdio' } },
  ),
];
