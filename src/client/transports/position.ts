import type { Observable } from 'rxjs';
import type { SseEvent } from '../../common/reading.js';
import { backOffMs } from '../../common/timing.js';
import { after } from '../../protocol/time.js';

const RESUME_MS = 1000;
const HEADER_VALUE = /^[ -~]{1,4096}$/;

/** How far an SSE stream has been read, and how long to wait before resuming it. */
export class StreamPosition {
  lastEventId?: string;
  /** The attempts since the stream last opened. */
  failures = 0;
  /** The attempts since the last new event. */
  polls = 0;
  private retryMs = RESUME_MS;

  constructor(private readonly resumeMs: number | undefined) {}

  advance({ id, retry }: SseEvent): void {
    this.retryMs = retry ?? this.retryMs;
    if (id === undefined || id === this.lastEventId) return;
    this.lastEventId = HEADER_VALUE.test(id) ? id : undefined;
    this.polls = 0;
  }

  pause(): Observable<unknown> {
    // The minimums prevent a busy loop if the server sends `retry: 0`.
    const idleMs = Math.min(backOffMs(this.polls), RESUME_MS);
    return after(Math.max(this.resumeMs ?? Math.max(this.retryMs, 10), idleMs, backOffMs(this.failures)));
  }
}
