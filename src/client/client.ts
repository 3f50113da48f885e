import type { McpCall } from 'mcp-rx';
import { firstValueFrom, lastValueFrom, type Observable, share, takeUntil } from 'rxjs';
import { guarded } from '../protocol/broadcast.js';
import { checkOptions, NAME, OBJECT } from '../protocol/checks.js';
import { LEVEL } from '../common/client-rules.js';
import { type Fields, quote } from '../protocol/json.js';
import { isResponse, nameOf, notification, type RequestId, type ServerMessage } from '../protocol/messages.js';
import { REVISIONS } from '../protocol/revisions.js';
import { toolName } from '../common/typed-calls.js';
import { sendCall } from './calls/call.js';
import { HeaderParams } from './calls/header-params.js';
import { LISTS, readList } from './calls/lists.js';
import { peerOf, throughOperators } from './calls/operators.js';
import { Connector } from './connection/connector.js';
import { describe, sendLogLevel } from './connection/handshake.js';
import { resultOf } from './errors.js';
import { EVERY_LIST, listen, notifications } from './listen.js';
import { CALL_RULES, type ClientCallOptions, type ClientTarget, type McpClientOptions, settingsOf } from './options.js';
import { subscribe } from './subscribe.js';
import type { McpClient, ServerLists } from './types.js';

// A call passes its operators, `sendCall` (rounds and tasks), `Connector.send` (connecting), `Connection.request` and a
// transport. The server's messages come back through the connection's `Router`.

/**
 * A client of the MCP server at a URL, behind a Web handler, or in a process that `spawnServer` starts. It connects on
 * first use, in the newest revision that the server speaks. A bad option throws here.
 */
export function mcpClient(target: ClientTarget, options: McpClientOptions = {}): McpClient {
  const settings = settingsOf(options);
  const connector = new Connector(target, settings);
  const headerParams = new HeaderParams(settings);
  let closing: Promise<void> | undefined;

  /** The call that operators see. Until the client has connected, the revision is the one that it will ask for. */
  const callFor = (id: RequestId, method: string, params: Fields, given: ClientCallOptions): McpCall => ({
    id,
    method,
    params,
    name: nameOf(method, params),
    get protocolVersion() {
      return connector.current?.revision.version ?? settings.protocolVersion ?? REVISIONS[0]!.version;
    },
    get sessionId() {
      return connector.current?.transport.sessionId;
    },
    client: { info: settings.clientInfo, capabilities: given.capabilities ?? settings.capabilities },
    locals: {} as McpCall['locals'], // eslint-disable-line @typescript-eslint/no-unnecessary-type-assertion -- Users augment `Locals`.
    peer: peerOf(given.onQuestion ?? settings.onQuestion),
  });

  const start = (method: string, params: Fields, given: ClientCallOptions): Observable<ServerMessage> => {
    const id = given.id ?? settings.nextId();
    // An operator may retry the call, and each attempt needs a request id of its own.
    let attempts = 0;
    const send = (sent: Fields): Observable<ServerMessage> =>
      sendCall(
        connector,
        headerParams,
        // On Node 20, `Object.assign` is several times faster than `{ ...given, id }`.
        Object.assign({}, given, { id: attempts++ ? settings.nextId() : id, method, params: sent }),
        id,
      );
    const { operators } = settings;
    return operators?.length ? throughOperators(send, operators, callFor(id, method, params, given)) : send(params);
  };

  const call: McpClient['call'] = (method, params = {}, given = {}) => {
    if (!NAME[0](method) || !OBJECT[0](params)) {
      throw new TypeError(
        `call: expected a method and an object of params, but got ${quote(method)} and ${quote(params)}.`,
      );
    }
    checkOptions('call', given, CALL_RULES);
    return connector.abortable(() => start(method, params as Fields, given), given.signal);
  };

  const request: McpClient['request'] = async (method, params, given) => {
    const last = await lastValueFrom(call(method, params, given), { defaultValue: undefined });
    if (!last || !isResponse(last)) throw new Error('An operator ended the call without a response.');
    return resultOf(last);
  };

  const client: McpClient = {
    get server() {
      return connector.current?.server;
    },
    notifications$: guarded(notifications(connector).pipe(share()), report),
    events$: guarded(settings.events$, report),
    async connect() {
      const connection = await firstValueFrom(connector.connection$);
      const discovered$ = connection.result({ method: 'server/discover' });
      return (connection.server ??= describe(connection, await connector.withinConnectMs(discovered$)));
    },
    call,
    request,
    async callTool(tool: unknown, args: unknown = {}, given?: ClientCallOptions) {
      const result = await request('tools/call', { name: toolName(tool), arguments: args }, given);
      // Some servers leave `content` out beside `structuredContent`.
      return (result.content == null && !isPending(result) ? { ...result, content: [] } : result) as never;
    },
    async list<Kind extends keyof ServerLists>(
      kind: Kind,
      { onPage, ...given }: Parameters<McpClient['list']>[1] = {},
    ) {
      if (!Object.hasOwn(LISTS, kind)) {
        throw new TypeError(`list: expected one of ${Object.keys(LISTS).join(', ')}, but got ${quote(kind)}.`);
      }
      const page = (method: string, params: Fields): Promise<Fields> =>
        request(method, params, { progressToken: false, ...given }).then((result) => (onPage?.(result), result));
      return (await readList(kind, page, settings)) as ServerLists[Kind][];
    },
    listen(filter = EVERY_LIST, given = {}) {
      checkOptions('listen', { filter }, { filter: OBJECT });
      checkOptions('listen', given, CALL_RULES);
      return connector
        .abortable(() => listen(connector, filter, given), given.signal)
        .pipe(takeUntil(connector.closing$));
    },
    subscribe: (name, args = {}, given = {}) =>
      connector.abortable(subscribe(client, name, args, given), given.signal).pipe(takeUntil(connector.closing$)),
    async notify(method, params) {
      const connection = await firstValueFrom(connector.connection$);
      await connection.send(notification(method, params)).forEach(() => undefined);
    },
    async setLogLevel(level) {
      checkOptions('setLogLevel', { level }, { level: LEVEL }, ['level']);
      settings.logLevel = level;
      if (connector.ready) await sendLogLevel(connector.ready);
    },
    close: () => (closing ??= connector.close()),
  };
  return client;
}

/** Reports an error that a subscriber has thrown. A client has no `onError` for it. */
function report(error: unknown): void {
  console.error(error);
}

function isPending({ resultType }: Fields): boolean {
  return resultType === 'input_required' || resultType === 'task';
}
