import type { Definition } from 'mcp-rx';
import type { EventType } from 'mcp-rx/events';
import { MAX_URI_LENGTH, normalizeUri } from '../../protocol/uri.js';

export const KINDS = ['tool', 'prompt', 'resource', 'event'] as const;
export type ListKind = (typeof KINDS)[number];
export type Listed = Definition | EventType;

/** What the proxy has made of one entry of an upstream's list. */
export interface Entry {
  /** The entry's JSON as it arrived, to detect changes. */
  readonly text: string;
  /** When the upstream first listed this key. In a collision, the older entry wins. */
  readonly since: number;
  /** None if `map` hides it, or it is unusable. */
  readonly definition?: Listed;
  /** For a tool: the upstream's URI of its MCP Apps page. */
  readonly page?: string;
  readonly template?: {
    /** Whether it matches this URI of the upstream's. */
    has(uri: string): boolean;
    /** The URI that clients use for one of the upstream's. */
    shown(uri: string): string;
    /** Takes the `uriTemplate` that `map` gave it. */
    moveTo(uriTemplate?: string): void;
  };
  /** For a resource: whether the upstream only refers to it. It can be read, but is not listed. */
  readonly unlisted?: boolean;
}

/** An immutable snapshot of an upstream's list. Connections that have read equal lists share one. */
export interface List {
  readonly entries: readonly Entry[];
  /** By the upstream's own name or URI. */
  readonly byKey: ReadonlyMap<string, Entry>;
}

export function byKind<T>(make: (kind: ListKind) => T): Record<ListKind, T> {
  return Object.fromEntries(KINDS.map((kind) => [kind, make(kind)])) as Record<ListKind, T>;
}

export const listChanged = (kind: ListKind): string => `notifications/${kind}s/list_changed`;

/** The name or canonical URI that identifies an entry or a definition. */
export function keyOf(kind: ListKind, { name, uri, uriTemplate }: Partial<Record<string, unknown>>): string {
  if (kind !== 'resource') return name as string;
  const key = typeof uriTemplate === 'string' ? uriTemplate : (uri as string);
  return key.includes('{') ? key : normalizeUri(key);
}

/** The entry that serves one of the upstream's own URIs. It may be hidden. */
export function entryAt({ byKey, entries }: List, uri: string): Entry | undefined {
  if (uri.length > MAX_URI_LENGTH) return undefined;
  return byKey.get(normalizeUri(uri)) ?? entries.find(({ template }) => template?.has(uri));
}
