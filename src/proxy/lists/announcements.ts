import { McpError } from 'mcp-rx';
import type { McpClient } from 'mcp-rx/client';
import { catchError, concat, EMPTY, map, merge, type Observable, of, share, takeUntil, throwError } from 'rxjs';
import { ACKNOWLEDGED } from '../../protocol/messages.js';
import { after } from '../../protocol/time.js';
import { retryWithBackOff } from '../../common/timing.js';

/** How long the first read of the lists waits for the upstream to acknowledge the subscription to their changes. */
const ACKNOWLEDGE_MS = 1000;

/**
 * The methods of an upstream's list notifications. `ACKNOWLEDGED` means that all lists should be read. It also comes if
 * the subscription fails or is slow, since such an upstream still has lists.
 */
export function announcements(client: McpClient): Observable<string> {
  const methods$ = client.listen().pipe(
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
