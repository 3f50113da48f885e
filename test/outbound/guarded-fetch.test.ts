import { once } from 'node:events';
import { createServer, globalAgent } from 'node:http';
import { createServer as createSocketServer } from 'node:net';
import { describe, expect, it, onTestFinished } from 'vitest';
import { isPublicAddress } from '../../src/outbound/addresses.js';
import { guardedFetch } from '../../src/outbound/guarded-fetch.js';

describe('isPublicAddress', () => {
  it.each(['8.8.8.8', '172.32.0.1', '2606:4700::1111'])('accepts %s', (address) => {
    expect(isPublicAddress(address)).toBe(true);
  });

  it.each([
    ...['0.0.0.0', '127.0.0.1', '10.1.2.3', '172.16.0.1', '192.168.1.1', '169.254.1.1', '100.64.0.1', '192.0.2.1'],
    ...['198.18.0.1', '224.0.0.1', '255.255.255.255', '::', '::1', 'fc00::1', 'fe80::1%eth0', 'ff02::1', '2001:db8::1'],
    ...['::ffff:127.0.0.1', '::7f00:1', '64:ff9b::a00:1', '2002:a00:1::', '010.0.0.1', '134744072', 'localhost', ''],
  ])('refuses "%s"', (address) => {
    expect(isPublicAddress(address)).toBe(false);
  });
});

async function listening(listener) {
  const server = createServer(listener).listen(0, '127.0.0.1');
  await once(server, 'listening');
  onTestFinished(() => void server.close().closeAllConnections());
  const seen = { connections: 0, port: server.address().port };
  server.on('connection', () => seen.connections++);
  return seen;
}

const lookup = async () => ['127.0.0.1'];

/** A fetch that trusts a name for a server of this test. */
async function trusting(listener, options = {}) {
  const origin = `http://hooks.test:${(await listening(listener)).port}`;
  const fetch = guardedFetch({ trustedOrigins: [`${origin}/`], lookup, ...options });
  return (init?) => fetch(`${origin}/in?a=1`, init);
}

describe('guardedFetch', () => {
  it.each([
    ['http://hooks.test', 'url'],
    ['https://hooks.test', 'address'],
    ['https://127.0.0.1', 'address'],
    ['https://0x7f.1', 'address'],
    ['https://[::ffff:127.0.0.1]', 'address'],
  ])('refuses %s without connecting', async (origin, reason) => {
    const server = await listening(() => {});
    const fetch = guardedFetch({ lookup, trustedOrigins: [`http://other.test:${server.port}`] });
    await expect(fetch(`${origin}:${server.port}/`)).rejects.toMatchObject({ name: 'GuardError', reason });
    expect(server.connections).toBe(0);
  });

  it('sends to the resolved address of a trusted origin, with the original host', async () => {
    const send = await trusting(async (req, res) => {
      res.setHeader('x-seen', `${req.method} ${req.headers.host.split(':')[0]}${req.url}`);
      res.end(Buffer.concat(await req.toArray()));
    });
    const response = await send({ method: 'POST', body: 'héllo' });
    expect([response.headers.get('x-seen'), await response.text()]).toEqual(['POST hooks.test/in?a=1', 'héllo']);
  });

  it('returns a redirect without following it', async () => {
    let requests = 0;
    const send = await trusting((_req, res) => res.writeHead(307, { location: `/${++requests}` }).end());
    expect([(await send({ redirect: 'follow' })).status, requests]).toEqual([307, 1]);
  });

  it('bounds the size of a response', async () => {
    const send = await trusting((_req, res) => res.write('x'.repeat(11)), { maxBytes: 10 });
    await expect(send()).rejects.toMatchObject({ reason: 'size' });
  });

  it.each([
    ['disconnects', (socket) => socket.destroy()],
    ['stops reading', () => undefined],
  ])('gives an early response, and closes its socket, when the host then %s', async (_name, then) => {
    const server = createSocketServer((socket) => {
      onTestFinished(() => void socket.destroy());
      socket.on('error', () => undefined);
      socket.once('data', () => {
        socket.pause().write('HTTP/1.1 413 Content Too Large\r\ncontent-length: 0\r\n\r\n');
        then(socket);
      });
    }).listen(0, '127.0.0.1');
    await once(server, 'listening');
    onTestFinished(() => void server.close());
    const origin = `http://127.0.0.1:${server.address().port}`;
    // More than the socket's buffers hold. Vitest fails the run if its write error goes unhandled.
    const init = { method: 'POST', body: new Uint8Array(16e6) };
    expect((await guardedFetch({ trustedOrigins: [origin], timeoutMs: 30_000 })(origin, init)).status).toBe(413);
    await expect.poll(() => Object.keys(globalAgent.sockets)).toEqual([]);
  });

  it('uses one connection for consecutive requests', async () => {
    const seen = await listening((req, res) => req.resume().on('end', () => res.end()));
    const origin = `http://127.0.0.1:${seen.port}`;
    const fetch = guardedFetch({ trustedOrigins: [origin] });
    for (const body of ['a', 'b', 'c']) await fetch(origin, { method: 'POST', body });
    expect(seen.connections).toBe(1);
  });

  it.each([
    ['body', {}],
    ['lookup', { lookup: () => new Promise(() => {}) }],
  ])('times out on a stalled %s', async (_name, options) => {
    const send = await trusting((_req, res) => res.write('x'), { timeoutMs: 30, ...options });
    await expect(send()).rejects.toMatchObject({ reason: 'timeout' });
  });

  it("stops at the caller's signal", async () => {
    const caller = new AbortController();
    const send = await trusting(() => caller.abort(new Error('Enough.')));
    await expect(send({ signal: caller.signal })).rejects.toThrow('Enough.');
  });

  it('names a trusted origin that is malformed', () => {
    expect(() => guardedFetch({ trustedOrigins: ['localhost:4000'] })).toThrow('"localhost:4000"');
  });
});
