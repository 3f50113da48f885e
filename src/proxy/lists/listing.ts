import { arrayOf, FLAG, OBJECT, type Rule, TEXT } from '../../protocol/checks.js';
import { isRole } from '../../protocol/content.js';
import { type Fields, isObject } from '../../protocol/json.js';
import type { ListKind } from './list.js';

/** No real schema nests deeper, and one that does could overflow the stack of recursive code. */
const MAX_DEPTH = 100;
const MAX_ENTRY_LENGTH = 2 ** 20;
/** The check for duplicate `x-mcp-header` names is quadratic, and no HTTP server takes more headers. */
const MAX_HEADER_PARAMS = 100;

type Rules = Readonly<Record<string, Rule>>;

const NUMBER: Rule = [(value) => typeof value === 'number', 'a number'];
/** Names end up in logs and in the labels of metrics. */
const line = (max: number): Rule => [
  (value) => typeof value === 'string' && value !== '' && value.length <= max && !/[\p{Cc}\u2028\u2029]/u.test(value),
  `one line of ${max} characters at most`,
];
const shaped = (rules: Rules, expected: string, required?: string): Rule => [
  (value) => isObject(value) && !validationError(value, rules) && (!required || value[required] !== undefined),
  expected,
];

const FIELDS: Rule = [(value) => isObject(value) && Object.values(value).every(isObject), 'an object of schemas'];
const SCHEMA = shaped(
  { properties: FIELDS, required: arrayOf(TEXT) },
  'a JSON Schema whose properties are schemas, and whose required is an array of names',
);
const HINTS = { readOnlyHint: FLAG, destructiveHint: FLAG, idempotentHint: FLAG, openWorldHint: FLAG };
const COMMON: Rules = {
  title: TEXT,
  description: TEXT,
  icons: arrayOf(shaped({ src: TEXT, mimeType: TEXT, sizes: arrayOf(TEXT) }, 'an icon', 'src')),
  _meta: OBJECT,
};
const AUDIENCE = arrayOf([isRole, 'a role']);
const PRIORITY: Rule = [(value) => typeof value === 'number' && value >= 0 && value <= 1, 'from 0 to 1'];

/** Clients parse a list as a whole, and refuse all of it for one entry that breaks these. */
const RULES: Readonly<Record<ListKind, Rules>> = {
  tool: {
    ...COMMON,
    name: line(256),
    inputSchema: [(value) => SCHEMA[0](value) && (value as Fields).type === 'object', `${SCHEMA[1]}, of type object`],
    outputSchema: SCHEMA,
    annotations: shaped({ title: TEXT, ...HINTS }, 'an object whose hints are true or false'),
  },
  prompt: {
    ...COMMON,
    name: line(256),
    arguments: arrayOf(shaped({ name: TEXT, title: TEXT, description: TEXT, required: FLAG }, 'an argument', 'name')),
  },
  resource: {
    ...COMMON,
    name: TEXT,
    uri: line(8192),
    uriTemplate: line(8192),
    mimeType: TEXT,
    size: NUMBER,
    annotations: shaped({ audience: AUDIENCE, priority: PRIORITY, lastModified: TEXT }, 'annotations of a resource'),
  },
  event: { ...COMMON, name: line(256) },
};

/** An entry's JSON, or an empty string if it nests too deep. */
export function textOf(listing: Fields): string {
  return depthOf(listing) > MAX_DEPTH ? '' : JSON.stringify(listing);
}

/** Normalizes an upstream's entry to the form that clients accept, or throws if that is not possible. */
export function usableListing(kind: ListKind, given: Fields, text: string): Fields {
  if (text === '') throw new Error(`it nests deeper than ${MAX_DEPTH} levels`);
  if (text.length > MAX_ENTRY_LENGTH) throw new Error(`it is longer than ${MAX_ENTRY_LENGTH} characters`);
  if (text.split('"x-mcp-header":').length - 1 > MAX_HEADER_PARAMS) {
    throw new Error(`it has more than ${MAX_HEADER_PARAMS} x-mcp-header annotations`);
  }
  const listing = withoutNulls(given);
  if (isObject(listing.annotations)) listing.annotations = withoutNulls(listing.annotations);
  if (Array.isArray(listing.arguments)) listing.arguments = listing.arguments.map(withoutNulls);
  if (kind === 'resource') listing.name ||= listing.uriTemplate ?? listing.uri;
  if (kind === 'tool') {
    const { inputSchema = { properties: {} }, outputSchema } = listing;
    if (isObject(inputSchema)) listing.inputSchema = plainSchema({ type: 'object', ...inputSchema });
    if (isObject(outputSchema)) listing.outputSchema = plainSchema(outputSchema);
    // It offers the experimental tasks of 2025-11-25, which the proxy does not serve.
    if (isObject(listing.execution) && listing.execution.taskSupport === 'required') {
      throw new Error('it runs only as an experimental task of 2025-11-25, which the proxy cannot start');
    }
    delete listing.execution;
  }
  const invalid = validationError(listing, RULES[kind]);
  if (invalid) throw new Error(invalid);
  return listing;
}

function validationError(value: Fields, rules: Rules): string | undefined {
  const broken = Object.entries(rules).find(([field, [passes]]) => value[field] !== undefined && !passes(value[field]));
  return broken && `its ${broken[0]} must be ${broken[1][1]}`;
}

/** Many servers write null for a field that they leave out. */
function withoutNulls<T>(value: T): T {
  return isObject(value) ? (Object.fromEntries(Object.entries(value).filter(([, it]) => it !== null)) as T) : value;
}

/** `true` and `false` are schemas too, but clients want an object for each property. */
function plainSchema(given: Fields): Fields {
  const { properties, required, ...schema } = given;
  const plain = (field: unknown): unknown => (field === true ? {} : field === false ? { not: {} } : field);
  const fields = isObject(properties)
    ? Object.fromEntries(Object.entries(properties).map(([name, field]) => [name, plain(field)]))
    : properties;
  return { ...schema, ...(fields != null && { properties: fields }), ...(required != null && { required }) };
}

function depthOf(value: unknown, depth = 0): number {
  if (typeof value !== 'object' || value === null || depth > MAX_DEPTH) return depth;
  return Object.values(value).reduce((most: number, inner) => Math.max(most, depthOf(inner, depth + 1)), depth);
}
