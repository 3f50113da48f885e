import type { McpClient } from 'mcp-rx/client';
import {
  AsyncSubject,
  defer,
  filter,
  finalize,
  from,
  NEVER,
  type Observable,
  retry,
  share,
  switchMap,
  takeUntil,
  tap,
  timer,
} from 'rxjs';
import { RESOURCE_UPDATED, type ServerNotification } from '../../protocol/messages.js';
import { backOffMs } from '../../common/timing.js';
import { normalizeUri } from '../../protocol/uri.js';

/** How long calls wait for the upstream to confirm a subscription. */
const CONFIRM_MS = 1000;

/** How many URIs one `subscriptions/listen` request takes. Each request holds a socket. */
const BATCH_SIZE = 100;
/** How many subscriptions may wait for their confirmation at once. */
const MAX_UNCONFIRMED = 8;

/** URIs that are subscribed to together. */
interface Batch {
  readonly uris: string[];
  readonly messages$: Observable<ServerNotification>;
}

/** The resources that are subscribed to on one connection: each once, and again after each break. */
export class Watches {
  private readonly byUri = new Map<string, Observable<unknown>>();
  /** The batch that has not been sent yet. */
  private filling?: Batch;
  private readonly closed$ = new AsyncSubject<true>();
  private readonly unconfirmed = new Set<Promise<void>>();

  constructor(
    private readonly connected$: Observable<McpClient | undefined>,
    private readonly skip: (error: Error) => void,
  ) {}

  /** A client that subscribes, and then calls a tool that changes the resource, expects to hear of that. */
  get confirmed(): Promise<unknown> | undefined {
    return this.unconfirmed.size > 0 ? Promise.all(this.unconfirmed) : undefined;
  }

  /** Emits when the resource has changed, or may have. It completes when the connection is retired. */
  of(uri: string, batched: boolean): Observable<unknown> {
    return defer(() => {
      if (!this.byUri.has(uri)) this.byUri.set(uri, this.watch(uri, batched));
      return this.byUri.get(uri)!;
    }).pipe(takeUntil(this.closed$));
  }

  close(): void {
    this.closed$.next(true);
    this.closed$.complete();
  }

  private watch(uri: string, batched: boolean): Observable<unknown> {
    if (!batched || !this.filling || this.filling.uris.length >= BATCH_SIZE) this.filling = this.batch();
    const { uris, messages$ } = this.filling;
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

  private batch(): Batch {
    const uris: string[] = [];
    const turn = Promise.resolve([...this.unconfirmed].at(-MAX_UNCONFIRMED));
    let confirm!: () => void;
    let limit: ReturnType<typeof setTimeout> | undefined;
    const confirming: Promise<void> = new Promise((resolve) => {
      confirm = () => {
        clearTimeout(limit);
        this.unconfirmed.delete(confirming);
        resolve();
      };
    });
    this.unconfirmed.add(confirming);
    let acknowledgements = 0;
    const seal = (): void => void (this.filling?.uris === uris && (this.filling = undefined));
    const messages$ = from(turn).pipe(
      tap(seal),
      switchMap(() => this.connected$),
      switchMap((client) => {
        // Until the connection is open, calls wait for that anyway, unless it has failed.
        limit ??= setTimeout(confirm, CONFIRM_MS);
        if (!client) return NEVER;
        return client.listen({ resourceSubscriptions: uris }).pipe(
          tap({
            next: confirm,
            error: (error: Error) => {
              confirm();
              this.skip(error);
            },
          }),
          retry({ delay: (_error, failures) => timer(backOffMs(failures)), resetOnSuccess: true }),
        );
      }),
      // A second acknowledgement follows a break, in which an update may have been missed.
      filter(
        ({ method }) => method === RESOURCE_UPDATED || (method.endsWith('/acknowledged') && acknowledgements++ > 0),
      ),
      finalize(() => {
        seal();
        confirm();
      }),
      share(),
    );
    return { uris, messages$ };
  }
}
