import type { McpCall, Resource } from 'mcp-rx';
import { normalizeUri } from '../protocol/uri.js';
import type { Skill, SkillSource } from '../skills/methods.js';
import type { MergedList } from './lists/merged.js';
import { hasSkills, listSkills, rootOf, urisOf } from './lists/skills.js';
import type { Upstream } from './upstream.js';

/** The skills of all upstreams. They are asked for at each request, as a stale digest would fail a host's check. */
export function upstreamSkills(upstreams: () => readonly Upstream[], resources: MergedList): SkillSource {
  return async ({ call }) => {
    const served = new Set(await resources.for(call));
    return (await Promise.all(upstreams().map((upstream) => skillsOf(upstream, served, call)))).flat();
  };
}

/** A skill is passed on only if this upstream serves each of its files, under the URI that the entry names. */
async function skillsOf(upstream: Upstream, served: Set<unknown>, call: McpCall): Promise<Skill[]> {
  if (!hasSkills(upstream.lists.serverFor(call)) || upstream.lists.hides('resource', call)) return [];
  const files = new Map<string, Resource>();
  for (const [key, { definition }] of upstream.lists.listFor('resource', call)?.byKey ?? []) {
    if (definition?.uri && served.has(definition) && normalizeUri(definition.uri) === key) files.set(key, definition);
  }
  const connection = files.size > 0 && (await upstream.connections.listerFor(call, true));
  if (!connection) return [];
  const signal = AbortSignal.timeout(upstream.settings.limits.connectMs);
  const entries = await listSkills(connection.client, upstream.reporter, signal).finally(connection.hold());

  return entries.flatMap((entry) => {
    const named = urisOf(entry).map((uri) => normalizeUri(uri));
    if (!named.every((key) => files.has(key))) return [];
    const root = rootOf(entry.uri);
    const keys = entry.resources === 'dynamic' ? [...files.keys()].filter((key) => key.startsWith(root)) : named;
    return { entry, files: keys.map((key) => files.get(key)!) };
  });
}
