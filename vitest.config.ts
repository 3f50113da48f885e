import { readdirSync, readFileSync } from 'node:fs';
import { fileURLToPath } from 'node:url';
import { defineConfig } from 'vitest/config';

const root = fileURLToPath(new URL('.', import.meta.url));

/** Tests and examples import the package by name, and get its source. */
export const alias = [
  { find: /^mcp-rx$/, replacement: `${root}src/index.ts` },
  { find: /^mcp-rx\/operators$/, replacement: `${root}operators/index.ts` },
  { find: /^mcp-rx\/(.+)$/, replacement: `${root}src/$1/index.ts` },
];

/**
 * Starting a process and importing RxJS, Zod and the clients takes longer than most files' tests. So the files of these
 * folders share one, unless they touch what is global to it: the clock, the heap, the environment or a module.
 */
const SHARING = [
  'auth',
  'client',
  'definitions',
  'docs',
  'http',
  'operators',
  'protocol',
  'server',
  'tasks',
  'testing',
];
const GLOBAL =
  /asyncMarbles|vi\.(mock|doMock|stub|useFake)|process\.|globalThis|opentelemetry|node:(v8|vm|async_hooks)/;

const sharing = readdirSync(`${root}test`)
  .filter((folder) => SHARING.includes(folder))
  .flatMap((folder) => readdirSync(`${root}test/${folder}`).map((name) => `test/${folder}/${name}`))
  .filter((path) => path.endsWith('.test.ts') && !GLOBAL.test(readFileSync(root + path, 'utf8')));

export default defineConfig({
  resolve: { alias },
  test: {
    // The default leaves one core free, which on two cores is half of them.
    maxWorkers: '100%',
    testTimeout: 60_000,
    hookTimeout: 60_000,
    // The default of 1 s is too short for a process or a socket on a busy machine.
    expect: { poll: { timeout: 20_000 } },
    projects: [
      {
        extends: true,
        test: { name: 'shared', include: sharing, isolate: false, setupFiles: 'test/fresh-modules.ts' },
      },
      {
        extends: true,
        test: {
          name: 'alone',
          include: ['{test,examples}/**/*.test.ts'],
          // These folders need other programs, and have commands of their own.
          exclude: ['**/node_modules/**', 'test/{interop,package,redis,bench}/**', ...sharing],
        },
      },
    ],
  },
});
