import { fork } from 'node:child_process';
import { once } from 'node:events';
import { mcpClient } from 'mcp-rx/client';
import { defer, firstValueFrom, retry } from 'rxjs';
import { expect, onTestFinished, test } from 'vitest';
import { receiver, subscribed } from '../events/fixture.js';
import { programOf } from './programs.js';
import { startRedis } from './redis-server.js';

const EVENTS = Number(process.env.CHAOS_EVENTS ?? 300);
const SEED = Number(process.env.CHAOS_SEED ?? 1);
const BATCH = 50;

/** A Lehmer generator. Each use has its own, so that timing does not change the others' sequences. */
const seeded = (state) => () => (state = (state * 48271) % 2147483647) / 2147483647;

test(
  `every mode gets all of ${EVENTS} events under kills and restarts (seed ${SEED})`,
  { timeout: 90_000 + EVENTS * 60 },
  async () => {
    const redis = await startRedis({ until: onTestFinished });
    const [faults, routes, failures] = [1, 2, 3].map((stream) => seeded(SEED * 7919 + stream * 104729));
    const all = [...Array(EVENTS).keys()];
    // Each of these events fails once. After a third failure of one event, its retry would wait for a minute.
    const failing = new Set(all.filter(() => failures() < 0.03));
    const hook = await receiver(({ data }) => (failing.delete(data?.n) ? 503 : 200));
    const instances = [];
    async function start(index) {
      const child = fork(programOf('events-instance'), [JSON.stringify({ url: redis.url, origin: hook.origin })], {
        execArgv: [],
      });
      onTestFinished(() => void child.kill('SIGKILL'));
      instances[index] = { child, url: (await once(child, 'message'))[0] };
    }
    async function restart(index, signal) {
      const { child } = instances[index];
      instances[index] = undefined;
      child.kill(signal);
      expect((await once(child, 'exit'))[0]).toBe(signal === 'SIGTERM' ? 0 : null);
      await start(index);
    }
    function balanced(_url, init) {
      const live = instances.filter(Boolean);
      return fetch(live[Math.floor(routes() * live.length)].url, init);
    }

    // The first instance starts alone, so that it has the streams and the webhook's lease when it is killed.
    await start(0);
    const client = mcpClient('http://127.0.0.1/mcp', { fetch: balanced, headers: { authorization: 'Bearer token' } });
    onTestFinished(() => client.close());
    const gaps = [];
    const subscribe = (delivery) => subscribed(client, 'tick', {}, { delivery, onGap: () => gaps.push(delivery) });
    const [poll, push] = [await subscribe('poll'), await subscribe('push')];
    await client.request('events/subscribe', { name: 'tick', delivery: hook.delivery });
    await Promise.all([1, 2].map(start));

    const hooked = new Map();
    hook.values$.subscribe(({ type, data, eventId }) =>
      type ? gaps.push(type) : hooked.set(data.n, [...(hooked.get(data.n) ?? []), eventId]),
    );
    const every = Math.min(EVENTS / 3, 500);
    let restarting = Promise.resolve();
    for (let from = 0, restarts = 0; from < EVENTS; from += BATCH) {
      const publishing = defer(async () => {
        const { isError } = await client.callTool('publish', { from, to: Math.min(from + BATCH, EVENTS) });
        if (isError) throw new Error('Publishing failed.');
      });
      if (from >= (restarts + 1) * every) {
        await restarting;
        restarting = restart(restarts === 0 ? 0 : Math.floor(faults() * 3), restarts++ % 2 ? 'SIGTERM' : 'SIGKILL');
      }
      await firstValueFrom(publishing.pipe(retry({ count: 20, delay: 20 })));
    }
    await restarting;

    const received = { poll: [], push: [] };
    poll.values$.subscribe(({ data }) => received.poll.push(data.n));
    push.values$.subscribe(({ data }) => received.push.push(data.n));
    await expect
      .poll(() => ({ poll: received.poll.length, push: received.push.length, webhook: hooked.size }), {
        timeout: 30_000 + EVENTS * 30,
      })
      .toEqual({ poll: EVENTS, push: EVENTS, webhook: EVENTS });
    expect(received).toEqual({ poll: all, push: all });
    expect(all.filter((n) => hooked.get(n).some((id) => id !== `tick-${n}`))).toEqual([]);
    expect(gaps).toEqual([]);
  },
);
