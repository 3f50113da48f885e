import { noop } from 'rxjs';
import type { HostInfo } from '../definitions/call.js';
import { Broadcast } from '../protocol/broadcast.js';
import { checkOptions } from '../protocol/checks.js';
import { attempt, type Eventually } from '../protocol/eventually.js';
import { withoutUndefined } from '../protocol/json.js';
import { nameOf } from '../protocol/messages.js';
import type { McpServer } from '../server/server.js';
import { Reservation } from '../session/budget.js';
import type { Incoming } from '../session/checks/messages.js';
import { asRefusal, type Refusal } from '../session/checks/refusal.js';
import { DEFAULT_GRACE_MS, GRACE } from '../session/limits.js';
import { checkServer, SessionManager } from '../session/manager.js';
import type { Store } from '../session/store.js';
import type { HeaderFields, HttpRequest, HttpResponse } from './adapter.js';
import { authorizationServerOf, identify } from './checks/auth.js';
import { readBody, readMessages } from './checks/body.js';
import { checkContentType } from './checks/media.js';
import { checkOrigin, preflight } from './checks/origin.js';
import { wellKnown } from './checks/well-known.js';
import type { McpHttpEvent } from './events.js';
import type { Exchange } from './exchange.js';
import { type McpHttpOptions, type Settings, settingsOf } from './options.js';
import { deliver, PART_BYTES } from './replies/delivery.js';
import { refusalReply, type Reply, withHeaders } from './replies/reply.js';
import { post, withoutBody } from './routes.js';

/** How a handler closes. */
export interface CloseOptions {
  /** How long to wait for calls, tasks and replies. Meanwhile new requests get 503. Default: 5 s. */
  readonly graceMs?: number;
}

/** The HTTP transport. It takes a request through the checks that all requests pass, to its route, and sends the reply. */
export class Endpoint {
  readonly events: Broadcast<McpHttpEvent>;
  readonly manager: SessionManager<Settings>;
  /** The function that `serve` stands in for. If an adapter was given another, that is a wrapper, and has to be called. */
  handler?: unknown;
  /** How many calls of `close()` have finished. */
  private closes = 0;
  private readonly defaultScopes = (): readonly string[] =>
    this.manager.settings.auth?.scopesSupported ?? this.manager.server.scopes();

  constructor(server: McpServer, options: McpHttpOptions) {
    const settings = settingsOf(options);
    const { store } = settings;
    checkServer(server);
    if (store && !server.hasStateSecret) {
      throw new TypeError(
        "mcpHttpHandler: with a store, the McpServer needs a stateSecret, so that instances can open each other's state.",
      );
    }
    this.events = new Broadcast(server.report);
    const openStore = store && ((context: unknown) => store.open(context as never) as Store);
    this.manager = new SessionManager(server, settings, this.events, openStore);
    const authorizationServer = authorizationServerOf(settings.auth);
    if (authorizationServer) server.signIns$.next(authorizationServer);
  }

  /** Never rejects. `host` runs after the origin check, and may throw. */
  async serve(
    request: HttpRequest,
    response: HttpResponse,
    host?: () => Eventually<HostInfo | undefined>,
  ): Promise<void> {
    const { manager, closes } = this;
    const { report } = manager.server;
    const { allowedOrigins, auth, limits } = manager.settings;
    const authorizationServer = authorizationServerOf(auth);
    const reservation = new Reservation(manager.budget);
    const exchange: Exchange = {
      manager,
      http: request,
      reservation,
      auth: undefined,
      locals: undefined,
      session: undefined,
    };
    let cors: HeaderFields | undefined;
    let incoming: Incoming | undefined;
    let reply: Reply | undefined;
    let sent: (() => void) | undefined;
    try {
      // Sign-in, OAuth discovery and a browser's preflight all come before any token.
      const signIn = authorizationServer?.serve(request, {
        body: (bodyBytes) => readBody(request, { ...limits, bodyBytes }, reservation),
        defaultScopes: this.defaultScopes,
        report,
      });
      reply = signIn ? await signIn : wellKnown(request, auth, this.defaultScopes);
      cors = reply ? undefined : checkOrigin(request, allowedOrigins);
      if (cors && request.method === 'OPTIONS') reply = preflight(request);
      if (!reply) {
        if (host || auth) Object.assign(exchange, await identify(request, await host?.(), auth, report));
        if (request.method === 'POST') {
          checkContentType(request);
          incoming = await readMessages(request, limits, reservation);
        }
        // A graceful shutdown waits for this reply, but not for a body that may never come, nor for a later request.
        if (!manager.closing) sent = manager.pending('reply');
        reply = await (incoming ? post(exchange, incoming) : withoutBody(exchange));
      }
    } catch (error) {
      const refusal = asRefusal(error, report);
      reply = this.refuse(refusal, incoming, exchange);
      const [caller, needed] = [exchange.auth, refusal.details.scopes];
      if (caller && needed) await authorizationServer?.onInsufficientScope(caller, needed).catch(report);
    }
    reservation.release();
    // eslint-disable-next-line no-useless-assignment -- It is no longer counted, and `send` would keep it in memory.
    incoming = undefined;
    const fail = (error: unknown): void => {
      report(error);
      response.abort();
    };
    const send = (): void => {
      // A host that closed its server meanwhile has kept this busy connection, and would wait for it to time out.
      const last = this.closes > closes;
      attempt(() => deliver(cors ? withHeaders(reply, cors) : reply, response, manager, last), noop, fail);
      sent?.();
    };
    // A large reply is not batched, because it counts against the budget only once its delivery starts.
    if (!response.batch || (typeof reply.body === 'string' && reply.body.length > PART_BYTES)) send();
    else response.batch(send);
  }

  async close(options: CloseOptions = {}): Promise<void> {
    checkOptions('close', options, { graceMs: GRACE });
    await this.manager.close(options.graceMs ?? DEFAULT_GRACE_MS).finally(() => this.closes++);
  }

  private refuse(refusal: Refusal, incoming: Incoming | undefined, { auth, session }: Exchange): Reply {
    const { status, reason, message } = refusal;
    const request = incoming?.batch ? undefined : incoming?.requests[0];
    // The event omits the method for `unknown-session`, as that refusal is not about the request.
    const { method, params } = (reason !== 'unknown-session' && (request ?? incoming?.notifications[0])) || {};
    const name = method && nameOf(method, params!);
    const known = {
      subject: auth?.subject,
      sessionId: session?.record.id,
      method: clip(method),
      name: clip(name),
    };
    this.events.next({ type: 'refused', status, reason, message, ...withoutUndefined(known) });
    return refusalReply(refusal, request?.id);
  }
}

/** It makes a copy, because a slice would keep the whole of a long string in memory. */
function clip(text: string | undefined): string | undefined {
  return text && [...text.slice(0, 256)].join('');
}
