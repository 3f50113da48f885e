import {
  catchError,
  defer,
  distinctUntilChanged,
  EMPTY,
  exhaustMap,
  filter,
  finalize,
  map,
  merge,
  NEVER,
  type Observable,
  share,
  startWith,
  Subject,
  switchMap,
  takeUntil,
  tap,
} from 'rxjs';
import type { McpCall } from '../../definitions/call.js';
import type { ResourceDefinition } from '../../definitions/resource.js';
import { notification, RESOURCE_UPDATED, type ServerNotification } from '../../protocol/messages.js';
import { isVisible, type ServerCall } from '../execution.js';
import { withSafeTeardown } from '../pipeline/safe-teardown.js';
import type { Catalog } from './catalog.js';
import { type ResourceMatch, type Resources, tryMatch } from './match.js';

/** The updates of a resource, under the URI that the client sent. `match` is absent while no resource has that URI. */
export type Watches = (
  call: ServerCall,
  uri: string,
  match: ResourceMatch | undefined,
) => Observable<ServerNotification>;

interface RunningWatch {
  readonly changes$: Observable<unknown>;
  /** Restarts the watch if it has ended. */
  readonly joined$: Subject<void>;
  /** Emits when the watch reads `context.call`. From then on, it serves only that caller. */
  readonly readCall$: Subject<void>;
}

/** Runs the resources' `watch` functions. Subscribers with the same subject share one, unless it reads `context.call`. */
export function sharedWatches(
  resources: Catalog<ResourceDefinition>,
  updated: (message: ServerNotification) => void,
  report: (error: unknown) => void,
  closed$: Observable<unknown>,
): Watches {
  /** By function first, as a list function may give each caller a closure of its own. */
  const shared = new WeakMap<object, Map<string, RunningWatch>>();

  function start({ definition, uri, variables }: ResourceMatch, call: McpCall, unshare?: () => void): RunningWatch {
    const [joined$, readCall$] = [new Subject<void>(), new Subject<void>()];
    const context = {
      uri,
      get call() {
        unshare?.();
        readCall$.next();
        readCall$.complete();
        return call;
      },
    };
    const run$ = withSafeTeardown(
      defer(() => definition.watch!(variables, context)),
      report,
    ).pipe(
      catchError((error) => {
        report(error);
        return EMPTY;
      }),
    );
    const changes$ = joined$.pipe(
      startWith(undefined),
      exhaustMap(() => run$),
      tap(() => updated(notification(RESOURCE_UPDATED, { uri }))),
      finalize(() => unshare?.()),
      share(),
    );
    return { changes$, joined$, readCall$ };
  }

  function changesOf(match: ResourceMatch | undefined, call: McpCall): Observable<unknown> {
    const watch = match?.definition.watch;
    if (!watch) return NEVER;
    const running = shared.get(watch) ?? new Map<string, RunningWatch>();
    shared.set(watch, running);
    const key = JSON.stringify([match.uri, match.variables, call.auth?.subject]);
    const known = running.get(key);
    if (!known) {
      const started: RunningWatch = start(match, call, () => running.get(key) === started && running.delete(key));
      running.set(key, started);
      return started.changes$;
    }
    return merge(
      known.changes$.pipe(takeUntil(known.readCall$)),
      // The watch may have read the call to filter a change that was for this subscriber, so that counts as an update.
      known.readCall$.pipe(switchMap(() => start(match, call).changes$.pipe(startWith(undefined)))),
      defer(() => {
        known.joined$.next();
        return EMPTY;
      }),
    );
  }

  return (call, uri, match) => {
    const fromListFunction = resources.perCaller && !tryMatch(resources.shared, match?.uri ?? uri);
    const replaced$: Observable<Resources> = fromListFunction ? EMPTY : resources.replaced$;
    return replaced$.pipe(
      map((index) => tryMatch(index, match?.uri ?? uri)),
      startWith(match),
      distinctUntilChanged((before, now) => before?.definition.watch === now?.definition.watch),
      switchMap((current) => changesOf(current, call).pipe(filter(() => stillSees(call, current!)))),
      map(() => notification(RESOURCE_UPDATED, { uri })),
      takeUntil(closed$),
    );
  };
}

function stillSees(call: ServerCall, { definition }: ResourceMatch): boolean {
  try {
    return isVisible(call, definition);
  } catch (error) {
    call.execution.report(error);
    return false;
  }
}
