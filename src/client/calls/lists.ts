import { McpError, METHOD_NOT_FOUND } from '../../protocol/errors.js';
import { type Fields, isObject, quote, stringifyJson } from '../../protocol/json.js';
import { countValues, maxValues } from '../../common/message-size.js';
import { ConnectionError, messageTooLarge, tooLarge } from '../errors.js';
import type { Settings } from '../options.js';
import type { ServerLists } from '../types.js';

/** Each list's method, and the field that identifies its entries. */
export const LISTS: Readonly<Record<keyof ServerLists, readonly [method: string, key: string]>> = {
  tools: ['tools/list', 'name'],
  prompts: ['prompts/list', 'name'],
  resources: ['resources/list', 'uri'],
  resourceTemplates: ['resources/templates/list', 'uriTemplate'],
  events: ['events/list', 'name'],
};

/** Reads every page of a list. A server that lacks the method has an empty list. */
export async function readList(
  kind: keyof ServerLists,
  request: (method: string, params: Fields) => Promise<Fields>,
  { limits, skip }: Settings,
): Promise<Fields[]> {
  const [method, key] = LISTS[kind];
  const { listItems, listPages, messageBytes } = limits;
  const malformed = (problem: string): ConnectionError =>
    new ConnectionError('malformed', `The server's ${method} ${problem}.`);
  const entries: Fields[] = [];
  const cursors = new Set<string>();
  let size = 0;
  let values = 0;
  for (let cursor: string | undefined; ;) {
    const page = await request(method, cursor === undefined ? {} : { cursor }).catch((error: unknown): Fields => {
      if (cursor === undefined && error instanceof McpError && error.code === METHOD_NOT_FOUND) return {};
      // Some servers end a list with an empty cursor, and refuse to be asked for that page.
      if (cursor === '' && error instanceof McpError) return {};
      throw error;
    });
    const { nextCursor } = page;
    const listed = page[kind] ?? [];
    if (!Array.isArray(listed)) throw malformed(`has ${quote(listed)} in place of an array`);
    if (entries.length + listed.length > listItems) throw tooLarge('a list', 'listItems', listItems);
    const text = stringifyJson(page);
    if ((size += text.length) > messageBytes || (values += countValues(text)) > maxValues(messageBytes)) {
      throw messageTooLarge(messageBytes, 'a list');
    }
    for (const entry of listed as unknown[]) {
      if (isObject(entry) && typeof entry[key] === 'string') entries.push(entry);
      else skip(malformed(`has an entry with no ${key}, which is left out`));
    }
    if (typeof nextCursor !== 'string') return entries;
    if (cursors.has(nextCursor)) {
      skip(malformed('repeats a cursor, so the list ends there'));
      return [...new Map(entries.map((entry) => [entry[key], entry])).values()];
    }
    cursor = nextCursor;
    cursors.add(cursor);
    if (cursors.size >= listPages) throw tooLarge('a list', 'listPages', listPages);
  }
}
