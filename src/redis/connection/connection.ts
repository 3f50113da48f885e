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
/** Failures of one kind that come within this time of each other are reported once. */
const SERIES_GAP_MS = 60_000;
const OUTAGE = 'outage';
const CLOSED = 'The connection is closed.';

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

/** The clients of one connection attempt. Its first failure aborts `sockets`, with that failure as the reason. */
interface Attempt {
  readonly clients: Clients;
  readonly sockets: AbortController;
  readonly ready: Promise<void>;
  connectedAt?: number;
  replies: number;
}

/** Commands to the primary, and one subscription. The sockets open on demand, and close together on a failure. */
export class Connection {
  private attempt?: Attempt;
  private closed = true;
  /** When each kind of failure last occurred. */
  private readonly failedAt = new Map<string, number>();
  private settings?: Promise<object>;

  constructor(
    private readonly address: Address,
    private readonly store: StoreInfo,
    private readonly events?: ConnectionEvents,
  ) {}

  /** How long Redis has been reachable without interruption. */
  get upMs(): number {
    return Date.now() - (this.attempt?.connectedAt ?? Infinity);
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
    const evaluate = (attempt: Attempt): Promise<unknown> => {
      const send = (...head: string[]): Promise<unknown> =>
        attempt.clients.send([...head, ...rest]).finally(() => attempt.replies++);
      return send('EVALSHA', sha)
        .catch(onReply(/^NOSCRIPT/, () => send('EVAL', source)))
        .catch(
          onReply(FOREIGN, ({ message }) => Promise.reject(prefixTaken(this.address, message.replace(FOREIGN, '')))),
        );
    };
    const once = (): Promise<unknown> => this.use(evaluate, housekeeping, true);
    // The refused command changed nothing, and the address may lead to the new primary by now.
    return once().catch(onReply(WRONG_SOCKET, once)) as Promise<Result>;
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
    this.disconnect(new Error(CLOSED));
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

  /** Runs work with the timeout. If the work is `queued` behind other commands, each reply to those restarts it. */
  private async use(
    work: (attempt: Attempt) => Promise<unknown>,
    housekeeping: boolean,
    queued: boolean,
  ): Promise<unknown> {
    if (this.closed) throw new Error(CLOSED);
    const attempt = (this.attempt ??= this.connect());
    let timer: NodeJS.Timeout | undefined;
    try {
      const reply = await new Promise((resolve, reject) => {
        let [ticks, replies] = [0, attempt.replies];
        timer = setInterval(() => {
          if (queued && replies !== attempt.replies) [ticks, replies] = [0, attempt.replies];
          else if (++ticks === TICKS) reject(new Error(`no reply in ${TIMEOUT_MS} ms`));
        }, TIMEOUT_MS / TICKS);
        if (housekeeping) timer.unref();
        attempt.ready.then(() => work(attempt)).then(resolve, reject);
      });
      this.failedAt.delete(OUTAGE);
      return reply;
    } catch (error) {
      const refused = error instanceof redis.ErrorReply || error instanceof SetupError;
      // Most refusals, such as OOM, leave the connection usable.
      if (refused && attempt.connectedAt && !isReply(error, WRONG_SOCKET)) this.report(error);
      else this.fail(attempt, error);
      // Commands that a disconnection cut off get its cause. They may have run, so they must not look safe to resend.
      const cause: unknown = attempt.sockets.signal.reason;
      throw refused || isReply(cause, WRONG_SOCKET) ? error : cause;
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
      attempt.connectedAt = Date.now();
      this.events?.connected();
    });
    const attempt: Attempt = { clients, sockets, ready, replies: 0 };
    return attempt;
  }

  private disconnect(cause: unknown): void {
    const { attempt } = this;
    this.attempt = undefined;
    attempt?.clients.destroy();
    attempt?.sockets.abort(cause);
  }

  private fail(attempt: Attempt, cause: unknown): void {
    if (this.attempt !== attempt) return;
    this.disconnect(cause);
    this.report(cause);
  }

  /** Reports each kind of failure once, until it has not occurred for `SERIES_GAP_MS`. A success resets only `OUTAGE`. */
  private report(cause: unknown): void {
    const kind = cause instanceof SetupError ? cause.message : cause instanceof redis.ErrorReply ? 'reply' : OUTAGE;
    const isNew = Date.now() - (this.failedAt.get(kind) ?? 0) > SERIES_GAP_MS;
    this.failedAt.set(kind, Date.now());
    if (isNew) this.events?.failed(this.errorFor(cause));
  }
}

function isReply(error: unknown, pattern: RegExp): error is Error {
  return error instanceof redis.ErrorReply && pattern.test(error.message);
}

/** For `catch`: handles the error replies that match, and rethrows any other error. */
function onReply(pattern: RegExp, handle: (reply: Error) => Promise<unknown>) {
  return (error: unknown): Promise<unknown> => {
    if (isReply(error, pattern)) return handle(error);
    throw error;
  };
}
