import { isProgress, isQuestion, isResponse, isTaskHandle, type McpCall, type ServerMessage } from 'mcp-rx';
import { AsyncSubject, filter, find, map, noop, Observable, share, Subject, takeUntil, tap } from 'rxjs';
import { isRequestId, metaOf, notification, PROGRESS } from '../../src/protocol/messages.js';
import { resumeOn } from '../../src/protocol/time.js';

/** One run that equal calls share. It has the context of the leader, the first of them, and lasts while any is left. */
export interface Flight {
  readonly leader: McpCall;
  /** The leader's messages. Subscribing starts the run. */
  readonly run$: Observable<ServerMessage>;
  /** Emits the result as JSON, or `undefined` if each follower must run by itself. */
  readonly result$: Observable<string | undefined>;
  /** Emits the run's progress with a follower's token, and completes after `result$`, in the follower's async context. */
  follow(follower: McpCall): Observable<ServerMessage>;
}

/** A run is shared until it responds, fails, asks a question or becomes a task. Then `resultOf` gets that message, if any. */
export function shareRun(
  source: Observable<ServerMessage>,
  leader: McpCall,
  resultOf: (last: ServerMessage | undefined) => string | undefined,
): Flight {
  // The followers get each message before the leader does, whose operators may mutate it.
  const messages$ = new Subject<ServerMessage>();
  const end = (): void => messages$.complete();
  const run$ = source.pipe(tap({ next: (message) => messages$.next(message), error: end, complete: end }), share());
  const result$ = new AsyncSubject<string | undefined>();
  const isLast = (message: ServerMessage): boolean =>
    isResponse(message) || isQuestion(message) || isTaskHandle(message);
  messages$.pipe(find(isLast), map(resultOf)).subscribe(result$);
  const progress$ = messages$.pipe(filter(isProgress), takeUntil(result$));

  const follow: Flight['follow'] = (follower) =>
    new Observable((subscriber) => {
      const { progressToken } = metaOf(follower.params);
      const forward = ({ params }: { params: object }): void =>
        subscriber.next(notification(PROGRESS, { ...params, progressToken }));
      if (isRequestId(progressToken)) subscriber.add(progress$.subscribe(forward));
      subscriber.add(resumeOn(result$).subscribe(() => subscriber.complete()));
      return run$.subscribe({ error: noop }); // Keeps the run alive if the leader leaves.
    });
  return { leader, run$, result$, follow };
}
