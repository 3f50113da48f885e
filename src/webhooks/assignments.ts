import type { ExtensionHost } from 'mcp-rx';
import type { StoredSubscription, SubscriptionStore } from '../events/store.js';
import {
  catchError,
  concat,
  defer,
  EMPTY,
  endWith,
  finalize,
  ignoreElements,
  mergeMap,
  type Observable,
  startWith,
  Subject,
  switchMap,
  takeUntil,
} from 'rxjs';
import { deliver } from './delivery.js';
import type { Progress, WebhookRequest } from './records.js';
import type { Fetch } from './sender.js';

/** Delivers each subscription for as long as the store assigns it to this instance. */
export function deliverAll(
  store: SubscriptionStore,
  open: (stored: StoredSubscription) => Promise<WebhookRequest>,
  ready$: Observable<unknown>,
  { handle, report }: ExtensionHost,
  fetch: Fetch,
): Observable<unknown> {
  const isAssigned = (change: { readonly id: string }): change is StoredSubscription => 'request' in change;
  const opened = (stored: StoredSubscription): Observable<WebhookRequest> =>
    concat(
      ready$.pipe(ignoreElements()),
      defer(() => open(stored)),
    ).pipe(catchError((error: unknown) => (report(error), EMPTY)));
  const running = new Map<string, Subject<StoredSubscription>>();

  return store.assigned$.pipe(
    mergeMap((change) => {
      const { id } = change;
      const known$ = running.get(id);
      if (!isAssigned(change)) known$?.complete();
      else known$?.next(change);
      if (known$ || !isAssigned(change)) return EMPTY;

      const refreshes$ = new Subject<StoredSubscription>();
      running.set(id, refreshes$);
      return deliver(
        id,
        refreshes$.pipe(startWith(change), switchMap(opened)),
        JSON.parse(change.progress) as Progress,
        {
          handle,
          fetch,
          checkpoint: (progress) => store.checkpoint(id, JSON.stringify(progress)),
          terminated: () => void Promise.resolve(store.delete(id)).catch(report),
        },
      ).pipe(
        takeUntil(refreshes$.pipe(ignoreElements(), endWith(true))),
        finalize(() => running.delete(id)),
      );
    }),
  );
}
