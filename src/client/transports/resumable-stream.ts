import { catchError, defer, EMPTY, filter, map, type Observable, repeat, Subject, takeUntil, tap } from 'rxjs';
import { isEventStream, type SseEvent } from '../../common/reading.js';
import { backOffMs } from '../../common/timing.js';
import { after } from '../../protocol/time.js';
import { ConnectionError, failedWith, isTransient, isTransientStatus, statusOf } from '../errors.js';
import type { Settings } from '../options.js';
import type { Endpoint } from './endpoint.js';
import { parseJson } from './parse.js';
import type { HeaderValues } from './transport.js';

/** The client gives up on a call's stream after this many consecutive attempts that fail to open it. */
const RESUME_ATTEMPTS = 5;
const RESUME_MS = 1000;
const HEADER_VALUE = /^[ -~]{1,4096}$/;

/** An SSE stream of messages, which a GET with `Last-Event-ID` resumes. */
export class ResumableStream {
  private lastEventId?: string;
  private retryMs = RESUME_MS;
  /** The attempts since the stream last opened. */
  private failures = 0;
  /** The attempts since the last new event. */
  private polls = 0;

  constructor(
    private readonly endpoint: Endpoint,
    /** Adds the session's headers. */
    private readonly fetch: Endpoint['send'],
    private readonly settings: Settings,
  ) {}

  read(reply: Response): Observable<unknown> {
    return this.endpoint.events(reply).pipe(
      tap((event) => this.advance(event)),
      filter(({ event = 'message', data }) => event === 'message' && data.trim() !== ''),
      map(({ data }) => parseJson(data, this.settings.limits.messageBytes)),
    );
  }

  /** A call's stream. It begins as the reply to a POST, and is resumed as often as it ends early. */
  ofCall(posted$: Observable<unknown>, headers: HeaderValues | undefined): Observable<unknown> {
    const resumable = (): boolean => this.lastEventId !== undefined && this.failures < RESUME_ATTEMPTS;
    let attempts = 0;
    return defer(() => (attempts++ === 0 ? posted$ : this.get(headers))).pipe(
      catchError((error: unknown) => {
        const status = statusOf(error);
        // With 409, the server has not yet noticed that the last stream was cut.
        if (resumable() && (isTransient(error) || status === 409)) return EMPTY;
        if (attempts === 1 || !failedWith(error, 'status', 'unreachable')) throw error;
        const text = `The call's stream was cut, and could not be resumed. ${error.message}`;
        throw new ConnectionError('interrupted', text, { status, cause: error });
      }),
      repeat({ delay: () => (resumable() ? this.pause() : EMPTY) }),
    );
  }

  /** The session's stream. It never fails, and it completes only if the server has no such stream. */
  ofSession(onAttempt: () => void): Observable<unknown> {
    const unsupported$ = new Subject<void>();
    let opened = false;
    const onReply = (reply: Response): void => {
      onAttempt();
      opened ||= reply.ok && isEventStream(reply);
      // This reply is not read, as a 404 here means only that the server has no route for GET.
      if (!opened && reply.status !== 409 && !isTransientStatus(reply.status)) unsupported$.next();
    };
    return this.get(undefined, onReply).pipe(
      catchError((error: Error) => {
        onAttempt();
        if (isTransient(error)) return EMPTY;
        // Resuming would bring the same event, or the same refusal, again.
        this.lastEventId = undefined;
        if (statusOf(error) === undefined) this.settings.skip(error);
        return EMPTY;
      }),
      repeat({ delay: () => this.pause() }),
      takeUntil(unsupported$),
    );
  }

  private get(given: HeaderValues | undefined, onReply?: (reply: Response) => void): Observable<unknown> {
    return defer(() => {
      this.failures++;
      this.polls++;
      const headers = this.lastEventId === undefined ? given : { ...given, 'last-event-id': this.lastEventId };
      return this.fetch({ method: 'GET', headers }, (reply) => {
        onReply?.(reply);
        if (reply.ok) this.failures = 0;
        if (reply.status !== 204) return this.read(reply);
        // In SSE, 204 means that there is nothing to resume.
        this.lastEventId = undefined;
        return EMPTY;
      });
    });
  }

  private advance({ id, retry }: SseEvent): void {
    this.retryMs = retry ?? this.retryMs;
    if (id === undefined || id === this.lastEventId) return;
    this.lastEventId = HEADER_VALUE.test(id) ? id : undefined;
    this.polls = 0;
  }

  private pause(): Observable<unknown> {
    // The minimums prevent a busy loop if the server sends `retry: 0`.
    const idleMs = Math.min(backOffMs(this.polls), RESUME_MS);
    return after(Math.max(this.settings.resumeMs ?? Math.max(this.retryMs, 10), idleMs, backOffMs(this.failures)));
  }
}
