import type { Callable } from '../../definitions/definition.js';
import { INVALID_PARAMS, McpError } from '../../protocol/errors.js';
import { quote } from '../../protocol/json.js';
import { runFunction } from '../functions/run-function.js';
import { listingsOf, page, visibleTo } from '../lists/listings.js';
import { authorizeOne } from '../scopes.js';
import { invoke, type Method } from './method.js';

// The methods of tools and prompts, which are both called by name with arguments.

export const list = (field: 'tools' | 'prompts'): Method<Callable> => ({
  catalog: (served) => served[field],
  run: (call, index, { options }) =>
    page(field, listingsOf(visibleTo(call, index)), call.params.cursor, options.pageSize),
});

export const callByName = (kind: 'tool' | 'prompt'): Method<Callable> => ({
  catalog: (served) => (kind === 'tool' ? served.tools : served.prompts),
  pick: (index, { name }) => [index.get(name)],
  run(outer, index, { options, operatorsOf }) {
    const definition = index.get(outer.params.name);
    if (!authorizeOne(outer, definition)) {
      throw options.extensions?.map((it) => it.whyUnknown?.(outer)).find(Boolean) ?? unknown(kind, outer.params.name);
    }
    const { run, toResult, parseArguments } = definition;
    return invoke(outer, definition, operatorsOf(definition), (call) =>
      runFunction({ input: () => parseArguments(call.params.arguments, options), run, toResult }, call),
    );
  },
});

export function unknown(kind: string, key: unknown): McpError {
  return new McpError(INVALID_PARAMS, `Unknown ${kind} ${quote(key)}. ${kind}s/list shows what there is.`);
}
