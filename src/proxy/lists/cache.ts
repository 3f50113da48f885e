import { ConnectionError } from 'mcp-rx/client';
import {
  asyncScheduler,
  BehaviorSubject,
  catchError,
  concat,
  defer,
  filter,
  first,
  ignoreElements,
  map,
  merge,
  type Observable,
  of,
  race,
  Subject,
  tap,
} from 'rxjs';
import { backOffMs, coalesce } from '../../common/timing.js';
import type { Fields } from '../../protocol/json.js';
import { ACKNOWLEDGED } from '../../protocol/messages.js';
import { after, within } from '../../protocol/time.js';
import type { Reporter } from '../reporter.js';
import type { Credentials, Settings } from '../settings.js';
import { type List, listChanged, type ListKind } from './list.js';
import { type ListSource, readList } from './read.js';

/** A list as callers see it. */
export type ListView = Partial<Pick<ListCache, 'list' | 'hidden' | 'starting' | 'readWith'>>;

/** The outcome of a read. With `differs`, clients may have seen another list. */
export interface ListUpdate {
  readonly kind: ListKind;
  readonly differs?: boolean;
  /** Whether the upstream has said that the list changed. */
  readonly announced?: boolean;
}

/** What a cache needs of its upstream. */
export interface ListHost {
  readonly settings: Settings;
  readonly reporter: Reporter;
  readonly lists: { listOf(kind: ListKind, listings: Fields[]): List };
  /** Whether a start has outlasted `startMs`, and none has succeeded since. */
  late: boolean;
}

/** How long a request waits for a new connection while the upstream is `late`. */
const LATE_START_MS = 500;
/** How long a request waits for a list that has changed or expired. */
const CHANGE_MS = 1000;
/** The least time between two reads that no request waits for, however often an upstream announces changes. */
const PAUSE_MS = 50;
/** A list of this age is refreshed in the background when it is used, as not every upstream announces changes. */
const STALE_MS = 60_000;

const now = (): number => asyncScheduler.now();

/**
 * One list of one connection, as the upstream last gave it. Each invalidation increments its version. A request waits,
 * for a limited time, until a read has covered the version that was current when the request came.
 */
export class ListCache {
  /** While the upstream is down, its definitions are not listed. A call of one still gets an error that says why. */
  hidden = false;
  readWith?: Credentials;
  private version = 1;
  private waitUntil: number;
  /** The latest version that a read has covered, and the latest that a request waits for. */
  private readonly covered$ = new BehaviorSubject(0);
  private readonly awaited$ = new BehaviorSubject(0);
  private readonly reread$ = new Subject<void>();
  private announced = false;
  private failures = 0;
  private readAt = Infinity;
  private ttlMs = Infinity;

  /** A `list` from another connection applies until the first read. */
  constructor(
    readonly kind: ListKind,
    public list: List | undefined,
    private readonly host: ListHost,
    private readonly connection: ListSource,
  ) {
    this.waitUntil = now() + Math.min(host.settings.limits.startMs, host.late ? LATE_START_MS : Infinity);
  }

  /** Whether requests wait for the first read, so that no client has seen the list without it. */
  get starting(): boolean {
    return !this.list && this.covered$.value === 0 && now() < this.waitUntil;
  }

  /** Waits until the list is current, up to its time limit. Only a request that is `listing` it observes `ttlMs`. */
  async settled(listing: boolean): Promise<void> {
    const age = now() - this.readAt;
    const foreign = !!this.list && JSON.stringify(this.readWith) !== JSON.stringify(this.connection.credentials);
    if (listing && !this.hidden && (foreign || age >= this.ttlMs))
      this.invalidate(foreign ? this.host.settings.limits.startMs : CHANGE_MS);
    else if (age > STALE_MS) this.reread$.next();
    const { version, waitUntil, covered$ } = this;
    if (covered$.value >= version || now() >= waitUntil) return;
    this.awaited$.next(version);
    await within(waitUntil - now(), covered$.pipe(filter((covered) => covered >= version)));
    if (covered$.value === 0) this.host.late = true;
  }

  /** Has the list read again. Requests wait for that read for `waitMs`, unless the last one failed. */
  invalidate(waitMs: number): void {
    this.version++;
    if (this.failures === 0) this.waitUntil = Math.max(this.waitUntil, now() + waitMs);
    this.reread$.next();
  }

  /** Ends the wait of the requests for this version. */
  release(version = this.version): void {
    if (version === this.version) this.waitUntil = 0;
    this.covered$.next(Math.max(version, this.covered$.value));
  }

  hide(): ListUpdate {
    const { shown } = this;
    this.hidden = true;
    this.release();
    return { kind: this.kind, differs: !!shown };
  }

  /** Keeps the list current, one read at a time, and emits after each. It fails if the connection does. */
  follow(announcements$: Observable<string>): Observable<ListUpdate> {
    const due$ = announcements$.pipe(
      tap((method) => {
        if (method !== listChanged(this.kind)) return;
        this.announced = true;
        this.invalidate(CHANGE_MS);
      }),
      filter((method) => method === ACKNOWLEDGED),
    );
    return merge(this.reread$, due$).pipe(coalesce(() => this.read()));
  }

  private get shown(): List | undefined {
    return this.hidden || !this.list?.entries.length ? undefined : this.list;
  }

  /** Reads the list, and completes after the pause that follows. */
  private read(): Observable<ListUpdate> {
    const { kind, host, version, announced } = this;
    const { credentials } = this.connection;
    const startedAt = (this.readAt = now());
    this.announced = false;
    const read$ = readList(this.connection, kind, host.settings, host.reporter).pipe(
      map(({ listings, ttlMs }) => {
        const { shown, starting } = this;
        this.list = host.lists.listOf(kind, listings);
        this.ttlMs = ttlMs;
        this.readWith = credentials;
        this.hidden = false;
        this.failures = 0;
        this.release(version);
        return starting ? { kind } : { kind, differs: this.shown !== shown, announced };
      }),
      catchError((error: Error) => {
        if (error instanceof ConnectionError && !['malformed', 'too-large'].includes(error.reason)) throw error;
        if (++this.failures === 1) host.reporter.emit({ type: 'left-out', error });
        this.release();
        this.reread$.next();
        return of({ kind });
      }),
    );
    const pause$ = defer(() => {
      if (this.failures > 0) return after(backOffMs(this.failures));
      // A list that takes long to process is read less often. A request that waits ends the pause.
      const pauseMs = Math.min(PAUSE_MS + now() - startedAt, 5000);
      return race(after(pauseMs), this.awaited$.pipe(first((awaited) => awaited > version)));
    });
    return concat(read$, pause$.pipe(ignoreElements()));
  }
}
