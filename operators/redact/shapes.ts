import { ACTIVE, EVENT, EVENT_ERROR, HEARTBEAT, TERMINATED } from '../../src/common/events.js';
import { type Fields, stringifyJson } from '../../src/protocol/json.js';
import { ACKNOWLEDGED, CANCELLATION, LOG, PROGRESS, RESOURCE_UPDATED } from '../../src/protocol/messages.js';
import { isProtocolMethod } from '../shared/protocol-methods.js';
import { objectOf, type Shape } from './rewriter.js';

// Where MCP's messages hold what a client needs unchanged. All that is not named here is rewritten, so a field that a
// later revision or an extension adds cannot let a secret out.

const KEPT: Shape = (value) => value;
const DATA: Shape = (value, rewriter) => rewriter.data(value);
/** A field that the protocol defines. If it holds a number, such as an error code, it must remain one. */
const FIELD: Shape = (value, rewriter) => (typeof value === 'number' ? value : rewriter.data(value));
const BASE64: Shape = (value, rewriter, parent) =>
  typeof value === 'string' ? rewriter.base64(value, parent?.mimeType) : rewriter.data(value);

/** `kept` names the fields that stay as they are, and `texts` those whose values are rewritten. */
/* @__NO_SIDE_EFFECTS__ */
function shape(kept: string, texts: string, nested: Record<string, Shape> = {}): Shape {
  const all = (names: string, as: Shape): [string, Shape][] => (names.match(/\S+/g) ?? []).map((name) => [name, as]);
  const shapes = new Map([...all(kept, KEPT), ...all(texts, FIELD), ...Object.entries(nested)]);
  return objectOf((name) => shapes.get(name) ?? (name === '_meta' ? META : undefined));
}

const META_IDS = /^(progressToken|traceparent|io\.modelcontextprotocol\/(serverInfo|subscriptionId))$/;
const META = objectOf((name) => (META_IDS.test(name) ? KEPT : undefined));

/** A schema keeps its keywords and the names of its fields, or no answer would fit it. */
const SCHEMA: Shape = (value, rewriter) => KEYWORDS(value, rewriter);
const SCHEMA_MAP = objectOf(() => SCHEMA);
/** Draft 7 has either a schema or the names of fields here. */
const DEPENDENCIES = objectOf((name, holder) => (Array.isArray(holder[name]) ? KEPT : SCHEMA));
const STRUCTURE =
  /^(type|format|pattern|required|dependentRequired|content(Encoding|MediaType)|x-mcp-header|\$(schema|id|ref|anchor|dynamicRef|dynamicAnchor))$/;
const HOLDS_SCHEMA =
  /^((all|any|one)Of|not|if|then|else|items|prefixItems|contains|propertyNames|contentSchema|(additional|unevaluated)(Items|Properties))$/;
const HOLDS_MAP = /^(properties|patternProperties|dependentSchemas|\$defs|definitions)$/;
const KEYWORDS = objectOf((name) => {
  if (STRUCTURE.test(name)) return KEPT;
  if (name === 'dependencies') return DEPENDENCIES;
  if (name === 'const' || name === 'default') return DATA;
  return HOLDS_SCHEMA.test(name) ? SCHEMA : HOLDS_MAP.test(name) ? SCHEMA_MAP : FIELD;
});

const ANNOTATIONS = shape(
  'audience lastModified',
  'priority title readOnlyHint destructiveHint idempotentHint openWorldHint',
);
const ICONS = shape('mimeType sizes theme', 'src');
const RESOURCE = shape('mimeType', 'uri uriTemplate name title description size text', {
  blob: BASE64,
  annotations: ANNOTATIONS,
  icons: ICONS,
});
/** A tool or a prompt in a list. Clients call it by its name. */
const CALLABLE = shape('name execution', 'title description', {
  annotations: ANNOTATIONS,
  icons: ICONS,
  inputSchema: SCHEMA,
  outputSchema: SCHEMA,
  arguments: shape('name', 'title description required'),
});

const BLOCK: Shape = (value, rewriter) => {
  if (Array.isArray(value)) return value.map((entry) => BLOCK(entry, rewriter));
  return (BLOCKS.get((value as Fields | null | undefined)?.type) ?? OTHER_BLOCK)(value, rewriter);
};
const OTHER_BLOCK = shape('type mimeType', 'text uri name title description size', {
  annotations: ANNOTATIONS,
  icons: ICONS,
  resource: RESOURCE,
});
const MEDIA = shape('type mimeType', '', { data: BASE64, annotations: ANNOTATIONS, icons: ICONS });
const BLOCKS = new Map<unknown, Shape>([
  ['image', MEDIA],
  ['audio', MEDIA],
  ['tool_use', shape('type id name', 'input')],
  ['tool_result', shape('type toolUseId', 'isError', { structuredContent: DATA, content: BLOCK })],
]);
const MESSAGES = shape('role', '', { content: BLOCK });

/** The params of a question, of any kind. */
export const QUESTION = shape(
  'mode elicitationId includeContext toolChoice modelPreferences',
  'message url systemPrompt maxTokens temperature stopSequences metadata',
  { requestedSchema: SCHEMA, messages: MESSAGES, tools: CALLABLE },
);
const INPUT_REQUEST = shape('method', '', { params: QUESTION });

export const ERROR_DATA = shape('requiredCapabilities supported', '', { elicitations: QUESTION });
export const ERROR = shape('', 'code message', { data: ERROR_DATA });

/** A task's status is the protocol's. Another result may use that name for anything. */
const STATUSES: readonly unknown[] = ['working', 'input_required', 'completed', 'failed', 'cancelled'];
const STATUS: Shape = (value, rewriter) => (STATUSES.includes(value) ? value : rewriter.data(value));

/** The result of any of MCP's methods. That of a task holds the result of its call. */
const RESULT: Shape = (value, rewriter) => {
  const result = RESULT_FIELDS(value, rewriter) as Fields;
  const { content, structuredContent } = Object(value) as Fields;
  if (structuredContent === undefined || !Array.isArray(content)) return result;
  // A client that knows no structured content reads it as text, and the two must say the same.
  const [before, after] = [structuredContent, result.structuredContent].map((data) => stringifyJson(data));
  content.forEach((block: Fields | undefined, at) => {
    if (block?.text === before) (result.content as Fields[])[at]!.text = after;
  });
  return result;
};
const RESULT_FIELDS = shape(
  'resultType requestState nextCursor cacheScope protocolVersion supportedVersions capabilities serverInfo ' +
    'taskId createdAt lastUpdatedAt',
  'isError description instructions ttlMs statusMessage pollIntervalMs',
  {
    structuredContent: DATA,
    content: BLOCK,
    messages: MESSAGES,
    contents: RESOURCE,
    completion: shape('', 'values total hasMore'),
    tools: CALLABLE,
    prompts: CALLABLE,
    resources: RESOURCE,
    resourceTemplates: RESOURCE,
    inputRequests: objectOf(() => INPUT_REQUEST),
    status: STATUS,
    result: RESULT,
    error: ERROR,
  },
);

/** The result of an extension's method, in which a name such as `serverInfo` or `tools` may stand for anything. */
const OTHER_RESULT = shape('resultType nextCursor cacheScope', 'ttlMs');

const OCCURRENCE = shape('eventId name timestamp cursor', '', { data: DATA });
const EVENT_TYPE = shape('name delivery', 'title description', { inputSchema: SCHEMA, payloadSchema: SCHEMA });
const EVENTS = shape('resultType id cursor truncated hasMore nextPollMs heartbeatMs refreshBefore deliveryStatus', '', {
  events: OCCURRENCE,
  error: ERROR,
});

/** The results of the Events extension, by method. */
const EVENT_RESULTS = new Map([
  ['events/list', shape('resultType nextCursor', '', { events: EVENT_TYPE })],
  ['events/poll', EVENTS],
  ['events/subscribe', EVENTS],
]);

export function resultShape(method: string): Shape {
  return isProtocolMethod(method) ? RESULT : (EVENT_RESULTS.get(method) ?? OTHER_RESULT);
}

const NOTIFICATIONS = new Map([
  [PROGRESS, shape('progressToken', 'progress total message')],
  [LOG, shape('level', 'logger', { data: DATA })],
  [CANCELLATION, shape('requestId', 'reason')],
  [RESOURCE_UPDATED, shape('', 'uri')],
  ['notifications/elicitation/complete', shape('elicitationId', '')],
  [ACKNOWLEDGED, shape('notifications', '')],
  ['notifications/tasks', RESULT],
  [EVENT, OCCURRENCE],
  [ACTIVE, EVENTS],
  [HEARTBEAT, EVENTS],
  [EVENT_ERROR, EVENTS],
  [TERMINATED, EVENTS],
]);
const OTHER_NOTIFICATION = shape('', '');

/** The params of a resource update from `server.notify()`. It goes only to clients that subscribed with that URI. */
export const ROUTED_UPDATE = shape('uri', '');

/** The params of a notification. */
export function notificationShape(method: string): Shape {
  return NOTIFICATIONS.get(method) ?? OTHER_NOTIFICATION;
}
