import { finished, type Readable, type Writable } from 'node:stream';
import type { Rule } from '../protocol/checks.js';
import { envelopeOf } from '../common/envelope.js';
import { lineReader, type SkippedLine } from '../common/lines.js';
import { isRequestId } from '../protocol/messages.js';
import { MAX_DELAY_MS, within } from '../protocol/time.js';
import type { McpServer } from '../server/server.js';
import { Channel, channelLimits, type ConnectOptions } from '../session/channel.js';
import { notJson, parseMessages, classifyMessages, tooLarge } from '../session/checks/messages.js';
import { DEFAULT_GRACE_MS, GRACE } from '../session/limits.js';
import { claimStdout } from './stdout.js';
import { LineWriter } from './writer.js';

/** Where `serveStdio` reads and writes, and how it ends. */
export interface StdioOptions extends ConnectOptions {
  /** Default: the process's stdin. */
  readonly input?: Readable;
  /** Default: the process's stdout. Another stream is ended when the serving ends. */
  readonly output?: Writable;
  /** How long running calls have to answer, once the serving is to end. Default: 5 s. */
  readonly graceMs?: number;
}

/** A server that is being served over stdio. */
export interface StdioServing {
  /** Gives running calls `graceMs` to answer, and stops serving. It never exits the process. */
  close(this: void): Promise<void>;
}

const streamWith = (method: string, kind: string): Rule => [
  (stream) => typeof Reflect.get(Object(stream) as object, method) === 'function' && 'on' in (stream as object),
  `a ${kind} stream of node:stream`,
];
const RULES = { input: streamWith('read', 'Readable'), output: streamWith('write', 'Writable'), graceMs: GRACE };

const SIGNALS = ['SIGTERM', 'SIGINT'] as const;
/** The least that a reader has to take its last lines, and that cleanups have before an exit. */
const LINGER_MS = 1000;

/**
 * Serves the client that started this process: one JSON message a line, on stdin and stdout, in every revision.
 * Meanwhile `console.log` goes to stderr. At the end of stdin, on a broken pipe and on SIGTERM or SIGINT, running calls
 * get `graceMs` to answer, the server is closed, and the process exits. A signal meanwhile ends that wait. Given `input`
 * or `output`, it only stops serving.
 */
export function serveStdio(server: McpServer, options: StdioOptions = {}): StdioServing {
  const limits = channelLimits('serveStdio', server, options, RULES);
  const { input = process.stdin, output = process.stdout, graceMs = DEFAULT_GRACE_MS } = options;
  const ownsProcess = !options.input && !options.output;
  const lingerMs = Math.min(Math.max(graceMs, LINGER_MS), MAX_DELAY_MS);
  const stdout = output === process.stdout ? claimStdout() : undefined;
  const writer = new LineWriter(stdout?.write ?? output.write.bind(output), limits.unreadBytes);
  const channel = new Channel(server, options, limits, writer);
  // A client that does not read is not listened to, as each request would add a response to what waits.
  const waiting: (() => void)[] = [];
  const inOrder = (step: () => void): void => {
    if (waiting.length === 0 && writer.bytes <= limits.resumeBytes) return step();
    waiting.push(step);
    input.pause();
  };
  const catchUp = (): void => {
    if (waiting.length === 0) return;
    while (waiting.length > 0 && writer.bytes <= limits.resumeBytes) waiting.shift()!();
    if (waiting.length === 0) input.resume();
  };
  writer.onTaken = catchUp;
  const refuse = (line: SkippedLine): void => {
    const refusal = line.error ? notJson(line.error) : tooLarge(limits);
    const envelope = envelopeOf(line);
    const id = isRequestId(envelope.id) ? envelope.id : undefined;
    const isAnswer = !('method' in envelope) && ('result' in envelope || 'error' in envelope);
    channel.refuse(refusal, isAnswer ? undefined : id);
    // The question fails, or its call would wait for an answer that has been sent.
    const error = { code: refusal.code, message: refusal.message };
    if (isAnswer) channel.receive({ jsonrpc: '2.0', id, error }, classifyMessages);
  };
  const lines = lineReader(
    limits.bodyBytes,
    (line) => inOrder(() => channel.receive(line, parseMessages)),
    (line) => inOrder(() => refuse(line)),
    { fatal: true },
  );
  const read = (chunk: Uint8Array | string): void => lines.push(typeof chunk === 'string' ? Buffer.from(chunk) : chunk);

  let closed: Promise<void> | undefined;
  let exiting = false;
  let hurry: () => void;
  const hurried = new Promise<void>((resolve) => (hurry = resolve));
  const close = (): Promise<void> => (closed ??= shutDown());
  async function endCalls(): Promise<void> {
    const { manager } = channel;
    manager.closing++; // It stays closed, or it would accept calls again.
    // Answers and cancellations are still read during the grace period. With none at all, `close` skips the cleanups.
    await Promise.race([manager.close(Math.max(graceMs, 1)), hurried.then(() => manager.close(1))]);
    if (ownsProcess) await server.close();
  }

  async function shutDown(): Promise<void> {
    const ended = endCalls();
    await (exiting ? within(graceMs + LINGER_MS + lingerMs, ended) : ended).catch((error) => server.report(error));
    input.off('data', read).pause();
    unwatch();
    await writer.flushed(lingerMs);
    for (const signal of SIGNALS) process.off(signal, onSignal);
    if (!stdout) output.end();
    if (!exiting) stdout?.release();
  }

  function stop(): void {
    exiting = ownsProcess;
    // After a last write to stderr, so that no log is lost that a pipe has yet to take.
    const logged = (): Promise<unknown> => new Promise((resolve) => process.stderr.write('', resolve));
    void close().then(() => ownsProcess && within(LINGER_MS, logged()).then(() => process.exit()));
  }

  /** The official clients close stdin, send SIGTERM 2 s later, and SIGKILL after 2 s more, which would skip all cleanups. */
  function onSignal(): void {
    if (!exiting) return stop();
    hurry();
    setTimeout(() => process.exit(), 2 * LINGER_MS);
  }

  const unwatch = finished(input, { writable: false }, (error) => {
    if (!error) lines.end();
    inOrder(() => {
      channel.endInput();
      stop();
    });
  });
  const broken = (): void => {
    waiting.length = 0;
    writer.abandon();
    channel.endInput();
    if (!closed) stop();
  };
  output.on('error', broken).on('close', broken);
  input.on('error', () => undefined); // `finished` hears of it for as long as it matters.
  if (ownsProcess) for (const signal of SIGNALS) process.on(signal, onSignal);
  input.on('data', read).resume();
  return { close };
}
