import type { McpClient } from 'mcp-rx/client';
import {
  filter,
  finalize,
  from,
  NEVER,
  type Observable,
  ReplaySubject,
  retry,
  share,
  switchMap,
  takeUntil,
  tap,
  timer,
} from 'rxjs';
import { backOffMs } from '../../common/timing.js';
import { ACKNOWLEDGED, RESOURCE_UPDATED, type ServerNotification } from '../../protocol/messages.js';
import { within } from '../../protocol/time.js';
import { normalizeUri } from '../../protocol/uri.js';
import type { Reporter } from '../reporter.js';

/** How long calls wait for the upstream to acknowledge a subscription. */
const ACKNOWLEDGE_MS = 1000;
/** How many URIs one `subscriptions/listen` request takes. Each request holds a socket. */
const BATCH_SIZE = 100;
/** How many requests may wait for their acknowledgement at once. */
const MAX_PENDING = 8;

/** URIs that are subscribed to in one request. */
interface Batch {
  readonly uris: string[];
  readonly messages$: Observable<ServerNotification>;
}

/** The resource subscriptions of one connection. Each URI is subscribed to once, and again after each reconnection. */
export class Subscriptions {
  private readonly byUri = new Map<string, Observable<unknown>>();
  private readonly pending = new Set<Promise<unknown>>();
  private readonly closed$ = new ReplaySubject<void>(1);
  private unsent?: Batch;

  constructor(
    private readonly connected$: Observable<McpClient | undefined>,
    private readonly reporter: Reporter,
  ) {}

  /** A client that subscribes, and then calls a tool that changes the resource, expects to be notified. */
  get acknowledged(): Promise<unknown> | undefined {
    return this.pending.size > 0 ? Promise.all(this.pending) : undefined;
  }

  /** Emits when the resource has changed, or may have. It completes at `close()`. */
  to(uri: string, batched: boolean): Observable<unknown> {
    if (!this.byUri.has(uri)) this.byUri.set(uri, this.add(uri, batched));
    return this.byUri.get(uri)!.pipe(takeUntil(this.closed$));
  }

  close(): void {
    this.closed$.next();
  }

  private add(uri: string, batched: boolean): Observable<unknown> {
    if (!batched || !this.unsent || this.unsent.uris.length >= BATCH_SIZE) this.unsent = this.createBatch();
    const { uris, messages$ } = this.unsent;
    uris.push(uri);
    // An update may name a part of the resource, or spell its URI in another way.
    const concerns = (updated: unknown): boolean =>
      uris.length === 1 || `${normalizeUri(String(updated))}/`.startsWith(normalizeUri(uri).replace(/\/?$/, '/'));
    return messages$.pipe(
      filter(({ method, params }) => method !== RESOURCE_UPDATED || concerns(params?.uri)),
      finalize(() => this.byUri.delete(uri)),
      share(),
    );
  }

  private createBatch(): Batch {
    const uris: string[] = [];
    const turn = Promise.resolve([...this.pending].at(-MAX_PENDING)).then(() => {
      if (this.unsent?.uris === uris) this.unsent = undefined;
    });
    const settled$ = new ReplaySubject<void>(1);
    const settle = (): void => settled$.next();
    const pending = turn.then(() => within(ACKNOWLEDGE_MS, settled$)).finally(() => this.pending.delete(pending));
    this.pending.add(pending);

    const listen = (client: McpClient): Observable<ServerNotification> =>
      client.listen({ resourceSubscriptions: uris }).pipe(
        tap({
          next: settle,
          finalize: settle,
          error: (error: Error) => this.reporter.emit({ type: 'skipped', error }),
        }),
        retry({ delay: (_error, failures) => timer(backOffMs(failures)), resetOnSuccess: true }),
      );
    let acknowledgements = 0;
    const messages$ = from(turn).pipe(
      switchMap(() => this.connected$),
      switchMap((client) => (client ? listen(client) : NEVER)),
      // A second acknowledgement follows an interruption, in which an update may have been missed.
      filter(({ method }) => method === RESOURCE_UPDATED || (method === ACKNOWLEDGED && acknowledgements++ > 0)),
      finalize(settle),
      share(),
    );
    return { uris, messages$ };
  }
}
