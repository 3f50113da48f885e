import {
  catchError,
  concatWith,
  defer,
  EMPTY,
  filter,
  finalize,
  from,
  lastValueFrom,
  merge,
  mergeMap,
  type Observable,
  startWith,
  takeUntil,
  tap,
  throwError,
} from 'rxjs';
import { INTERNAL_ERROR, INVALID_PARAMS, McpError, METHOD_NOT_FOUND, RESOURCE_NOT_FOUND } from '../protocol/errors.js';
import type { Fields } from '../protocol/json.js';
import {
  ACKNOWLEDGED,
  isNotification,
  isResponse,
  LISTEN,
  notification,
  RESOURCE_UPDATED,
  type ServerNotification,
} from '../protocol/messages.js';
import { after } from '../protocol/time.js';
import { retryWithBackOff } from '../common/timing.js';
import type { Connection } from './connection/connection.js';
import type { Connector } from './connection/connector.js';
import { ConnectionError, resultOf } from './errors.js';
import type { ClientCallOptions } from './options.js';
import type { ListenFilter } from './types.js';

const LISTS = ['tools', 'prompts', 'resources'] as const;
export const EVERY_LIST: ListenFilter = Object.fromEntries(LISTS.map((list) => [`${list}ListChanged`, true]));
const ENDED = Symbol('ended');

/** A session's subscription to a resource. Each request for it waits for the last, so that they arrive in order. */
interface ResourceSubscription {
  refCount: number;
  lastRequest: Promise<unknown>;
}

/** Changes to lists and resources. In every revision they look like the stream of `subscriptions/listen`. */
export class Subscriptions {
  private readonly resources = new WeakMap<Connection, Map<string, ResourceSubscription>>();

  constructor(private readonly connector: Connector) {}

  /** It fails if it cannot start, or is refused. Once acknowledged, it starts again whenever it is interrupted. */
  listen(wanted: ListenFilter, options: ClientCallOptions): Observable<ServerNotification> {
    return defer(() => {
      let started = false;
      return this.reconnecting(
        (connection) => this.listenOn(connection, wanted, options).pipe(tap(() => (started = true))),
        (error) =>
          started && (error instanceof ConnectionError || (error instanceof McpError && error.code === INTERNAL_ERROR)),
      );
    });
  }

  /** The notifications that belong to no call. A 2026-07-28 server sends list changes only on request. */
  notifications(): Observable<ServerNotification> {
    const lists$ = this.listen(EVERY_LIST, {}).pipe(
      filter(({ method }) => method !== ACKNOWLEDGED),
      catchError((error: unknown) => (error instanceof McpError ? EMPTY : throwError(() => error))),
    );
    return this.reconnecting(({ revision, notifications$ }) =>
      merge(notifications$, revision.sessions ? EMPTY : lists$),
    );
  }

  /** Opens a stream on the current connection, and again after it ends or fails with a retryable error. */
  private reconnecting(
    open: (connection: Connection) => Observable<ServerNotification>,
    isRetryable: (error: unknown) => boolean = () => true,
  ): Observable<ServerNotification> {
    const { connector } = this;
    return connector.connection$.pipe(
      // The `undefined` lets a connection that stays open reset the back-off, even if it has no notifications.
      mergeMap((connection) => open(connection).pipe(takeUntil(connection.ended$), startWith(undefined))),
      concatWith(throwError(() => ENDED)),
      retryWithBackOff((ms, error) => {
        const { closed, current, settings } = connector;
        if (!closed && error !== ENDED && !isRetryable(error)) throw error;
        return closed || (settings.reconnect === false && (!current || current.ended)) ? EMPTY : after(ms);
      }),
      filter(Boolean),
      takeUntil(connector.closing$),
    );
  }

  private listenOn(
    connection: Connection,
    wanted: ListenFilter,
    options: ClientCallOptions,
  ): Observable<ServerNotification> {
    if (connection.revision.sessions) return defer(() => this.emulate(connection, wanted, options));
    const request = { ...options, method: LISTEN, params: { notifications: wanted } };
    return connection
      .request({ ...request, id: undefined, progressToken: false })
      .pipe(filter((it): it is ServerNotification => (isResponse(it) ? !resultOf(it) : isNotification(it))));
  }

  /** Makes the same stream from a session's `resources/subscribe` requests and its notifications. */
  private emulate(
    connection: Connection,
    wanted: ListenFilter,
    options: ClientCallOptions,
  ): Observable<ServerNotification> {
    const { capabilities } = connection.server!;
    const lists = LISTS.filter((list) => wanted[`${list}ListChanged`]);
    const uris = capabilities.resources?.subscribe ? [...new Set(wanted.resourceSubscriptions)] : [];
    // An update may name a part of the resource that was subscribed to.
    const covers = (uri: unknown): boolean =>
      typeof uri === 'string' && uris.some((it) => uri === it || uri.startsWith(it.endsWith('/') ? it : `${it}/`));
    const changes$ = connection.notifications$.pipe(
      filter(({ method, params }) =>
        method === RESOURCE_UPDATED
          ? covers(params?.uri)
          : lists.some((list) => method === `notifications/${list}/list_changed`),
      ),
    );
    // Changes that arrive before the acknowledgement are buffered, one for each list or resource.
    const early = new Map<unknown, ServerNotification>();
    const buffering = changes$.subscribe((change) => {
      if (early.size < LISTS.length + 2 * uris.length) early.set(change.params?.uri ?? change.method, change);
    });
    const subscribed = uris.map((uri) => this.retain(connection, uri, 1, options).then(() => [uri], ignoreNotFound));
    return from(Promise.all(subscribed)).pipe(
      mergeMap((accepted) => {
        const notifications: Fields = {};
        for (const list of lists) if (capabilities[list]?.listChanged) notifications[`${list}ListChanged`] = true;
        if (accepted.flat().length > 0) notifications.resourceSubscriptions = accepted.flat();
        buffering.unsubscribe();
        return merge(changes$, [notification(ACKNOWLEDGED, { notifications }), ...early.values()]);
      }),
      finalize(() => {
        buffering.unsubscribe();
        for (const uri of uris) this.retain(connection, uri, -1, options).catch(() => undefined);
      }),
    );
  }

  /** Counts the listeners of a resource, as a session has only one subscription to it. */
  private retain(
    connection: Connection,
    uri: string,
    change: 1 | -1,
    { headers }: ClientCallOptions,
  ): Promise<unknown> {
    const byUri = this.resources.get(connection) ?? new Map<string, ResourceSubscription>();
    const it = byUri.get(uri) ?? { refCount: 0, lastRequest: Promise.resolve() };
    this.resources.set(connection, byUri.set(uri, it));
    it.refCount += change;
    const send = (method: string) => (): Promise<unknown> | undefined =>
      connection.ended || this.connector.closed
        ? undefined
        : lastValueFrom(connection.result({ method, params: { uri }, headers }));
    const subscribe = send('resources/subscribe');
    // A later listener subscribes only if the request before it failed.
    if (change === 1)
      return (it.lastRequest = it.lastRequest.then(it.refCount === 1 ? subscribe : undefined, subscribe));
    if (it.refCount > 0) return Promise.resolve();
    const last: Promise<unknown> = it.lastRequest
      .then(send('resources/unsubscribe'))
      .finally(() => it.lastRequest === last && byUri.delete(uri));
    return (it.lastRequest = last);
  }
}

/** As in 2026-07-28, a resource that the server does not have is left out of the acknowledgement. */
function ignoreNotFound(error: unknown): never[] {
  if (error instanceof McpError && [RESOURCE_NOT_FOUND, INVALID_PARAMS, METHOD_NOT_FOUND].includes(error.code))
    return [];
  throw error;
}
