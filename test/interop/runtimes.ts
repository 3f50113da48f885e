// Starts each runtime's example, from a folder of examples in the project that has the package installed.
import { randomUUID } from 'node:crypto';
import { readFile } from 'node:fs/promises';
import { join } from 'node:path';
import { build } from 'esbuild';
import { Miniflare } from 'miniflare';
import { inject, onTestFinished } from 'vitest';
import { launch } from './launch.js';
import { installed, node } from './programs.js';

const cwd = inject('project');
const EXAMPLES = join(cwd, 'examples');
const DENO_FLAGS = ['--sloppy-imports', '--unstable-no-legacy-abort', '--allow-net', '--allow-env=PORT'];

/**
 * workerd's own log of a write to a socket that the client has closed. The official 1.x client cancels the body of each
 * 202, which closes its socket if Miniflare is still sending that empty body in gzip.
 */
const CLIENT_LEFT = /^kj::getCaughtExceptionAsKj\(\) = kj\/async-io-unix\.c\+\+:\d+: disconnected:/;

async function startNode(major, examples = EXAMPLES) {
  const outfile = join(examples, `node-${major}.js`);
  const entryPoints = [join(examples, 'deployment/node/main.ts')];
  await build({ entryPoints, outfile, bundle: true, packages: 'external', format: 'esm' });
  return launch(node(major), [outfile], { cwd });
}

export const PROCESSES = {
  'Node 20': (examples?) => startNode(20, examples),
  'Node 24': (examples?) => startNode(24, examples),
  Bun: (examples = EXAMPLES) =>
    launch(installed('bun'), ['--no-install', join(examples, 'deployment/bun/main.ts')], {
      cwd,
      env: { DO_NOT_TRACK: '1' },
    }),
  Deno: (examples = EXAMPLES) =>
    launch(installed('deno'), ['run', ...DENO_FLAGS, join(examples, 'deployment/deno/main.ts')], {
      cwd,
      env: { DENO_NO_UPDATE_CHECK: '1', DENO_DIR: join(cwd, '.deno') },
    }),
};

/** Runs an example, or other `contents` in its place, on workerd with the settings in its wrangler.json. */
export async function startWorker(name, { examples = EXAMPLES, contents } = {}) {
  const resolveDir = join(examples, 'deployment', name);
  const config = JSON.parse(await readFile(join(resolveDir, 'wrangler.json'), 'utf8'));
  const { outputFiles } = await build({
    stdin: { contents: contents ?? (await readFile(join(resolveDir, config.main))), resolveDir, loader: 'ts' },
    bundle: true,
    format: 'esm',
    conditions: ['workerd', 'worker'],
    write: false,
  });
  let output = '';
  const worker = new Miniflare({
    cf: false,
    modules: [{ type: 'ESModule', path: 'main.js', contents: outputFiles[0].text }],
    compatibilityDate: config.compatibility_date,
    compatibilityFlags: config.compatibility_flags,
    bindings: { STATE_SECRET: randomUUID() },
    durableObjects: Object.fromEntries((config.durable_objects?.bindings ?? []).map((b) => [b.name, b.class_name])),
    handleStructuredLogs({ message }) {
      if (!CLIENT_LEFT.test(message)) output += `${message}\n`;
    },
  });
  onTestFinished(() => worker.dispose());
  return { url: `${await worker.ready}mcp`, output: () => output };
}
