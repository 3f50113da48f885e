import type { ClientCapabilities, McpCall } from 'mcp-rx';
import { type Fields, isObject } from '../../protocol/json.js';
import type { Settings } from '../settings.js';

/** The extension of MCP Apps. */
export const UI = 'io.modelcontextprotocol/ui';
const APPS = { [UI]: { mimeTypes: ['text/html;profile=mcp-app'] } };

/** The capabilities of a connection that serves every client. */
const EVERY_CAPABILITY: ClientCapabilities = {
  elicitation: { form: {}, url: {} },
  sampling: { tools: {}, context: {} },
  roots: {},
  extensions: APPS,
};

/** The recipient of a caller's notifications that belong to no call. An anonymous caller without a session has none. */
export function recipientOf({ sessionId, auth }: McpCall): { subject?: string; sessionId?: string } | undefined {
  return sessionId === undefined ? auth && { subject: auth.subject } : { sessionId };
}

/** Identifies a caller: its session, or else its channel or its subject. An anonymous HTTP request has no key. */
export function callerKey({ sessionId, auth, peer }: Pick<McpCall, 'sessionId' | 'auth' | 'peer'>): string | undefined {
  const id = sessionId ?? peer?.channelId;
  // An id has no spaces.
  return auth ? `${id ?? ''} ${auth.subject}` : id;
}

/** The kinds of question that an upstream may ask. Roots name files, which only a local client shares with a child. */
export function asksOf({ asks }: Settings, call?: McpCall): readonly string[] {
  return asks ?? ['elicitation', 'sampling', ...(call?.peer?.network?.transport === 'pipe' ? ['roots'] : [])];
}

/** The capabilities that the upstream may use: those of a call's client, or with no call those of any client. */
export function capabilitiesFor(settings: Settings, call?: McpCall): ClientCapabilities {
  const { elicitation, sampling, roots, extensions } = call?.client.capabilities ?? EVERY_CAPABILITY;
  const asks = asksOf(settings, call);
  const flags = (declared: object, ...names: string[]): object =>
    Object.fromEntries(names.filter((name) => Reflect.get(Object(declared), name)).map((name) => [name, {}]));
  return {
    ...(elicitation && asks.includes('elicitation') && { elicitation: flags(elicitation, 'form', 'url') }),
    ...(sampling && asks.includes('sampling') && { sampling: flags(sampling, 'tools', 'context') }),
    ...(roots && asks.includes('roots') && { roots: roots.listChanged ? { listChanged: true } : {} }),
    ...(isObject((extensions as Fields | undefined)?.[UI]) && { extensions: APPS }),
  };
}
