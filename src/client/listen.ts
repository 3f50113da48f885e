import {
  catchError,
  concatWith,
  defer,
  EMPTY,
  filter,
  merge,
  mergeMap,
  type Observable,
  startWith,
  takeUntil,
  tap,
  throwError,
} from 'rxjs';
import { retryWithBackOff } from '../common/timing.js';
import { INTERNAL_ERROR, McpError } from '../protocol/errors.js';
import { ACKNOWLEDGED, isNotification, LISTEN, type ServerNotification } from '../protocol/messages.js';
import { after } from '../protocol/time.js';
import type { Connection } from './connection/connection.js';
import type { Connector } from './connection/connector.js';
import { ConnectionError } from './errors.js';
import { listenInSession } from './listen-in-session.js';
import type { ClientCallOptions } from './options.js';
import type { ListenFilter } from './types.js';

type Notifications = Observable<ServerNotification>;

export const EVERY_LIST: ListenFilter = {
  toolsListChanged: true,
  promptsListChanged: true,
  resourcesListChanged: true,
};
const ENDED = Symbol('ended');

/** It fails if it cannot start, or is refused. Once acknowledged, it starts again whenever it is interrupted. */
export function listen(connector: Connector, wanted: ListenFilter, options: ClientCallOptions): Notifications {
  const request = { ...options, method: LISTEN, params: { notifications: wanted } };
  const open = (connection: Connection): Notifications =>
    connection.revision.sessions
      ? listenInSession(connection, wanted, options.headers)
      : connection.request({ ...request, id: undefined, progressToken: false }).pipe(filter(isNotification));
  return defer(() => {
    let started = false;
    return reconnecting(
      connector,
      (connection) => open(connection).pipe(tap(() => (started = true))),
      (error) =>
        started && (error instanceof ConnectionError || (error instanceof McpError && error.code === INTERNAL_ERROR)),
    );
  });
}

/** The notifications that belong to no call. A 2026-07-28 server sends list changes only on request. */
export function notifications(connector: Connector): Notifications {
  const lists$ = listen(connector, EVERY_LIST, {}).pipe(
    filter(({ method }) => method !== ACKNOWLEDGED),
    catchError((error: unknown) => (error instanceof McpError ? EMPTY : throwError(() => error))),
  );
  const open = ({ revision, router }: Connection): Notifications =>
    merge(router.notifications$, revision.sessions ? EMPTY : lists$);
  return reconnecting(connector, open, () => true).pipe(takeUntil(connector.closing$));
}

/** Opens a stream on the current connection, and again after it ends or fails with a retryable error. */
function reconnecting(
  connector: Connector,
  open: (connection: Connection) => Notifications,
  isRetryable: (error: unknown) => boolean,
): Notifications {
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
  );
}
