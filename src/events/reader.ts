import { type Context, McpError } from 'mcp-rx';
import { asyncScheduler, concatMap, defer, NEVER, Observable, type Subscription } from 'rxjs';
import { all, andThen, attempt, ignoreRejection, type Eventually, isPromise } from '../protocol/eventually.js';
import { type Cursor, type EventOccurrence, type EventPage, FORBIDDEN } from '../common/events.js';
import { type Fields, quote } from '../protocol/json.js';
import type { EventDefinition, ReadEvent } from './event.js';
import { deferred, idOf } from './publish.js';
import type { EventLogs } from './store.js';

/** What one read of a log holds, and so what a stalled subscriber can keep in memory. */
const PAGE = { count: 500, maxBytes: 256 * 1024 };

/** `start` is the position before the first event, if that is not the cursor that was asked for. */
export type Page = EventPage & { readonly start?: Cursor };

/** What a reader needs from the `mcpEvents` that has its event type. */
export interface History {
  readonly logs: EventLogs;
  readonly pollIntervalMs: number;
  /** Emits soon after the log of this name has grown. */
  appended(name: string): Observable<unknown>;
  report(error: unknown): void;
}

/** The events of one subscription, from the log or from the user's own system. All three delivery modes use it. */
export class Reader {
  /** Events from before `notBefore` are skipped, which counts as a gap. */
  constructor(
    readonly type: EventDefinition,
    readonly history: History,
    private readonly args: Fields,
    private readonly context: Context,
    private readonly notBefore: number | undefined,
  ) {}

  read(cursor: Cursor): Eventually<Page> {
    const { type, history, args, context } = this;
    const { name, options } = type;
    if (options.read) return andThen(options.read(cursor, args, context), (page) => this.validated(page));
    return andThen(history.logs.read(name, cursor, PAGE), ({ entries, start, truncated, hasMore }) => {
      const events: EventOccurrence[] = [];
      for (const { eventId, timestamp, data, cursor, to } of entries) {
        if (to === undefined || to === context.auth?.subject) events.push({ eventId, name, timestamp, data, cursor });
      }
      return this.filtered({ events, cursor: entries.at(-1)?.cursor ?? start, start, truncated, hasMore });
    });
  }

  /** The first page at once, and then each new one. */
  follow(cursor: Cursor): Observable<Page> {
    const { type, history, args, context } = this;
    const { follow } = type.options;
    if (follow) {
      return defer(() => follow(cursor, args, context)).pipe(
        concatMap((page) => deferred(() => this.unlessRevoked(this.validated(page)))),
      );
    }
    return new Observable((subscriber) => {
      let state: 'idle' | 'reading' | 'outdated' = 'idle';
      let timer: Subscription | undefined;
      const emit = (page: Page): void => {
        const idleMs = type.logged ? Infinity : (page.nextPollMs ?? history.pollIntervalMs);
        const delayMs = page.hasMore || state === 'outdated' ? 0 : idleMs;
        [state, cursor] = ['idle', page.cursor];
        subscriber.next(page);
        if (delayMs < Infinity) subscriber.add((timer = asyncScheduler.schedule(readNext, delayMs)));
      };
      const readNext = (): void => {
        timer?.unsubscribe();
        if (state !== 'idle') return void (state = 'outdated');
        state = 'reading';
        attempt(
          () => this.unlessRevoked(this.read(cursor)),
          emit,
          (error) => subscriber.error(error),
        );
      };
      subscriber.add((type.logged ? history.appended(type.name) : NEVER).subscribe(readNext));
      readNext();
    });
  }

  /** A subscription outlives the request that was authenticated. The check follows the read, so no later event passes. */
  private unlessRevoked(read: Eventually<Page>): Eventually<Page> {
    const isRevoked = this.context.auth?.isRevoked;
    if (!isRevoked) return read;
    return andThen(read, (page) =>
      andThen(page.events.length > 0 && isRevoked(this.type.scopes), (revoked) => {
        if (revoked) throw new McpError(FORBIDDEN, 'The sign-in has ended, or has lost a scope. Sign in again.');
        return page;
      }),
    );
  }

  /** As from a `source`, an invalid event is reported and left out. It would otherwise block the subscription. */
  private validated(page: EventPage<ReadEvent<unknown>>): Eventually<Page> {
    const { type, history } = this;
    const { events, cursor = null, truncated, hasMore, nextPollMs } = Object(page) as typeof page;
    if (!Array.isArray(events) || (cursor !== null && typeof cursor !== 'string')) {
      throw new TypeError(`A page of ${type.owner} must be { events, cursor }, with a string or null as its cursor.`);
    }
    const skip = (error: unknown): EventOccurrence[] => (history.report(error), []);
    const check = (event: ReadEvent<unknown>): Eventually<EventOccurrence[]> => {
      try {
        const checked = andThen(type.parsePayload(event.data), (data) => [occurrence(type, event, data as Fields)]);
        return isPromise(checked) ? checked.then(undefined, skip) : checked;
      } catch (error) {
        return skip(error);
      }
    };
    return andThen(all(events, check), (valid) =>
      this.filtered({ events: valid.flat(), cursor, truncated, hasMore, nextPollMs }),
    );
  }

  private filtered(page: Page): Page {
    const { type, args, context, notBefore } = this;
    const { where } = type.options;
    if (!where && notBefore === undefined) return page;
    let { start, truncated } = page;
    const events: EventOccurrence[] = [];
    for (const event of page.events) {
      if (where && !isMatch(where(event.data, args, context), type)) continue;
      const tooOld = notBefore !== undefined && Date.parse(event.timestamp) < notBefore;
      if (!tooOld) events.push(event);
      else if (events.length === 0) start = event.cursor ?? start;
      truncated ||= tooOld;
    }
    return { ...page, events, start, truncated };
  }
}

function occurrence(type: EventDefinition, event: ReadEvent<unknown>, data: Fields): EventOccurrence {
  const { eventId = idOf(type, data), timestamp = new Date(asyncScheduler.now()), cursor } = event;
  if (typeof eventId !== 'string')
    throw new TypeError(
      `An ${type.owner} has the eventId ${quote(eventId)}. Give it a string, or give the type an id.`,
    );
  const time = typeof timestamp === 'string' ? timestamp : timestamp.toISOString();
  return { eventId, name: type.name, timestamp: time, data, cursor };
}

/** A promise is truthy, so an async `where` would let every event through. */
function isMatch(verdict: unknown, { owner }: EventDefinition): boolean {
  if (!isPromise(verdict)) return Boolean(verdict);
  ignoreRejection(verdict);
  throw new TypeError(`The where of ${owner} must be synchronous. Put lookups in an operator, which can set locals.`);
}
