import { firstValueFrom, lastValueFrom, map, race, Subject, switchMap } from 'rxjs';
import { HEADER_MISMATCH, McpError, MISSING_CAPABILITY, UNSUPPORTED_VERSION } from '../../protocol/errors.js';
import { type Fields, isObject, quote } from '../../protocol/json.js';
import { META, metaOf, notification } from '../../protocol/messages.js';
import { findRevision, type Revision, REVISIONS, VERSIONS } from '../../protocol/revisions.js';
import { after, within } from '../../protocol/time.js';
import type { Implementation } from '../../protocol/types.js';
import { ConnectionError, failedWith, statusOf } from '../errors.js';
import type { ServerDescription } from '../types.js';
import type { Connection } from './connection.js';

const NEWEST_WITH_SESSIONS = REVISIONS.find(({ sessions }) => sessions)!;
/** How long to wait for the session's GET stream. Some servers send its headers only with the first event. */
const STREAM_MS = 1000;
/** Any other status may be meant for the probe alone: a gateway forbids an unknown method, or a server crashes on it. */
const BUSY: readonly unknown[] = [408, 429, 503, 504];
/** How a server that has only the transport of 2024 refuses a POST. */
const NO_POST: readonly unknown[] = [400, 404, 405];

/** Creates a connection on the target's own transport, or on the HTTP+SSE transport of 2024. */
type Connect = (sse2024?: boolean) => Connection;

/** Finds the revision as the specification says: `server/discover`, then `initialize`, then the transport of 2024. */
export async function handshake(connect: Connect): Promise<Connection> {
  let connection = connect();
  const found = findRevision(connection.settings.protocolVersion) ?? (await probe(connection));
  if (found?.sessions === false) return connection;
  // Some servers exit when their first request is not `initialize`.
  if (connection.ended) connection = connect();
  try {
    return await openSession(connection, found ?? NEWEST_WITH_SESSIONS, connect);
  } catch (error) {
    if (found) throw error;
    // The server may only have been slow to start. It has then exited on the probe, or is too new for `initialize`.
    if (connection.ended) return openSession(connect(), NEWEST_WITH_SESSIONS, connect);
    if (error instanceof McpError && (await probe(connection))?.sessions === false) return connection;
    throw error;
  }
}

/** Sends `server/discover`. Resolves to the revision to use, or to `undefined` if the server is silent. */
async function probe(connection: Connection, mayRepeat = true): Promise<Revision | undefined> {
  const { probeMs, connectMs } = connection.settings.limits;
  const replied$ = new Subject<void>();
  let status: number | undefined;
  const onStatus = (given: number): void => {
    status = given;
    replied$.next();
  };
  // Over HTTP the timer starts with the reply's headers, as an earlier delay may be a cold start or a sign-in.
  // Some servers never reply to an unknown method, so half of the time to connect is kept for `initialize`.
  const timeout$ = race(replied$, after(connection.transport.kind === 'http' ? connectMs / 2 : 0)).pipe(
    switchMap(() => after(probeMs)),
    map(() => undefined),
  );
  connection.revision = REVISIONS[0]!;
  let result: Fields | undefined;
  try {
    // As a promise, the request outlives the timeout, so a sign-in that it has started goes on.
    const discovering = lastValueFrom(connection.result({ method: 'server/discover', onStatus }));
    result = await firstValueFrom(race(discovering, timeout$));
  } catch (error) {
    const { code, data } = error instanceof McpError ? error : { code: undefined, data: undefined };
    if (code === UNSUPPORTED_VERSION && isObject(data) && Array.isArray(data.supported)) {
      const revision = choose(data.supported);
      if (revision.sessions) return revision;
      if (mayRepeat) return probe(connection, false);
      throw error;
    }
    // With no reply, an error that has a status comes from `fetch`, whose sign-in has failed.
    const signInFailed = status === undefined && failedWith(error, 'status');
    const unavailable = BUSY.includes(status) || failedWith(error, 'unreachable', 'closed');
    if (signInFailed || unavailable || code === HEADER_MISMATCH || code === MISSING_CAPABILITY) throw error;
    return NEWEST_WITH_SESSIONS;
  }
  if (!result) return undefined;
  const revision = Array.isArray(result.supportedVersions) ? choose(result.supportedVersions) : NEWEST_WITH_SESSIONS;
  if (!revision.sessions) connection.server = describe(connection, result);
  return revision;
}

function choose(offered: unknown[]): Revision {
  const revision = REVISIONS.find(({ version }) => offered.includes(version));
  if (revision) return revision;
  const theirs = offered.slice(0, 10).map(quote).join(', ');
  throw new McpError(UNSUPPORTED_VERSION, `The server speaks ${theirs}, and the client ${VERSIONS.join(', ')}.`);
}

async function openSession(connection: Connection, wanted: Revision, connect: Connect): Promise<Connection> {
  const server = await initialize(connection, wanted).catch((error: unknown) => {
    const modern = error instanceof McpError && [UNSUPPORTED_VERSION, HEADER_MISMATCH].includes(error.code);
    if (modern || !NO_POST.includes(statusOf(error))) throw error;
    connection = connect(true);
    return initialize(connection, wanted).catch((later: unknown) => {
      // If the 2024 transport is refused too, the first error is the more useful one.
      throw statusOf(later) === undefined ? later : error;
    });
  });
  const { transport, settings } = connection;
  await connection.send(notification('notifications/initialized')).forEach(() => undefined);
  // Many servers drop the messages that they have while this stream is not open.
  if (transport.openSessionStream && settings.sessionStream !== false) {
    await within(STREAM_MS, transport.openSessionStream());
  }
  // A server may declare logging, and then refuse or ignore the request.
  await within(settings.limits.probeMs, sendLogLevel(connection, server).catch(settings.skip));
  if (connection.ended) throw connection.ended;
  connection.server = server;
  return connection;
}

async function initialize(connection: Connection, wanted: Revision): Promise<ServerDescription> {
  const { clientInfo, capabilities } = connection.settings;
  connection.revision = wanted;
  const params = { protocolVersion: wanted.version, clientInfo, capabilities };
  const result = await lastValueFrom(connection.result({ id: 0, method: 'initialize', params }));
  // Early SDKs name the first revision by the date of its draft.
  const revision = findRevision(result.protocolVersion === '2024-10-07' ? '2024-11-05' : result.protocolVersion);
  if (!revision?.sessions) {
    const message = `The server opened a session in revision ${quote(result.protocolVersion)}, which the client lacks.`;
    throw new ConnectionError('malformed', message);
  }
  connection.revision = revision;
  return describe(connection, result);
}

export async function sendLogLevel(connection: Connection, server = connection.server): Promise<void> {
  const level = connection.settings.logLevel;
  if (!level || !server?.sessions || !server.capabilities.logging) return;
  await lastValueFrom(connection.result({ method: 'logging/setLevel', params: { level } }));
}

/** Reads the result of `initialize` or `server/discover`. */
export function describe({ transport, revision }: Connection, result: Fields): ServerDescription {
  const info = result.serverInfo ?? metaOf(result)[META.serverInfo];
  return {
    protocolVersion: revision.version,
    sessions: revision.sessions,
    transport: transport.kind,
    sessionId: transport.sessionId,
    info: isObject(info) && typeof info.name === 'string' ? (info as unknown as Implementation) : undefined,
    capabilities: isObject(result.capabilities) ? result.capabilities : {},
    instructions: typeof result.instructions === 'string' ? result.instructions : undefined,
    result,
  };
}
