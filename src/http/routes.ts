import { andThen, type Eventually } from '../protocol/eventually.js';
import { quote } from '../protocol/json.js';
import { CANCELLATION, EVENT_STREAM, isRequestId, LISTEN } from '../protocol/messages.js';
import { ASSUMED_VERSION, revisionOf } from '../protocol/revisions.js';
import { expiryOf } from '../session/checks/auth-info.js';
import { checkBatch, type Incoming } from '../session/checks/messages.js';
import { Refusal, unknownSession } from '../session/checks/refusal.js';
import { type Handshake, negotiate, unsupportedVersion } from '../session/checks/revision.js';
import type { Session } from '../session/session.js';
import { parseEventId } from '../session/streams/event-id.js';
import { checkAcceptsSse, formatFor } from './checks/media.js';
import { checkVersionHeader, hasRequestMeta, readRequestMeta, VERSION_HEADER } from './checks/request-meta.js';
import type { RequestContext } from './request-context.js';
import { PostGroup } from './post.js';
import { ACCEPTED, NO_CONTENT, type Reply, streamReply, withHeaders } from './replies/reply.js';
import { replyTo } from './reply-to.js';

const SESSION_HEADER = 'mcp-session-id';

/** Determines a POST's revision, looks up its session if it has one, and runs its calls. */
export function handlePost(context: RequestContext, incoming: Incoming): Eventually<Reply> {
  const { http, manager } = context;
  const { protocolVersions, hasSessions, limits } = manager.settings;
  const { requests, notifications, answers } = incoming;
  const [request] = requests;

  if (hasRequestMeta(incoming, http)) {
    checkBatch(incoming, undefined, 'POST');
    if (!request) checkVersionHeader(http, protocolVersions);
    return run(context, incoming, request && readRequestMeta(request, http, protocolVersions));
  }
  checkBatch(incoming, ASSUMED_VERSION, 'POST');
  if (request?.method === 'initialize') {
    return (hasSessions ? initialize : run)(context, incoming, negotiate(request.params, protocolVersions, limits));
  }
  if (!hasSessions) {
    const protocolVersion = http.header(VERSION_HEADER) || ASSUMED_VERSION;
    if (!protocolVersions.includes(protocolVersion)) throw unsupportedVersion(protocolVersion, protocolVersions);
    checkBatch(incoming, protocolVersion, 'POST');
    return run(context, incoming, { protocolVersion, client: { capabilities: {} } });
  }
  // Some clients send this before they have read their session id, and nothing depends on it.
  const isInitialized =
    !request && !answers[0] && notifications.every((it) => it.method === 'notifications/initialized');
  if (isInitialized && !http.header(SESSION_HEADER)) return run(context, incoming, undefined);

  return inSession(context, (session) => {
    checkBatch(incoming, session.record.protocolVersion, 'POST');
    const forwarded = answers.length + notifications.length > 0 ? forwardToSession(session, incoming) : undefined;
    return andThen(forwarded, () => run(context, incoming, session.record));
  });
}

/** Every method but POST. */
export function handleNonPost(context: RequestContext): Eventually<Reply> {
  const { http, manager } = context;
  const { hasSessions } = manager.settings;
  if (hasSessions && http.method === 'DELETE') {
    return inSession(context, (session) => andThen(session.end('deleted'), () => NO_CONTENT));
  }
  const isGet = hasSessions && http.method === 'GET';
  if (isGet && http.header(SESSION_HEADER)) return handleGet(context);
  // For a GET, clients read this status as "no stream yet".
  const message = isGet
    ? 'A GET needs a session. POST initialize, and send its Mcp-Session-Id.'
    : `This endpoint does not take ${quote(http.method)}. Send MCP messages by POST.`;
  throw new Refusal(405, 'method', message, { headers: { allow: hasSessions ? 'GET, POST, DELETE' : 'POST' } });
}

function handleGet(context: RequestContext): Eventually<Reply> {
  const { http, manager, auth, locals } = context;
  checkAcceptsSse(http);
  return inSession(context, (session) => {
    const lastId = http.header('last-event-id');
    const id = lastId ? parseEventId(lastId) : undefined;
    if (lastId && id?.tag !== session.record.tag) return NO_CONTENT;
    if (!id) manager.checkOpen();

    const sender = { auth, locals, request: () => http.toRequest() };
    return andThen(id ? session.resume(id, sender) : session.listen(sender), (stream) => {
      // Not an empty 200, after which the official clients would open another GET, and two would evict each other for ever.
      if (!stream) return NO_CONTENT;
      const get = { resumption: id && session.nextName(), until$: expiryOf(auth) };
      return streamReply(stream, revisionOf(session.record.protocolVersion), manager.settings.keepAliveMs, get);
    });
  });
}

/** Opens a session, and keeps it only if the server's response is a result. A disconnect cancels it. */
async function initialize(context: RequestContext, incoming: Incoming, handshake: Handshake): Promise<Reply> {
  const { manager, http } = context;
  const format = formatFor(http, manager.settings.json);
  const session = await manager.open(handshake, context.auth);
  try {
    const reply = await replyTo(new PostGroup({ ...context, session }, incoming, handshake, 'json'), format);
    if (!reply.succeeded || session.ended) return reply;
    const { id: sessionId, protocolVersion, client, subject } = session.record;
    session.opening = false;
    manager.events.next({ type: 'session-opened', sessionId, protocolVersion, client, subject });
    return withHeaders(reply, { [SESSION_HEADER]: sessionId });
  } finally {
    if (session.opening) await session.end();
    session.release?.();
  }
}

function run(context: RequestContext, incoming: Incoming, handshake: Handshake | undefined): Eventually<Reply> {
  const { manager, session, http, auth } = context;
  for (const notification of incoming.notifications) {
    manager.server.receive({ ...notification, sessionId: session?.record.id, auth });
  }
  if (!handshake || incoming.requests.length === 0) return ACCEPTED;
  const { method } = incoming.requests[0]!;
  if (method !== EVENT_STREAM && (method !== LISTEN || revisionOf(handshake.protocolVersion).sessions)) {
    return replyTo(new PostGroup(context, incoming, handshake, formatFor(http, manager.settings.json)));
  }
  checkAcceptsSse(http);
  const subscribed = manager.store.subscribeToInstances?.();
  return andThen(subscribed, () => replyTo(new PostGroup(context, incoming, handshake, 'sse')));
}

function inSession(context: RequestContext, serve: (session: Session) => Eventually<Reply>): Eventually<Reply> {
  const { http, manager, auth } = context;
  const id = http.header(SESSION_HEADER);
  const missing = 'Mcp-Session-Id is missing. Send initialize first, and then the id that it gives.';
  if (!id) throw new Refusal(400, 'no-session', missing);
  checkVersionHeader(http, manager.settings.protocolVersions);
  return andThen(manager.store.find(id, auth?.subject), (session) => {
    if (!session) throw unknownSession();
    context.session = session;
    return session.release ? (async () => serve(session))().finally(() => session.release!()) : serve(session);
  });
}

/** Forwards answers and cancellations. An unknown id is ignored, because its call may just have ended. */
async function forwardToSession(session: Session, { answers, notifications }: Incoming): Promise<void> {
  for (const answer of answers) await session.answer(answer);
  for (const { method, params } of notifications) {
    if (method === CANCELLATION && isRequestId(params.requestId)) await session.cancel(params.requestId);
  }
}
