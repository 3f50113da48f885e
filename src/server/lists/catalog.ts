import { isObservable, type Observable, Subject, takeUntil } from 'rxjs';
import type { McpCall } from '../../definitions/call.js';
import type { Definition, Kind } from '../../definitions/definition.js';
import { all, andThen, attempt, type Eventually } from '../../protocol/eventually.js';
import { quote } from '../../protocol/json.js';
import type { ServerCall } from '../execution.js';
import { withSafeTeardown } from '../pipeline/safe-teardown.js';

/**
 * A server's tools, prompts or resources: fixed; changing over time (empty until the first value, and keeping the last
 * after an error); or made for each caller, once per call. A function that gives the same frozen array again is not
 * indexed again, however long that is.
 */
export type List<T> =
  readonly T[] | Observable<readonly T[]> | ((call: McpCall) => readonly T[] | Promise<readonly T[]>);

/** Definitions by key, in their lists' order. */
export type Index<T> = ReadonlyMap<unknown, T>;

/** How many collisions are remembered, so that each is reported once. */
const MAX_COLLISIONS = 1000;

/** All of a server's lists of one kind: its own, and then each extension's. Of two that share a key, the first wins. */
export class Catalog<T extends Definition> {
  /** Emits `shared` whenever a list that is an Observable has a new value. */
  readonly replaced$ = new Subject<Index<T>>();
  /** Whether some list is a function of the call. */
  readonly perCaller: boolean;
  readonly changes: boolean;
  /** By list: its latest value. A function has none. */
  private readonly values: (Index<T> | undefined)[];
  private readonly collisions = new Set<unknown>();
  private readonly frozen = new WeakMap<object, Index<T>>();
  /** By the index of the last list function: the merge that it was last a part of. */
  private readonly merges = new WeakMap<object, { readonly of: readonly unknown[]; readonly merged: Index<T> }>();
  private merged?: Index<T>;
  private seen = false;

  constructor(
    private readonly kind: Kind,
    readonly lists: readonly List<unknown>[],
    changed: () => void,
    private readonly report: (error: unknown) => void,
    closed$: Observable<unknown>,
  ) {
    this.perCaller = lists.some((list) => typeof list === 'function');
    this.changes = !lists.every(Array.isArray);
    this.values = lists.map((list) =>
      isObservable(list) || typeof list === 'function' ? undefined : this.index(list),
    );
    if (lists.length > 1) this.index(lists.filter((list) => Array.isArray(list)).flat());

    lists.forEach((list, at) => {
      if (!isObservable(list)) return;
      const replace = (index: Index<T>): void => {
        // The first value is a change only if a client has seen the list without it.
        const isChange = this.values[at] !== undefined || this.seen;
        this.values[at] = index;
        this.replaced$.next((this.merged = this.mergeShared()));
        if (isChange) changed();
      };
      withSafeTeardown(list, report)
        .pipe(takeUntil(closed$))
        .subscribe({ next: (entries) => attempt(() => this.index(entries), replace, report), error: report });
    });
  }

  /** The definitions that are known without running a list function: those of the lists ahead of the first. */
  get shared(): Index<T> {
    this.seen = true;
    return (this.merged ??= this.mergeShared());
  }

  /** Whether a list other than `except` has this key, or may have it for some caller. */
  mayHold(key: unknown, except: unknown): boolean {
    return this.lists.some((list, at) => list !== except && (typeof list === 'function' || this.values[at]?.has(key)));
  }

  /** The definitions of all lists that are not functions. */
  known(): T[] {
    return this.values.flatMap((index) => [...(index?.values() ?? [])]);
  }

  /** Whether some definition passes `test`, now or perhaps later. */
  mayHave(test: (definition: T) => unknown): boolean {
    return this.changes || this.known().some(test);
  }

  /** All that the caller has. Each list function runs once per call, and each read rethrows its failure. */
  read(call: ServerCall): Eventually<Index<T>> {
    const { shared } = this;
    if (!this.perCaller) return shared;
    const outcomes = (call.execution.lists ??= new Map<object, unknown>()) as Map<object, () => Eventually<Index<T>>>;
    if (!outcomes.has(this)) {
      try {
        const indexes = all(this.lists, (list, at) =>
          typeof list === 'function' ? andThen(list(call), (entries) => this.indexOnce(entries)) : this.values[at],
        );
        const index = andThen(indexes, (read) => this.mergeOnce(read));
        outcomes.set(this, () => index);
      } catch (error) {
        outcomes.set(this, () => {
          throw error;
        });
      }
    }
    return outcomes.get(this)!();
  }

  private indexOnce(entries: readonly unknown[]): Index<T> {
    const known = this.frozen.get(entries);
    if (known) return known;
    const index = this.index(entries);
    if (Object.isFrozen(entries)) this.frozen.set(entries, index);
    return index;
  }

  private mergeOnce(indexes: readonly (Index<T> | undefined)[]): Index<T> {
    if (indexes.length === 1) return indexes[0]!;
    const last = indexes[this.lists.findLastIndex((list) => typeof list === 'function')]!;
    const known = this.merges.get(last);
    if (known?.of.every((index, at) => index === indexes[at])) return known.merged;
    const merged = this.merge(indexes);
    this.merges.set(last, { of: indexes, merged });
    return merged;
  }

  private mergeShared(): Index<T> {
    const first = this.lists.findIndex((list) => typeof list === 'function');
    return this.merge(first < 0 ? this.values : this.values.slice(0, first));
  }

  private merge(indexes: readonly (Index<T> | undefined)[]): Index<T> {
    if (indexes.length === 1 && indexes[0]) return indexes[0];
    const merged = new Map<unknown, T>();
    for (const [key, definition] of indexes.flatMap((index) => [...(index ?? [])])) {
      if (!merged.has(key)) merged.set(key, definition);
      else if (this.collisions.size < MAX_COLLISIONS && !this.collisions.has(key)) {
        this.collisions.add(key);
        this.report(
          new TypeError(`Two lists of ${this.kind}s hold ${quote(key)}, so the later is left out. Rename one.`),
        );
      }
    }
    return merged;
  }

  private index(entries: unknown): Index<T> {
    const { kind } = this;
    if (!Array.isArray(entries)) {
      throw new TypeError(
        `${kind}s must be an array, or an Observable or a function that gives one, not ${quote(entries)}.`,
      );
    }
    const index = new Map<unknown, T>();
    for (const entry of entries as T[]) {
      if (entry?.kind !== kind)
        throw new TypeError(`${kind}s holds ${quote(entry)} that ${kind}() did not make. Wrap it in ${kind}().`);
      if (index.has(entry.key)) throw new TypeError(`${kind}s holds ${quote(entry.key)} twice. Rename or remove one.`);
      index.set(entry.key, entry);
    }
    return index;
  }
}
