import type { ResourceDefinition } from '../../definitions/resource.js';
import { INVALID_PARAMS, McpError } from '../../protocol/errors.js';
import { quote } from '../../protocol/json.js';
import { formsToMatch, MAX_URI_LENGTH, normalizeUri } from '../../protocol/uri.js';
import type { UriVariables } from '../../protocol/uri-template.js';
import type { Index } from './catalog.js';

export type Resources = Index<ResourceDefinition>;

export interface ResourceMatch {
  readonly definition: ResourceDefinition;
  /** The canonical URI: a single resource's own, or its template expanded with `variables`. */
  readonly uri: string;
  readonly variables: UriVariables;
}

const MAX_PASSES = 4;
const byNormalizedKey = new WeakMap<Resources, Map<string, ResourceDefinition>>();

/** Finds a single resource, or else the first template that fits. It throws for a URI that is invalid or ambiguous. */
export function matchResource(index: Resources, given: unknown): ResourceMatch | undefined {
  // Decoding can reveal another URI, as `{+path}` makes `a/../b` of `a%2F..%2Fb`. So match until the URI is stable.
  for (let uri = given, pass = 0; pass < MAX_PASSES; pass++) {
    const match = matchOnce(index, checkUri(uri));
    if (!match || match.uri === uri) return match;
    uri = match.uri;
  }
  return undefined;
}

/** As `matchResource`, but an invalid or ambiguous URI has no match. */
export function tryMatch(index: Resources, given: unknown): ResourceMatch | undefined {
  try {
    return matchResource(index, given);
  } catch {
    return undefined;
  }
}

function matchOnce(index: Resources, uri: string): ResourceMatch | undefined {
  const single = referredTo(index, uri);
  if (single && !single.match) return { definition: single, uri: single.key, variables: {} };
  const forms = formsToMatch(uri);
  for (const definition of index.values()) {
    for (const form of forms) {
      const match = definition.match?.(form);
      if (match) return { definition, ...match };
    }
  }
  return undefined;
}

/** The resource whose `uri` or `uriTemplate` is `key`, or else the first whose one is equivalent. */
export function referredTo(index: Resources, key: unknown): ResourceDefinition | undefined {
  if (index.has(key) || typeof key !== 'string' || key.length > MAX_URI_LENGTH) return index.get(key);
  if (!byNormalizedKey.has(index))
    byNormalizedKey.set(index, new Map([...index.values()].reverse().map((it) => [normalizeUri(it.key), it])));
  return byNormalizedKey.get(index)!.get(normalizeUri(key));
}

export function checkUri(uri: unknown): string {
  if (typeof uri === 'string' && uri.length <= MAX_URI_LENGTH) return uri;
  throw new McpError(
    INVALID_PARAMS,
    `uri must be a string of at most ${MAX_URI_LENGTH} characters, percent-encoded, but it is ${quote(uri)}.`,
  );
}
