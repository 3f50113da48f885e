import type { Extension, McpCall } from 'mcp-rx';
import { within } from '../protocol/time.js';
import { SKILLS_EXTENSION } from '../skills/methods.js';
import { callerKey, UI } from './connections/caller.js';
import { hasSkills } from './lists/skills.js';
import type { Upstream } from './upstream.js';

type Description = Awaited<ReturnType<NonNullable<Extension['describe']>>>;

/** How long a client's handshake waits for upstreams that are starting. Clients time out sooner here than on a list. */
const WAIT_MS = 5000;

/** What the upstreams add to the gateway's `initialize` and `server/discover` results. */
export async function describe(upstreams: readonly Upstream[], call: McpCall): Promise<Description> {
  await within(WAIT_MS, Promise.all(upstreams.map((upstream) => upstream.lists.started(call))));
  const instructions = upstreams.flatMap((upstream) => {
    const { name, prefix, instructions: wanted = true } = upstream.settings;
    const text = wanted && upstream.lists.serverFor(call)?.instructions;
    if (!text) return [];
    if (!prefix) return upstreams.length === 1 ? text : `# ${name}\n\n${text}`;
    return `# ${name}\n\nThe names of this server's tools and prompts begin with "${prefix}".\n\n${text}`;
  });
  const ui = upstreams.map((it) => it.server?.capabilities.extensions?.[UI]).find(Boolean);
  const skills = upstreams.some((it) => hasSkills(it.lists.serverFor(call)));
  return {
    instructions: instructions.join('\n\n') || undefined,
    extensions: ui || skills ? { ...(ui && { [UI]: ui }), ...(skills && SKILLS_EXTENSION) } : undefined,
    needsSession: callerKey(call) === undefined && upstreams.some(({ connections }) => connections.isolates),
  };
}
