import type { Definition } from '../../definitions/definition.js';
import { INVALID_PARAMS, McpError } from '../../protocol/errors.js';
import { quote } from '../../protocol/json.js';
import { isProgress, PROGRESS, type ServerMessage } from '../../protocol/messages.js';
import { serialize } from '../../protocol/serializable.js';
import { isVisible, type ServerCall } from '../execution.js';
import type { Index } from './catalog.js';

const listings = new WeakMap<object, readonly object[]>();
/** The JSON of the lists that are frozen at every depth, and so can never differ from it. */
const texts = new WeakMap<object, string>();

/** The part of a list that the server's `visible` option shows to this caller. */
export function visibleTo<T extends Definition>(call: ServerCall, index: Index<T>): Index<T> {
  return call.execution.visible ? new Map([...index].filter(([, definition]) => isVisible(call, definition))) : index;
}

/** The entries that clients list, as a frozen array. */
export function listingsOf(index: Index<Definition>): readonly object[] {
  let list = listings.get(index);
  if (!list) {
    const entries = [...index.values()].map(({ listing }) => listing);
    listings.set(index, (list = Object.freeze(entries)));
    // Only `_meta` may be an object that the author can still change.
    if (entries.every(({ _meta }) => _meta === undefined)) texts.set(list, serialize(list, 'A list'));
  }
  return list;
}

/** The page of `entries` that a cursor asks for, under the result's `field`. */
export function page(field: string, entries: readonly object[], cursor: unknown, pageSize = Infinity): object {
  const start = cursor == null || cursor === '' ? 0 : offsetOf(cursor, field);
  const end = start + pageSize;
  const result = { [field]: start === 0 && end >= entries.length ? entries : entries.slice(start, end) };
  // Never `nextCursor: null`, on which some clients' parsers fail.
  return end < entries.length ? { ...result, nextCursor: `${field}:${end}` } : result;
}

function offsetOf(cursor: unknown, field: string): number {
  const [, name, offset] = (typeof cursor === 'string' && /^(\w+):(\d{1,9})$/.exec(cursor)) || [];
  if (name === field) return Number(offset);
  throw new McpError(
    INVALID_PARAMS,
    `The cursor ${quote(cursor)} is not from this list. Send its nextCursor, or none.`,
  );
}

/** A message as JSON. A list of tools that no operator has replaced is not serialized again. */
export function serializeMessage(message: ServerMessage): string {
  // Progress comes in floods, and its envelope would be half the work.
  if (isProgress(message))
    return `{"jsonrpc":"2.0","method":"${PROGRESS}","params":${serialize(message.params, 'Progress')}}`;
  const result = message.method === undefined ? message.result : undefined;
  const tools = result?.tools ? texts.get(result.tools) : undefined;
  if (tools === undefined) return serialize(message, 'A message');
  const rest = serialize({ ...result, tools: undefined }, 'A message').slice(1, -1);
  return `{"jsonrpc":"2.0","id":${JSON.stringify(message.id)},"result":{"tools":${tools}${rest && `,${rest}`}}}`;
}
