import {
  concat,
  defer,
  EMPTY,
  filter,
  first,
  merge,
  noop,
  Observable,
  of,
  repeat,
  type Subscriber,
  Subscription,
  takeUntil,
  timer,
} from 'rxjs';
import type { Announcement, HostInfo, McpCall, Peer, Retention } from '../definitions/call.js';
import { INTERNAL_ERROR, ToolError } from '../protocol/errors.js';
import type { Fields } from '../protocol/json.js';
import { type ClientRequest, errorResponse, isResponse, nameOf } from '../protocol/messages.js';
import { type Revision, revisionOf } from '../protocol/revisions.js';
import { alarm } from '../protocol/time.js';
import { COST, costOf, type Reservation, SMALL_BYTES } from './budget.js';
import { expiryOf } from './checks/auth-info.js';
import type { Incoming } from './checks/messages.js';
import type { Handshake } from './checks/revision.js';
import type { SessionManager } from './manager.js';
import type { RunningGroup, Session } from './session.js';
import { type Encoded, encoded } from './streams/stream-event.js';

/** Who sent a message or batch. */
export interface Sender extends HostInfo {
  session?: Session;
  /** Covers the parsed message. */
  readonly reservation: Reservation;
}

/**
 * The calls of one message or batch, from their admission until their responses are written. It is their `peer`, so it
 * also accounts for what they leave running after that. Each transport extends it.
 */
export abstract class CallGroup implements Peer, RunningGroup {
  readonly calls: readonly McpCall[];
  readonly batch: boolean;
  readonly session: Session | undefined;
  readonly caller: string | undefined;
  readonly revision: Revision;
  readonly versions: readonly string[];
  readonly maxSubscriptions: number;
  readonly ephemeral: boolean;
  /** The bytes that are queued for its client. */
  protected abstract readonly unreadBytes: number;
  private readonly reservation: Reservation;
  private readonly uncount: () => void;
  /** The subscriber of each call. Completing one unsubscribes from its call, which cancels it. */
  private readonly subscribers: Subscriber<Encoded>[] = [];

  /** Admits the calls, or throws a `Refusal`. */
  constructor(
    protected readonly manager: SessionManager,
    { requests, batch }: Incoming,
    { protocolVersion, client }: Handshake,
    { session, auth, locals, reservation }: Sender,
  ) {
    this.batch = batch;
    this.session = session;
    this.caller = auth?.subject ?? session?.record.id;
    this.reservation = reservation;
    this.revision = revisionOf(protocolVersion);
    this.versions = manager.settings.protocolVersions;
    this.maxSubscriptions = manager.settings.limits.subscriptions;
    this.ephemeral = manager.settings.persistent === false;
    this.calls = requests.map(({ id, method, params }) => ({
      id,
      method,
      params,
      name: nameOf(method, params),
      protocolVersion,
      sessionId: session?.record.id,
      client,
      auth,
      locals: { ...locals } as McpCall['locals'], // eslint-disable-line @typescript-eslint/no-unnecessary-type-assertion -- Users augment `Locals`.
      peer: this,
    }));
    reservation.grow(requests.reduce((sum, request) => sum + fixedCost(request, this.maxSubscriptions), 0));
    this.uncount = manager.admit(this);
    reservation.retain();
  }

  get runningCalls(): McpCall[] {
    return this.calls.filter((_call, index) => this.subscribers[index]?.closed === false);
  }

  get bytes(): number {
    return this.reservation.bytes;
  }

  /** Stops counting the calls against the limits, and releases their reservation. */
  leave(): void {
    this.uncount();
    this.reservation.release();
  }

  /** The calls' messages. Subscribing runs them. Each ends with its response, or when it is cancelled or aborted. */
  run(route?: (messages$: Observable<Encoded>, call: McpCall) => Observable<Encoded>): Observable<Encoded> {
    const streams = this.calls.map((call, index) => {
      const messages$ = new Observable<Encoded>((subscriber) => {
        this.subscribers[index] = subscriber;
        this.manager.server.handle(call, encoded).subscribe(subscriber);
      });
      return route ? route(messages$, call) : messages$;
    });
    return this.batch ? merge(...streams) : streams[0]!;
  }

  /** Ends a call that the client no longer wants. It gets no response. */
  cancel(call: McpCall): void {
    this.subscribers[this.calls.indexOf(call)]?.complete();
  }

  /** Ends each running call with an error response. */
  abort(message: string): void {
    this.subscribers.forEach((subscriber, index) => {
      subscriber.next(encoded(errorResponse(this.calls[index]!.id, INTERNAL_ERROR, message)));
      subscriber.complete();
    });
  }

  /** Replaces a batch's responses with one message, whose text is the array of them all. */
  joinResponses(source: Observable<Encoded>): Observable<Encoded> {
    if (!this.batch) return source;
    const responses: Encoded[] = [];
    const gather = (response: Encoded): false => {
      responses.push(responses.length > 0 ? this.fitResponse(response, 0) : response);
      this.reservation.resize(this.bytes + responses.at(-1)!.json.length);
      return false;
    };
    const joined$ = defer(() =>
      responses[0] ? of(encoded(responses[0].message, `[${responses.map(({ json }) => json).join()}]`)) : EMPTY,
    );
    return concat(source.pipe(filter((event) => !isResponse(event.message) || gather(event))), joined$);
  }

  /** A response that has to queue behind `queuedBytes`, or an error in its place if it would exceed the budget. */
  fitResponse(response: Encoded, queuedBytes: number): Encoded {
    const { length } = response.json;
    if (length <= SMALL_BYTES || this.manager.budget.makeRoom(queuedBytes + length)) return response;
    const text = 'The call ended, but too much was waiting to be sent to hold its result too (limits.heldBytes).';
    return encoded(errorResponse(response.message.id!, INTERNAL_ERROR, text));
  }

  // The methods of `Peer` follow.

  answered(result: Fields): void {
    const bytes = costOf(result);
    // The message that carried the answer may still be counted, so only a budget that is already full refuses it.
    if (bytes > SMALL_BYTES && !this.manager.budget.makeRoom(0)) throw noRoomFor('the answer');
    this.reservation.resize(this.bytes + bytes);
  }

  announcements(call: McpCall): Observable<Announcement> {
    return this.manager.remoteAnnouncements$.pipe(takeUntil(merge(this.manager.closing$, expiryOf(call.auth))));
  }

  backPressure(): Observable<unknown> | undefined {
    // A quarter of the limit leaves room for one more large message.
    const hasRoom = (): boolean => this.unreadBytes <= Math.min(this.manager.settings.limits.unreadBytes / 4, 2 ** 18);
    if (hasRoom()) return undefined;
    // A channel's queue has no drain event for each writer, so this polls with exponential backoff.
    const delay = (checks: number): Observable<unknown> => timer(Math.min(2 ** (checks - 1), 500));
    return defer(() => of(hasRoom())).pipe(repeat({ delay }), first(Boolean));
  }

  retain(reason: Retention, cancel: () => void = noop): () => void {
    const { manager, reservation } = this;
    if (reason === 'cancelled' && this.bytes <= SMALL_BYTES) return noop;
    const cost = reason === 'task' || reason === 'parked' ? COST[reason] : 0;
    // A parked call is in memory already, so it is never refused. Older ones are evicted for it.
    if (cost > 0 && !manager.budget.makeRoom(cost) && reason === 'task') throw noRoomFor('another task');
    reservation.retain();
    reservation.resize(this.bytes + cost);
    const held = new Subscription(() => {
      reservation.resize(this.bytes - cost);
      reservation.release();
    });
    const release = (): void => held.unsubscribe();
    if (reason === 'parked') {
      const abort = (): void => {
        cancel();
        // The cancelled function returns a microtask later. Counting its memory until then would evict other calls too.
        reservation.resize(0);
      };
      held.add(manager.park({ bytes: this.bytes, caller: this.caller, abort }));
    }
    if (reason === 'task' || reason === 'cleanup') held.add(manager.pending(reason));
    // A cancelled function that never returns may have been garbage-collected, so it counts for a limited time.
    if (reason === 'cancelled') held.add(alarm(manager.settings.limits.resumeMs, release));
    return release;
  }

  defer(cleanup: () => Promise<void>): () => void {
    const cleanups = this.manager.cleanups.add(cleanup);
    return () => void cleanups.delete(cleanup);
  }

  /** Keeps the group out of a logged call, which would otherwise include every other client's session. */
  toJSON(): undefined {
    return undefined;
  }
}

/** A request that names too many resources is refused by its method, so none is charged. */
function fixedCost({ method, params }: ClientRequest, maxSubscriptions: number): number {
  const uris = (params.notifications as Fields | undefined)?.resourceSubscriptions;
  const count = Array.isArray(uris) && uris.length <= maxSubscriptions ? uris.length : 0;
  return COST.call + COST.subscription * (method === 'resources/subscribe' ? 1 : count);
}

function noRoomFor(what: string): ToolError {
  return new ToolError(`The server has no room for ${what} (limits.heldBytes).`, { reason: 'queue-full' });
}
