import { createParser } from 'eventsource-parser';
import { Observable, reduce } from 'rxjs';
import { endsOf, type SkippedLine } from './lines.js';

/** An event of an SSE stream. A `retry` field comes as an event of its own, with no data. */
export interface SseEvent {
  readonly data: string;
  readonly event?: string;
  readonly id?: string;
  readonly retry?: number;
}

/** How much a reader holds, and the error with which it fails past that. */
export interface Bound {
  readonly size: number;
  exceeded(): Error;
  /** If given, a longer line of an event stream is passed to this, and the stream goes on. */
  onSkipped?(line: SkippedLine): void;
}

/** A response's text, chunk by chunk. Unsubscribing cancels the body. */
function chunksOf({ body }: Response): Observable<string> {
  return new Observable((subscriber) => {
    if (!body) return subscriber.complete();
    const reader = body.getReader();
    const decoder = new TextDecoder();
    const read = async (): Promise<void> => {
      for (let chunk; !(chunk = await reader.read()).done;) {
        subscriber.next(decoder.decode(chunk.value, { stream: true }));
      }
    };
    read().then(
      () => subscriber.complete(),
      (error) => subscriber.error(error),
    );
    return () => void reader.cancel().catch(() => undefined);
  });
}

export function isEventStream(reply: Response): boolean {
  return /^text\/event-stream\s*(;|$)/i.test(reply.headers.get('content-type') ?? '');
}

export function readText(reply: Response, bound?: Bound): Observable<string> {
  return chunksOf(reply).pipe(
    reduce((text, chunk) => {
      if (bound && text.length + chunk.length > bound.size) throw bound.exceeded();
      return text + chunk;
    }, ''),
  );
}

export function readEvents(reply: Response, bound?: Bound): Observable<SseEvent> {
  return new Observable((subscriber) => {
    const refuse = (): void => subscriber.error(bound!.exceeded());
    const parser = createParser({
      maxBufferSize: bound?.size,
      onEvent: (event) => (bound && event.data.length > bound.size ? refuse() : subscriber.next(event)),
      onRetry: (retry) => subscriber.next({ data: '', retry }),
      onError: ({ type }) => type === 'max-buffer-size-exceeded' && refuse(),
    });
    const feed = (chunk: string): void => parser.feed(chunk);
    return chunksOf(reply).subscribe({
      next: bound?.onSkipped ? withoutLongLines(bound, feed) : feed,
      error: (error) => subscriber.error(error),
      complete: () => subscriber.complete(),
    });
  });
}

function withoutLongLines(bound: Bound, feed: (line: string) => void): (chunk: string) => void {
  let line = '';
  let head: string | undefined;
  return (chunk) => {
    for (const part of chunk.split(/(?<=[\r\n])/)) {
      line += part;
      if (line.length > bound.size) head ??= endsOf(line).head.replace(/^data:/, '');
      if (head !== undefined) line = endsOf(line).tail;
      if (!part.endsWith('\n') && !part.endsWith('\r')) continue;
      if (head === undefined) feed(line);
      else bound.onSkipped?.({ head, tail: line });
      [line, head] = ['', undefined];
    }
  };
}
