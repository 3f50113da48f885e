import { quote } from '../../protocol/json.js';
import { LISTEN } from '../../protocol/messages.js';
import type { ExtensionMethod } from '../extension.js';
import type { McpServerOptions } from '../options.js';
import { addedMethod } from './added.js';
import { callByName, list } from './callables.js';
import { complete } from './completion.js';
import { discover, initialize, setLevel } from './lifecycle.js';
import { listen } from './listen.js';
import type { Method } from './method.js';
import { listResources, listTemplates, read, subscribe, unsubscribe } from './resources.js';

/** All of a server's methods, by name. */
export function methodTable(options: McpServerOptions): ReadonlyMap<string, Method> {
  const table = new Map<string, Method>([
    ['initialize', initialize],
    ['server/discover', discover],
    ['ping', { run: () => ({}) }],
    ['logging/setLevel', setLevel],
    ['tools/list', list('tools')],
    ['tools/call', callByName('tool')],
    ['prompts/list', list('prompts')],
    ['prompts/get', callByName('prompt')],
    ['resources/list', listResources],
    ['resources/templates/list', listTemplates],
    ['resources/read', read],
    ['resources/subscribe', subscribe],
    ['resources/unsubscribe', unsubscribe],
    [LISTEN, listen],
    ['completion/complete', complete],
  ]);
  const added = new Map<string, ExtensionMethod>();
  for (const [name, given] of options.extensions?.flatMap(({ methods = {} }) => Object.entries(methods)) ?? []) {
    const combined = added.has(name) ? given.combine?.(added.get(name)!) : undefined;
    if (table.has(name) && !combined) {
      throw new TypeError(`McpServer: the method ${quote(name)} is there already. To change one, use an operator.`);
    }
    table.set(name, addedMethod(name, combined ?? given));
    added.set(name, combined ?? given);
  }
  return table;
}
