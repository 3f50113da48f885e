import { type Context, type Definition, type McpCall, type ReadResourceResult, resource } from 'mcp-rx';
import { catchError, EMPTY, map, type Observable, of, throwError } from 'rxjs';
import type { Fields } from '../../protocol/json.js';
import { formsToMatch, normalizeUri } from '../../protocol/uri.js';
import { compileTemplate } from '../../protocol/uri-template.js';
import { isVariable, parseTemplate } from '../../protocol/uris/parse.js';
import { completers } from '../calls/completion.js';
import { type CallTarget, forward } from '../calls/forward.js';
import { isAbsent } from '../calls/outcome.js';
import type { Entry, List } from './list.js';
import type { References } from './references.js';

/** Each variable of a template adds to the time that every read takes. */
const MAX_VARIABLES = 64;

/** What a definition needs of its upstream. */
export interface ResourceTarget extends CallTarget {
  readonly lists: { readonly references: References; listFor(kind: 'resource', call: McpCall): List | undefined };
  /** Emits when the resource has changed, or may have. */
  watch(uri: string, call: McpCall): Observable<unknown>;
}

interface ProxiedResource {
  readonly definition: Definition;
  readonly template?: Entry['template'];
}

/** The text of a template up to its first variable, and the rest. */
function split(template: string): [head: string, tail: string] {
  const at = `${template}{`.indexOf('{');
  return [template.slice(0, at), template.slice(at)];
}

/** A resource, or a template, that an upstream reads and watches. */
export function resourceOf(listing: Fields, upstream: ResourceTarget): ProxiedResource {
  const { name, uri, uriTemplate } = listing as { name: string; uri: string; uriTemplate?: string };
  const [head, tail] = uriTemplate === undefined ? [uri, ''] : split(uriTemplate);
  let shownHead = head;

  /** The upstream's URI for the one that a client used. */
  const upstreamUri = (shown: string, call: McpCall): string | undefined => {
    if (uriTemplate === undefined) return uri;
    if (shownHead !== head && !shown.startsWith(shownHead)) return undefined;
    const own = shownHead === head ? shown : head + shown.slice(shownHead.length);
    // A template must not bypass what `map` has done to a single resource, such as hiding it.
    return upstream.lists.listFor('resource', call)?.byKey.has(normalizeUri(own)) ? undefined : own;
  };
  const read = (_variables: unknown, context: Context): Observable<ReadResourceResult | undefined> => {
    const shown = context.call.params.uri as string;
    const own = upstreamUri(shown, context.call);
    if (own === undefined) return of(undefined);
    return forward(upstream, { uri: own }, context).pipe(
      map((result) => {
        const contents = (result.contents as Fields[]).map((it) => (it.uri === own ? { ...it, uri: shown } : it));
        return { ...result, contents } as unknown as ReadResourceResult;
      }),
      catchError((error: unknown) => (isAbsent(error) ? of(undefined) : throwError(() => error))),
    );
  };
  const watch = (_variables: unknown, { uri: shown, call }: { uri: string; call: McpCall }): Observable<unknown> => {
    const own = upstreamUri(shown, call);
    return own === undefined ? EMPTY : upstream.watch(own, call);
  };

  const variables = uriTemplate === undefined ? [] : parseTemplate(uriTemplate).filter(isVariable);
  if (variables.length > MAX_VARIABLES) throw new Error(`it has more than ${MAX_VARIABLES} variables`);
  const complete = completers(
    variables.map((variable) => variable.name),
    { type: 'ref/resource', uri: uriTemplate },
    upstream,
  );
  const match = uriTemplate === undefined ? undefined : compileTemplate(uriTemplate);
  return {
    template: match && {
      has: (own) => [...formsToMatch(own)].some((form) => match(form)),
      shown: (own) => (own.startsWith(head) ? shownHead + own.slice(head.length) : own),
      moveTo(template = '') {
        const [newHead, newTail] = split(template);
        if (newTail !== tail) throw new TypeError('It may change a template only ahead of its first variable.');
        shownHead = newHead;
      },
    },
    definition:
      uriTemplate === undefined
        ? resource({ listing, name, uri, read, watch, rerun: false })
        : resource({ listing, name, uriTemplate, read, watch, complete, rerun: false }),
  };
}
