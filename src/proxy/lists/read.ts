import { McpError } from 'mcp-rx';
import { ConnectionError, type McpClient } from 'mcp-rx/client';
import {
  catchError,
  concat,
  defer,
  EMPTY,
  finalize,
  map,
  merge,
  type Observable,
  of,
  share,
  takeUntil,
  throwError,
} from 'rxjs';
import { EVENTS } from '../../common/events.js';
import { failAfter, retryWithBackOff } from '../../common/timing.js';
import type { Fields } from '../../protocol/json.js';
import { ACKNOWLEDGED } from '../../protocol/messages.js';
import { after } from '../../protocol/time.js';
import { capabilitiesFor } from '../connections/caller.js';
import { ping } from '../connections/client.js';
import type { Reporter } from '../reporter.js';
import type { Credentials, Settings } from '../settings.js';
import type { ListKind } from './list.js';
import { hasSkills, listSkills, withSkillFiles } from './skills.js';

/** The connection that a list is read on. */
export interface ListSource {
  readonly client: McpClient;
  readonly credentials?: Credentials;
  requestHealthCheck(): void;
}

/** How long the first read of the lists waits for the upstream to acknowledge the subscription to their changes. */
const ACKNOWLEDGE_MS = 1000;

/** The kinds of list that a connected upstream has. Some servers declare no capabilities, but do have tools. */
function declared({ server }: McpClient): Record<ListKind, unknown> {
  const { prompts, resources, tools = !prompts && !resources, extensions } = server?.capabilities ?? {};
  return { tool: tools, prompt: prompts, resource: resources, event: extensions?.[EVENTS] };
}

/**
 * The methods of an upstream's list notifications. `ACKNOWLEDGED` means that all lists should be read. It also comes if
 * the subscription fails or is slow, since such an upstream still has lists.
 */
export function announcements(client: McpClient): Observable<string> {
  const lists = { toolsListChanged: true, promptsListChanged: true, resourcesListChanged: true };
  const methods$ = client.listen(declared(client).event ? { ...lists, eventsListChanged: true } : lists).pipe(
    map(({ method }) => method),
    catchError((error: unknown) =>
      concat(of(ACKNOWLEDGED), error instanceof McpError ? EMPTY : throwError(() => error)),
    ),
    retryWithBackOff(),
    share(),
  );
  const late$ = after(ACKNOWLEDGE_MS).pipe(map(() => ACKNOWLEDGED));
  return merge(methods$, late$.pipe(takeUntil(methods$))).pipe(share());
}

/** Reads all the pages of one list. Resources include their templates, and the files of skills. */
export function readList(
  source: ListSource,
  kind: ListKind,
  settings: Settings,
  reporter: Reporter,
): Observable<{ listings: Fields[]; ttlMs: number }> {
  const { client, credentials } = source;
  const { connectMs } = settings.limits;
  let ttlMs = Infinity;
  if (!declared(client)[kind]) return of({ listings: [], ttlMs });
  const controller = new AbortController();
  const options = {
    signal: controller.signal,
    headers: credentials?.headers,
    // Without sessions, all callers share the lists, so the request declares every capability.
    capabilities: capabilitiesFor(settings),
    onPage: (page: Fields) => typeof page.ttlMs === 'number' && (ttlMs = Math.min(ttlMs, page.ttlMs)),
  };
  const read = async (): Promise<Fields[]> => {
    if (kind !== 'resource') return client.list(`${kind}s`, options);
    const parts = await Promise.all([client.list('resources', options), client.list('resourceTemplates', options)]);
    return hasSkills(client.server)
      ? withSkillFiles(parts.flat(), await listSkills(client, reporter, options.signal))
      : parts.flat();
  };
  return defer(read).pipe(
    map((listings) => ({ listings, ttlMs })),
    finalize(() => controller.abort()),
    catchError((cause: unknown) => {
      if (!(cause instanceof ConnectionError && cause.reason === 'status')) throw cause;
      // An HTTP error may affect this list alone. If the whole upstream is down, the ping fails too.
      const error$ = throwError(() => new Error(`Its list of ${kind}s failed: ${cause.message}`, { cause }));
      return concat(ping(client), error$);
    }),
    failAfter(connectMs, () => {
      source.requestHealthCheck();
      return new Error(`Its list of ${kind}s did not come within limits.connectMs, ${connectMs} ms.`);
    }),
  );
}
