import js from '@eslint/js';
import { defineConfig } from 'eslint/config';
import tseslint from 'typescript-eslint';
import imports from './test/lint/imports.js';

/** Imports point one way. Each of these layers may import those before it. */
const core = ['src/protocol', 'src/definitions', 'src/server', 'src/session', 'src/http'];
const upTo = (layer) => core.slice(0, core.indexOf(layer) + 1);

/** What a user could have written too: the public entry points by name, and the wire code, which has no state. */
const onPublicApi = ['mcp-rx', 'mcp-rx/operators', 'mcp-rx/client', 'mcp-rx/stdio', 'src/protocol', 'src/common'];

const layers = {
  ...Object.fromEntries(core.map((layer, at) => [layer, core.slice(0, at)])),
  'src/index.ts': core,
  'src/common': ['src/protocol'],
  'src/auth': upTo('src/http'),
  'src/oauth': [...upTo('src/http'), 'src/common', 'mcp-rx/client', 'src/outbound'],
  'src/node': [...upTo('src/http'), 'node:'],
  'src/redis': [
    ...upTo('src/session'),
    'src/common',
    'node:',
    'mcp-rx/oauth',
    'mcp-rx/events',
    'src/events/store.ts',
    'mcp-rx/tasks',
  ],
  'src/stdio': [...upTo('src/session'), 'src/common', 'node:'],
  'src/client': ['mcp-rx', 'src/protocol', 'src/common'], // It runs operators with the server's own compose().
  operators: [...onPublicApi, 'src/definitions'], // redact validates a masked result with the core's JSON Schema validator.
  'src/otel': onPublicApi,
  'src/skills': [...onPublicApi, 'src/definitions', 'node:'],
  'src/openapi': [...onPublicApi, 'src/definitions'], // It lists schemas in the core's portable form.
  'src/tasks': onPublicApi,
  'src/events/store.ts': ['mcp-rx', 'src/protocol', 'src/common'], // The interface that each store of events implements.
  'src/events': [...onPublicApi, 'src/events/store.ts'],
  'src/webhooks': [...onPublicApi, 'mcp-rx/events', 'src/events/store.ts', 'src/outbound', 'node:'],
  'src/proxy/config': ['src/proxy', 'src/protocol', 'src/common', 'node:'],
  'src/proxy/accounts': [...onPublicApi, 'src/proxy', 'src/oauth'],
  'src/proxy/index.ts': ['src/proxy', 'src/proxy/accounts', 'src/proxy/config'],
  'src/proxy': ['mcp-rx/events', ...onPublicApi, 'src/proxy/accounts', 'src/skills'],
  'src/testing': onPublicApi,
  'src/cli': [
    'mcp-rx',
    ...'operators client stdio node proxy openapi oauth'.split(' ').map((it) => `mcp-rx/${it}`),
    'node:',
  ],
  'src/outbound': ['node:'],
};

export default defineConfig(
  { ignores: ['**/dist/', '**/.cache/', 'coverage/'] },
  js.configs.recommended,
  tseslint.configs.recommended,
  {
    files: ['src/**/*.ts', 'operators/**/*.ts'],
    extends: [tseslint.configs.recommendedTypeChecked],
    // A project of the source alone spares the compiler the types of all that the examples import.
    languageOptions: { parserOptions: { project: 'test/lint/tsconfig.json', tsconfigRootDir: import.meta.dirname } },
    plugins: { imports },
    rules: {
      '@typescript-eslint/explicit-function-return-type': ['error', { allowExpressions: true }],
      'imports/no-cycle': 'error',
      'imports/layers': ['error', layers],
    },
  },
  { files: ['**/*.{js,mjs,cjs}'], rules: { 'no-undef': 'off' } },
);
