import { setMaxListeners } from 'node:events';
import * as redis from 'redis';
import { reasonOf } from '../../common/errors.js';
import type { ServerIdentity } from '../../server/extension.js';
import { type Clients, clientsFor } from './clients.js';
import type { Address } from './options.js';
import { FOREIGN, type Lua, MARKER } from './script.js';
import { checkSetup, prefixTaken, SetupError } from './setup.js';

/** How long Redis may take to accept a connection, or stay silent while a command waits. */
const TIMEOUT_MS = 3000;
/** The timeout counts timer ticks, not elapsed time, so that a blocked event loop does not cause one. */
const TICKS = 12;
/** Error replies that come within this time of each other are reported once. */
const ERROR_REPLY_GAP_MS = 60_000;

/** Error replies that a new socket may not get: this one leads to a former primary, or its login has expired. */
const WRONG_SOCKET = /(^|[ -])(READONLY|MASTERDOWN|NOAUTH) /;

/** The store that uses a connection. */
export interface StoreInfo {
  /** Begins its errors, as in "The session store". */
  readonly label: string;
  /** Its pub/sub channel, which begins with the prefix. */
  readonly channel: string;
  /** Unknown only to a `check()` of a store that no server has opened. */
  readonly server?: ServerIdentity;
  /** Arguments that each of its scripts gets. */
  readonly settings?: object;
}

export interface ConnectionEvents {
  /** Called after each connection. Messages that were published before it were missed. */
  connected(): void;
  published(message: string): void;
  /** Called once for each outage. */
  failed(error: Error): void;
}

interface RunOptions {
  readonly texts?: readonly string[];
  /** No caller waits for the reply, so it does not keep the process alive. */
  readonly housekeeping?: boolean;
}

/** The clients of one connection attempt, until its first failure. */
interface Attempt {
  readonly clients: Clients;
  readonly sockets: AbortController;
  readonly ready: Promise<void>;
  replies: number;
  failure?: unknown;
}

/** Commands to the primary, and one subscription. The sockets open on demand, and close together on a failure. */
export class Connection {
  private attempt?: Attempt;
  private closed = true;
  private connectedAt = Infinity;
  /** The kind of failure that was last reported, until a command succeeds. */
  private reported?: string;
  private errorReplyAt = 0;
  private settings?: Promise<object>;

  constructor(
    private readonly address: Address,
    private readonly store: StoreInfo,
    private readonly events?: ConnectionEvents,
  ) {}

  /** How long Redis has been reachable without interruption. */
  get upMs(): number {
    return Date.now() - this.connectedAt;
  }

  /** Runs a script, which gets `args` in the table `a`, and `texts` from `ARGV[2]` on. */
  async run<Result>(
    { source, sha }: Lua,
    keys: readonly string[],
    args: object,
    { texts = [], housekeeping = false }: RunOptions = {},
  ): Promise<Result> {
    const json = JSON.stringify({ ...(await (this.settings ??= this.commonArgs())), ...args });
    const rest = [String(keys.length + 1), ...keys, this.address.prefix + MARKER, json, ...texts];
    return this.send(['EVALSHA', sha, ...rest], housekeeping).catch((error) => {
      if (isUnknownScript(error)) return this.send(['EVAL', source, ...rest], housekeeping);
      throw error;
    }) as Promise<Result>;
  }

  /** Detects a half-open subscriber socket, which otherwise looks like a quiet channel. */
  async checkSubscriber(): Promise<void> {
    await this.use(({ clients }) => clients.checkSubscriber(), true, false);
  }

  open(): void {
    this.closed = false;
  }

  /** Until `open`, every command fails, so that work that was already queued does not connect again. */
  close(): void {
    this.closed = true;
    this.disconnect();
  }

  errorFor(cause: unknown): Error {
    return new Error(`${this.store.label} at ${this.address.label} failed: ${reasonOf(cause)}`, { cause });
  }

  private async commonArgs(): Promise<object> {
    const { channel, server, settings } = this.store;
    const { cluster, prefixIsDefault } = this.address;
    return {
      ...settings,
      channel,
      // On a Cluster, SPUBLISH stays within the shard.
      publish: cluster ? 'SPUBLISH' : 'PUBLISH',
      server: server && { name: server.name, anyName: !prefixIsDefault, fingerprints: await server.fingerprints() },
    };
  }

  private send(command: string[], housekeeping: boolean): Promise<unknown> {
    const work = (attempt: Attempt): Promise<unknown> => attempt.clients.send(command).finally(() => attempt.replies++);
    return this.use(work, housekeeping, true).catch((error) => {
      // The refused command changed nothing, and the address may lead to the new primary by now.
      if (isWrongSocket(error)) return this.use(work, housekeeping, true);
      throw error;
    });
  }

  private disconnect(): void {
    const { attempt } = this;
    this.attempt = undefined;
    this.connectedAt = Infinity;
    attempt?.clients.destroy();
    attempt?.sockets.abort();
  }

  /** Runs work with the timeout. If the work is `queued` behind other commands, each reply to those restarts it. */
  private async use(
    work: (attempt: Attempt) => Promise<unknown>,
    housekeeping: boolean,
    queued: boolean,
  ): Promise<unknown> {
    if (this.closed) throw new Error('The connection is closed.');
    const attempt = (this.attempt ??= this.connect());
    let connected = false;
    let timer: NodeJS.Timeout | undefined;
    try {
      const reply = await new Promise((resolve, reject) => {
        let [ticks, replies] = [0, attempt.replies];
        timer = setInterval(() => {
          if (queued && replies !== attempt.replies) [ticks, replies] = [0, attempt.replies];
          else if (++ticks === TICKS) reject(new Error(`no reply in ${TIMEOUT_MS} ms`));
        }, TIMEOUT_MS / TICKS);
        if (housekeeping) timer.unref();
        attempt.ready
          .then(() => {
            connected = true;
            return work(attempt);
          })
          .then(resolve, reject);
      });
      this.reported = undefined;
      return reply;
    } catch (error) {
      if (error instanceof redis.ErrorReply && error.message.startsWith(FOREIGN)) {
        const taken = prefixTaken(this.address, error.message.slice(FOREIGN.length));
        this.report(taken);
        throw taken;
      }
      // Most error replies, such as OOM, leave the connection usable.
      const usable = connected && error instanceof redis.ErrorReply && !isWrongSocket(error);
      if (!usable) this.fail(attempt, error);
      else if (!isUnknownScript(error)) this.reportErrorReply(error);
      // Commands that a disconnection cut off get its cause. They may have run, so they must not look safe to resend.
      throw error instanceof redis.ErrorReply || isWrongSocket(attempt.failure) ? error : (attempt.failure ?? error);
    } finally {
      clearInterval(timer);
    }
  }

  private connect(): Attempt {
    const sockets = new AbortController();
    setMaxListeners(0, sockets.signal);
    const clients = clientsFor(this.address, {
      channel: this.store.channel,
      signal: sockets.signal,
      published: (message) => this.events?.published(message),
      lost: (cause) => this.fail(attempt, cause),
    });
    const ready = clients.connect().then(async () => {
      await checkSetup(clients, this.address);
      sockets.signal.throwIfAborted();
      this.connectedAt = Date.now();
      this.events?.connected();
    });
    const attempt: Attempt = { clients, sockets, ready, replies: 0 };
    return attempt;
  }

  private fail(attempt: Attempt, cause: unknown): void {
    if (this.attempt !== attempt) return;
    attempt.failure = cause;
    this.disconnect();
    if (isWrongSocket(cause)) this.reportErrorReply(cause);
    else this.report(cause);
  }

  /** Other commands may succeed between error replies, so only a gap in time ends a series of them. */
  private reportErrorReply(error: unknown): void {
    if (Date.now() - this.errorReplyAt > ERROR_REPLY_GAP_MS) this.report(error);
    this.errorReplyAt = Date.now();
  }

  private report(cause: unknown): void {
    const kind = cause instanceof SetupError ? cause.message : 'outage';
    if (this.reported === kind) return;
    this.reported = kind;
    this.events?.failed(this.errorFor(cause));
  }
}

function isUnknownScript(error: unknown): boolean {
  return error instanceof redis.ErrorReply && error.message.startsWith('NOSCRIPT');
}

function isWrongSocket(error: unknown): boolean {
  return error instanceof redis.ErrorReply && WRONG_SOCKET.test(error.message);
}
