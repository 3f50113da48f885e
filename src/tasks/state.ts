import { isProgress, isQuestion, type ServerMessage } from 'mcp-rx';
import { filter, map, merge, type Observable, scan, throttle } from 'rxjs';
import { CANCELLATION } from '../protocol/messages.js';
import { unrefTimer } from '../protocol/time.js';
import type { State } from './wire.js';

const MAX_MESSAGE = 1000;
/** Progress changes the state this often at most. */
const PROGRESS_MS = 200;

/**
 * Folds a call's messages into its task's state. `messages$` must be hot. A resumed task starts from the `first` state,
 * and repeats the questions that it has `answered`, which stay out of the state.
 */
export function statesOf(
  messages$: Observable<ServerMessage>,
  first: State,
  answered: readonly string[],
): Observable<State> {
  const progress$ = messages$.pipe(
    filter(isProgress),
    throttle(() => unrefTimer(PROGRESS_MS), { leading: true, trailing: true }),
    map(({ params: { progress, total, message } }) => {
      const text = message ?? (total === undefined ? progress : `${progress} of ${total}`);
      return { statusMessage: String(text).slice(0, MAX_MESSAGE) };
    }),
  );

  /** The questions that the previous run left open, and that this one has yet to ask. */
  const inherited = new Set(Object.keys(first.questions ?? {}));
  const questions$ = messages$.pipe(
    filter((message) => (isQuestion(message) ? !answered.includes(message.id) : message.method === CANCELLATION)),
    scan(
      (open, message) => {
        if (isQuestion(message)) {
          // With a new question, this run has diverged from the previous one, whose questions are then obsolete.
          if (!inherited.delete(message.id)) for (const key of inherited) open.delete(key);
          open.set(message.id, { method: message.method, params: message.params });
        } else if (message.method) open.delete(message.params?.requestId as string);
        return open;
      },
      new Map(Object.entries(first.questions ?? {})),
    ),
    map((open) => ({ questions: Object.fromEntries(open) })),
  );

  return merge(progress$, questions$).pipe(scan((state, change) => ({ ...state, ...change }), first));
}
