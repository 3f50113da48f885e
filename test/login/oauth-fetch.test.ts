import { fileURLToPath } from 'node:url';
import { mcpClient } from 'mcp-rx/client';
import { oauthFetch } from 'mcp-rx/oauth';
import { expect, onTestFinished, test, vi } from 'vitest';
import { userClient } from '../../examples/auth/oauth-client.js';
import { fileStore } from '../../src/cli/login/file-store.js';
import { memoryStore } from '../../src/oauth/store/store.js';
import { newBrowser } from '../oauth/browser.js';
import { startProxied } from '../oauth/proxied.js';
import { consent, startSite } from './site.js';

const user = { redirectUrl: 'http://127.0.0.1/callback', authorize: (page) => consent(page) };
const secret = 's'.repeat(32);

function caller(client) {
  onTestFinished(client.close);
  return async (name = 'whoami') => (await client.callTool(name)).content[0].text;
}
const open = ({ url }, options = {}, protocolVersion?) =>
  caller(mcpClient(url, { protocolVersion, fetch: oauthFetch(url, { ...user, ...options }) }));

test('the example signs in, refreshes, steps up, and signs in again when the grant has ended', async () => {
  const site = await startSite();
  const call = caller(userClient(site.url, user.redirectUrl, user.authorize));
  expect(await call()).toBe('ada');
  site.expire();
  expect(await call('write')).toBe('read write');
  site.revokeAll();
  expect(await call('write')).toBe('read write');
  const [code, refresh] = ['authorization_code', 'refresh_token'];
  expect(site.grants).toEqual([code, refresh, code, refresh, code]);
  expect(site.pages[1].client_id).toBe(site.pages[0].client_id);
});

test.each(['2025-11-25', '2026-07-28'])('%s: clients of one store share a sign-in and a refresh', async (revision) => {
  const site = await startSite();
  const store = memoryStore();
  const writes = vi.spyOn(store, 'compareAndSet');
  const calls = [1, 2, 3].map(() => open(site, { store, secret }, revision));
  const all = () => Promise.all([...calls, ...calls].map((call) => call()));
  expect(await all()).toEqual(Array(6).fill('ada'));
  site.expire();
  expect(await all()).toEqual(Array(6).fill('ada'));
  expect(site.grants).toEqual(['authorization_code', 'refresh_token']);
  expect(JSON.stringify(writes.mock.calls)).not.toContain([...site.access.keys()][0]);
});

test('a user who refuses is asked once, however many clients wait', async () => {
  const site = await startSite();
  const store = memoryStore();
  const writes = vi.spyOn(store, 'compareAndSet');
  const waiting = () => writes.mock.settledResults.some(({ value }) => value === false);
  const authorize = (page) => vi.waitUntil(waiting, 20_000).then(() => consent(page, 'nobody'));
  const errors = await Promise.all([1, 2].map(() => open(site, { store, secret, authorize })().catch((it) => it)));
  expect(errors).toMatchObject(Array(2).fill({ status: 401, message: 'The sign-in failed: "access_denied"' }));
  expect(site.pages).toHaveLength(1);
});

test('signIn does not wait for an abandoned sign-in, and those who do wait get its token', async () => {
  const site = await startSite();
  const shared = { store: memoryStore(), secret };
  const authorize = vi.fn(() => new Promise(() => {}));
  open(site, { ...shared, authorize })().catch(() => {});
  await vi.waitUntil(() => authorize.mock.calls.length > 0, 20_000);
  const writes = vi.spyOn(shared.store, 'compareAndSet');
  const waiting = open(site, shared)();
  await vi.waitUntil(() => writes.mock.settledResults.some(({ value }) => value === false), 20_000);
  await oauthFetch(site.url, { ...user, ...shared }).signIn();
  expect([await waiting, site.pages.length]).toEqual(['ada', 1]);
});

test('an outage of the issuer signs nobody out', async () => {
  const site = await startSite();
  const call = open(site);
  await call();
  site.expire();
  const { '/token': token } = site.issuer.routes;
  site.issuer.routes['/token'] = () => [503, 'down'];
  await expect(call()).rejects.toThrow('could not be refreshed');
  site.issuer.routes['/token'] = token;
  expect(await call()).toBe('ada');
  expect(site.pages).toHaveLength(1);
});

test('a refresh that is refused with status 200 leads to a new sign-in', async () => {
  const site = await startSite();
  const call = open(site);
  await call();
  site.expire();
  const { '/token': token } = site.issuer.routes;
  site.issuer.routes['/token'] = vi.fn(token).mockReturnValueOnce([200, { error: 'bad_refresh_token' }]);
  expect([await call(), site.pages.length]).toEqual(['ada', 2]);
});

test('it signs in, steps up and signs out through oauthProxy and oidc-provider', async () => {
  const { resource, errors } = await startProxied({ openId: {}, scopesSupported: ['read'] });
  const send = vi.fn(fetch);
  const signed = oauthFetch(resource, { ...user, authorize: (page) => newBrowser().follow(page), fetch: send });
  const call = caller(mcpClient(resource, { fetch: signed }));
  expect([await call(), await call('write')]).toEqual(['ada ada@example.com [read]', 'written']);
  const [url, { headers, body }] = send.mock.lastCall;
  await signed.signOut();
  expect([(await fetch(url, { method: 'POST', headers, body })).status, errors]).toEqual([401, []]);
});

test('a token file of format 1 opens', async () => {
  const url = 'https://remote.invalid/mcp';
  const store = fileStore(fileURLToPath(new URL('tokens-v1.json', import.meta.url)));
  const fetch = async (_url, { headers }) => new Response(headers.get('authorization'));
  const reply = await oauthFetch(url, { ...user, store, secret: false, fetch })(url, {});
  expect(await reply.text()).toBe('Bearer stored-access');
});

test('client credentials get a token, and a new one when it expires or lacks a scope', async () => {
  const site = await startSite();
  const call = open(site, { authorize: undefined, clientId: 'robot', clientSecret: 'x', issuer: site.issuer.issuer });
  expect(await call()).toBe('robot');
  site.expire();
  expect(await call('write')).toBe('read write');
  expect(site.grants).toEqual(Array(3).fill('client_credentials'));
});

const changed = (name, value) => async (page) => {
  const back = await consent(page);
  back.searchParams.set(name, value);
  return back;
};
test.each([
  ['another state', {}, { authorize: changed('state', 'other') }, '"state"'],
  ['another iss', {}, { authorize: changed('iss', 'https://other.invalid') }, '"iss"'],
  ['another issuer than the given one', {}, { issuer: 'https://other.invalid' }, 'and not https://other.invalid'],
  ['no PKCE', { code_challenge_methods_supported: undefined }, {}, 'PKCE'],
  ['no registration', { registration_endpoint: undefined }, {}, 'give its client ID'],
  ['a page that is no HTTPS URL', { authorization_endpoint: 'javascript:void(0)' }, {}, 'not an HTTPS URL'],
  ['oversized metadata', { padding: 'x'.repeat(300_000) }, {}, 'more than 256000 characters'],
])('with %s, no code is redeemed', async (_name, metadata, options, message) => {
  const site = await startSite();
  Object.assign(site.issuer.metadata, metadata);
  await expect(open(site, options)()).rejects.toThrow(message);
  expect(site.grants).toEqual([]);
});

test.each(['http://plain.invalid/metadata', 'https://localhost/metadata'])(
  'a remote server cannot point to %s',
  async (to) => {
    const url = 'https://remote.invalid/mcp';
    const headers = { 'www-authenticate': `Bearer resource_metadata="${to}"` };
    const fetch = vi.fn(async () => new Response(null, { status: 401, headers }));
    await expect(oauthFetch(url, { ...user, fetch })(url, {})).rejects.toThrow('not an HTTPS URL of a remote host');
    expect(fetch).toHaveBeenCalledOnce();
  },
);

test('a bare 401 in a session that needed no token starts no sign-in', async () => {
  const url = 'https://remote.invalid/mcp';
  const fetch = vi.fn(async () => new Response('Session not found', { status: 401 }));
  const reply = await oauthFetch(url, { ...user, fetch })(url, { headers: { 'mcp-session-id': 'old' } });
  expect([await reply.text(), fetch.mock.calls.length]).toEqual(['Session not found', 1]);
});

test('signIn works where sign-in is optional, the token goes to no other origin, and signOut revokes it', async () => {
  const site = await startSite({ optional: true });
  const send = vi.fn(fetch);
  const signed = oauthFetch(site.url, { ...user, fetch: send });
  const call = caller(mcpClient(site.url, { fetch: signed }));
  await signed.signIn();
  expect(await call()).toBe('ada');
  await signed(`${site.issuer.origin}/keys`, {});
  expect(send).toHaveBeenLastCalledWith(`${site.issuer.origin}/keys`, {});
  expect([await signed.signOut(), await signed.signOut(), site.revoked]).toEqual([true, false, ['ada']]);
  expect(await call()).toBe('anonymous');
});

test.each([
  [{}, 'give authorize and redirectUrl, or clientId'],
  [{ authorize: user.authorize }, 'redirectUrl must be'],
  [{ ...user, store: memoryStore() }, 'secret must be'],
  [{ ...user, clientSecret: 'x' }, 'clientId must be'],
])('bad options throw at once: %#', (options, message) => {
  expect(() => oauthFetch('https://remote.invalid/mcp', options)).toThrow(message);
});
