import { createHash } from 'node:crypto';

/** A Lua script, and the SHA-1 by which Redis caches it. */
export interface Lua {
  readonly source: string;
  readonly sha: string;
}

/** The key, after the prefix, of the marker that says which server uses the prefix. docs/redis.md has its format. */
export const MARKER = 'server:v1';

/** Begins the error reply of a script that found another server's marker. That server's name follows it. */
export const FOREIGN = /^FOREIGN /;

/**
 * Begins every script. `a` holds the script's arguments. All times come from Redis's clock, so the instances' clocks need
 * not agree. Each script checks the marker itself, so the check also holds after a failover or an expiry.
 */
const PRELUDE = `
local a, call, marker = cjson.decode(ARGV[1]), redis.call, table.remove(KEYS)
local time = call('TIME')
local now = time[1] * 1000 + math.floor(time[2] / 1000)

local function int(number) return string.format('%.0f', number) end
local function publish(message) call(a.publish, a.channel, message) end
local function keepFor(key, ms)
  if call('PTTL', key) < ms then call('PEXPIRE', key, int(ms)) end
end

-- The marker is ours if we share a secret with it. Our other secrets are then added, which lets them rotate.
local server, ours = a.server, false
local names = server and call('HMGET', marker, unpack(server.fingerprints)) or {}
for _, name in ipairs(names) do ours = ours or (name and (server.anyName or name == server.name)) end
local function addFingerprints()
  for index, name in ipairs(names) do
    if not name then call('HSET', marker, server.fingerprints[index], server.name) end
  end
end
if ours then
  addFingerprints()
elseif server then
  local other = call('HVALS', marker)[1]
  if other then return redis.error_reply('FOREIGN ' .. other) end
end
local function keepMarker(ms)
  if not ours then addFingerprints() end
  keepFor(marker, ms)
end
`;

export function lua(body: string): Lua {
  const source = PRELUDE + body;
  return { source, sha: createHash('sha1').update(source).digest('hex') };
}
