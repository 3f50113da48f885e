// The logic of .ci/run, with stand-ins for its commands.
import { execFile } from 'node:child_process';
import { chmod, cp, mkdir, readFile, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { scratchFolder } from './interop/scratch.js';

async function checkout() {
  const cwd = await scratchFolder();
  await cp(new URL('../.ci', import.meta.url), join(cwd, '.ci'), { recursive: true });
  return cwd;
}

const bash = (args, options) =>
  new Promise((resolve) =>
    execFile('bash', args, options, (error, output, errors) => {
      const results = [...output.matchAll(/^(passed|FAILED|SKIPPED|KILLED) .* (\S+)$/gm)];
      const verdicts = Object.fromEntries(results.map(([, verdict, name]) => [name, verdict]));
      resolve({ code: error?.code ?? 0, output, errors, verdicts });
    }),
  );

const parts = async (script) =>
  bash(['-c', `set -euo pipefail; source .ci/parts.sh\n${script}\nfinish`], { cwd: await checkout() });

test('parts run at the same time, and each one’s output is printed whole', async () => {
  // Neither can end before the other has begun.
  const { code, output, errors } = await parts(`
    mkfifo there back
    part one bash -c 'echo one a; echo >there; read <back; echo one b >&2'
    part two bash -c 'read <there; echo two a; echo >back; echo two b'`);
  expect({ code, errors }).toEqual({ code: 0, errors: '' });
  expect(output).toContain('==> one: passed\none a\none b\n');
  expect(output).toContain('==> two: passed\ntwo a\ntwo b\n');
});

test('a failure fails the run, skips what needs it, and stops nothing else', async () => {
  const { code, verdicts } = await parts(`
    halfway() { touch made; false; true; }
    part broken halfway
    part needy --needs broken true
    part needier --needs needy true
    part later --after broken test -f made`);
  expect(code).toBe(1);
  expect(verdicts).toEqual({ broken: 'FAILED', needy: 'SKIPPED', needier: 'SKIPPED', later: 'passed' });
});

test('the output ends with the errors of the failed parts', async () => {
  const { output } = await parts(`
    part tests bash -c 'seq 100; printf "\\e[31m FAIL \\e[0m a.test.ts > adds\\nAssertionError: expected 3\\n"; seq 100; false'
    part other bash -c 'echo no such file; false'
    part fine --after 'tests other' echo Error: expected`);
  expect(output.slice(output.indexOf('==> errors'))).toBe(
    '==> errors of tests\n FAIL  a.test.ts > adds\nAssertionError: expected 3\n\n==> errors of other\nno such file\n',
  );
});

test('a part that dies with no result fails the run, and nothing waits for it for ever', async () => {
  const { code, verdicts } = await parts(`
    mkfifo never
    part lost cat never
    part needy --needs lost true
    kill -KILL -- "\${parts_groups[0]}"`);
  expect(code).toBe(1);
  expect(verdicts).toEqual({ lost: 'KILLED', needy: 'SKIPPED' });
});

test('a misspelt part is an error', async () => {
  expect(await parts('part one --needs tow true')).toMatchObject({ code: 2, errors: expect.stringContaining('tow') });
});

test.each([
  ['nothing', 0],
  ['run lint', 1],
])('.ci/run installs and builds once, then runs every check, while %s fails', async (failing, code) => {
  const cwd = await checkout();
  const standIns = {
    npm: `echo "$*\${REDIS_SERVER:+ on valkey}" >>calls; [ "$*" != '${failing}' ]`,
    micromamba: 'mkdir -p .cache/tools',
    'apt-get': '',
    sudo: '',
  };
  await mkdir(join(cwd, 'bin'));
  for (const [name, script] of Object.entries(standIns)) {
    await writeFile(join(cwd, 'bin', name), `#!/bin/sh\n${script}\n`);
    await chmod(join(cwd, 'bin', name), 0o755);
  }
  const run = await bash(['.ci/run'], { cwd, env: { PATH: `${cwd}/bin:${process.env.PATH}` } });
  expect(run).toMatchObject({ code, errors: '' });

  const calls = (await readFile(join(cwd, 'calls'), 'utf8')).replaceAll(/ --(no-\w+|ignore-scripts)/g, '');
  const order = calls.trim().split('\n');
  expect(order.toSorted()).toEqual([
    '--prefix test/interop ci',
    '--prefix test/interop test',
    'ci',
    'run build',
    'run demo',
    'run lint',
    'run soak -- --short',
    'run test:redis',
    'run test:redis -- contract.test format.test refusals.test tasks.test events.test oauth.test on valkey',
    'run typecheck',
    'test',
  ]);
  expect(order.find((call) => !call.startsWith('--prefix'))).toBe('ci');
  expect(order.indexOf('run build')).toBeLessThan(order.indexOf('--prefix test/interop test'));
});
