import {
  asyncScheduler,
  catchError,
  concatMap,
  defer,
  EMPTY,
  filter,
  finalize,
  from,
  noop,
  type Observable,
  of,
  Subscription,
} from 'rxjs';
import { andThen, attempt, type Eventually, isPromise } from '../protocol/eventually.js';
import { type Fields, quote } from '../protocol/json.js';
import { serialize } from '../protocol/serializable.js';
import { after } from '../protocol/time.js';
import { retryWithBackOff } from '../common/timing.js';
import type { Index } from './catalog.js';
import type { EventDefinition } from './event.js';
import type { EventLogs, LogEntry } from './store.js';

/** With its name and cursor, an event stays within the 256 KiB that a webhook receiver must accept. */
const MAX_EVENT_BYTES = 255 * 1024;
/** How many values of one source may wait for the store. */
const MAX_WAITING = 10_000;

type Report = (error: unknown) => void;

/** An Observable of a value that may be a promise. It is synchronous if it can be, and so works in virtual time. */
export function deferred<T>(work: () => Eventually<T>): Observable<T> {
  return defer(() => {
    const value = work();
    return isPromise(value) ? from(value) : of(value);
  });
}

export function idOf({ options, owner }: EventDefinition, data: Fields): string | undefined {
  const id: unknown = options.id?.(data);
  if (!options.id) return undefined;
  if ((typeof id === 'string' && id !== '') || Number.isFinite(id)) return String(id);
  throw new TypeError(`The id of ${owner} must give a string or a number, but gave ${quote(id)}.`);
}

/** Validates a payload, and gives what a log stores for it. */
export function encode(type: EventDefinition, payload: unknown, to?: string): Eventually<[key: string, json: string]> {
  const timestamp = new Date(asyncScheduler.now()).toISOString();
  return andThen(type.parsePayload(payload), (parsed) => {
    const data = parsed as Fields;
    const entry: LogEntry = { eventId: idOf(type, data) ?? crypto.randomUUID(), timestamp, data, to };
    const json = serialize(entry, `The payload of ${type.owner}`);
    const bytes = json.length * 3 > MAX_EVENT_BYTES ? new TextEncoder().encode(json).length : json.length;
    // One event may be published to several subjects, so its recipient is part of its key.
    if (bytes <= MAX_EVENT_BYTES) return [JSON.stringify([entry.eventId, to]), json];
    throw new RangeError(
      `An ${type.owner} has ${bytes} bytes, and the limit is ${MAX_EVENT_BYTES}. Send an id, and let a tool fetch the rest.`,
    );
  });
}

/** Publishes the `source` of each listed type. A source stays subscribed while a type with its name has it. */
export function publishSources(index$: Observable<Index | undefined>, logs: EventLogs, report: Report): Subscription {
  const running = new Map<string, { type: EventDefinition; readonly subscription: Subscription }>();
  const all = new Subscription();
  all.add(
    index$.pipe(filter(Boolean)).subscribe((index) => {
      for (const [name, { type, subscription }] of running) {
        if (index.get(name)?.options.source === type.options.source) continue;
        running.delete(name);
        attempt(() => subscription.unsubscribe(), noop, report);
      }
      for (const [name, type] of index) {
        if (running.has(name)) running.get(name)!.type = type;
        else if (type.options.source) {
          const run = { type, subscription: new Subscription() };
          running.set(name, run);
          all.add(run.subscription);
          run.subscription.add(publishSource(() => run.type, logs, report).subscribe());
        }
      }
    }),
  );
  return all;
}

/** Stores a source's values in order. While the store fails they wait, and a repeated attempt has the same id. */
function publishSource(current: () => EventDefinition, logs: EventLogs, report: Report): Observable<unknown> {
  const { name, owner, options } = current();
  let waiting = 0;
  const store = (payload: unknown): Observable<unknown> =>
    deferred(() => encode(current(), payload)).pipe(
      catchError((error: unknown) => (report(error), EMPTY)),
      // The store reports its own outage.
      concatMap(([key, json]) => deferred(() => logs.append(name, key, json)).pipe(retryWithBackOff())),
      finalize(() => waiting--),
    );
  return options.source!.pipe(
    retryWithBackOff((ms, error) => (report(error), after(ms))),
    filter(() => {
      if (waiting < MAX_WAITING) return ++waiting > 0;
      report(
        new Error(`An ${owner} is lost, as ${MAX_WAITING} wait for the store. Await publish() to apply back-pressure.`),
      );
      return false;
    }),
    concatMap(store),
  );
}
