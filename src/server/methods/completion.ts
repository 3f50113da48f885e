import { type Definition, wrongReturn } from '../../definitions/definition.js';
import { INVALID_PARAMS, McpError } from '../../protocol/errors.js';
import { type Fields, isObject, quote } from '../../protocol/json.js';
import { runFunction, type UserFunction } from '../functions/run-function.js';
import { referredTo, type Resources } from '../lists/match.js';
import { authorizeOne } from '../scopes.js';
import { unknown } from './callables.js';
import type { Method } from './method.js';

/** The most that the specification lets a result hold. */
const MAX_VALUES = 100;

/** `completion/complete`, for an argument of a prompt or a variable of a resource template. */
export const complete: Method = {
  catalog({ prompts, resources }, { ref }) {
    if (isObject(ref) && ref.type === 'ref/prompt') return prompts;
    if (isObject(ref) && ref.type === 'ref/resource') return resources;
    throw new McpError(INVALID_PARAMS, 'ref must be { type: "ref/prompt", name } or { type: "ref/resource", uri }.');
  },
  pick(index, params) {
    const { type, name, uri } = params.ref as Fields;
    return [type === 'ref/prompt' ? index.get(name) : referredTo(index as Resources, uri)];
  },
  run(call, index) {
    const [definition] = complete.pick!(index, call.params, call.execution);
    if (authorizeOne(call, definition)) return runFunction(completer(definition, call.params), call);
    const { type, name, uri } = call.params.ref as Fields;
    throw type === 'ref/prompt' ? unknown('prompt', name) : unknown('resource', uri);
  },
};

function completer({ complete = {}, kind, name: owner }: Definition, { argument, context }: Fields): UserFunction {
  const { name, value = '' } = isObject(argument) ? argument : {};
  if (typeof name !== 'string' || typeof value !== 'string') {
    throw new McpError(INVALID_PARAMS, 'argument must be { name, value }, both of them strings.');
  }
  const filled = Object.entries(isObject(context) && isObject(context.arguments) ? context.arguments : {});
  const others = Object.fromEntries(filled.filter((entry): entry is [string, string] => typeof entry[1] === 'string'));

  return {
    run: (_input, context) => (Object.hasOwn(complete, name) ? complete[name]!(value, context, others) : []),
    toResult(values) {
      if (!Array.isArray(values) || values.some((value) => typeof value !== 'string')) {
        throw wrongReturn(`${kind} ${quote(owner)}: complete`, values, 'an array of strings');
      }
      return {
        completion: { values: values.slice(0, MAX_VALUES), total: values.length, hasMore: values.length > MAX_VALUES },
      };
    },
  };
}
