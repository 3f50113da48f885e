import { createHook } from 'node:async_hooks';
import { mkdtempSync, readFileSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { isQuestion, mcpHttpHandler, McpServer, tool } from 'mcp-rx';
import { serve } from 'mcp-rx/node';
import { expect, onTestFinished, test, vi } from 'vitest';
import { z } from 'zod';
import { accept, alive, child, gateway, ROUNDS, run, SESSION } from './gateways.js';

const SEED = Number(process.env.SEED ?? 1);
const STEPS = Number(process.env.STEPS ?? 8);
const CALLERS = 50;

function randomFrom(seed) {
  let state = Math.imul(seed, 0x9e3779b1);
  return (choices) => choices[((state = Math.imul(state, 1664525) + 1013904223) >>> 8) % choices.length];
}

/** Gives the places at which the package's code set the timers that are still pending. */
function watchTimers() {
  const pending = new Map();
  const hook = createHook({
    init(id, type) {
      const stack = type === 'Timeout' && new Error().stack;
      if (stack && /\/src\/|\/rxjs\//.test(stack) && !/undici/.test(stack)) pending.set(id, stack);
    },
    destroy: (id) => void pending.delete(id),
  }).enable();
  onTestFinished(() => void hook.disable());
  return () => [...pending.values()];
}

test(`${CALLERS} callers get only their own messages while upstreams die, hang and print rubbish (seed ${SEED})`, async () => {
  const folder = mkdtempSync(join(tmpdir(), 'proxy-'));
  onTestFinished(() => rmSync(folder, { recursive: true }));
  const env = { PID_FILE: join(folder, 'pids') };
  const timers = watchTimers();

  const requestedSchema = z.object({ word: z.string() });
  const input = z.object({ tag: z.string() });
  const tools = [
    tool({ name: 'echo', input, run: ({ tag }, { mcp }) => (mcp.progress(1, 1, tag), mcp.log('info', tag), tag) }),
    tool({
      name: 'ask',
      input,
      run: async ({ tag }, { mcp }) => `${tag}:${(await mcp.elicit({ message: tag, requestedSchema })).content.word}`,
    }),
  ];
  const handler = mcpHttpHandler(new McpServer({ tools }));
  const remote = await serve(handler, { port: 0 });
  const front = gateway({
    own: child({ env, limits: { connections: 6, silenceMs: 1000 } }),
    shared: child({ env, share: true, limits: { silenceMs: 1000 } }),
    session: { url: remote.url, protocolVersion: SESSION },
    rounds: { url: remote.url, protocolVersion: ROUNDS },
  });

  const tally = { answered: 0, failed: 0, ended: 0 };
  const visit = async (_none, caller) => {
    const pick = randomFrom(SEED * 1000 + caller);
    const client = front.client(caller % 3 === 0 ? SESSION : ROUNDS, {
      subject: caller % 3 === 0 ? undefined : `user${caller}`,
    });
    const strays = [];
    if (caller % 3 === 0) client.notifications$.subscribe((message) => strays.push(message));
    const step = async (number) => {
      const upstream = pick(['own', 'own', 'shared', 'session', 'rounds']);
      const steady = upstream === 'session' || upstream === 'rounds';
      const trouble = !steady && pick([true, false, false, false]);
      const name = pick(trouble ? ['rubbish', 'rubbish', 'rubbish', 'hang', 'hang', 'crash'] : ['echo', 'ask']);
      const tag = `caller-${caller}-${number}`;
      const onQuestion = ({ params }) => accept(`for ${params.message}`);
      // A few are cancelled, at their first question.
      const controller = new AbortController();
      const cancelled = name === 'ask' && pick([true, false, false, false, false]);
      const options = {
        signal: controller.signal,
        onQuestion: cancelled ? () => (controller.abort(), {}) : onQuestion,
      };
      const call = await run(client, `${upstream}_${name}`, { tag }, options).catch((error) => {
        if (error.name !== 'AbortError') throw error;
      });
      tally.ended++;
      if (!call) return;
      expectOwn(call.messages);
      expect(call.error).toBeUndefined();
      if (steady) expect(call.text).toBe(name === 'ask' ? `${tag}:for ${tag}` : tag);
      if (call.result.isError) return void tally.failed++;
      expect([tag, `${tag}:for ${tag}`, `${tag}:refused`]).toContain(call.text);
      if (call.messages.some(isQuestion)) tally.answered++;
    };
    const expectOwn = (messages) => {
      for (const [, owner] of JSON.stringify(messages).matchAll(/caller-(\d+)/g)) expect(Number(owner)).toBe(caller);
    };
    for (let number = 0; number < STEPS; number += 2) await Promise.all([step(number), step(number + 1)]);
    expectOwn(strays);
  };
  await front.client(ROUNDS).list('tools');
  await Promise.all(Array.from({ length: CALLERS }, visit));

  expect(tally.ended).toBe(CALLERS * STEPS);
  expect(Math.min(tally.answered, tally.failed)).toBeGreaterThan(10);
  expect(new Set(front.events.map(({ type }) => type))).toEqual(new Set(['up', 'down', 'failed', 'skipped', 'stderr']));
  expect(front.errors).toEqual([]);

  expect(timers()).not.toEqual([]);
  await front.close();
  expect(readFileSync(env.PID_FILE, 'utf8').trim().split('\n').map(Number).filter(alive)).toEqual([]);
  expect(handler.sessions()).toBe(0);
  await remote.close({ graceMs: 0 });
  const held = () => process.getActiveResourcesInfo().filter((kind) => /^(TCP|ProcessWrap)/.test(kind));
  await vi.waitFor(() => expect([...timers(), ...held()]).toEqual([]), 20_000);
}, 180_000);
