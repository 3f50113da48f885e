import type { Definition, Kind } from 'mcp-rx';
import { ConnectionError, type McpClient } from 'mcp-rx/client';
import {
  asyncScheduler,
  catchError,
  concat,
  defer,
  filter,
  finalize,
  forkJoin,
  identity,
  ignoreElements,
  map,
  merge,
  type Observable,
  of,
  race,
  Subject,
  type Subscription,
  take,
  tap,
  throwError,
} from 'rxjs';
import type { Fields } from '../../protocol/json.js';
import { ACKNOWLEDGED } from '../../protocol/messages.js';
import { after } from '../../protocol/time.js';
import { backOffMs, coalesce, failAfter } from '../../common/timing.js';
import { capabilitiesFor } from '../connections/caller.js';
import { ping } from '../connections/ping.js';
import type { Reporter } from '../events.js';
import type { Credentials, Settings } from '../settings.js';
import { keyOf } from './listing.js';
import { withSkillFiles } from './skills.js';

/** What the proxy has made of one entry of an upstream's list. */
export interface Entry {
  /** The entry's JSON as it arrived, to detect changes. */
  readonly text: string;
  /** When the upstream first listed this key, or when it was added to the proxy if it was in the first list. In a collision, the older wins. */
  readonly since: number;
  /** None if `map` hides it, or it is unusable. */
  readonly definition?: Definition;
  /** For a tool: the upstream's URI of its MCP Apps page. */
  readonly page?: string;
  /** For a template: whether it has this URI of the upstream's, and the URI that clients use for it. */
  readonly template?: { has(uri: string): boolean; shown(uri: string): string };
  /** For a resource: whether the upstream only refers to it. It can be read, but is not listed. */
  readonly unlisted?: boolean;
}

/** An immutable snapshot of a list. */
export interface MirroredList {
  readonly upstream: string;
  readonly entries: readonly Entry[];
  /** By the upstream's own name or URI. */
  readonly byKey: ReadonlyMap<string, Entry>;
}

/** A list as callers see it. */
export interface ListView {
  readonly list?: MirroredList;
  readonly hidden?: boolean;
  readonly starting?: boolean;
  readonly readWith?: Credentials;
}

interface MirrorOptions {
  /** With `false`, the list is read only after this connection announces a change. */
  readonly eager: boolean;
  /** How long requests wait for the first read. `onLate` is called if it takes longer. */
  readonly startMs: number;
  onLate(): void;
  credentials(): Credentials | undefined;
  /** Makes an entry, or reuses an equal one. */
  entryOf(listing: Fields): Entry;
  /** Called after each read. With `differs`, clients may have seen another list. */
  onRead(differs: boolean, announced: boolean): void;
}

/** How long a request waits for a list that has been announced as changed. */
const CHANGE_MS = 1000;
/** The least time between two reads, however often an upstream announces changes. */
const PAUSE_MS = 50;
/** A list of this age is read again when a client asks for it, as not every upstream announces changes. */
const STALE_MS = 60_000;

/** The tools, the prompts or the resources of one connection, as the upstream last listed them. */
export class Mirror implements ListView {
  list?: MirroredList;
  /** While the upstream is down, its definitions are not listed. A call of one still gets an error that says why. */
  hidden = false;
  /** Whether requests wait for the first read, so that no client has seen the list without it. */
  starting: boolean;
  readWith?: Credentials;
  private blocked?: { readonly done: Promise<void>; readonly timer: Subscription };
  private readonly reread$ = new Subject<void>();
  private readAt = Infinity;
  /** Whether a request waits for a read that has not begun. */
  private expired = false;
  /** How long the upstream lets the list be reused, if it says. */
  private ttlMs = Infinity;

  constructor(
    readonly kind: Kind,
    private readonly settings: Settings,
    private readonly reporter: Reporter,
    private readonly options: MirrorOptions,
  ) {
    this.starting = options.eager;
    if (options.eager) this.block(options.startMs);
  }

  /** Resolves when a read that is due has ended, or has taken too long. A request for the list is `listing`. */
  settled(listing: boolean): Promise<void> | undefined {
    const age = asyncScheduler.now() - this.readAt;
    const foreign = !!this.list && JSON.stringify(this.readWith) !== JSON.stringify(this.options.credentials());
    if (listing && !this.hidden && (foreign || age >= this.ttlMs)) {
      this.expired = true;
      this.block(foreign ? this.options.startMs : CHANGE_MS);
    }
    if (this.expired || age > STALE_MS) {
      this.readAt = Infinity;
      this.reread$.next();
    }
    return this.blocked?.done;
  }

  /** Makes requests wait for the next read, for `ms` at most. */
  block(ms: number): void {
    if (this.blocked) return;
    const timer = after(ms).subscribe(() => {
      if (this.starting) this.options.onLate();
      this.unblock();
    });
    this.blocked = { done: new Promise((resolve) => timer.add(() => resolve())), timer };
  }

  unblock(): void {
    this.blocked?.timer.unsubscribe();
    this.blocked = undefined;
    this.starting = false;
  }

  hide(): void {
    const shown = !this.hidden && !!this.list?.entries.length;
    this.hidden = true;
    this.unblock();
    if (shown) this.options.onRead(true, false);
  }

  /** Reads the list after each announcement, one read at a time, and emits after each. With no client it is empty. */
  follow(client: McpClient | undefined, announced$: Observable<string>, onTimeout: () => void): Observable<unknown> {
    const { eager } = this.options;
    const listChanged = `notifications/${this.kind}s/list_changed`;
    let changed = false;
    let failures = 0;
    const read = (): Observable<unknown> => {
      const [notify, startedAt] = [changed, asyncScheduler.now()];
      const credentials = this.options.credentials();
      changed = false;
      this.expired = false;
      const outcome$ = (client ? this.fetch(client, onTimeout) : of([])).pipe(
        map((listings) => {
          failures = 0;
          this.readWith = credentials;
          this.update(listings, notify);
        }),
        catchError((error: Error) => {
          if (error instanceof ConnectionError && error.reason !== 'malformed' && error.reason !== 'too-large')
            throw error;
          if (++failures === 1) this.reporter.emit({ type: 'left-out', upstream: this.settings.name, error });
          this.reread$.next();
          return of(undefined);
        }),
        // If a change was announced during the read, requests wait for one more.
        tap(() => (this.starting || notify || !changed) && !this.expired && this.unblock()),
      );
      // A list that takes long to process is read less often.
      const pauseMs = (): number => backOffMs(failures) || Math.min(PAUSE_MS + asyncScheduler.now() - startedAt, 5000);
      // A request that waits for the next read ends the pause.
      const awaited$ = concat(of(0), this.reread$).pipe(filter(() => this.expired && failures === 0));
      return concat(outcome$, defer(() => race(after(pauseMs()), awaited$.pipe(take(1)))).pipe(ignoreElements()));
    };
    const due$ = announced$.pipe(
      filter((method) => method === listChanged || (method === ACKNOWLEDGED && (eager || !!this.list))),
      tap((method) => {
        changed ||= method === listChanged;
        if (method === listChanged && failures === 0) this.block(CHANGE_MS);
      }),
    );
    const reads$ = merge(due$, this.reread$).pipe(coalesce(read));
    return eager ? reads$ : merge(of(undefined), reads$);
  }

  private fetch(client: McpClient, onTimeout: () => void): Observable<Fields[]> {
    const { settings, reporter } = this;
    const { connectMs } = settings.clientLimits;
    const lists =
      this.kind === 'resource' ? (['resources', 'resourceTemplates'] as const) : ([`${this.kind}s`] as const);
    const controller = new AbortController();
    let ttlMs = Infinity;
    const options = {
      signal: controller.signal,
      // Without sessions, all callers share the lists.
      capabilities: capabilitiesFor(this.settings),
      onPage: (page: Fields) => typeof page.ttlMs === 'number' && (ttlMs = Math.min(ttlMs, page.ttlMs)),
    };
    return forkJoin(lists.map((list) => client.list(list, options))).pipe(
      map((parts) => ((this.ttlMs = ttlMs), parts.flat())),
      this.kind === 'resource' ? withSkillFiles(client, { settings, reporter }, controller.signal) : identity,
      finalize(() => controller.abort()),
      catchError((cause: unknown) => {
        if (!(cause instanceof ConnectionError && cause.reason === 'status')) throw cause;
        // An HTTP error may affect this list alone. If the whole upstream is down, the ping fails too.
        const error$ = throwError(() => new Error(`Its list of ${this.kind}s failed: ${cause.message}`, { cause }));
        return concat(ping(client), error$);
      }),
      failAfter(connectMs, () => {
        onTimeout();
        return new Error(`Its list of ${this.kind}s did not come within limits.connectMs, ${connectMs} ms.`);
      }),
    );
  }

  private update(listings: readonly Fields[], announced: boolean): void {
    const { options, list: before, starting, hidden } = this;
    this.readAt = asyncScheduler.now();
    const byKey = new Map<string, Entry>();
    const entries = listings.map((listing) => {
      const [key, entry] = [keyOf(this.kind, listing), options.entryOf(listing)];
      if (!byKey.has(key)) byKey.set(key, entry);
      return entry;
    });
    const old = before?.entries ?? [];
    const same = old.length === entries.length && entries.every(({ text }, at) => text === old[at]!.text);
    if (!before || !same) this.list = { upstream: this.settings.name, entries, byKey };
    this.hidden = false;
    options.onRead(!starting && (!same || (hidden && entries.length > 0)), !starting && announced);
  }
}
