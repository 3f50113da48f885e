import { McpServer } from 'mcp-rx';
import { mcpClient } from 'mcp-rx/client';
import { proxy } from 'mcp-rx/proxy';
import { filter, firstValueFrom, skip } from 'rxjs';
import { describe, expect, onTestFinished, test, vi } from 'vitest';
import { startGateway } from '../../examples/auth/per-user.js';
import { memoryStore } from '../../src/oauth/store/store.js';
import { WAYS } from '../everywhere.js';
import { gate } from '../tasks/serving.js';
import { consent, startSite } from './site.js';

const callbackUrl = 'https://gateway.invalid/link/tracker';
const ASKS = { elicitation: { form: {}, url: {} } };
const codeIn = (text) => /^\w{4}-\w{4}$/m.exec(text)?.[0];
const linkIn = (text) => /http\S+/.exec(text)[0];

function gatewayOf({ url, fetch }, oauth = {}, serverOptions = {}) {
  const upstreams = proxy({ tracker: { url, fetch, oauth: { perUser: true, callbackUrl, ...oauth } } });
  upstreams.events$.subscribe();
  const server = new McpServer({ extensions: [upstreams], ...serverOptions });
  onTestFinished(server.close);
  /** Opens a link in the browser of `user`, and gives the confirmation code. */
  const visit = async (page, user) =>
    codeIn(await (await upstreams.oauthCallback(new Request(await consent(page, user)))).text());
  return { server, upstreams, visit };
}

/** A user who opens the link, and enters its code. */
function linking(visit, user?) {
  let confirmationCode;
  const answers = async ({ params }) => {
    if (params.mode !== 'url') return { action: 'accept', content: { confirmationCode } };
    confirmationCode = await visit(params.url, user);
    return { action: 'accept' };
  };
  return { answers };
}

const open = (way, server, subject, capabilities = ASKS) => way.open(server, { auth: { subject }, capabilities });
async function namesOf(client) {
  const { result, error } = await client.request('tools/list');
  return error?.message ?? result.tools.map(({ name }) => name);
}

describe.each(WAYS)('$name', (way) => {
  test('two users link, refresh, step up and link again, each as themselves', async () => {
    const site = await startSite();
    const { server, upstreams, visit } = gatewayOf(site);
    const [ada, bob] = [await open(way, server, 'a'), await open(way, server, 'b')];
    const whoami = async () =>
      (await Promise.all([ada, bob].map((it) => it.callTool('tracker_whoami')))).map((it) => it.text);

    expect(await namesOf(ada)).toEqual(['tracker_link_account']);
    expect(upstreams.status().tracker.state).toBe('needs-login');
    expect((await ada.callTool('tracker_link_account', {}, linking(visit, 'ada'))).text).toBe('The account is linked.');
    expect([await namesOf(ada), await namesOf(bob)]).toEqual([
      ['tracker_whoami', 'tracker_write'],
      ['tracker_link_account'],
    ]);
    expect((await bob.callTool('tracker_whoami', {}, linking(visit, 'bob'))).text).toMatch(/now linked.*send it again/);
    expect(await whoami()).toEqual(['ada', 'bob']);
    expect(upstreams.status().tracker.state).toBe('up');

    site.expire();
    expect(await whoami()).toEqual(['ada', 'bob']);
    expect(site.grants.slice(2)).toEqual(['refresh_token', 'refresh_token']);
    expect((await ada.callTool('tracker_write', {}, linking(visit, 'ada'))).text).toBe('read write');

    site.revokeAll();
    const again = await bob.callTool('tracker_whoami', {}, linking(visit, 'bob'));
    expect([again.text, again.questions.map(({ params }) => params.mode ?? 'form')]).toEqual(['bob', ['url', 'form']]);
    expect(await namesOf(bob)).toEqual(['tracker_whoami', 'tracker_write']);
  });
});

const [way] = WAYS;
const confirm = async (client, confirmationCode) =>
  (await client.callTool('tracker_link_account', { confirmationCode })).text;

test("a link that someone else opens links nobody's account", async () => {
  const { server, visit } = gatewayOf(await startSite());
  const [ada, bob] = [await open(way, server, 'a', {}), await open(way, server, 'b', {})];
  const code = await visit(linkIn((await ada.callTool('tracker_whoami')).text), 'bob');
  expect(code).toBeDefined();
  expect(await confirm(bob, code)).toMatch(/No account was linked/);
  for (let guess = 0; guess < 5; guess++) expect(await confirm(ada, 'ZZZZ-ZZZU')).toMatch(/No account was linked/);
  expect(await confirm(ada, code)).toMatch(/No account was linked/);
  expect([await namesOf(ada), await namesOf(bob)]).toEqual(Array(2).fill(['tracker_link_account']));
});

test('a callback works once, a refusal links nothing, and an anonymous caller gets no link', async () => {
  const { server, upstreams } = gatewayOf(await startSite());
  const ada = await open(way, server, 'a', {});
  const redirect = async (user) => consent(linkIn((await ada.callTool('tracker_link_account')).text), user);
  const status = async (url) => (await upstreams.oauthCallback(new Request(url))).status;
  expect(await status(await redirect('nobody'))).toBe(400);
  const back = await redirect('ada');
  expect([await status(`${back}`.replace('state=', 'state=x')), await status(back), await status(back)]).toEqual([
    400, 200, 400,
  ]);
  const anonymous = await way.open(server);
  expect(await namesOf(anonymous)).toEqual([]);
  expect((await anonymous.callTool('tracker_link_account')).text).toMatch(/only callers who have signed in/);
});

test('a token that is refused after its refresh is not refreshed again', async () => {
  const site = await startSite();
  const { server, visit } = gatewayOf(site);
  const ada = await open(way, server, 'a');
  await ada.callTool('tracker_link_account', {}, linking(visit, 'ada'));
  await namesOf(ada);
  site.access.get = () => undefined;
  const { text } = await ada.callTool('tracker_whoami', {}, { answers: [{ action: 'decline' }] });
  expect(text).toMatch(/has not linked/);
  expect(await namesOf(ada)).toEqual(['tracker_link_account']);
  expect(site.grants).toEqual(['authorization_code', 'refresh_token']);
});

test.each(['before', 'after'])('a list waits for a reconnection that began just %s a new link', async (when) => {
  const [site, held, released] = [await startSite(), gate(), gate()];
  let holding = false;
  const holdingFetch = async (input, init) => {
    const hasToken = new Headers(init.headers).has('authorization');
    if (holding && input === site.url && hasToken === (when === 'after')) await (held.open(), released.opened);
    return fetch(input, init);
  };
  const { server, upstreams, visit } = gatewayOf({ url: site.url, fetch: holdingFetch });
  const ada = await open(way, server, 'a');
  await ada.callTool('tracker_link_account', {}, linking(visit, 'ada'));
  await namesOf(ada);
  site.revokeAll();
  // The second failure hides the lists.
  const failures = firstValueFrom(
    upstreams.events$.pipe(
      filter(({ type }) => type === 'down'),
      skip(1),
    ),
  );
  await ada.callTool('tracker_whoami', {}, { answers: [{ action: 'decline' }] });
  await Promise.all([namesOf(ada), failures]);

  const visitAndHold = async (page) => {
    const code = await visit(page, 'ada');
    holding = true;
    if (when === 'before') await held.opened;
    return code;
  };
  await ada.callTool('tracker_link_account', {}, linking(visitAndHold));
  await held.opened;
  setTimeout(released.open, 100);
  expect(await namesOf(ada)).toEqual(['tracker_whoami', 'tracker_write']);
});

test('with a store, each step may reach another instance, and tokens are encrypted', async () => {
  const [site, store] = [await startSite(), memoryStore()];
  const writes = vi.spyOn(store, 'compareAndSet');
  const instance = () => gatewayOf(site, { store }, { stateSecret: 's'.repeat(32) });
  const ada = () => open(way, instance().server, 'a', {});
  const code = await instance().visit(linkIn((await (await ada()).callTool('tracker_whoami')).text), 'ada');
  expect(await confirm(await ada(), code.toLowerCase())).toBe('The account is linked.');
  expect((await (await ada()).callTool('tracker_whoami')).text).toBe('ada');
  expect(JSON.stringify(writes.mock.calls)).not.toContain([...site.access.keys()][0]);
  expect(() => gatewayOf(site, { store })).toThrow('needs a stateSecret');
});

test('the example links an account over HTTP', async () => {
  const auth = { authenticate: () => ({ subject: 'a' }) };
  const gateway = await startGateway((await startSite()).url, 'https://gateway.invalid', auth, 0);
  onTestFinished(() => gateway.close({ graceMs: 0 }).then(gateway.upstreams.close));
  const visit = async (page) => {
    const { pathname, search } = await consent(page);
    return codeIn(await (await fetch(new URL(pathname + search, gateway.url))).text());
  };
  const client = mcpClient(gateway.url, { capabilities: ASKS, onQuestion: linking(visit, 'ada').answers });
  onTestFinished(client.close);
  await client.callTool('tracker_link_account');
  expect((await client.callTool('tracker_whoami')).content[0].text).toBe('ada');
});

const entry = (more, oauth?) => ({
  url: 'https://a.invalid',
  oauth: { perUser: true, callbackUrl, ...oauth },
  ...more,
});
test.each([
  [{ a: entry({ share: true }) }, 'cannot have a command, share'],
  [{ a: entry({}, { callbackUrl: undefined }) }, 'callbackUrl must be'],
  [{ a: entry({}, { perUser: undefined }) }, 'perUser must be'],
  [{ a: entry({}), b: entry({}) }, 'Each needs its own'],
])('bad options throw at once: %#', (entries, message) => {
  expect(() => proxy(entries)).toThrow(message);
});
