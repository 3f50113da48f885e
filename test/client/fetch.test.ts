import { once } from 'node:events';
import { createServer } from 'node:http';
import { mcpClient } from 'mcp-rx/client';
import { Agent, getGlobalDispatcher, setGlobalDispatcher } from 'undici';
import { expect, onTestFinished, test, vi } from 'vitest';
import { proxyFor } from '../../src/common/fetch.js';

async function listen(listener) {
  const http = createServer(listener);
  await once(http.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => http.close().closeAllConnections());
  return `http://127.0.0.1:${http.address().port}`;
}

const result = (fields) => JSON.stringify({ jsonrpc: '2.0', id: 1, result: fields });
const call = (url) => mcpClient(url, { protocolVersion: '2026-07-28' }).callTool('t');

test('a silence that ends Node’s own fetch does not end a call', async () => {
  const original = getGlobalDispatcher();
  onTestFinished(() => setGlobalDispatcher(original));
  setGlobalDispatcher(new Agent({ headersTimeout: 1, bodyTimeout: 1 }));
  const waiting = [];
  const url = await listen((req, res) => waiting.push(res) && req.url === '/body' && res.flushHeaders());
  const calls = [call(`${url}/head`), call(`${url}/body`)];
  await expect.poll(() => waiting).toHaveLength(2);
  const controls = await Promise.allSettled(
    ['head', 'body'].map(async (path) => (await fetch(`${url}/${path}`)).text()),
  );
  expect(controls.map(({ reason }) => reason.cause.code)).toEqual(['UND_ERR_HEADERS_TIMEOUT', 'UND_ERR_BODY_TIMEOUT']);
  for (const res of waiting) res.end(result({}));
  expect(await Promise.all(calls)).toEqual([{ content: [] }, { content: [] }]);
});

test('a request goes through the proxy in the environment, with its credentials', async () => {
  const url = await listen((_req, res) => res.end(result({ direct: true })));
  const proxy = await listen(({ url, headers }, res) => res.end(result({ url, as: headers['proxy-authorization'] })));
  onTestFinished(() => vi.unstubAllEnvs());
  const env = { http_proxy: proxy.replace('//', '//ada:pw@'), no_proxy: 'other.test', NODE_USE_ENV_PROXY: '1' };
  for (const name in env) vi.stubEnv(name, env[name]);
  expect(await call(`${url}/mcp`)).toMatchObject({ url: `${url}/mcp`, as: `Basic ${btoa('ada:pw')}` });
});

test.each([
  ['https://a.test', { HTTPS_PROXY: 'http://s', HTTP_PROXY: 'http://p' }, 'http://s'],
  ['https://a.test', { http_proxy: 'p:3128' }, 'http://p:3128'],
  ['http://a.test', { HTTPS_PROXY: 'http://s' }, undefined],
  ['http://localhost:3000', { HTTP_PROXY: 'http://p' }, undefined],
  ['http://[::1]', { HTTP_PROXY: 'http://p' }, undefined],
  ...['*', 'b.test, A.test', '.a.test', '*.a.test', 'x.a.test:443'].map((NO_PROXY) => [
    'https://x.a.test',
    { HTTPS_PROXY: 'http://s', NO_PROXY },
    undefined,
  ]),
  ...['', 'a.test', 'xa.test:80'].map((NO_PROXY) => [
    'https://xa.test',
    { HTTPS_PROXY: 'http://s', NO_PROXY },
    'http://s',
  ]),
])('the proxy for %s with %j is %s', (url, env, proxy) => {
  expect(proxyFor(new URL(url), env)).toBe(proxy);
});
