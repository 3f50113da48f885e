import { once } from 'node:events';
import { mkdir, mkdtemp, readdir, readFile, rm, symlink, writeFile } from 'node:fs/promises';
import { createServer } from 'node:http';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { json } from 'node:stream/consumers';
import { mcpHttpHandler } from 'mcp-rx';
import { callTool, testClient } from 'mcp-rx/testing';
import initSqlJs from 'sql.js';
import { describe, expect, onTestFinished, test, vi } from 'vitest';
import { databaseServer } from '../../examples/recipes/database.js';
import { filesServer } from '../../examples/recipes/files.js';
import { ticketsServer } from '../../examples/recipes/rest-api.js';
import { listen } from '../auth/authorization-server.js';
import { failure, text } from '../server/serving.js';

const spyOn = (object, name) => {
  const spy = vi.spyOn(object, name);
  onTestFinished(() => spy.mockRestore());
  return spy;
};

describe('a database with a connection for each session', async () => {
  const { Database } = await initSqlJs();
  const file = Buffer.from(new Database().run("create table pets (name); insert into pets values ('Rex')").export());
  const open = (handler, options?) => {
    const client = testClient(handler, options);
    const run = async (sql, values?) => (await client.callTool('query', { sql, values })).result;
    return { client, run, query: async (sql, values?) => JSON.parse((await run(sql, values)).content[0].text) };
  };

  test('a session keeps its changes to itself, and its connection closes with it', async () => {
    const closed = spyOn(Database.prototype, 'close');
    const handler = mcpHttpHandler(databaseServer(file));
    const [ada, bob] = [open(handler), open(handler)];
    await ada.query('update pets set name = ?;', ["O'Malley"]);
    expect((await ada.query('select * from pets')).rows).toEqual([{ name: "O'Malley" }]);
    expect((await bob.query('select * from pets')).rows).toEqual([{ name: 'Rex' }]);
    await ada.client.close();
    await vi.waitFor(() => expect(closed).toHaveBeenCalledTimes(1), 20_000);
    await handler.close({ graceMs: 0 });
    expect(closed).toHaveBeenCalledTimes(2);
  });

  test('the model reads what is wrong with a statement, and is told when there are more rows', async () => {
    const { run, query } = open(mcpHttpHandler(databaseServer(file)));
    expect(await run('select * from cats')).toEqual(failure('Error: no such table: cats'));
    expect(await run('select 1; delete from pets')).toEqual(failure('Error: Send one statement at a time.'));
    const endless = await query('with recursive n(i) as (select 1 union all select i + 1 from n) select i from n');
    expect([endless.rows.length, endless.more]).toEqual([100, true]);
  });

  test('a client with no session must be signed in', async () => {
    const handler = mcpHttpHandler(databaseServer(file));
    const options = { protocolVersion: '2026-07-28' };
    expect((await open(handler, options).run('select 1')).content[0].text).toContain('Sign in');
    const ada = open(handler.with({ auth: { subject: 'ada' } }), options);
    await ada.query('delete from pets');
    expect((await ada.query('select * from pets')).rows).toEqual([]);
  });
});

describe('files with a safe root', () => {
  async function setUp() {
    const top = await mkdtemp(join(tmpdir(), 'mcp-rx-'));
    onTestFinished(() => rm(top, { recursive: true }));
    const [root, beside] = [join(top, 'root'), join(top, 'root-beside')];
    await Promise.all([mkdir(root), mkdir(beside)]);
    await writeFile(join(beside, 'private.txt'), 'private');
    await writeFile(join(root, '..dots.txt'), 'inside');
    await symlink(root, join(top, 'alias'));
    await symlink(join(root, '..dots.txt'), join(root, 'to-inside'));
    await symlink(join(beside, 'private.txt'), join(root, 'to-file'));
    await symlink(beside, join(root, 'to-folder'));
    await symlink(join(beside, 'new.txt'), join(root, 'to-nothing'));
    await symlink('loop', join(root, 'loop'));
    const server = filesServer(join(top, 'alias'));
    return { root, beside, call: async (name, args) => (await callTool(server, name, args)).result };
  }

  test('what is inside can be written, listed and read, also through a link', async () => {
    const { root, call } = await setUp();
    expect(await call('write_file', { path: 'a/b/c.txt', text: 'hi' })).toEqual(text('Wrote a/b/c.txt.'));
    expect(await call('list_folder', { path: 'a' })).toEqual(text('b/'));
    expect((await call('list_folder', {})).content[0].text.split('\n')).toContain('a/');
    expect(await call('read_file', { path: join(root, 'a/b/../b/c.txt') })).toEqual(text('hi'));
    for (const path of ['..dots.txt', 'to-inside']) expect(await call('read_file', { path })).toEqual(text('inside'));
    expect(await call('read_file', { path: 'a' })).toEqual(failure('There is no file a.'));
    await writeFile(join(root, 'big'), Buffer.alloc(1_000_001));
    expect(await call('read_file', { path: 'big' })).toEqual(failure('big has more than 1000000 bytes.'));
  });

  test('no path and no link leads out', async () => {
    const { beside, call } = await setUp();
    const links = ['to-file', 'to-folder', 'to-folder/private.txt', 'to-folder/new/new.txt', 'to-nothing', 'loop'];
    for (const path of ['..', '../root-beside/private.txt', join(beside, 'private.txt'), 'to-nothing/a', ...links]) {
      for (const name of ['read_file', 'write_file', 'list_folder']) {
        expect(await call(name, { path, ...(name === 'write_file' && { text: 'changed' }) })).toEqual(
          failure(`${path} is outside the folder.`),
        );
      }
    }
    expect(await readdir(beside)).toEqual(['private.txt']);
    expect(await readFile(join(beside, 'private.txt'), 'utf8')).toBe('private');
  });
});

describe('a wrapper for a REST API', () => {
  const TICKET = { id: 1, title: 'Leak', state: 'open' };
  const HANGS = 7;

  /** The id of any other ticket is the status that it gets. */
  async function setUp() {
    const tracker = createServer(async (req, res) => {
      const reply = (status, body) => res.writeHead(status).end(JSON.stringify(body));
      if (req.headers.authorization !== 'Bearer key') return reply(401, 'no key');
      if (req.method === 'POST') return reply(201, { ...TICKET, id: 2, ...(await json(req)) });
      const id = Number(req.url.replace('/v1/tickets/', ''));
      if (id === 1) reply(200, { ...TICKET, reporterEmail: 'ada@example.com' });
      else if (id !== HANGS) reply(id, 'details');
    });
    const server = ticketsServer(`${await listen(tracker)}/v1/`, 'key');
    return { tracker, call: async (name, args, options?) => (await callTool(server, name, args, options)).result };
  }

  test('it passes on the fields of the schema, and no others', async () => {
    const { call } = await setUp();
    const content = [{ type: 'text', text: JSON.stringify(TICKET) }];
    expect(await call('get_ticket', { id: 1 })).toEqual({ content, structuredContent: TICKET });
    expect((await call('open_ticket', { title: 'Fire' })).structuredContent).toMatchObject({ id: 2, title: 'Fire' });
  });

  test.each([
    [404, 'There is no such ticket.', 0],
    [422, 'The tracker refused that: "details"', 0],
    [429, 'The tracker is busy. Try again in a minute.', 0],
    [500, expect.stringMatching(/^The tool failed with an internal error \(id \w+\)\.$/), 1],
  ])('the model reads a fitting message for the status %i', async (id, message, reports) => {
    const reported = spyOn(console, 'error').mockImplementation(() => {});
    expect(await (await setUp()).call('get_ticket', { id })).toEqual(failure(message));
    expect(reported).toHaveBeenCalledTimes(reports);
  });

  test('cancelling the call ends the request to the API', async () => {
    const { tracker, call } = await setUp();
    const controller = new AbortController();
    const calling = expect(call('get_ticket', { id: HANGS }, { signal: controller.signal })).rejects.toThrow();
    const [, res] = await once(tracker, 'request');
    controller.abort();
    await Promise.all([once(res, 'close'), calling]);
  });
});
