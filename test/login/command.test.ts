import { execFile } from 'node:child_process';
import { mkdir, mkdtemp, readdir, readFile, rm, stat, writeFile } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { build } from 'esbuild';
import { mcpClient } from 'mcp-rx/client';
import { spawnServer } from 'mcp-rx/stdio';
import { beforeAll, expect, onTestFinished, test, vi } from 'vitest';
import { consent, startSite } from './site.js';

const here = (path) => fileURLToPath(new URL(path, import.meta.url));
let main;
beforeAll(async () => {
  // A bundle starts fastest. It is inside the package, so that it finds its package.json.
  await mkdir(here('../../.cache'), { recursive: true });
  const folder = await mkdtemp(here('../../.cache/login-'));
  main = join(folder, 'main.js');
  const js = "import { createRequire as requireAt } from 'node:module'; const require = requireAt(import.meta.url);";
  const options = { bundle: true, splitting: true, format: 'esm', platform: 'node', mainFields: ['module', 'main'] };
  await build({ ...options, entryPoints: [here('../../src/cli/main.ts')], outdir: folder, banner: { js } });
  return () => rm(folder, { recursive: true });
});

/** A user with an empty config folder, whose browser writes down the pages that it is given. */
async function newUser() {
  const home = await mkdtemp(join(tmpdir(), 'login-'));
  onTestFinished(() => rm(home, { recursive: true }));
  const [browser, history] = [join(home, 'browser'), join(home, 'history')];
  await writeFile(history, '');
  await writeFile(browser, `#!/bin/sh\nprintf '%s\\n' "$1" >> '${history}'\n`, { mode: 0o700 });
  const env = { PATH: process.env.PATH, HOME: home, XDG_CONFIG_HOME: home, BROWSER: browser };
  const opened = async () => (await readFile(history, 'utf8')).split('\n').filter(Boolean);
  const run = (...args) =>
    new Promise((resolve) => {
      const child = execFile(process.execPath, [main, ...args], { env }, (error, stdout, stderr) =>
        resolve({ code: error?.code ?? 0, stdout, stderr }),
      );
      onTestFinished(() => void child.kill());
    });
  const page = (at) => vi.waitUntil(async () => (await opened())[at], 30_000);
  const signIn = async (at, user?) => (await fetch(await consent(await page(at), user))).text();
  return { env, run, opened, page, signIn, home, file: join(home, 'mcp-rx', 'tokens.json') };
}

test('login stores tokens for the other commands, and logout revokes them', async () => {
  const [site, { run, page, signIn, file, opened }] = [await startSite(), await newUser()];
  const target = ['--url', site.url];
  const hint = { code: 2, stderr: expect.stringContaining(`Run: mcp-rx login --url '${site.url}'`) };
  expect(await run('list', ...target)).toMatchObject(hint);

  const login = run('login', ...target);
  const redirect = new URL(await page(0)).searchParams.get('redirect_uri');
  expect((await fetch(`${redirect}?code=c&state=other`)).status).toBe(404);
  expect(await signIn(0)).toContain('You can close this page.');
  expect(await login).toMatchObject({ code: 0, stdout: expect.stringContaining('signed in') });
  expect([(await stat(file)).mode & 0o777, (await stat(join(file, '..'))).mode & 0o777]).toEqual([0o600, 0o700]);
  expect(await readdir(join(file, '..'))).toEqual(['tokens.json']);

  site.expire();
  expect(await run('call', 'whoami', ...target)).toMatchObject({ code: 0, stdout: 'ada\n' });
  // The next login requests the scope that was missing.
  expect(await run('call', 'write', ...target)).toMatchObject(hint);
  await Promise.all([run('login', ...target), signIn(1)]);
  expect(site.pages[1].scope).toBe('read write');

  expect((await run('logout', ...target)).stdout).toContain('signed out');
  expect(site.revoked).toEqual(['ada']);
  expect(JSON.parse(await readFile(file, 'utf8'))).toEqual({ version: 1, entries: {} });
  expect(await opened()).toHaveLength(2);
}, 90_000);

test('five bridges that start at once share one sign-in, and later one refresh', async () => {
  const [site, { env, signIn, opened }] = [await startSite(), await newUser()];
  const args = [main, 'gateway', '--stdio', '--url', site.url];
  const bridges = [1, 2, 3, 4, 5].map(() => mcpClient(spawnServer({ command: process.execPath, args, env })));
  onTestFinished(() => Promise.all(bridges.map((bridge) => bridge.close())));
  await Promise.all(bridges.map((bridge) => bridge.connect()));
  const all = () => Promise.all(bridges.map(async (bridge) => (await bridge.callTool('whoami')).content[0].text));
  await signIn(0);
  // The sign-in has outlasted `startMs`, so a call does not wait for its bridge to connect.
  for (const bridge of bridges) await expect.poll(() => bridge.list('tools')).not.toEqual([]);
  expect(await all()).toEqual(Array(5).fill('ada'));
  site.expire();
  expect(await all()).toEqual(Array(5).fill('ada'));
  expect(site.grants).toEqual(['authorization_code', 'refresh_token']);
  expect(await opened()).toHaveLength(1);
}, 90_000);

test('a token file of another version is left as it is', async () => {
  const [site, { run, file }] = [await startSite(), await newUser()];
  await mkdir(join(file, '..'));
  await writeFile(file, '{"version":2}');
  expect(await run('login', '--url', site.url)).toMatchObject({
    code: 2,
    stderr: expect.stringContaining('newer mcp-rx'),
  });
  expect(await readFile(file, 'utf8')).toBe('{"version":2}');
});
