import { tool } from 'mcp-rx';
import { expect, test } from 'vitest';
import { fixture, turn } from './fixture.js';
import { callOf, gist, Wire } from './wire.js';

const call = callOf(1, 'ask');
const [EVICTED, ANSWERED] = ['error -32602', 'file:///answered'];

/** Parks a call for each of the wires in turn, and then answers them all. */
async function outcomesOf(wires) {
  const parked = [];
  for (const wire of wires) parked.push({ wire, ...(await (await wire.alone(call)).last()).result });
  const outcomes = [];
  for (const { wire, requestState, inputRequests } of parked) {
    const inputResponses = { [Object.keys(inputRequests)[0]]: { roots: [{ uri: ANSWERED }] } };
    const reply = await wire.alone({ ...call, params: { ...call.params, requestState, inputResponses } });
    outcomes.push(gist(await reply.last()));
  }
  return outcomes;
}

test('a parked call has a fixed cost in limits.heldBytes, past which the oldest is evicted', async () => {
  const { wire } = fixture({ limits: { heldBytes: 80_000 } });
  expect(await outcomesOf([wire, wire, wire])).toEqual([EVICTED, ANSWERED, ANSWERED]);
});

test.each([{ heldBytes: 110_000 }, { totalCalls: 3 }])(
  "at the limit %o, one caller's parked calls do not evict another's",
  async (limits) => {
    const { handler } = fixture({ limits });
    const [ada, bob] = ['ada', 'bob'].map((subject) => new Wire(handler.with({ auth: { subject } })));
    expect(await outcomesOf([ada, bob, bob, bob, bob])).toEqual([ANSWERED, EVICTED, EVICTED, ANSWERED, ANSWERED]);
  },
);

/** Sends the follow-up request for an `input_required` result. */
function answer(wire, asked, { requestState, inputRequests }, uri, _meta = undefined) {
  const inputResponses = { [Object.keys(inputRequests)[0]]: { roots: [{ uri }] } };
  return wire.alone({ ...asked, params: { ...asked.params, requestState, inputResponses, _meta } });
}

test('the answers of all earlier requests count in limits.heldBytes', async () => {
  let answers = 0;
  const run = async (_args, { mcp }) => {
    for (; answers < 20; answers++) await mcp.listRoots();
  };
  const { wire } = fixture({ limits: { heldBytes: 1_000_000 } }, { tools: [tool({ name: 'greedy', run })] });
  const asked = callOf(1, 'greedy');
  let { result } = await (await wire.alone(asked)).last();
  while (result?.requestState) ({ result } = await (await answer(wire, asked, result, 'x'.repeat(100_000))).last());
  expect(answers).toBeGreaterThan(4);
  expect(answers).toBeLessThanOrEqual(10);
});

test('after a question, progress and back-pressure are those of the follow-up request', async () => {
  let behind;
  const run = async (_args, { mcp, call }) => {
    await mcp.listRoots();
    mcp.progress(1);
    await turn();
    for (let count = 0; count < 10; count++) mcp.notify('notifications/custom', { text: 'x'.repeat(50_000) });
    behind = call.peer.backPressure();
  };
  const { wire } = fixture({}, { tools: [tool({ name: 'chatty', run })] });
  const asked = { ...callOf(1, 'chatty'), params: { name: 'chatty' } };
  const { result } = await (await wire.alone(asked)).last();
  const messages = await (await answer(wire, asked, result, ANSWERED, { progressToken: 'late' })).rest();
  expect(messages[0].params).toEqual({ progressToken: 'late', progress: 1 });
  expect(behind).toBeDefined();
});
