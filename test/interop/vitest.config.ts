import { fileURLToPath } from 'node:url';
import { defineConfig } from 'vitest/config';

const root = fileURLToPath(new URL('../../', import.meta.url));

export default defineConfig({
  root,
  // Here the package is what the build made.
  resolve: {
    alias: [
      { find: /^mcp-rx$/, replacement: `${root}dist/index.js` },
      { find: /^mcp-rx\/(.+)$/, replacement: `${root}dist/$1.js` },
    ],
  },
  test: {
    include: ['test/{interop,package}/*.test.ts', 'test/examples/auth.test.ts'],
    globalSetup: 'test/package/install.ts',
    reporters: 'verbose',
    testTimeout: 120_000,
    hookTimeout: 120_000,
    expect: { poll: { timeout: 20_000 } },
  },
});
