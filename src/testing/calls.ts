import type { McpCall, PeerSession } from 'mcp-rx';
import { checkOptions } from '../protocol/checks.js';
import { restoreArguments } from '../protocol/integers.js';
import { type Fields, stringifyJson } from '../protocol/json.js';
import { META, metaOf, nameOf } from '../protocol/messages.js';
import { answerer, asResponse } from './answers.js';
import { recordCrash } from './crashes.js';
import { CALL_RULES, type CallOptions, clientOf } from './options.js';

export type Peer = NonNullable<McpCall['peer']>;

/** A `tools/call` for `server.handle()`. */
export function toolCall(name: string, args: object = {}, options?: CallOptions): McpCall {
  return mcpCall('tools/call', { name, arguments: args }, options);
}

/** One request for `server.handle()`, from a client that asks for progress and has every capability. */
export function mcpCall(method: string, params: object = {}, options: CallOptions = {}): McpCall {
  checkOptions('mcpCall', options, CALL_RULES);
  return callFrom({ onError: recordCrash }, method, params, options);
}

/** A call whose transport has the hooks of `peer`. Its params are a copy through JSON, as the server would parse them. */
export function callFrom(peer: Peer, method: string, given: object, options: CallOptions): McpCall {
  const { protocolVersion, clientInfo, capabilities, logLevel, revision } = clientOf(options);
  const { id = 1, progressToken = id, meta, auth, locals, headers, sessionId = 'test-session' } = options;
  if (options.answers && !revision.sessions) {
    throw new TypeError(
      `mcpCall: in ${protocolVersion} each round of answers is a request of its own. Use callTool() or testClient(), ` +
        'or put inputResponses in the params.',
    );
  }
  const _meta = {
    ...(progressToken !== false && { progressToken }),
    ...(!revision.sessions && {
      [META.protocolVersion]: protocolVersion,
      [META.clientInfo]: clientInfo,
      [META.clientCapabilities]: capabilities,
      [META.logLevel]: logLevel,
    }),
    ...metaOf(given as Fields),
    ...meta,
  };
  const json = stringifyJson({ ...given, _meta });
  const params = restoreArguments(JSON.parse(json) as Fields, json);
  const session = revision.sessions && !options.stateless ? scriptedSession(options) : undefined;
  let request: Request | undefined;
  return {
    id,
    method,
    params,
    name: nameOf(method, params),
    protocolVersion,
    sessionId: session && sessionId,
    client: { info: clientInfo, capabilities },
    auth,
    locals: { ...locals } as McpCall['locals'], // eslint-disable-line @typescript-eslint/no-unnecessary-type-assertion -- Users augment `Locals`.
    peer: { ...peer, session },
    get request() {
      return (request ??= new Request('http://localhost/mcp', { method: 'POST', headers }));
    },
  };
}

/** A session that lasts for one call, and so keeps no subscriptions. */
function scriptedSession(options: CallOptions): PeerSession {
  const answer = answerer(options.answers);
  let asked = 0;
  return {
    logLevel: clientOf(options).logLevel,
    setLogLevel: () => undefined,
    subscribe: () => true,
    unsubscribe: () => undefined,
    nextQuestionId: () => `q${++asked}`,
    answerTo: (question) => asResponse(answer(question)),
    send: (message) => options.onSessionMessage?.(message),
  };
}
