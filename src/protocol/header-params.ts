import { type Fields, isObject, quote } from './json.js';

/** An argument that a 2026-07-28 client repeats in the header `Mcp-Param-{name}`, for proxies to route on. */
export interface HeaderParam {
  readonly name: string;
  readonly path: readonly string[];
}

const KEYWORD = 'x-mcp-header';
const TOKEN = /^[\w!#$%&'*+.^`|~-]+$/;
const TYPES: readonly unknown[] = ['string', 'integer', 'boolean', 'null'];
/** Keywords whose values are data, so that a key in them is no annotation. */
const DATA_KEYWORDS = ['const', 'default', 'enum', 'examples'];

/** Finds an input schema's `x-mcp-header` annotations. Clients hide a tool that has a bad one, so that throws. */
export function headerParamsOf(schema: Fields, owner: string): HeaderParam[] {
  const found: HeaderParam[] = [];

  // `path` is lost on leaving the chain of `properties`, the only place where an annotation may stand.
  const visit = (node: unknown, path: readonly string[] | undefined): void => {
    if (typeof node !== 'object' || node === null) return;
    for (const [keyword, value] of Object.entries(node as Fields)) {
      if (keyword === KEYWORD) {
        const problem = problemWith(value, node as Fields, path, found);
        if (problem) throw new TypeError(`${owner}: ${KEYWORD} ${quote(value)} ${problem}.`);
        found.push({ name: value as string, path: path! });
      } else if (keyword === 'properties' && isObject(value)) {
        for (const [key, property] of Object.entries(value)) visit(property, path && [...path, key]);
      } else if (!DATA_KEYWORDS.includes(keyword)) {
        visit(value, undefined);
      }
    }
  };
  visit(schema, []);
  return found;
}

function problemWith(
  name: unknown,
  node: Fields,
  path: readonly string[] | undefined,
  found: HeaderParam[],
): string | false {
  if (typeof name !== 'string' || !TOKEN.test(name)) return 'must be a header name, such as "Region"';
  if (!path?.length) return 'must be on a property that is reached through `properties` alone';
  if (![node.type].flat().every((type) => TYPES.includes(type))) return 'must be on a string, integer or boolean';
  return found.some((other) => other.name.toLowerCase() === name.toLowerCase()) && 'is used twice; rename one';
}

export function valueAt(args: unknown, path: readonly string[]): unknown {
  return path.reduce((value, key) => (isObject(value) && Object.hasOwn(value, key) ? value[key] : undefined), args);
}
