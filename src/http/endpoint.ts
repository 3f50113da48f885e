import { noop } from 'rxjs';
import type { HostInfo } from '../definitions/call.js';
import { Broadcast } from '../protocol/broadcast.js';
import { checkOptions } from '../protocol/checks.js';
import { attempt, type Eventually } from '../protocol/eventually.js';
import { withoutUndefined } from '../protocol/json.js';
import { nameOf } from '../protocol/messages.js';
import type { McpServer } from '../server/server.js';
import { Reservation } from '../session/budget.js';
import { asRefusal, type Refusal } from '../session/checks/refusal.js';
import { DEFAULT_GRACE_MS, GRACE } from '../session/limits.js';
import { checkServer, SessionManager } from '../session/manager.js';
import type { Store } from '../session/store.js';
import type { HttpRequest, HttpResponse } from './adapter.js';
import { authorizationServerOf, identify } from './checks/auth.js';
import { type Body, readBody, readMessages } from './checks/body.js';
import { checkContentType } from './checks/media.js';
import { checkOrigin, preflight } from './checks/origin.js';
import { wellKnown } from './checks/well-known.js';
import type { McpHttpEvent } from './events.js';
import type { RequestContext } from './request-context.js';
import { type McpHttpOptions, type Settings, settingsOf } from './options.js';
import { deliver, PART_BYTES } from './replies/delivery.js';
import { refusalReply, type Reply, withHeaders } from './replies/reply.js';
import { handleNonPost, handlePost } from './routes.js';

/** How a handler closes. */
export interface CloseOptions {
  /** How long to wait for calls, tasks and replies. Meanwhile new requests get 503. Default: 5 s. */
  readonly graceMs?: number;
}

/** Says what the host app knows about a request. It runs after the origin check, and may throw. */
type HostLookup = () => Eventually<HostInfo | undefined>;

/** The HTTP transport. It runs the common checks on a request, routes it by method, and sends the reply. */
export class Endpoint {
  readonly events: Broadcast<McpHttpEvent>;
  readonly manager: SessionManager<Settings>;
  /** What `mcpHttpHandler` returned. `toNodeListener` bypasses this function, but must call a user's wrapper of it. */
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

  /** Replies to one request. It never rejects. */
  async serve(http: HttpRequest, response: HttpResponse, host?: HostLookup): Promise<void> {
    const { manager, closes } = this;
    const context: RequestContext = { manager, http, reservation: new Reservation(manager.budget) };
    let reply: Reply;
    try {
      reply = await (this.publicReply(context) ?? this.route(context, host));
    } catch (error) {
      reply = await this.refuse(asRefusal(error, manager.server.report), context);
    }
    context.reservation.release();
    // If `close()` finished meanwhile, keep-alive would make the host's shutdown wait for this connection's timeout.
    this.send(context.cors ? withHeaders(reply, context.cors) : reply, response, this.closes > closes, context.sent);
  }

  async close(options: CloseOptions = {}): Promise<void> {
    checkOptions('close', options, { graceMs: GRACE });
    await this.manager.close(options.graceMs ?? DEFAULT_GRACE_MS).finally(() => this.closes++);
  }

  /** Serves the routes that need no token: sign-in, OAuth discovery and CORS preflight. It also checks the origin. */
  private publicReply(context: RequestContext): Eventually<Reply> | undefined {
    const { http, reservation, manager } = context;
    const { allowedOrigins, auth, limits } = manager.settings;
    const { defaultScopes } = this;
    const body = (bodyBytes: number): Promise<Body> => readBody(http, { ...limits, bodyBytes }, reservation);
    const signIn = authorizationServerOf(auth)?.serve(http, { body, defaultScopes, report: manager.server.report });
    const reply = signIn ?? wellKnown(http, auth, defaultScopes);
    if (reply) return reply;
    context.cors = checkOrigin(http, allowedOrigins);
    return context.cors && http.method === 'OPTIONS' ? preflight(http) : undefined;
  }

  private async route(context: RequestContext, host: HostLookup | undefined): Promise<Reply> {
    const { http, reservation, manager } = context;
    const { auth, limits } = manager.settings;
    if (host || auth) Object.assign(context, await identify(http, await host?.(), auth, manager.server.report));
    if (http.method === 'POST') {
      checkContentType(http);
      context.incoming = await readMessages(http, limits, reservation);
    }
    // A graceful shutdown waits for this reply, but not for a body that may never come, nor for a later request.
    if (!manager.closing) context.sent = manager.pending('reply');
    return await (context.incoming ? handlePost(context, context.incoming) : handleNonPost(context));
  }

  private send(reply: Reply, response: HttpResponse, closeAfter: boolean, sent?: () => void): void {
    const fail = this.aborter(response);
    const write = (): void => {
      attempt(() => deliver(reply, response, this.manager, closeAfter), noop, fail);
      sent?.();
    };
    // A large reply is written at once, because it counts against the budget only once its delivery starts.
    if (!response.scheduleWrite || (typeof reply.body === 'string' && reply.body.length > PART_BYTES)) write();
    else response.scheduleWrite(write);
  }

  /** It is a method of its own, because a closure in `send` would keep the reply's text in memory while it is written. */
  private aborter(response: HttpResponse): (error: unknown) => void {
    return (error) => {
      this.manager.server.report(error);
      response.abort();
    };
  }

  private async refuse(refusal: Refusal, { manager, incoming, auth, session }: RequestContext): Promise<Reply> {
    const { status, reason, message, details } = refusal;
    const request = incoming?.batch ? undefined : incoming?.requests[0];
    // The event omits the method for `unknown-session`, as that refusal is not about the request.
    const { method, params } = (reason !== 'unknown-session' && (request ?? incoming?.notifications[0])) || {};
    const name = method && nameOf(method, params!);
    const known = { subject: auth?.subject, sessionId: session?.record.id, method: clip(method), name: clip(name) };
    this.events.next({ type: 'refused', status, reason, message, ...withoutUndefined(known) });
    const signIn = authorizationServerOf(manager.settings.auth);
    if (auth && details.scopes) await signIn?.onInsufficientScope(auth, details.scopes).catch(manager.server.report);
    return refusalReply(refusal, request?.id);
  }
}

/** It makes a copy, because a slice would keep the whole of a long string in memory. */
function clip(text: string | undefined): string | undefined {
  return text && [...text.slice(0, 256)].join('');
}
