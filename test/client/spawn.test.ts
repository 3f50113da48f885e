import { spawn, spawnSync } from 'node:child_process';
import { once } from 'node:events';
import { realpathSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { fileURLToPath } from 'node:url';
import { mcpClient } from 'mcp-rx/client';
import { spawnServer } from 'mcp-rx/stdio';
import { expect, onTestFinished, test, vi } from 'vitest';

const child = fileURLToPath(new URL('child.mjs', import.meta.url));

function start(habits = [], { limits, reconnect, ...options } = {}) {
  const target = spawnServer({ command: process.execPath, args: [child, ...habits], graceMs: 100, ...options });
  const client = mcpClient(target, { limits, reconnect });
  const events = [];
  client.events$.subscribe((event) => events.push(event));
  onTestFinished(() => client.close());
  return { client, events };
}

/** A process that has died, but that nobody has reaped, still has its id. */
function isAlive(pid) {
  try {
    process.kill(pid, 0);
  } catch {
    return false;
  }
  return /^[^Z]/.test(spawnSync('ps', ['-o', 'stat=', '-p', `${pid}`], { encoding: 'utf8' }).stdout.trim());
}
const allEnd = (pids) => expect.poll(() => pids.filter(isAlive), { timeout: 20_000 }).toEqual([]);

test.each([
  ['refuses the probe', []],
  ['ignores the probe', ['silent'], { probeMs: 50 }],
  ['exits on the probe', ['touchy']],
  ['exits on the probe after the client has stopped waiting', ['touchy'], { probeMs: 1 }],
])('an older server that %s is reached', async (_name, habits, limits?) => {
  expect(await start(habits, { limits }).client.connect()).toMatchObject({ protocolVersion: '2024-11-05' });
});

test('the child gets its folder, its variables and the PATH, and no secret of ours', async () => {
  vi.stubEnv('OUR_SECRET', 'x');
  onTestFinished(() => void vi.unstubAllEnvs());
  const { env, cwd } = await start([], { env: { GIVEN: 'a b', HOME: undefined }, cwd: tmpdir() }).client.callTool(
    'about',
  );
  expect(env).toMatchObject({ GIVEN: 'a b', PATH: process.env.PATH });
  expect(env).not.toHaveProperty('OUR_SECRET');
  expect(env).not.toHaveProperty('HOME');
  expect(cwd).toBe(realpathSync(tmpdir()));
});

test('a line that is no JSON is skipped and told of', async () => {
  const { client, events } = start(['chatty']);
  await client.callTool('about');
  expect(events[0]).toMatchObject({ type: 'skipped', error: { message: expect.stringContaining('Server started!') } });
});

test('a crash fails the call with the end of stderr, and the next call starts another process', async () => {
  let lines = 0;
  const { client, events } = start([], { onStderr: () => lines++ });
  const { pids } = await client.callTool('about');
  const error = await client.callTool('crash').catch((error) => error);
  expect(error).toMatchObject({ reason: 'interrupted', message: expect.stringMatching(/code 3.*Out of luck/) });
  expect(error.message.length).toBeLessThan(1500);
  expect(lines).toBe(50_001);
  expect((await client.callTool('about')).pids).not.toEqual(pids);
  expect(events.map(({ type }) => type)).toEqual(['connected', 'disconnected', 'connected']);
});

test('without reconnect, calls after a crash fail with its cause', async () => {
  const { client } = start([], { reconnect: false });
  await expect(client.callTool('crash')).rejects.toThrow('code 3');
  await expect(client.callTool('about')).rejects.toThrow('code 3');
});

test('a line past the limit fails only its own call', async () => {
  const { client } = start([], { limits: { messageBytes: 50_000 } });
  const { pids } = await client.callTool('about');
  const [huge, other] = await Promise.allSettled([client.callTool('huge'), client.callTool('about')]);
  expect(huge.reason).toMatchObject({ reason: 'too-large', mayHaveRun: true });
  expect(other.value.pids).toEqual(pids);
});

test('a child inherits the proxy and the certificate authorities, unless env replaces them', async () => {
  onTestFinished(() => vi.unstubAllEnvs());
  for (const name of ['HTTPS_PROXY', 'http_proxy', 'SSL_CERT_DIR']) vi.stubEnv(name, 'ours');
  const { env } = await start([], { env: { HTTP_PROXY: 'its own' } }).client.callTool('about');
  expect(env).toMatchObject({ HTTPS_PROXY: 'ours', SSL_CERT_DIR: 'ours', HTTP_PROXY: 'its own' });
  expect(env).not.toHaveProperty('http_proxy');
});

test('a child that reads nothing cannot make us hold its input', async () => {
  const { client } = start([], { limits: { messageBytes: 50_000 } });
  await client.callTool('deaf');
  const calls = Array.from({ length: 100 }, () => client.callTool('deaf', { text: 'x'.repeat(40_000) }));
  await expect(Promise.all(calls)).rejects.toThrow('unread');
});

test.each([
  [{ command: 'no-such-program-here' }, /"no-such-program-here" could not be started.*ENOENT/],
  [{ command: 'node server.js' }, /its arguments go in args/],
  [{ command: child }, /EACCES.*interpreter/],
  [{ cwd: '/no/such/folder' }, /no folder "\/no\/such\/folder"/],
  [{ cwd: child }, /no folder/],
  [{ args: ['\0'] }, /could not be started.*null bytes/],
  [{ args: ['-e', 'process.exit(3)'] }, /exited with code 3/],
])('%j is named in the error, which says that the call has not run', async (options, message) => {
  await expect(start([], options).client.callTool('about')).rejects.toMatchObject({
    reason: 'unreachable',
    message: expect.stringMatching(message),
  });
});

test('the exit code is named although the event loop was blocked while the child exited', async () => {
  const args = ['-e', 'fs.closeSync(1); fs.writeSync(2, "bye\\n"); setTimeout(() => process.exit(3), 20)'];
  const onStderr = () => Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 1500);
  const { client } = start([], { args, onStderr });
  await expect(client.callTool('about')).rejects.toThrow('exited with code 3');
});

test('close ends a child that ignores its input and SIGTERM, and the child of that child', async () => {
  const { client } = start(['stubborn']);
  const { pids } = await client.callTool('about');
  expect(pids.filter(isAlive)).toHaveLength(2);
  await client.close();
  expect(isAlive(pids[0])).toBe(false);
  await allEnd(pids);
});

test('no child is left when the parent is killed', async () => {
  const program = `
    import { mcpClient } from 'mcp-rx/client';
    import { spawnServer } from 'mcp-rx/stdio';
    const client = mcpClient(spawnServer({ command: process.execPath, args: process.argv.slice(1), graceMs: 100 }));
    console.log(JSON.stringify((await client.callTool('about')).pids));`;
  const parent = spawn(process.execPath, ['--import', 'tsx', '--input-type=module', '-e', program, child, 'stubborn']);
  onTestFinished(() => void parent.kill('SIGKILL'));
  const pids = JSON.parse(await once(parent.stdout, 'data'));
  expect(pids.filter(isAlive)).toHaveLength(2);
  parent.kill('SIGKILL');
  await allEnd(pids);
});
