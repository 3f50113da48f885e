import { type Context, prompt, tool } from 'mcp-rx';
import { map, type Observable } from 'rxjs';
import { messageOf } from '../../protocol/errors.js';
import { ignoreRejection } from '../../protocol/eventually.js';
import { type Fields, quote } from '../../protocol/json.js';
import { completers } from '../calls/completion.js';
import { proxiedEvent } from '../calls/event-type.js';
import { forward } from '../calls/forward.js';
import { type Entry, keyOf, type List, type Listed, type ListKind } from './list.js';
import { textOf, usableListing } from './listing.js';
import { shownName } from './names.js';
import { compileError } from './output-schema.js';
import { pageOf } from './references.js';
import { resourceOf, type ResourceTarget } from './resources.js';

/**
 * Makes a list from what an upstream sent. It reuses the `known` lists and entries that are equal, so that callers share
 * a definition and the state of its operators. `since` is the age of the keys that no known list has.
 */
export function listOf(
  kind: ListKind,
  listings: Fields[],
  upstream: ResourceTarget,
  known: List[],
  since: number,
): List {
  const texts = listings.map(textOf);
  const isEqual = ({ entries }: List): boolean =>
    entries.length === texts.length && entries.every(({ text }, at) => text === texts[at]);
  const equal = known.find(isEqual);
  if (equal) return equal;
  const byKey = new Map<string, Entry>();
  const entries = listings.map((listing, at) => {
    const [key, text] = [keyOf(kind, listing), texts[at]!];
    const versions = known.flatMap((list) => list.byKey.get(key) ?? []);
    const entry =
      versions.find((it) => it.text === text) ?? entryOf(kind, listing, text, upstream, versions[0]?.since ?? since);
    if (!byKey.has(key)) byKey.set(key, entry);
    return entry;
  });
  return { entries, byKey };
}

/** Turns one listing into a definition, and applies `map`. A failure affects only this entry. */
export function entryOf(kind: ListKind, given: Fields, text: string, upstream: ResourceTarget, since: number): Entry {
  const { settings, reporter } = upstream;
  const what = `The ${kind} ${quote(keyOf(kind, given))}`;
  const leaveOut = (part: string, cause: unknown): void =>
    reporter.emit({ type: 'left-out', error: new Error(`${part} is left out: ${messageOf(cause)}`, { cause }) });
  if (kind === 'tool' && !settings.offers(given.name as string)) return { text, since };
  let proxied: Pick<Entry, 'template'> & { definition: Listed };
  try {
    const listing = usableListing(kind, given, text);
    const problem = kind === 'tool' ? compileError(listing.outputSchema) : undefined;
    if (problem) {
      delete listing.outputSchema;
      leaveOut(`The outputSchema of the tool ${quote(given.name)}`, problem);
    }
    proxied = kind === 'resource' ? resourceOf(listing, upstream) : { definition: namedOf(kind, listing, upstream) };
  } catch (cause) {
    leaveOut(what, cause);
    return { text, since };
  }
  const hidden = { text, since, template: proxied.template };
  try {
    const definition = settings.map ? settings.map(proxied.definition, settings.name) : proxied.definition;
    if (definition === undefined) return hidden;
    if (definition?.kind !== kind) {
      ignoreRejection(definition);
      throw new TypeError(
        `It gave ${quote(definition)}. It must give the same kind of definition or undefined, at once.`,
      );
    }
    proxied.template?.moveTo(definition.uriTemplate);
    const page = pageOf(definition.listing);
    return { ...hidden, definition, page: kind === 'tool' && page === pageOf(given) ? page : undefined };
  } catch (cause) {
    reporter.report(
      new Error(`proxy: ${what} of ${quote(settings.name)} is left out, as map failed. ${messageOf(cause)}`, { cause }),
    );
    return hidden;
  }
}

/** A definition that is identified by its name. The upstream validates its arguments. */
function namedOf(kind: 'tool' | 'prompt' | 'event', listing: Fields, upstream: ResourceTarget): Listed {
  if (kind === 'event') return proxiedEvent(upstream, listing);
  const name = listing.name as string;
  // `forward` has checked that the result fits its method.
  const run = (args: unknown, context: Context): Observable<never> =>
    forward(upstream, { name, arguments: args }, context).pipe(
      map((result) => upstream.lists.references.relink(result, context.call)),
    ) as Observable<never>;
  // Running it again would call the upstream again, whatever the upstream's annotations promise.
  const options = { listing, name: shownName(upstream.settings.prefix, name), run, rerun: false };
  if (kind === 'tool') return tool(options);
  const names = ((listing.arguments ?? []) as { name: string }[]).map((argument) => argument.name);
  return prompt({ ...options, complete: completers(names, { type: 'ref/prompt', name }, upstream) });
}
