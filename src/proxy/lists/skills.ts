import type { McpClient } from 'mcp-rx/client';
import { listOf } from '../../protocol/checks.js';
import { messageOf } from '../../protocol/errors.js';
import { type Fields, isObject } from '../../protocol/json.js';
import { normalizeUri } from '../../protocol/uri.js';
import { MANIFEST, type SkillEntry, SKILLS } from '../../skills/methods.js';
import type { Reporter } from '../reporter.js';
import { keyOf } from './list.js';

const MAX_PAGES = 100;

export const hasSkills = (server: McpClient['server']): boolean => Boolean(server?.capabilities.extensions?.[SKILLS]);

/** An upstream's `skills/list`, without its malformed entries. A failure costs the upstream only its skills. */
export async function listSkills(client: McpClient, reporter: Reporter, signal: AbortSignal): Promise<SkillEntry[]> {
  const report = (problem: string, cause?: unknown): void =>
    reporter.emit({ type: 'left-out', error: new Error(problem, { cause }) });
  const entries: unknown[] = [];
  try {
    for (let pages = 0, cursor: unknown; pages === 0 || cursor; pages++) {
      if (pages === MAX_PAGES) throw new Error(`It has more than ${MAX_PAGES} pages.`);
      const page = await client.request('skills/list', cursor ? { cursor } : {}, { signal });
      entries.push(page.skills);
      cursor = page.nextCursor;
    }
  } catch (cause) {
    if ((cause as Error | undefined)?.name !== 'AbortError')
      report(`Its list of skills failed: ${messageOf(cause)}`, cause);
    return [];
  }
  const all = entries.flat();
  if (!all.every(isEntry)) report('Its list of skills has a malformed entry.');
  return all.filter(isEntry);
}

function isEntry(entry: unknown): entry is SkillEntry {
  if (!isObject(entry) || typeof entry.uri !== 'string' || !entry.uri.endsWith(`/${MANIFEST}`)) return false;
  const { uri, frontmatter, resources } = entry;
  const isFile = (file: unknown): boolean =>
    isObject(file) &&
    typeof file.uri === 'string' &&
    normalizeUri(file.uri).startsWith(rootOf(uri)) &&
    typeof file.digest === 'string' &&
    Number.isSafeInteger(file.size);
  return (
    isObject(frontmatter) &&
    typeof frontmatter.name === 'string' &&
    typeof frontmatter.description === 'string' &&
    (resources === 'dynamic' || listOf(isFile)(resources))
  );
}

/** The canonical URI of a skill's directory, with a slash at its end. */
export const rootOf = (uri: string): string => normalizeUri(uri).slice(0, -MANIFEST.length);

export function urisOf({ uri, resources }: SkillEntry): string[] {
  return [uri, ...(resources === 'dynamic' ? [] : resources.map((file) => file.uri))];
}

/** Adds the files of skills to a list of resources. A server need not list them, but the proxy reads only what is listed. */
export function withSkillFiles(listings: Fields[], entries: SkillEntry[]): Fields[] {
  const listed = new Set(listings.map((listing) => keyOf('resource', listing)));
  const unlisted = new Map(entries.flatMap(urisOf).map((uri) => [normalizeUri(uri), uri]));
  const added = [...unlisted].filter(([key]) => !listed.has(key));
  return [...listings, ...added.map(([key, uri]) => ({ uri, name: key.split('/').at(-1) }))];
}
