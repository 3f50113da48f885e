import { type Context, isResponse, McpError, type ServerMessage, ToolError } from 'mcp-rx';
import { type Cursor, event, type EventPage, type EventType } from 'mcp-rx/events';
import { catchError, filter, fromEvent, lastValueFrom, map, type Observable, takeUntil } from 'rxjs';
import { INVALID_PARAMS } from '../../protocol/errors.js';
import { CALLBACK_ERROR, MIN_POLL_MS, NOT_FOUND, pagesOf } from '../../common/events.js';
import { headerParamsOf } from '../../protocol/header-params.js';
import { paramHeaders } from '../../common/headers.js';
import { type Fields, quote } from '../../protocol/json.js';
import { EVENT_STREAM } from '../../protocol/messages.js';
import { failAfter } from '../../common/timing.js';
import type { CallTarget } from './forward.js';
import { failureFor } from './outcome.js';

/** An upstream's event type. Its cursors are the upstream's, so any instance of the gateway can resume a subscription. */
export function proxiedEvent(upstream: CallTarget, listing: Fields): EventType {
  const { name, delivery, inputSchema } = listing as Fields & { name: string };
  const [polls, pushes] = ['poll', 'push'].map((mode) => Array.isArray(delivery) && delivery.includes(mode));
  if (!polls && !pushes) throw new Error('It has neither poll nor push delivery.');
  const headerParams = headerParamsOf(Object(inputSchema) as Fields, `event ${quote(name)}`);

  const send = (method: string, cursor: Cursor, args: Fields, { call }: Context): Observable<ServerMessage> =>
    upstream.withConnection(call, ({ connection, credentials }) => {
      const params = { name, arguments: args, cursor, maxEvents: call.params.maxEvents };
      const headers = { ...credentials?.headers, ...paramHeaders(headerParams, args) };
      return connection.client.call(method, params, { headers, progressToken: false });
    });
  const failed = catchError<EventPage, never>((error: unknown) => {
    const ofEvents = error instanceof McpError && error.code <= NOT_FOUND && error.code >= CALLBACK_ERROR;
    const passes =
      ofEvents || error instanceof ToolError || (error instanceof McpError && error.code === INVALID_PARAMS);
    throw passes ? error : failureFor(upstream.settings.name, error, false);
  });

  const read = (cursor: Cursor, args: Fields, context: Context): Promise<EventPage> =>
    lastValueFrom(
      send('events/poll', cursor, args, context).pipe(
        takeUntil(fromEvent(context.signal, 'abort')),
        filter(isResponse),
        map(({ result, error }) => {
          if (error) throw new McpError(error.code, error.message, error.data);
          return { ...result, nextPollMs: Math.max(Number(result.nextPollMs) || 0, MIN_POLL_MS) } as EventPage;
        }),
        failAfter(upstream.settings.limits.silenceMs, () => new Error('It did not respond to a poll.')),
        failed,
      ),
      { defaultValue: { events: [], cursor } },
    );
  const follow = (cursor: Cursor, args: Fields, context: Context): Observable<EventPage> =>
    pagesOf(send(EVENT_STREAM, cursor, args, context), (why) => new Error(why)).pipe(failed);

  return event({
    name: upstream.settings.prefix + name,
    listing,
    read: polls ? read : undefined,
    follow: pushes ? follow : undefined,
  });
}
