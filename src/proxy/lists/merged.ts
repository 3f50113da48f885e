import type { Definition, McpCall, Resource } from 'mcp-rx';
import { all, andThen, type Eventually } from '../../protocol/eventually.js';
import { type Fields, isObject } from '../../protocol/json.js';
import { normalizeUri } from '../../protocol/uri.js';
import type { Upstream } from '../upstream.js';
import { type Entry, entryAt, keyOf, type List, type Listed, type ListKind } from './list.js';
import { defaultPrefix } from './names.js';
import { withPage } from './references.js';

/** An upstream's claim to a name or URI. */
interface Claim {
  readonly upstream: Upstream;
  readonly entry: Entry;
  definition: Listed;
  key: string;
}

interface Merged {
  readonly definitions: readonly Listed[];
  /** The claims that hold, in the order of `definitions`. */
  readonly claims: ReadonlyMap<Entry, Claim>;
  readonly keys: ReadonlyMap<unknown, Claim>;
}

/** Memoizes merges in a trie, keyed by their input lists. A merge is garbage-collected with any of those lists. */
interface MergeCache {
  readonly next: WeakMap<List, MergeCache>;
  all?: Merged;
}

/** How many collisions are remembered, so that each is reported once. */
const MAX_COLLISIONS = 1000;

/** The definitions of one kind from all upstreams, as a caller sees them. */
export class MergedList {
  private readonly cache: MergeCache = { next: new WeakMap() };
  private readonly collisions = new Set<string>();
  /** Each moved page is made once, so that its operators keep their state across merges. */
  private readonly moved = new WeakMap<Listed, Listed>();

  constructor(
    private readonly kind: ListKind,
    private readonly upstreams: () => readonly Upstream[],
    private readonly resources?: MergedList,
  ) {}

  /** Waits for pending reads. A call waits for the upstreams that may have its name, and for the rest if none has. */
  for(call: McpCall): Eventually<readonly Listed[]> {
    const { kind } = this;
    const { name } = call;
    const upstreams = this.upstreams();
    const settle = (some: readonly Upstream[]): Eventually<unknown> => all(some, (it) => it.lists.settled(kind, call));
    if (call.method.endsWith('/list')) return andThen(settle(upstreams), () => this.listed(call));
    const known = this.merged(call);
    const claim = known.keys.get(name);
    const likely = upstreams.filter(
      (upstream) =>
        (kind === 'resource' || name?.startsWith(upstream.settings.prefix)) &&
        (!claim || (upstream.since <= claim.entry.since && upstream.lists.isStarting(kind, call))),
    );
    if (claim && likely.length === 0) return known.definitions;
    return andThen(settle(likely), () => {
      const { keys, definitions } = this.merged(call);
      const rest = upstreams.filter((upstream) => !likely.includes(upstream));
      return keys.has(name) ? definitions : andThen(settle(rest), () => this.withLinked(call));
    });
  }

  /** Reports collisions among the shared lists, without waiting for a client to ask for them. */
  check(): void {
    if (!this.upstreams().some((upstream) => upstream.connections.viewFor(this.kind)?.starting)) this.merged();
  }

  /** An MCP App calls its server's tools by their own names. Such a name is an alias if only one app's server has it. */
  listedName(call: McpCall): string | undefined {
    const { keys, claims } = this.merged(call);
    if (call.name === undefined || keys.has(call.name)) return undefined;
    const uiOf = ({ definition }: Entry): unknown => (definition?.listing._meta as Fields | undefined)?.ui;
    const candidates = this.upstreams().flatMap((upstream) => {
      const list = upstream.lists.listFor('tool', call);
      const entry = list?.byKey.get(call.name!);
      if (!entry || !list!.entries.some((it) => it.page ?? uiOf(it))) return [];
      const ui = uiOf(entry);
      return isObject(ui) && Array.isArray(ui.visibility) && !ui.visibility.includes('app') ? [] : [entry];
    });
    return candidates.length === 1 ? claims.get(candidates[0]!)?.key : undefined;
  }

  /** An upstream that is down is not listed, but keeps its names, so that no other takes over its calls. */
  private listed(call: McpCall): Eventually<readonly Listed[]> {
    const { kind, resources } = this;
    const { claims, definitions } = this.merged(call);
    const hidden = this.upstreams().filter((upstream) => upstream.lists.hides(kind, call));
    const shown = [...claims.values()].filter(({ upstream, entry }) => !entry.unlisted && !hidden.includes(upstream));
    if (!shown.some(({ entry }) => entry.page)) {
      return shown.length === definitions.length ? definitions : shown.map(({ definition }) => definition);
    }
    const read = all(this.upstreams(), (upstream) => upstream.lists.settled('resource', call));
    return andThen(read, () => {
      const pages = resources!.merged(call);
      return shown.map(({ upstream, definition, entry: { page } }) => {
        const uri = page && shownUri(pages, upstream.lists.listFor('resource', call), page);
        return uri === page ? definition : withPage(definition as Definition, page!, uri);
      });
    });
  }

  private withLinked(call: McpCall): readonly Listed[] {
    const { definitions, keys } = this.merged(call);
    if (this.kind !== 'resource' || call.name === undefined) return definitions;
    const linked = this.upstreams().flatMap((upstream) => upstream.lists.references.linked(call) ?? [])[0];
    return linked && !keys.has(keyOf('resource', linked.listing)) ? [...definitions, linked] : definitions;
  }

  private merged(call?: McpCall): Merged {
    const lists: [Upstream, List][] = [];
    let node = this.cache;
    for (const upstream of this.upstreams()) {
      const list = upstream.lists.listFor(this.kind, call);
      if (!list) continue;
      lists.push([upstream, list]);
      if (!node.next.has(list)) node.next.set(list, { next: new WeakMap() });
      node = node.next.get(list)!;
    }
    return (node.all ??= this.merge(lists));
  }

  /** In a collision the older entry wins. Between entries of the same age, the order of the upstreams decides. */
  private merge(lists: readonly [Upstream, List][]): Merged {
    const { kind } = this;
    const claims = lists.flatMap(([upstream, { entries }]) =>
      entries.flatMap((entry): Claim[] => {
        const { definition } = entry;
        return definition ? [{ upstream, entry, definition, key: keyOf(kind, definition.listing) }] : [];
      }),
    );
    const keys = new Map<string, Claim>();
    for (const claim of claims.toSorted((a, b) => a.entry.since - b.entry.since)) {
      if (keys.has(claim.key) && keys.get(claim.key)!.upstream !== claim.upstream) this.movePage(claim);
      const kept = keys.get(claim.key);
      if (kept) this.reportCollision(claim, kept.upstream.settings.name);
      else keys.set(claim.key, claim);
    }
    // Templates are tried in order, so a new one must not come ahead of one that overlaps it.
    const held = kind === 'resource' ? [...keys.values()] : claims.filter((claim) => keys.get(claim.key) === claim);
    // The server indexes a frozen list only once.
    const definitions = Object.freeze(held.map(({ definition }) => definition));
    return { definitions, keys, claims: new Map(held.map((claim) => [claim.entry, claim])) };
  }

  /** Apps are built from the same examples, so their pages often share a URI. Only their tools refer to them. */
  private movePage(claim: Claim): void {
    const { definition, key, upstream, entry } = claim;
    if (this.kind !== 'resource' || entry.template || !key.startsWith('ui://')) return;
    claim.key = normalizeUri(key.replace('ui://', `ui://${defaultPrefix(upstream.settings.name)}`));
    claim.definition = this.moved.get(definition) ?? (definition as Resource).with({ uri: claim.key });
    this.moved.set(definition, claim.definition);
  }

  private reportCollision({ upstream, key }: Claim, keptBy: string): void {
    const mark = JSON.stringify([upstream.settings.name, key, keptBy]);
    if (this.collisions.has(mark) || this.collisions.size >= MAX_COLLISIONS) return;
    this.collisions.add(mark);
    upstream.reporter.emit({ type: 'collision', kind: this.kind, key, keptBy });
  }
}

/** The URI that clients use for an upstream's resource. There is none if it is hidden, or another upstream has it. */
function shownUri({ claims, keys }: Merged, list: List | undefined, own: string): string | undefined {
  const entry = list && entryAt(list, own);
  const claim = entry && claims.get(entry);
  if (!claim) return undefined;
  if (!entry.template) return claim.key === normalizeUri(own) ? own : (claim.definition.listing.uri as string);
  const uri = entry.template.shown(own);
  return keys.has(normalizeUri(uri)) ? undefined : uri;
}
