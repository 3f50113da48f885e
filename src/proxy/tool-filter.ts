import { type Fields, quote } from '../protocol/json.js';
import { shownName } from './lists/names.js';
import type { UpstreamOptions } from './options.js';

/** Editors have several names for these two options. */
export const INCLUDE_KEYS = ['includeTools', 'allowedTools', 'enabledTools', 'enabled_tools', 'tools'];
export const EXCLUDE_KEYS = ['excludeTools', 'disabledTools', 'disabled_tools'];

const FILTER_LIKE = /^(exclude|include|allow|block|den[iy]|disa|enable|hid)[a-z]*[-_]?tools?$/i;

/** Which of an upstream's tools are served. */
export interface ToolFilter {
  readonly offers: (tool: string) => boolean;
  /** The names in the filter that match none of `tools`. */
  readonly unmatched: (tools: readonly string[]) => string[];
}

/** Why an entry's filter cannot apply, if it has one under an unknown key. To ignore it would serve every tool. */
export function filterKeyError(entry: Fields): string | undefined {
  const known = [...INCLUDE_KEYS, ...EXCLUDE_KEYS];
  const key = Object.keys(entry).find((it) => FILTER_LIKE.test(it) && !known.includes(it));
  return key && `the key ${quote(key)} is unknown. Use includeTools or excludeTools.`;
}

/** Merges an entry's lists into two. A tool must be in every allow list, and in no deny list. */
export function mergeToolLists(entry: Fields): Pick<UpstreamOptions, 'includeTools' | 'excludeTools'> {
  const listsOf = (keys: string[]): string[][] => keys.flatMap((key) => (entry[key] ? [entry[key] as string[]] : []));
  const includes = listsOf(INCLUDE_KEYS).filter((list) => !list.includes('*'));
  const excludes = listsOf(EXCLUDE_KEYS).flat();
  return {
    includeTools: includes[0]?.filter((name) => includes.every((list) => list.includes(name))),
    excludeTools: excludes.length > 0 ? excludes : undefined,
  };
}

/** `excludeTools` also takes prefixed names and wildcards. */
export function toolFilter({ includeTools, excludeTools = [] }: UpstreamOptions, prefix: string): ToolFilter {
  // A leading `*` must not match within the prefix, which would hide every tool.
  const denies = (pattern: string, tool: string): boolean =>
    matches(pattern, tool) || (!pattern.startsWith('*') && matches(pattern, shownName(prefix, tool)));
  return {
    offers: (tool) => (includeTools?.includes(tool) ?? true) && !excludeTools.some((it) => denies(it, tool)),
    unmatched: (tools) => [
      ...(includeTools ?? []).filter((name) => !tools.includes(name)),
      ...excludeTools.filter((pattern) => !tools.some((tool) => denies(pattern, tool))),
    ],
  };
}

/** `*` stands for any text. It uses no regular expression, which an upstream's long name could make slow. */
function matches(pattern: string, name: string): boolean {
  const [first, ...parts] = pattern.split('*') as [string, ...string[]];
  const last = parts.pop();
  if (last === undefined) return name === first;
  let end = first.length;
  for (const part of parts) {
    const at = name.indexOf(part, end);
    if (at < 0) return false;
    end = at + part.length;
  }
  return name.startsWith(first) && name.slice(end).endsWith(last);
}
