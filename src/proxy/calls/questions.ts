import { McpError, ToolError } from 'mcp-rx';
import { INVALID_PARAMS, messageOf, METHOD_NOT_FOUND } from '../../protocol/errors.js';
import { REFUSED } from '../../common/errors.js';
import { type Fields, isObject, quote } from '../../protocol/json.js';
import type { QuestionMethod } from '../../protocol/questions.js';
import { metaToPass } from './outcome.js';

/** An upstream's question, as it is put to the caller. */
interface Question {
  readonly method: QuestionMethod;
  readonly params: Fields;
}

const KINDS = new Map([
  ['elicitation/create', 'elicitation'],
  ['sampling/createMessage', 'sampling'],
  ['roots/list', 'roots'],
]);

/**
 * The keywords that the specification gives a form. The server checks each answer against the form, and with `pattern`
 * or `$ref` an upstream could make that check hang.
 */
const FORM_KEYWORDS = new Set([
  ...['type', 'title', 'description', 'default', 'required', 'format', 'enum', 'enumNames', 'const'],
  ...['minLength', 'maxLength', 'minimum', 'maximum', 'minItems', 'maxItems', 'properties', 'items', 'oneOf', 'anyOf'],
]);

/** Validates and sanitizes an upstream's question. It throws if the question is malformed, or its kind is not in `asks`. */
export function questionFor(asked: { method: string; params?: Fields }, asks: readonly string[]): Question {
  const { method } = asked;
  if (!asks.includes(KINDS.get(method)!))
    throw new McpError(METHOD_NOT_FOUND, `The proxy does not pass on ${quote(method)}.`);
  const { _meta, ...params } = asked.params ?? {};
  const meta = metaToPass(_meta);
  if (meta) params._meta = meta;
  if (method === 'elicitation/create') {
    const whole = params.mode === 'url' ? typeof params.url === 'string' : isObject(params.requestedSchema);
    if (!whole || typeof params.message !== 'string') {
      throw new McpError(INVALID_PARAMS, `${method} needs a message, and a requestedSchema or a url.`);
    }
    if (params.mode !== 'url') params.requestedSchema = formOf(params.requestedSchema);
  }
  return { method: method as QuestionMethod, params };
}

/** Keeps only the form keywords. The deepest schemas of a form are the choices of a multi-select field. */
function formOf(schema: unknown, depth = 0): Fields {
  if (!isObject(schema) || depth > 3) return {};
  const inner = (it: unknown): Fields => formOf(it, depth + 1);
  const form = Object.fromEntries(Object.entries(schema).filter(([keyword]) => FORM_KEYWORDS.has(keyword)));
  const { properties, items, oneOf, anyOf } = form;
  if (properties) {
    form.properties = Object.fromEntries(Object.entries(properties).map(([name, field]) => [name, inner(field)]));
  }
  if (items) form.items = inner(items);
  if (oneOf) form.oneOf = [oneOf].flat().map(inner);
  if (anyOf) form.anyOf = [anyOf].flat().map(inner);
  // Pydantic writes a field that may be left out as its type or null, and a form has no null.
  const branches = ((form.anyOf ?? []) as Fields[]).filter(({ type }) => type !== 'null');
  if (depth !== 1 || form.type !== undefined || branches.length !== 1) return form;
  delete form.anyOf;
  if (form.default === null) delete form.default;
  return { ...branches[0], ...form };
}

/** The error that the upstream gets for a question with no answer. A client's own code stays. */
export function refusalOf(error: unknown): McpError {
  if (error instanceof McpError) return error;
  const { cause } = error instanceof ToolError ? error : { cause: undefined };
  const own = isObject(cause) && Number.isInteger(cause.code);
  return own ? new McpError(cause.code as number, messageOf(cause)) : new McpError(REFUSED, messageOf(error));
}
