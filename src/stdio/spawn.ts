import { type ChildProcess, spawn } from 'node:child_process';
import { existsSync } from 'node:fs';
import { type ChannelListener, type OpenChannel, receiveText, type ServerChannel } from '../common/channel.js';
import { arrayOf, checkOptions, DURATION, FUNCTION, NAME, type Rule, TEXT } from '../protocol/checks.js';
import { messageOf } from '../protocol/errors.js';
import { isObject, quote, stringifyJson } from '../protocol/json.js';
import { lineReader } from '../common/lines.js';
import { processGroup, WINDOWS } from './spawn-group.js';

/** The program that serves MCP on its standard input and output, as an `mcpServers` file describes it. */
export interface SpawnServerOptions {
  /** Found on the `PATH`. It runs without a shell. */
  readonly command: string;
  readonly args?: readonly string[];
  /** Added to the few variables that the child inherits, such as `PATH` and `HOME`. `undefined` removes one. */
  readonly env?: Readonly<Record<string, string | undefined>>;
  readonly cwd?: string;
  /** Gets each line that the child writes to its standard error. By default only the last few are kept, for errors. */
  readonly onStderr?: (line: string) => void;
  /** How long the child has to exit when its input is closed, and again after SIGTERM. Default: 2 s. */
  readonly graceMs?: number;
}

const RULES: Record<keyof SpawnServerOptions, Rule> = {
  command: NAME,
  args: arrayOf(TEXT),
  env: [
    (env) => isObject(env) && Object.values(env).every((value) => value === undefined || typeof value === 'string'),
    'an object of strings',
  ],
  cwd: NAME,
  onStderr: FUNCTION,
  graceMs: DURATION,
};

/** What programs need in order to start. The rest of the environment may hold secrets that are not the child's. */
const INHERITED = WINDOWS
  ? 'APPDATA COMSPEC HOMEDRIVE HOMEPATH LOCALAPPDATA PATH PATHEXT PROCESSOR_ARCHITECTURE PROGRAMFILES SYSTEMDRIVE SYSTEMROOT TEMP TMP USERNAME USERPROFILE'
  : 'HOME LANG LC_ALL LOGNAME PATH SHELL TERM TMPDIR TZ USER';
/** What programs need in order to reach the network from behind a proxy, or with a private certificate authority. */
const NETWORK =
  'ALL_PROXY HTTP_PROXY HTTPS_PROXY NO_PROXY all_proxy http_proxy https_proxy no_proxy NODE_USE_ENV_PROXY ' +
  'CURL_CA_BUNDLE NODE_EXTRA_CA_CERTS NODE_USE_SYSTEM_CA REQUESTS_CA_BUNDLE SSL_CERT_DIR SSL_CERT_FILE';

const STDERR_LINE_BYTES = 16 * 1024;
const STDERR_TAIL = 1000;
/** How long to wait for remaining output after an exit. A grandchild can keep the pipes open indefinitely. */
const TRAILING_MS = 200;

/**
 * A target for `mcpClient` that runs a server as a child process. The child starts when the client first needs it, and
 * ends, with all that it has started, when the client closes or this process exits.
 */
export function spawnServer(options: SpawnServerOptions): ServerChannel {
  checkOptions('spawnServer', options, RULES, ['command']);
  // A server may hold a lock or a port, so its replacement waits until it has gone.
  let gone: Promise<unknown> = Promise.resolve();
  return {
    open(listener) {
      const end = (error: Error): void => {
        gone = channel.close();
        listener.end(error);
      };
      const channel = open(options, { ...listener, end }, gone);
      return channel;
    },
  };
}

function open(options: SpawnServerOptions, listener: ChannelListener, previous: Promise<unknown>): OpenChannel {
  const { command, cwd } = options;
  // Node would give the same ENOENT as for a program that is missing.
  if (cwd !== undefined && !existsSync(`${cwd}/.`)) throw new Error(`there is no folder ${quote(cwd)}.`);
  let pipes: Pipes | undefined;
  let unsent = '';
  let closed: Promise<void> | undefined;
  const started = previous
    .then(() => spawnChild(options))
    .then((child) => (pipes = attach(child, options, listener)).write(unsent))
    .catch((error) => listener.end(new Error(`${quote(command)} could not be started: ${messageOf(error)}`)));
  return {
    send(message) {
      const line = `${stringifyJson(message)}\n`;
      if (pipes) pipes.write(line);
      else unsent += line;
    },
    close: () => (closed ??= started.then(() => pipes?.close())),
  };
}

async function spawnChild({ command, args = [], env, cwd }: SpawnServerOptions): Promise<ChildProcess> {
  // Programs differ in which spelling of a proxy variable they prefer, so one in `env` replaces both.
  const given = Object.keys(env ?? {}).map((name) => name.toUpperCase());
  const network = NETWORK.split(' ').filter((name) => !given.includes(name.toUpperCase()));
  const inherited = Object.fromEntries([...INHERITED.split(' '), ...network].map((name) => [name, process.env[name]]));
  // With `detached` it leads a process group of its own, which can be ended as a whole.
  const options = { cwd, env: { ...inherited, ...env }, detached: !WINDOWS, windowsHide: true };
  // Only Windows needs cross-spawn, for `.cmd` files such as npx. Loading it throws in an ES module bundle with no `require`.
  return WINDOWS ? (await import('cross-spawn')).default(command, args, options) : spawn(command, args, options);
}

interface Pipes {
  write(lines: string): void;
  close(): Promise<void>;
}

/** Passes a child's messages, and its end, to the listener. */
function attach(child: ChildProcess, options: SpawnServerOptions, listener: ChannelListener): Pipes {
  const { command, onStderr, graceMs = 2000 } = options;
  const { messageBytes } = listener;
  const group = processGroup(child, graceMs);

  let tail = '';
  const end = (what: string): void => {
    const excerpt = tail && ` The end of its stderr: ${JSON.stringify(tail.trim())}`;
    listener.end(new Error(`${quote(command)} ${what}.${excerpt}`));
  };
  const output = lineReader(
    messageBytes,
    (line) => receiveText(listener, line, quote(command)),
    (ends) => listener.tooLarge(ends),
  );
  const onErrorLine = (line: string): void => {
    tail = `${tail}${line}\n`.slice(-STDERR_TAIL);
    try {
      onStderr?.(line);
    } catch (error) {
      listener.skip(new Error('onStderr threw.', { cause: error }));
    }
  };
  const errors = lineReader(STDERR_LINE_BYTES, onErrorLine, () =>
    onErrorLine(`(a line of more than ${STDERR_LINE_BYTES} bytes)`),
  );

  let trailing: NodeJS.Timeout | undefined;
  const exited = (): void => {
    clearTimeout(trailing);
    errors.end();
    const { exitCode, signalCode } = child;
    end(
      signalCode ? `was ended by ${signalCode}` : exitCode === null ? 'closed a pipe' : `exited with code ${exitCode}`,
    );
  };
  const exitSoon = (): void => {
    // After a blocked event loop, timers run before pending output and the exit code are read.
    trailing ??= setTimeout(() => setImmediate(exited), TRAILING_MS);
  };
  child.on('exit', exitSoon).on('close', exited);
  child.on('error', (error) => end(`could not be started: ${whyNotStarted(command, error)}`));
  const { stdin, stdout, stderr } = child;
  stdout?.on('data', (chunk: Buffer) => output.push(chunk));
  stdout?.on('end', () => {
    output.end();
    exitSoon();
  });
  stderr?.on('data', (chunk: Buffer) => errors.push(chunk));
  for (const pipe of [stdin, stdout, stderr]) pipe?.on('error', exitSoon);

  return {
    write(lines) {
      if (!stdin?.writable) return;
      if (stdin.writableLength > messageBytes) {
        throw new Error(`${quote(command)} has left more than ${messageBytes} bytes of its input unread.`);
      }
      // The messages of one turn of the event loop go in one write.
      if (!stdin.writableCorked) {
        stdin.cork();
        process.nextTick(() => stdin.uncork());
      }
      stdin.write(lines);
    },
    async close() {
      await group.end();
      clearTimeout(trailing);
      for (const pipe of [stdin, stdout, stderr]) pipe?.destroy();
    },
  };
}

function whyNotStarted(command: string, { code, message }: NodeJS.ErrnoException): string {
  if (code === 'EACCES') return 'it may not be run (EACCES). For a script, make its interpreter the command';
  if (code !== 'ENOENT') return message;
  const fix = /\s/.test(command)
    ? 'A command runs without a shell, so its arguments go in args'
    : 'Check the PATH, or give its full path';
  return `there is no such program (ENOENT). ${fix}`;
}
