import { expect, test } from 'vitest';
import { fixture } from './fixture.js';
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
