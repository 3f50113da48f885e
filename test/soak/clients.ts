import assert from 'node:assert/strict';
import { Agent, request } from 'node:http';
import { createInterface } from 'node:readline';
import { Readable } from 'node:stream';
import { callOf, Reply, Wire } from '../http/wire.js';
import { toolCall } from './messages.js';

/** What became of a request, in a word. */
export function verdictOf({ error, result }) {
  if (error) return String(error.code);
  return result?.isError ? 'isError' : 'served';
}

/** Runs `count` jobs, `width` at a time. */
export async function repeat(count, width, job) {
  const results = [];
  let started = 0;
  const work = async () => {
    while (started < count) results.push(await job(started++));
  };
  await Promise.all(Array.from({ length: width }, work));
  return results;
}

/** Clients over HTTP. Each connection stays as it is left, unread, until the case is over. */
export class HttpClients {
  #agent = new Agent({ keepAlive: true });
  #session;
  #calls = 0;

  constructor(url) {
    this.wire = new Wire(fetch, url);
  }

  /** Begins a request, and gives it with a promise of its response. */
  begin({ body, headers }) {
    const usual = { 'content-type': 'application/json', accept: 'application/json, text/event-stream' };
    const sending = request(this.wire.url, {
      method: 'POST',
      agent: this.#agent,
      headers: { ...usual, 'content-length': body.length, ...headers },
    });
    // After an early refusal, the rest of the body can fail to send when Node no longer listens to the socket.
    sending.on('socket', (socket) => sending.reusedSocket || socket.on('error', () => undefined));
    const response = new Promise((resolve, reject) => sending.on('response', resolve).on('error', reject));
    return { sending, response };
  }

  /** Gives a refusal's status, or else `undefined`, and the reply unread. */
  async post(message) {
    const { sending, response } = this.begin(message);
    sending.end(message.body);
    const { statusCode: status, headers } = (await response).on('error', () => undefined);
    if (status === 503 || status === 429) assert.ok(headers['retry-after'], `A ${status} has no Retry-After.`);
    const refused = status >= 400 ? String(status) : undefined;
    if (refused) (await response).resume();
    const read = async () => new Reply(new Response(Readable.toWeb(await response), { status, headers }));
    return { refused, read, hangUp: () => sending.destroy() };
  }

  /** The verdict of the first message that comes back. A stream stays open. */
  async send(message, { hangUp = false } = {}) {
    const sent = await this.post(message);
    if (sent.refused) return sent.refused;
    const reply = await sent.read();
    const first = await (reply.type === 'application/json' ? reply.last() : reply.next());
    if (hangUp) sent.hangUp();
    return verdictOf(first);
  }

  /** What a well-behaved client does: a call in its session, and one without. */
  async smallCall() {
    const text = String(++this.#calls);
    const session = (this.#session ??= await this.wire.open());
    assert.deepEqual(await (await session.call(text, 'echo', { text })).gists(), [text]);
    assert.deepEqual(await (await this.wire.alone(callOf(1, 'echo', { text }))).gists(), [text]);
  }

  /** Ends that client's session. Its next call opens another. */
  async leave() {
    await this.#session.delete();
    this.#session = undefined;
  }

  close() {
    this.#agent.destroy();
  }
}

/** The one client of a server on stdio. */
export class StdioClient {
  #waiting = new Map();
  #ids = 0;

  constructor(child) {
    this.child = child;
    this.lines = createInterface(child.stdout).on('line', (line) => {
      const message = JSON.parse(line);
      this.#waiting.get(message.id ?? message.params?.progressToken)?.(message);
    });
  }

  /** The verdict of the first message that comes back. */
  call(name, args) {
    const id = ++this.#ids;
    this.child.stdin.write(toolCall(name, args, { id: `${id}`, meta: `"progressToken":${id}` }).body);
    this.child.stdin.write('\n');
    return new Promise((resolve) => this.#waiting.set(id, resolve)).then(verdictOf);
  }

  async smallCall() {
    assert.equal(await this.call('echo', '{"text":"a"}'), 'served');
  }

  close() {
    this.lines.close();
  }
}
