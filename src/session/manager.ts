import { filter, interval, merge, Subject } from 'rxjs';
import type { Announcement, AuthInfo, McpCall } from '../definitions/call.js';
import { andThen, type Eventually } from '../protocol/eventually.js';
import { isSubscription } from '../protocol/messages.js';
import { Registry } from '../protocol/registry.js';
import { DEFINITION_METHODS, revisionOf } from '../protocol/revisions.js';
import { within } from '../protocol/time.js';
import type { McpServer } from '../server/server.js';
import { costOf, MemoryBudget, SMALL_BYTES } from './budget.js';
import { Refusal, unknownSession } from './checks/refusal.js';
import type { Handshake } from './checks/revision.js';
import { ABORTED } from './events.js';
import { MemoryStore } from './memory-store.js';
import type { Cleanup, Evictable, RunningGroup, Session } from './session.js';
import { SlowReaders } from './slow-readers.js';
import type { SessionSettings, Store, StoreContext } from './store.js';
import { ResumeLimit } from './streams/resume-limit.js';
import { Streams } from './streams/streams.js';
import { Unattended } from './unattended.js';

/** During shutdown, a disconnected client has this long to resume its stream and collect its response. */
const RESUME_WAIT_MS = 5000;
const DRAIN_CHECK_MS = 20;
/** How long closing waits for the `defer` cleanups of the calls that it has aborted. */
const ABORTED_CLEANUP_MS = 1000;
/** How long closing waits for a session's cleanup that hangs. */
const CLEANUP_MS = 30_000;

/** Owns one transport's sessions and calls: it admits them against the limits, and shuts them down. */
export class SessionManager<Settings extends SessionSettings = SessionSettings> implements StoreContext {
  readonly budget: MemoryBudget;
  readonly resumeLimit: ResumeLimit;
  readonly store: Store;
  readonly remoteAnnouncements$ = new Subject<Announcement>();
  /** Emits when `close()` begins. */
  readonly closing$ = new Subject<void>();
  /** The calls that have no session, and their streams. */
  readonly sessionless = new Registry<RunningGroup>();
  readonly streams: Streams;
  readonly unattended = new Unattended();
  readonly slowReaders = new SlowReaders();
  readonly cleanups = new Set<Cleanup>();
  /** Above 0, new calls are refused. */
  closing = 0;
  /** A graceful shutdown waits for all of these but `listen`. A `reply` is one that is being written. */
  private readonly counts = { call: 0, listen: 0, reply: 0, task: 0, cleanup: 0 };
  /** How many calls of `close()` are in their grace period. */
  private draining = 0;
  private readonly idle$ = new Subject<void>();
  private readonly cleaning = new Set<Promise<unknown>>();

  constructor(
    readonly server: McpServer,
    readonly settings: Settings,
    readonly events: StoreContext['events'],
    openStore = (context: StoreContext): Store => new MemoryStore(context),
  ) {
    this.resumeLimit = new ResumeLimit(settings.limits, events);
    this.budget = new MemoryBudget(
      settings.limits.heldBytes,
      () => this.slowReaders.evictStalled() || this.unattended.evict(({ bytes }) => bytes > SMALL_BYTES),
    );
    this.streams = new Streams(this.resumeLimit);
    this.store = openStore(this);
  }

  /** Opens a session for an `initialize`. It stays `opening` until that has a result. */
  open({ protocolVersion, client }: Handshake, auth: AuthInfo | undefined): Eventually<Session> {
    this.checkOpen();
    this.budget.check(costOf(client));
    const { sessionId = () => crypto.randomUUID(), maxSessions } = this.settings;
    const tag = Math.floor(Math.random() * 36 ** 5).toString(36);
    const record = { id: sessionId(), tag, protocolVersion, client, subject: auth?.subject };
    const usable = typeof record.id === 'string' && /^[!-~]+$/.test(record.id);
    return andThen(usable ? this.store.open(record) : undefined, (session) => {
      if (typeof session === 'object') return Object.assign(session, { opening: true });
      if (session === 'full') throw full('max-sessions', `${maxSessions} sessions open (maxSessions)`);
      // The message never has the id, which may belong to another client.
      const gave = session === 'taken' ? 'an id that is in use' : 'no string of visible ASCII characters';
      const message = `The server's sessionId() gave ${gave}. It must give a new, random one each time.`;
      const refusal = new Refusal(500, 'session-id', message);
      this.server.report(refusal);
      throw refusal;
    });
  }

  checkOpen(): void {
    if (this.closing) throw new Refusal(503, 'closing', 'The server is shutting down. Try again shortly.');
  }

  /**
   * Refuses a group's calls, or counts them against the limits until the returned function is called. Nothing may be
   * awaited between this and their start.
   */
  admit(group: RunningGroup): () => void {
    const { limits, maxSessions } = this.settings;
    const { counts } = this;
    const { session, calls } = group;
    const kind = kindOf(group);
    if (!(this.draining && calls.every(continuesCall))) this.checkOpen();
    if (session?.ended) throw unknownSession();
    if (kind === 'listen' && counts.listen >= maxSessions) {
      throw full('max-listens', `${maxSessions} subscriptions/listen requests open (maxSessions)`);
    }
    while (session && session.calls + calls.length > limits.sessionCalls) {
      if (this.unattended.evict((other) => other.session === session)) continue;
      const message = `A session may have ${limits.sessionCalls} calls under way (limits.sessionCalls).`;
      throw new Refusal(429, 'session-calls', `${message} Wait for some to end.`);
    }
    // A follow-up request gets twice the limit, because the parked call that it continues is still counted.
    while (kind === 'call' && counts.call + calls.length > limits.totalCalls * (calls.every(continuesCall) ? 2 : 1)) {
      if (!this.unattended.evict())
        throw full('total-calls', `${limits.totalCalls} calls under way (limits.totalCalls)`);
    }
    counts[kind] += calls.length;
    const remove = session ? session.enter(group) : this.sessionless.add(group);
    return () => {
      remove();
      this.unattended.delete(group);
      this.uncount(kind, calls.length);
    };
  }

  /** Counts a parked call, until the returned function is called. */
  park(call: Evictable): () => void {
    const done = this.pending('call');
    this.unattended.add(call);
    return () => {
      this.unattended.delete(call);
      done();
    };
  }

  /** Makes a graceful shutdown wait until the returned function is called. */
  pending(kind: keyof SessionManager['counts']): () => void {
    this.counts[kind]++;
    return () => this.uncount(kind, 1);
  }

  private uncount(kind: keyof SessionManager['counts'], amount: number): void {
    this.counts[kind] -= amount;
    if (this.closing) this.idle$.next();
  }

  async cleanUp(cleanups: Set<Cleanup>): Promise<void> {
    const all = [...cleanups].reverse();
    cleanups.clear();
    if (all.length === 0) return;
    const done = Promise.all(all.map((run) => Promise.resolve().then(run).catch(this.server.report)));
    const cleaned: Promise<unknown> = within(CLEANUP_MS, done).then(() => this.cleaning.delete(cleaned));
    this.cleaning.add(cleaned);
    await cleaned;
  }

  /** Waits up to `graceMs` for calls and replies, aborts the rest, and runs the cleanups. It stays usable. */
  async close(graceMs: number): Promise<void> {
    const { counts } = this;
    const idle = (): boolean =>
      counts.call + counts.reply + counts.task + counts.cleanup === 0 &&
      ![...this.resumeLimit.holders].some((streams) => streams.holdsResponse(Date.now() - RESUME_WAIT_MS));
    this.closing++;
    try {
      this.closing$.next();
      if (graceMs > 0 && !idle()) {
        this.draining++;
        await within(graceMs, merge(this.idle$, interval(DRAIN_CHECK_MS)).pipe(filter(idle)));
        this.draining--;
      }
      for (const group of [...this.sessionless]) group.abort(ABORTED.closed);
      this.unattended.abortAll(ABORTED.closed);
      this.streams.close();
      await this.store.close();
      const cleaned$ = this.idle$.pipe(filter(() => counts.cleanup === 0));
      if (graceMs > 0 && counts.cleanup > 0) await within(ABORTED_CLEANUP_MS, cleaned$);
      await Promise.all([this.cleanUp(this.cleanups), ...this.cleaning]);
    } finally {
      this.closing--;
    }
  }
}

export function checkServer(server: McpServer): void {
  if (typeof (server as Partial<McpServer> | undefined)?.receive === 'function') return;
  throw new TypeError('Expected an McpServer. Make one with new McpServer({ tools }).');
}

/** A `subscriptions/listen` or an `events/stream` without a session never ends by itself, so it has its own limit. */
function kindOf({ calls: [first] }: RunningGroup): 'call' | 'listen' {
  return isSubscription(first!.method) && !revisionOf(first!.protocolVersion).sessions ? 'listen' : 'call';
}

function full(reason: string, what: string): Refusal {
  return new Refusal(503, reason, `The server has ${what}. Try again shortly.`);
}

/** In 2026-07-28 these requests carry a call's answers or fetch its result, so a graceful shutdown still accepts them. */
function continuesCall({ protocolVersion, method, params }: McpCall): boolean {
  if (revisionOf(protocolVersion).sessions) return false;
  return method.startsWith('tasks/') || (DEFINITION_METHODS.has(method) && typeof params.requestState === 'string');
}
