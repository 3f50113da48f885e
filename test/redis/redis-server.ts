import { spawn } from 'node:child_process';
import { randomInt } from 'node:crypto';
import { once } from 'node:events';
import { mkdtemp, rm, writeFile } from 'node:fs/promises';
import { createServer } from 'node:net';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { createInterface } from 'node:readline';
import { createClient } from 'redis';
import { afterAll } from 'vitest';

const program = process.env.REDIS_SERVER || 'redis-server';

// A port stays free until its server starts. So each Vitest worker has its own range, and takes its ports in order.
const RANGE = 2000;
const firstPort = 10_000 + (Number(process.env.VITEST_POOL_ID ?? 0) % 11) * RANGE;
let portIndex = randomInt(RANGE);

/** Below the ports that the system hands out, so that no other socket takes it while its server restarts. */
export async function freePort() {
  const [port, probe] = [firstPort + (portIndex++ % RANGE), createServer()];
  try {
    await once(probe.listen(port, '127.0.0.1'), 'listening');
  } catch (error) {
    if (error.code === 'EADDRINUSE') return freePort();
    throw error;
  }
  await new Promise((resolve) => probe.close(resolve));
  return port;
}

/**
 * A server on a free port, with persistence on and `config` as further lines of its file. It lasts for the test file;
 * inside a test, pass `onTestFinished` as `until`.
 */
export async function startRedis({ config = [], sentinel = false, until = afterAll } = {}) {
  const port = await freePort();
  const dir = await mkdtemp(join(tmpdir(), 'mcp-rx-redis-'));
  const url = `redis://127.0.0.1:${port}`;
  const file = join(dir, 'server.conf');
  const storing = sentinel ? [] : ['appendonly yes', 'save ""', 'repl-diskless-sync-delay 0'];
  await writeFile(file, [`port ${port}`, 'bind 127.0.0.1', `dir "${dir}"`, ...storing, ...config, ''].join('\n'));
  let child;

  const redis = {
    url,
    port,
    async start() {
      child = spawn(program, sentinel ? [file, '--sentinel'] : [file], { stdio: ['ignore', 'pipe', 'inherit'] });
      await new Promise((resolve, reject) => {
        const log = [];
        const ready = /Ready to accept|\+monitor/;
        createInterface(child.stdout).on('line', (line) => (ready.test(line) ? resolve() : log.push(line)));
        child.once('close', () => reject(new Error(`${program} stopped:\n${log.join('\n')}`)));
        child.once('error', (cause) => {
          const fix = 'Install it (Debian: apt install redis-server), or set REDIS_SERVER to a Redis or Valkey server.';
          reject(new Error(`Could not run ${program}. ${fix}`, { cause }));
        });
      });
    },
    async stop(signal = 'SIGTERM') {
      if (child.kill(signal)) await once(child, 'exit');
    },
    hang: () => child.kill('SIGSTOP'),
    thaw: () => child.kill('SIGCONT'),
    async command(...command) {
      const client = createClient({ url, socket: { reconnectStrategy: false }, maintNotifications: 'disabled' });
      await client.on('error', () => undefined).connect();
      try {
        return await client.sendCommand(command.map(String));
      } finally {
        client.destroy();
      }
    },
    /** The stores' keys. The server's marker, which outlasts them, has tests of its own. */
    keys: async (prefix = '') =>
      (await redis.command('KEYS', `${prefix}*`)).filter((key) => !key.endsWith('server:v1')).sort(),
  };

  await redis.start();
  until(async () => {
    await redis.stop('SIGKILL');
    await rm(dir, { recursive: true, maxRetries: 5 });
  });
  return redis;
}
