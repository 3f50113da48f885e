import { repeat, type Subscription, take } from 'rxjs';
import { messageOf } from '../../protocol/errors.js';
import { unrefTimer } from '../../protocol/time.js';
import { needsLogin } from '../calls/outcome.js';
import type { UpstreamStatus } from '../events.js';
import type { Settings } from '../settings.js';
import type { Connection } from './connection.js';
import type { Connections } from './connections.js';

const isUp = ({ state }: Connection): boolean => state === 'up';

/** The state of an upstream, as its connections report it. */
export class Health {
  private current: Pick<UpstreamStatus, 'state' | 'since' | 'error'> = { state: 'starting', since: Date.now() };
  private pings?: Subscription;

  constructor(
    private readonly settings: Settings,
    private readonly connections: Connections,
  ) {}

  /** A process that ends is noticed at once, but an HTTP server that goes away has to be pinged. */
  start(): void {
    const { connections, settings } = this;
    if (!settings.url) return;
    const ticks$ = unrefTimer(settings.limits.pingMs).pipe(take(1), repeat());
    this.pings = ticks$.subscribe(() => {
      const connection = connections.first ?? connections.all().findLast(isUp);
      // A busy SSE server may be slow to respond, and its connection would be replaced with its calls.
      if (connection?.server?.transport === 'http' || !connection?.calls.busy) connection?.requestHealthCheck();
    });
  }

  stop(): void {
    this.pings?.unsubscribe();
  }

  status(): UpstreamStatus {
    const { connections, current } = this;
    const lists = current.state === 'up' ? connections.lists('tool') : [];
    const tools = Math.max(0, ...lists.map(({ entries }) => entries.filter(({ definition }) => definition).length));
    return { ...current, tools, connections: connections.all().filter(isUp).length };
  }

  /** A caller has no credentials to connect with. */
  reportRefusal(error: unknown): void {
    if (needsLogin(error) && this.current.state === 'starting')
      this.current = { state: 'needs-login', since: Date.now() };
  }

  /** For a URL, the first connection speaks for all, and its outage or recovery is passed on to them. */
  report(connection: Connection, error?: Error): void {
    const { connections, settings, current } = this;
    const state = !error ? 'up' : needsLogin(error) ? 'needs-login' : 'down';
    const monitor = settings.url ? connections.first : undefined;
    if ((monitor && connection !== monitor) || (state === 'up' && current.state === 'up')) return;
    const others = connections.all().filter((other) => other !== connection);
    // One caller's process, or one caller's credentials, say nothing of the others'.
    const isPersonal = !settings.url || (!monitor && state === 'needs-login');
    if (error && isPersonal && others.some(isUp)) return;
    const changed = state !== current.state;
    this.current = { state, since: changed ? Date.now() : current.since, ...(error && { error: messageOf(error) }) };
    for (const other of changed && monitor ? others : []) {
      if (error) other.requestHealthCheck();
      else other.resetBackOff();
    }
  }
}
