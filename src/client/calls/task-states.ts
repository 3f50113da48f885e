import { catchError, EMPTY, mergeMap, type Observable, repeat, startWith, switchMap, tap } from 'rxjs';
import { retryWithBackOff } from '../../common/timing.js';
import { INTERNAL_ERROR, McpError } from '../../protocol/errors.js';
import type { Fields } from '../../protocol/json.js';
import { ACKNOWLEDGED, LISTEN } from '../../protocol/messages.js';
import { after } from '../../protocol/time.js';
import type { Connector } from '../connection/connector.js';
import { type OutgoingRequest, related } from '../connection/outgoing.js';
import { isTransient, wrapError } from '../errors.js';

const POLL_MS = 1000;
const MIN_POLL_MS = 10;
/** A task outlives a server's restart, so its requests are retried for about a minute. */
const RETRIES = 8;

/** Polls at the interval that the server asks for. A state that the server pushes is emitted at once. */
export function statesOf(connector: Connector, call: OutgoingRequest, handle: Fields): Observable<Fields> {
  const { taskId } = handle;
  let pollMs = POLL_MS;
  let acknowledgements = 0;
  const readInterval = ({ pollIntervalMs }: Fields): void => {
    if (typeof pollIntervalMs === 'number') pollMs = Math.max(pollIntervalMs, MIN_POLL_MS);
  };
  const get$ = withRetries(connector, related(call, 'tasks/get', { taskId }));
  const polls$ = get$.pipe(tap(readInterval), repeat({ delay: () => after(pollMs) }));
  const listen = related(call, LISTEN, { notifications: { taskIds: [taskId] } });
  const pushed$ = connector.send((connection) => connection.request(listen));
  return pushed$.pipe(
    catchError(() => EMPTY),
    mergeMap((message): (Fields | undefined)[] => {
      if (message.method === 'notifications/tasks') return message.params?.taskId === taskId ? [message.params] : [];
      // The first acknowledgement causes a poll, as the task may have changed before the server began to push.
      return message.method === ACKNOWLEDGED && acknowledgements++ === 0 ? [undefined] : [];
    }),
    startWith(handle),
    switchMap((task) => {
      if (!task) return polls$;
      readInterval(task);
      // A handle has a status, but neither the questions nor the result.
      const incomplete = task === handle && task.status !== 'working';
      return after(incomplete ? 0 : pollMs).pipe(
        switchMap(() => polls$),
        startWith(task),
      );
    }),
  );
}

export function withRetries(connector: Connector, request: OutgoingRequest): Observable<Fields> {
  const result$ = connector.send((connection) => connection.result(request));
  return result$.pipe(
    retryWithBackOff((ms, error, failures) => {
      if (!isTransient(error) && !(error instanceof McpError && error.code === INTERNAL_ERROR)) throw error;
      if (failures > RETRIES) throw wrapError('interrupted', `${request.method} keeps failing`, error);
      return after(ms);
    }),
  );
}
