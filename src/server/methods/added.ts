import { wrongReturn } from '../../definitions/definition.js';
import { compileSchema, valueOrThrow, withoutSchema } from '../../definitions/schemas/schema.js';
import { arrayOf, checkOptions, FUNCTION, NAME, SCOPES, UNCHECKED } from '../../protocol/checks.js';
import { InvalidArgumentsError } from '../../protocol/errors.js';
import { type Fields, isObject, quote } from '../../protocol/json.js';
import type { ExtensionMethod } from '../extension.js';
import { runFunction } from '../functions/run-function.js';
import { invoke, type Method } from './method.js';

const RULES = { params: UNCHECKED, scopes: SCOPES, operators: arrayOf(FUNCTION), nameParam: NAME, combine: FUNCTION };

/** An extension's method, as an entry of the table. */
export function addedMethod(name: string, given: ExtensionMethod): Method {
  const owner = `method ${quote(name)}`;
  checkOptions(owner, given, { ...RULES, run: FUNCTION }, ['run']);
  const { scopes = [], operators, nameParam } = given;
  const check = given.params ? compileSchema(given.params, 'input', `${owner}: params`).check : withoutSchema();
  const refuse = (issues: string): Error => new InvalidArgumentsError(`Invalid params for ${owner}: ${issues}`);
  const toResult = (value: unknown = {}): object => {
    if (isObject(value)) return value;
    throw wrongReturn(owner, value, 'an object, or nothing');
  };
  return {
    target: { kind: 'method', name, scopes, nameParam },
    run: (outer, _index, { options: { unknownArguments } }) =>
      invoke(outer, given, operators, (call) => {
        // Any request may have `_meta`, so no method's schema declares it.
        const params: Fields = { ...call.params, _meta: undefined };
        const input = (): unknown => valueOrThrow(check(params, { unknownArguments }), refuse);
        return runFunction({ input, run: (params, context) => given.run(params, context), toResult }, call);
      }),
  };
}
