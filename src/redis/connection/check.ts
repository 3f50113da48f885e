import { reasonOf } from '../../common/errors.js';
import type { ServerIdentity } from '../../server/extension.js';
import { Connection } from './connection.js';
import type { Address } from './options.js';
import { lua } from './script.js';

/** Fails on a replica, and for a user who lacks the rights to the prefix, to scripts, to TIME or to a type of key. */
const PROBE = lua(`
for _, write in ipairs({ { 'SET', '' }, { 'HSET', '', '' }, { 'SADD', '' }, { 'ZADD', 0, '' }, { 'XADD', '*', '', '' } }) do
  call(write[1], KEYS[1], unpack(write, 2))
  call('PEXPIRE', KEYS[1], 1000)
  call('UNLINK', KEYS[1])
end
publish('')
-- Reserves the prefix for a minute, so that only one of two servers that start together passes.
if server then keepMarker(60000) end
`);

/** Advice for common setup mistakes, whose errors from Redis or Node do not name the fix. */
const ADVICE: readonly (readonly [symptom: RegExp, advice: string])[] = [
  [/NOAUTH/, 'Redis wants a password, and was given none.'],
  [
    /NOPERM|ACL failure|user executing the script/,
    'The user needs the keys and channels that begin with prefix, and +@read +@write +@scripting +@pubsub +@connection +time +info.',
  ],
  [/self.signed|unable to (get|verify)/, "Give the certificate of Redis's authority as socket.ca."],
  [
    /no reply|ECONNRESET|closed unexpectedly|wrong version number/,
    'Check that TLS (rediss://) is on at both ends, or at neither.',
  ],
];

/** Connects, runs the probe, and disconnects. With a `server`, it also checks that no other server has the prefix. */
export async function checkRedis(address: Address, label: string, server: ServerIdentity | undefined): Promise<void> {
  const name = `${address.prefix}check`;
  const connection = new Connection(address, { label, channel: name, server });
  connection.open();
  try {
    await connection.run(PROBE, [name], {});
  } catch (cause) {
    const error = connection.errorFor(cause);
    const [, advice] = ADVICE.find(([symptom]) => symptom.test(reasonOf(cause))) ?? [];
    throw advice ? new Error(`${error.message.replace(/\.$/, '')}. ${advice}`, { cause }) : error;
  } finally {
    connection.close();
  }
}
