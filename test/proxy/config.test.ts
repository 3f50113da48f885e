import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { homedir, tmpdir } from 'node:os';
import { basename, dirname, join, sep } from 'node:path';
import { readMcpConfig } from 'mcp-rx/proxy';
import { afterAll, afterEach, expect, test, vi } from 'vitest';

const project = mkdtempSync(join(tmpdir(), 'config-'));
afterAll(() => rmSync(project, { recursive: true }));
afterEach(() => void vi.unstubAllEnvs());

function save(name, content) {
  const path = join(project, name);
  mkdirSync(dirname(path), { recursive: true });
  writeFileSync(path, typeof content === 'string' || Buffer.isBuffer(content) ? content : JSON.stringify(content));
  return path;
}

const env = { TOKEN: 's3cret', EMPTY: '', TRICKY: '${TOKEN}$&' };
const read = (name, content, options?) => readMcpConfig(save(name, content), { env, ...options });
const url = 'https://example.com/mcp';
const headers = { Authorization: 'Bearer s3cret' };

test.each([
  ['Claude Desktop', 'claude.json', { command: 'npx', args: ['-y', 'a'] }, { command: 'npx', args: ['-y', 'a'] }],
  [
    'Claude Code',
    '.mcp.json',
    { type: 'http', url: `\${URL:-${url}}`, headers: { Authorization: 'Bearer ${TOKEN}' } },
    { url, headers },
  ],
  [
    'Cursor',
    '.cursor/mcp.json',
    { command: 'node', args: ['${workspaceFolder}${/}a', '${workspaceFolderBasename}', '${userHome}'] },
    { command: 'node', args: [`${project}${sep}a`, basename(project), homedir()], cwd: project },
  ],
  [
    'Windsurf',
    'mcp_config.json',
    { serverUrl: url, headers: { Authorization: 'Bearer ${env:TOKEN}' }, disabledTools: ['rm'] },
    { url, headers, excludeTools: ['rm'] },
  ],
  ['Cline', 'cline.json', { transport: { type: 'sse', url }, disabled: false, autoApprove: [], timeout: 60 }, { url }],
  [
    'Gemini CLI',
    '.gemini/settings.json',
    { httpUrl: `${url}?key=$TOKEN`, includeTools: ['a', 'b'], excludeTools: ['b'], trust: true },
    { url: `${url}?key=s3cret`, includeTools: ['a', 'b'], excludeTools: ['b'] },
  ],
])('it reads an entry of %s', (_editor, name, entry, expected) => {
  expect(read(name, { mcpServers: { a: entry } })).toEqual({ servers: { a: expected }, apis: {}, problems: [] });
});

test("it reads VS Code's file as Windows saves it, with its envFile and inputs", () => {
  save('.env', '\ufeff# keys\r\nA="café"\r\nB=file\r\n');
  const path = save(
    '.vscode/mcp.json',
    `\ufeff// servers\r\n{ "inputs": [{ "id": "key", "description": "API key", "password": true }], /* é */\r\n"servers": {
      "é": { "command": "C:\\\\node.exe", "args": ["\${A}", 8080,], "envFile": "\${workspaceFolder}/.env",
        "env": { "B": "\${input:key}", "PORT": 1, "GONE": null, }, }, }, }\r\n`,
  );
  expect(readMcpConfig(path, { env }).problems).toMatchObject([
    { level: 'error', server: 'é', input: { id: 'key', description: 'API key', password: true } },
  ]);
  expect(readMcpConfig(path, { env, inputs: { key: 'typed' } }).servers).toEqual({
    é: {
      command: 'C:\\node.exe',
      args: ['café', 8080],
      cwd: project,
      env: { A: 'café', B: 'typed', PORT: 1, GONE: null },
    },
  });
});

test.each([
  ['${EMPTY}', ''],
  ['${EMPTY:-x}', 'x'],
  ['${UNSET:-}', ''],
  ['${UNSET:-${TOKEN}}', 's3cret'],
  ['${TRICKY}', '${TOKEN}$&'],
  ['$TOKEN', 's3cret'],
  ['Bearer $TOKEN', 'Bearer s3cret'],
  ['pa$TOKEN', 'pa$TOKEN'],
  ['${file:key.txt}', 'from a file'],
])('the value %s becomes "%s"', (written, value) => {
  save('key.txt', 'from a file\n');
  const { servers } = read('mcp.json', { servers: { a: { command: 'a', env: { X: written } } } });
  expect(servers.a.env).toEqual({ X: value });
});

test.each([
  [{ url, headers: { a: 'Bearer ${UNSET}' } }, /"headers" uses the environment variable UNSET, which is not set/],
  [{ url, headers: { a: '${TOKEN' } }, /no closing/],
  [{ command: '${command:pick}' }, /unknown kind of variable/],
  [{ command: '${input:path}' }, /needs a terminal/],
  [{ url: 'example.com/?key=${TOKEN}' }, /url must be an http or https URL\.$/],
  [{ command: 'a', envFile: 'missing.env' }, /envFile cannot be read/],
  [{ command: 'a', excludeTools: 'rm' }, /excludeTools must be an array/],
  [{ command: 'a', exclude_tools: ['rm'] }, /"exclude_tools" is unknown. Use includeTools or excludeTools/],
  [{ command: 'a', disabled: 'true' }, /true or false/],
  [{ command: 'a', sandboxEnabled: true }, /sandbox/],
  [{ command: 'a', args: 'b c' }, /args/],
  [{}, /needs a command or a url/],
  [null, /must be an object/],
])('the entry %j costs only itself', (bad, cause) => {
  const off = { command: '${UNSET}', disabled: true };
  const { servers, problems } = read('mcp.json', { mcpServers: { bad, off, good: { url } } });
  expect(servers).toEqual({ good: { url } });
  expect(problems).toMatchObject([{ level: 'error', server: 'bad', message: expect.stringMatching(cause) }]);
  expect(problems[0].message).toContain('mcp.json: "bad": ');
});

test('a file whose last server was removed is valid, so that a reload stops that server', () => {
  expect(read('mcp.json', { mcpServers: {} })).toEqual({ servers: {}, apis: {}, problems: [] });
});

test('a file in the home folder has no workspace', () => {
  vi.stubEnv('HOME', project);
  const { problems } = read('.cursor/mcp.json', { mcpServers: { a: { command: 'a', args: ['${workspaceFolder}'] } } });
  expect(problems[0].message).toMatch(/home folder/);
});

test("an unknown key is a warning, and Gemini CLI's lists of servers apply", () => {
  const mcpServers = { a: { url, heders: {} }, b: { url }, c: { url } };
  expect(read('settings.json', { mcp: { allowed: ['a', 'b'], excluded: ['b'] }, mcpServers })).toEqual({
    servers: { a: { url } },
    apis: {},
    problems: [{ level: 'warning', server: 'a', message: expect.stringContaining('"heders"') }],
  });
});

test.each([
  ['', /has no servers/],
  ['{ "mcpServers": [{ "command": "a" }] }', /has no servers/],
  ['{\r\n  "mcpServers": { "a": {} "b": {} }\r\n}', /mcp\.json:2:27: invalid JSON: comma expected/],
  [Buffer.from('\ufeff{}', 'utf16le'), /UTF-8/],
])('the file %j is an error', (text, message) => expect(() => read('mcp.json', text)).toThrow(message));
