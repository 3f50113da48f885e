import type { Definition, McpCall } from 'mcp-rx';
import { type Fields, isObject, withoutUndefined } from '../../protocol/json.js';
import { trimOldest } from '../../protocol/trim.js';
import { MAX_URI_LENGTH, normalizeUri } from '../../protocol/uri.js';
import { callerKey } from '../connections/caller.js';
import { type Entry, entryAt, type List } from './list.js';

/** The keys of `_meta` under which older hosts look for a tool's page. */
const OLD_PAGE_KEYS = ['ui/resourceUri', 'openai/outputTemplate'];
/** How many unlisted resources of one upstream are remembered. */
const MAX_UNLISTED = 10_000;

/** The URI of a tool's MCP Apps page. */
export function pageOf({ _meta }: Readonly<Fields>): string | undefined {
  if (!isObject(_meta)) return undefined;
  const uris = [isObject(_meta.ui) && _meta.ui.resourceUri, ...OLD_PAGE_KEYS.map((key) => _meta[key])];
  return uris.find((uri) => typeof uri === 'string');
}

/** A copy of a tool that names another page, or none. */
export function withPage(tool: Definition, page: string, uri: string | undefined): Definition {
  const swap = (fields: Fields): Fields =>
    withoutUndefined(Object.fromEntries(Object.entries(fields).map(([key, it]) => [key, it === page ? uri : it])));
  const meta = tool.listing._meta as Fields;
  return tool.with({ _meta: { ...swap(meta), ...(isObject(meta.ui) && { ui: swap(meta.ui) }) } });
}

/**
 * The resources that an upstream refers to without listing them: the pages of its tools, and the links in its results.
 * Each passes `map` like a listed one. A URI that a listed resource or template has stays with it, and with its guards.
 */
export class References {
  private readonly entries = new Map<string, Entry>();
  /** The upstream's URIs, by the caller that got the link and the URI that it got. */
  private readonly links = new Map<string, string>();
  private readonly lists = new WeakMap<List, { resources: List; list: List }>();

  constructor(
    private readonly resourcesFor: (call: McpCall) => List | undefined,
    private readonly entryOf: (uri: string) => Entry,
  ) {}

  /** A list of resources with the pages of these tools. */
  withPages(resources: List, tools: List): List {
    const known = this.lists.get(tools);
    if (known?.resources === resources) return known.list;
    const uris = tools.entries.flatMap(({ page }) => (page === undefined || entryAt(resources, page) ? [] : page));
    const pages = new Map(uris.map((uri) => [normalizeUri(uri), this.entryFor(uri)]));
    const entries = [...resources.entries, ...pages.values()];
    const list = pages.size > 0 ? { ...resources, entries, byKey: new Map([...resources.byKey, ...pages]) } : resources;
    this.lists.set(tools, { resources, list });
    return list;
  }

  /** The result of a tool or a prompt, with the URIs under which this caller can read what it refers to. */
  relink(result: Fields, call: McpCall): Fields {
    const relink = (block: Fields): Fields => {
      const { type, uri, resource, content } = block;
      if (isObject(content)) return { ...block, content: relink(content) };
      if (type === 'resource' && isObject(resource))
        return { ...block, resource: { ...resource, ...shown(resource.uri) } };
      return type === 'resource_link' ? { ...block, ...shown(uri) } : block;
    };
    const shown = (uri: unknown): Fields | undefined => {
      const list = this.resourcesFor(call);
      return list && typeof uri === 'string' ? { uri: this.link(uri, list, call) } : undefined;
    };
    const field = call.method === 'tools/call' ? 'content' : 'messages';
    return { ...result, [field]: (result[field] as Fields[]).map(relink) };
  }

  private link(uri: string, resources: List, call: McpCall): string {
    if (uri.length > MAX_URI_LENGTH) return uri;
    const listed = entryAt(resources, uri);
    if (listed?.template) return listed.template.shown(uri);
    // Clients fetch web links themselves.
    if (!listed && /^https?:/i.test(uri)) return uri;
    const shown = (listed ?? this.entryFor(uri)).definition?.listing.uri as string | undefined;
    if (!listed && shown !== undefined) remember(this.links, linkKey(call, shown), uri);
    return shown ?? uri;
  }

  /** The resource that a call names, if its caller has got a link to it. */
  linked(call: McpCall): Entry['definition'] {
    const resources = this.resourcesFor(call);
    const uri = this.links.get(linkKey(call, call.name!));
    return uri === undefined || !resources || entryAt(resources, uri) ? undefined : this.entryFor(uri).definition;
  }

  private entryFor(uri: string): Entry {
    return remember(this.entries, uri, this.entries.get(uri) ?? { ...this.entryOf(uri), unlisted: true });
  }
}

function linkKey(call: McpCall, uri: string): string {
  return JSON.stringify([callerKey(call), normalizeUri(uri)]);
}

function remember<T>(map: Map<string, T>, key: string, value: T): T {
  map.delete(key);
  map.set(key, value);
  trimOldest(map, MAX_UNLISTED);
  return value;
}
