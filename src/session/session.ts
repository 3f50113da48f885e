import { Observable } from 'rxjs';
import type { HostInfo, McpCall, PeerSession, ResourceUpdates } from '../definitions/call.js';
import type { Eventually } from '../protocol/eventually.js';
import type { LoggingLevel } from '../protocol/logging.js';
import type { Answer, RequestId, ServerMessage, ServerQuestion } from '../protocol/messages.js';
import { Registry } from '../protocol/registry.js';
import { costOf, type MemoryBudget, Reservation } from './budget.js';
import type { Handshake } from './checks/revision.js';
import type { CloseReason } from './events.js';
import type { EventId } from './streams/event-id.js';
import type { Stream } from './streams/stream.js';

/** What `initialize` negotiated. */
export interface SessionRecord extends Handshake {
  readonly id: string;
  /** The prefix of its event ids, which identifies an id from another session. It is not secret. */
  readonly tag: string;
  /** Changes at most once, when an anonymous session is adopted. */
  subject?: string;
}

export type Cleanup = () => Promise<void>;

/** Who sent a GET. */
export interface GetSender extends HostInfo {
  request(this: void): Request;
}

/** Something that holds memory, and can be aborted to free it. */
export interface Evictable {
  /** What it counts for against `limits.heldBytes`. */
  readonly bytes: number;
  /** Whether a client is connected and waiting for it. */
  readonly connected?: boolean;
  readonly session?: Session;
  /** The subject, or else the session's id. Callers with neither count as one. */
  readonly caller: string | undefined;
  abort(message: string): void;
}

/** The calls of one message or batch, as their session sees them. */
export interface RunningGroup extends Evictable {
  readonly calls: readonly McpCall[];
  readonly runningCalls: McpCall[];
  readonly stream?: Stream;
  cancel(call: McpCall): void;
}

/** What a session needs from its transport. */
export interface SessionOwner {
  readonly budget: MemoryBudget;
  /** Runs cleanups and empties their set. It never rejects, and closing waits for it. */
  cleanUp(cleanups: Set<Cleanup>): Promise<void>;
}

/**
 * One client's session in this process: its running calls, their open questions and its cleanups. Each store extends it
 * with the part that all processes share: the subscriptions, the streams and the TTL.
 */
export abstract class Session implements PeerSession {
  logLevel: LoggingLevel = 'debug';
  /** Whether its `initialize` is still running, so that nobody has been told of it. */
  opening = false;
  ended = false;
  /** The groups whose responses are not yet written, and their number of calls. An idle session has no registry. */
  groups: Registry<RunningGroup> | undefined;
  calls = 0;
  // With `declare`, a field takes no memory until it is set.
  declare cleanups?: Set<Cleanup>;
  /** The resolver of each open question, by its id. */
  declare questions?: Map<unknown, (answer: Answer) => void>;
  private readonly reservation: Reservation;

  constructor(
    readonly record: SessionRecord,
    private readonly owner: SessionOwner,
  ) {
    this.reservation = new Reservation(owner.budget);
    this.reservation.grow(costOf(record.client));
  }

  abstract subscribe(uri: string, updates: ResourceUpdates): Eventually<boolean>;
  abstract unsubscribe(isTarget: Parameters<PeerSession['unsubscribe']>[0]): Eventually<void>;
  /** Sends on the session's GET stream, which carries the messages that belong to no call. */
  abstract send(message: ServerMessage, json?: string): void;
  /** A name that is unique in the session. */
  abstract nextName(): string;
  /** The stream that answers these requests. */
  abstract openStream(requestIds: readonly RequestId[]): Stream;
  /** The session's GET stream, for a new connection that replaces any other. */
  abstract listen(sender: GetSender): Eventually<Stream>;
  /** The stream that `id` is from, connected just after it. It is `undefined` if its client has nothing to wait for. */
  abstract resume(id: EventId, sender: GetSender): Eventually<Stream | undefined>;
  /** Routes the client's answer to the process that asked the question. */
  abstract answer(answer: Answer): Eventually<void>;
  /** Routes the client's cancellation to the process that runs the call. */
  abstract cancel(requestId: RequestId): Eventually<void>;
  /** Starts the TTL again. */
  abstract renew(): void;
  /** Ends it in every process. Without a reason, it never opened, and no event is emitted. */
  abstract end(reason?: CloseReason): Eventually<void>;
  /** Is called when a request that found the session no longer uses it. */
  release?(): void;
  /** Is called when its calls or cleanups change, with whether a call is `starting`. */
  protected changed?(starting: boolean): void;
  protected questionClosed?(id: string): void;

  /** Whether a call has a live connection, which pauses the TTL. */
  get connected(): boolean {
    return [...(this.groups ?? [])].some(({ connected }) => connected);
  }

  setLogLevel(level: LoggingLevel): Eventually<void> {
    this.logLevel = level;
  }

  /** A live client's answer is a request, and so renews the session. */
  ping(): void {
    this.send({ jsonrpc: '2.0', id: `ping-${this.nextName()}`, method: 'ping' });
  }

  nextQuestionId(): string {
    return `q${this.nextName()}`;
  }

  answerTo({ id }: ServerQuestion): Observable<Answer> {
    return new Observable((subscriber) => {
      // Through a promise, so that the call goes on in its own async context, and not in that of the answer.
      void new Promise<Answer>((resolve) => (this.questions ??= new Map()).set(id, resolve)).then((answer) => {
        subscriber.next(answer);
        subscriber.complete();
      });
      return () => {
        this.questions?.delete(id);
        if (this.questions?.size === 0) this.questions = undefined;
        this.questionClosed?.(id);
      };
    });
  }

  /** Gives an answer to its question, if that was asked in this process. */
  resolveQuestion(answer: Answer): void {
    this.questions?.get(answer.id)?.(answer);
  }

  defer(cleanup: Cleanup): () => void {
    const cleanups = (this.cleanups ??= new Set()).add(cleanup);
    if (this.ended) void this.owner.cleanUp(cleanups);
    else this.changed?.(false);
    return () => {
      if (cleanups.delete(cleanup)) this.changed?.(false);
    };
  }

  /** Counts a group's calls, until the returned function is called. */
  enter(group: RunningGroup): () => void {
    const remove = (this.groups ??= new Registry()).add(group);
    this.calls += group.calls.length;
    this.changed?.(true);
    return () => {
      remove();
      if ((this.calls -= group.calls.length) === 0) this.groups = undefined;
      this.changed?.(false);
    };
  }

  /** Ends its calls in this process with an error, and runs its cleanups. Once it has ended, this frees its memory too. */
  protected abort(message: string): Eventually<void> {
    for (const group of this.groups ?? []) group.abort(message);
    if (this.ended) this.reservation.resize(0);
    return this.cleanups && this.owner.cleanUp(this.cleanups);
  }
}

/** If two running calls have the request id, neither is cancelled: the client may still want one of them. */
export function cancelOne(groups: Iterable<RunningGroup> = [], requestId: unknown): void {
  const matches = [...groups].flatMap((group) =>
    group.runningCalls.filter(({ id }) => id === requestId).map((call) => () => group.cancel(call)),
  );
  if (matches.length === 1) matches[0]!();
}
