import { defer, filter, finalize, from, lastValueFrom, merge, mergeMap, type Observable } from 'rxjs';
import { INVALID_PARAMS, McpError, METHOD_NOT_FOUND, RESOURCE_NOT_FOUND } from '../protocol/errors.js';
import type { Fields } from '../protocol/json.js';
import { ACKNOWLEDGED, notification, RESOURCE_UPDATED, type ServerNotification } from '../protocol/messages.js';
import type { Connection } from './connection/connection.js';
import type { HeaderValues } from './transports/transport.js';
import type { ListenFilter } from './types.js';

const LISTS = ['tools', 'prompts', 'resources'] as const;

/** A session's subscription to a resource. Each request for it waits for the last, so that they arrive in order. */
interface ResourceSubscription {
  refCount: number;
  lastRequest: Promise<unknown>;
}

const subscriptions = new WeakMap<Connection, Map<string, ResourceSubscription>>();

/** Makes the stream of `subscriptions/listen` from a session's `resources/subscribe` requests and its notifications. */
export function listenInSession(
  connection: Connection,
  wanted: ListenFilter,
  headers: HeaderValues | undefined,
): Observable<ServerNotification> {
  const { capabilities } = connection.server!;
  const lists = LISTS.filter((list) => wanted[`${list}ListChanged`]);
  const uris = capabilities.resources?.subscribe ? [...new Set(wanted.resourceSubscriptions)] : [];
  // An update may name a part of the resource that was subscribed to.
  const covers = (uri: unknown): boolean =>
    typeof uri === 'string' && uris.some((it) => uri === it || uri.startsWith(it.endsWith('/') ? it : `${it}/`));
  const isWanted = ({ method, params }: ServerNotification): boolean =>
    method === RESOURCE_UPDATED
      ? covers(params?.uri)
      : lists.some((it) => method === `notifications/${it}/list_changed`);

  return defer(() => {
    // Changes that arrive before the acknowledgement are buffered, one for each list or resource.
    const early = new Map<unknown, ServerNotification>();
    let acknowledged = false;
    const changes$ = connection.router.notifications$.pipe(
      filter(isWanted),
      filter((change) => {
        const buffers = !acknowledged && early.size < LISTS.length + 2 * uris.length;
        if (buffers) early.set(change.params?.uri ?? change.method, change);
        return acknowledged;
      }),
    );
    const subscribed = uris.map((uri) => retain(connection, uri, 1, headers).then(() => [uri], ignoreNotFound));
    const acknowledgement$ = from(Promise.all(subscribed)).pipe(
      mergeMap((accepted) => {
        const notifications: Fields = {};
        for (const list of lists) if (capabilities[list]?.listChanged) notifications[`${list}ListChanged`] = true;
        if (accepted.flat().length > 0) notifications.resourceSubscriptions = accepted.flat();
        acknowledged = true;
        return [notification(ACKNOWLEDGED, { notifications }), ...early.values()];
      }),
    );
    const release = (): void => uris.forEach((uri) => void retain(connection, uri, -1, headers).catch(() => undefined));
    return merge(changes$, acknowledgement$).pipe(finalize(release));
  });
}

/** Counts the listeners of a resource, as a session has only one subscription to it. */
function retain(connection: Connection, uri: string, change: 1 | -1, headers?: HeaderValues): Promise<unknown> {
  const byUri = subscriptions.get(connection) ?? new Map<string, ResourceSubscription>();
  const it = byUri.get(uri) ?? { refCount: 0, lastRequest: Promise.resolve() };
  subscriptions.set(connection, byUri.set(uri, it));
  it.refCount += change;
  const send = (method: string) => (): Promise<unknown> =>
    lastValueFrom(connection.result({ method, params: { uri }, headers }));
  const subscribe = send('resources/subscribe');
  // A later listener subscribes only if the request before it failed.
  if (change === 1) return (it.lastRequest = it.lastRequest.then(it.refCount === 1 ? subscribe : undefined, subscribe));
  if (it.refCount > 0) return Promise.resolve();
  const last: Promise<unknown> = it.lastRequest
    .then(send('resources/unsubscribe'))
    .finally(() => it.lastRequest === last && byUri.delete(uri));
  return (it.lastRequest = last);
}

/** As in 2026-07-28, a resource that the server does not have is left out of the acknowledgement. */
function ignoreNotFound(error: unknown): never[] {
  const codes = [RESOURCE_NOT_FOUND, INVALID_PARAMS, METHOD_NOT_FOUND];
  if (error instanceof McpError && codes.includes(error.code)) return [];
  throw error;
}
