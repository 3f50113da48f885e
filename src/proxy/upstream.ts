import type { McpCall } from 'mcp-rx';
import { concat, defer, NEVER, Observable, of, repeat, switchMap } from 'rxjs';
import { attempt } from '../protocol/eventually.js';
import { removed } from './calls/outcome.js';
import { recipientOf } from './connections/caller.js';
import type { Connection, ConnectionHost, ServerDescription } from './connections/connection.js';
import { Connections, type Route } from './connections/connections.js';
import { Health } from './connections/health.js';
import type { ListUpdate } from './lists/cache.js';
import { listChanged, type ListKind } from './lists/list.js';
import { UpstreamLists } from './lists/upstream-lists.js';
import type { Reporter } from './reporter.js';
import type { Settings } from './settings.js';

/** What an upstream needs of the proxy. */
interface UpstreamHost {
  /** The upstream that has this name now. */
  find(name: string): Upstream | undefined;
  onList(kind: ListKind): void;
}

/** One server behind the proxy, from `start` to `close`. */
export class Upstream implements ConnectionHost {
  readonly connections: Connections;
  readonly health: Health;
  readonly lists: UpstreamLists;
  server?: ServerDescription;
  late = false;
  private closed?: Promise<void>;

  /** `since` is when it was added to the proxy, or 0 if it was there from the start. */
  constructor(
    readonly settings: Settings,
    readonly reporter: Reporter,
    readonly since: number,
    private readonly proxy: UpstreamHost,
  ) {
    this.connections = new Connections(this);
    this.health = new Health(settings, this.connections);
    this.lists = new UpstreamLists(this);
  }

  /** A new process may need a lock or a port of the one that it replaces, so it waits for that, unless calls are running. */
  start(replaced?: Upstream): void {
    const isIdle = replaced?.settings.command && !replaced.connections.all().some(({ calls }) => calls.busy);
    this.connections.start(isIdle ? replaced.closed : undefined);
    this.health.start();
  }

  /** Lets running calls finish for `graceMs`. Other calls, and subscriptions, go to the upstream that replaces it. */
  close(graceMs: number): Promise<void> {
    this.health.stop();
    // The promise lets the replacement start first.
    return (this.closed = Promise.resolve().then(() => this.connections.close(graceMs)));
  }

  withConnection<T>(call: McpCall, work: (route: Route) => Observable<T>, tool?: string): Observable<T> {
    return new Observable((subscriber) => {
      if (this.closed) return this.throughSuccessor(call, work, tool).subscribe(subscriber);
      const run = (route: Route): void => {
        if (subscriber.closed) return;
        subscriber.add(route.connection.hold());
        work(route).subscribe(subscriber);
      };
      return attempt(
        () => this.connections.route(call),
        run,
        (error) => subscriber.error(error),
      );
    });
  }

  watch(uri: string, call: McpCall): Observable<unknown> {
    const updates$ = this.withConnection(call, ({ connection }) =>
      connection.subscriptions.to(uri, connection.server?.sessions === false),
    );
    // The subscription moves on with a restart, during which an update may have been missed.
    const moved$ = defer(() => (this.successor ? of(undefined) : NEVER));
    return concat(updates$, moved$).pipe(repeat());
  }

  private get successor(): Upstream | undefined {
    const current = this.proxy.find(this.settings.name);
    return current?.closed ? undefined : current;
  }

  private throughSuccessor<T>(call: McpCall, work: (route: Route) => Observable<T>, tool?: string): Observable<T> {
    const { successor } = this;
    if (!successor || (tool !== undefined && !successor.settings.offers(tool))) throw removed(this.settings.name);
    return defer(() => successor.lists.started(call)).pipe(switchMap(() => successor.withConnection(call, work, tool)));
  }

  onHealth(connection: Connection, error?: Error): void {
    if (!error) this.late = false;
    this.health.report(connection, error);
  }

  onList({ calls: { owner } }: Connection, { kind, differs, announced }: ListUpdate): void {
    this.proxy.onList(kind);
    // Many servers announce a change as they start, and each new process would make every client list again.
    if (this.closed || !(differs || (announced && (owner || !this.connections.isolates)))) return;
    this.reporter.notify(listChanged(kind), undefined, owner && recipientOf(owner));
  }
}
