import { filter, identity, Observable, noop, ReplaySubject, type Subscriber } from 'rxjs';
import type { Announcement, McpCall } from '../definitions/call.js';
import { Broadcast, guarded } from '../protocol/broadcast.js';
import { checkOptions, NAME, OBJECT, TEXT } from '../protocol/checks.js';
import { attempt } from '../protocol/eventually.js';
import { notification, type ServerMessage, type ServerNotification } from '../protocol/messages.js';
import { jsonCopy } from '../protocol/serializable.js';
import { within } from '../protocol/time.js';
import type { ExtensionHost, ReceivedNotification, ServerIdentity, SignIns } from './extension.js';
import { dispatch } from './methods/dispatch.js';
import { checkSelectedMethods, combinedHooks } from './operator-hooks.js';
import { checkServerOptions, type McpServerOptions } from './options.js';
import { withCanonicalUris } from './pipeline/canonical-uris.js';
import { type Encode, Responder } from './pipeline/responder.js';
import { type Engine, runCall } from './pipeline/run-call.js';
import { ParkedCalls } from './questions/parked-calls.js';
import { Seal } from './questions/seal.js';
import { buildServed } from './served.js';

/** A stored task may resume while the app is still starting, before it has made its handler. */
const HANDLER_WAIT_MS = 30_000;

/** Tools, resources and prompts, served as streams. It knows no transport: `mcpHttpHandler` and `serveStdio` add those. */
export class McpServer {
  /** The notifications that belong to no call: `notify()`, list changes and the updates of watched resources. */
  readonly notifications$: Observable<ServerNotification>;
  /** Each notification that a client sends, such as `notifications/roots/list_changed`. */
  readonly received$: Observable<ReceivedNotification>;
  /** For a transport: what `notify()` and list changes have to tell its clients, and whom. */
  readonly announcements$: Observable<Announcement>;
  /** The methods that it has in any revision, its extensions' among them. */
  readonly methods: ReadonlySet<string>;
  /** For a transport: the scopes that its definitions and methods need, but for those of list functions. */
  readonly scopes: () => string[];
  /** For a transport: each handler with `oauthProxy` adds its sign-ins. */
  readonly signIns$ = new ReplaySubject<SignIns>();
  /** Whether other instances can open the state that it seals. */
  readonly hasStateSecret: boolean;
  /** For a shared store, which refuses a second server. */
  readonly identity: ServerIdentity;
  /** Hands an unexpected error to `onError`. It never throws. */
  readonly report: (error: unknown, call?: McpCall, errorId?: string) => void;
  /** For a transport: passes on a client's notification to `received$`. */
  readonly receive: (received: ReceivedNotification) => void;
  /**
   * Ends Observable lists, watches, `subscriptions/listen` requests and parked calls. It closes the extensions and the values of
   * `perSession`. Closing a handler does not call it, as a server may have several. It never rejects.
   */
  readonly close: () => Promise<void>;
  private readonly engine: Engine;
  private readonly announce: (announcement: Announcement) => void;

  constructor(options: McpServerOptions = {}) {
    checkServerOptions(options);
    const report = (this.report = reporter(options));
    const seal = new Seal(options.stateSecret);
    const notifications = new Broadcast<ServerNotification>(report);
    const received = new Broadcast<ReceivedNotification>(report);
    const closed$ = new ReplaySubject<void>(1);
    const { extensions = [], operators } = options;
    const cleanups = new Set<() => unknown>(extensions.map((extension) => () => extension.close?.()));
    const defer = (cleanup: () => unknown): (() => void) => {
      cleanups.add(cleanup);
      return () => void cleanups.delete(cleanup);
    };
    const served = buildServed(options, { closed$, report, defer }, (message) => notifications.next(message));
    const pipeline = withCanonicalUris(served.resources, (call) => dispatch(served, call), operators);
    this.engine = { served, pipeline, seal, parked: new ParkedCalls() };

    this.notifications$ = notifications.values$;
    this.received$ = received.values$;
    this.announcements$ = guarded(served.announcements$, report);
    this.methods = served.methods!;
    checkSelectedMethods(options, this.methods);
    const { mapNotification } = combinedHooks(operators ?? []);
    this.scopes = () => {
      const definitions = [...served.tools.known(), ...served.prompts.known(), ...served.resources.known()];
      const extensionMethods = extensions.flatMap((extension) => Object.values(extension.methods ?? {}));
      const needed = [...definitions, ...extensionMethods].flatMap(({ scopes = [] }) => scopes);
      return [...new Set([...needed, ...extensions.flatMap((extension) => extension.scopesSupported?.() ?? [])])];
    };
    this.hasStateSecret = options.stateSecret !== undefined;
    this.identity = { name: served.info!.name as string, fingerprints: () => seal.fingerprints() };
    this.receive = (message) => received.next(message);
    this.announce = ({ message: given, to }) => {
      const message = mapNotification(given);
      served.announcements$.next({ message, to });
      notifications.next(message);
    };
    let closing: Promise<unknown> | undefined;
    this.close = async () => {
      closed$.next();
      this.engine.parked.cancelAll();
      const due = [...cleanups];
      cleanups.clear();
      await (closing = Promise.all([closing, ...due.map((cleanup) => Promise.resolve().then(cleanup).catch(report))]));
    };

    const signInsOf = async (account: string): Promise<SignIns> => {
      const found = await within(HANDLER_WAIT_MS, this.signIns$.pipe(filter((it) => it.hasAccount(account))));
      if (found) return found;
      throw new Error('This instance has no handler with the oauthProxy that signed the user in.');
    };
    const host: ExtensionHost = {
      handle: (call, task) => new Observable((out) => runCall(this.engine, new Responder(call, out, identity), task)),
      notify: (method, params, to) => this.notify(method, params, to),
      received$: this.received$,
      report,
      hasStateSecret: this.hasStateSecret,
      identity: this.identity,
      providerToken: async (account) => (await signInsOf(account)).providerToken(account),
      isRevoked: async (account, token, scopes) => (await signInsOf(account)).isRevoked(token, scopes),
      // A `requestState` is bound to the JSON of an array, so neither can pass for the other.
      seal: (text, label) => seal.close(text, `extension ${label}`),
      open: (sealed, label) => seal.open(sealed, `extension ${label}`),
    };
    for (const extension of extensions) Promise.resolve(extension.start?.(host)).catch(report);
  }

  /**
   * The call's progress, logs and questions, then exactly one response. Subscribing runs the call, and unsubscribing
   * cancels it. It never errors.
   */
  handle(call: McpCall): Observable<ServerMessage>;
  /** For a transport: it emits what `encode` makes of each message and its JSON. */
  handle<T>(call: McpCall, encode: Encode<T>): Observable<T>;
  handle(call: McpCall, encode?: Encode<unknown>): Observable<unknown> {
    // `calls.map(server.handle, server)` passes an index as the second argument.
    const encoder = typeof encode === 'function' ? encode : identity;
    return new Observable((out: Subscriber<unknown>) => runCall(this.engine, new Responder(call, out, encoder)));
  }

  /** Sends a notification to every client that wants it, or to those of one subject or one session. */
  notify(method: string, params?: object, to?: Announcement['to']): void {
    checkOptions('notify', { method, params }, { method: NAME, params: OBJECT }, ['method']);
    if (to) checkOptions('notify', to, { subject: TEXT, sessionId: TEXT });
    // A copy: what cannot be serialized throws here, and what the caller changes later is not sent.
    const message = jsonCopy(notification(method, params), 'notify: the message') as ServerNotification;
    // `{ sessionId: call.sessionId }` for a call without a session names nobody, and must not reach everybody.
    if (to && Object.keys(to).length > 0 && (to.subject ?? to.sessionId) === undefined) return;
    this.announce({ message, to });
  }
}

function reporter({ onError }: McpServerOptions): McpServer['report'] {
  const print = (...errors: unknown[]): void => {
    try {
      console.error(...errors);
    } catch {
      console.error('mcp-rx: an error was thrown that cannot be printed.');
    }
  };
  if (!onError) return (error, _call, errorId) => (errorId ? print(`Error id ${errorId}:`, error) : print(error));
  return (error, call, errorId) =>
    attempt(
      () => onError(error, call, errorId),
      noop,
      (failure) => print(error, failure),
    );
}
