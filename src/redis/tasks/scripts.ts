import { type Lua, lua } from '../connection/script.js';

/**
 * Task format 1, which docs/tasks.md describes key by key. What a release has stored must open in every later one, so a
 * change of layout needs a new version, and a migration.
 */
export const TASKS_PREFIX = 'tasks:v1:';

/** How long a worker's tasks stay its own after its last heartbeat. */
export const LEASE_MS = 8000;

/**
 * Each task that is running has one entry in the Stream `queue`, pending in the group `workers`. The consumer that has
 * the entry holds the lease, and the entry's idle time is the lease's age. The task's hash numbers its leases, as fencing
 * tokens: a worker that loses a task and claims it again cannot write under its old lease.
 */
const COMMON = `
local queue, index = KEYS[1], KEYS[2]
local function keysOf(id) return a.prefix .. 'task:' .. id, a.prefix .. 'work:' .. id, a.prefix .. 'answers:' .. id end

-- The entry of a task that is running, if its lease has this number or none is given.
local function entryOf(id, number)
  local found = call('HMGET', (keysOf(id)), 'status', 'lease', 'entry')
  return found[1] == 'working' and (not number or tonumber(found[2]) == number) and found[3]
end
local function renew(entry) call('XCLAIM', queue, 'workers', a.worker, 0, entry, 'JUSTID') end
local function dequeue(entry)
  call('XACK', queue, 'workers', entry)
  call('XDEL', queue, entry)
end
-- Activity restarts the TTL. The field ttl counts from creation, as on the wire, and never shrinks.
local function touch(id)
  local task, work, answers = keysOf(id)
  local found = call('HMGET', task, 'created', 'ttl')
  local expiry = math.max(found[1] + found[2], now + a.ttlMs)
  call('HSET', task, 'updated', int(now), 'ttl', int(expiry - found[1]))
  call('ZADD', index, int(expiry), id)
  for _, key in ipairs({ task, work, answers, queue, index }) do keepFor(key, expiry - now) end
  keepMarker(expiry - now)
end
local function finish(id, entry, status)
  local task, work, answers = keysOf(id)
  call('HSET', task, 'status', status)
  call('UNLINK', work, answers)
  dequeue(entry)
end
`;

const script = (body: string): Lua => lua(COMMON + body);

/** Counting and storing are one step, which makes the cap exact. The creator reads its own entry, and so holds it. */
export const CREATE = script(`
local task, work = keysOf(a.id)
local expired = math.min(call('ZCOUNT', index, '-inf', int(now)), 100)
if expired > 0 then call('ZREMRANGEBYRANK', index, 0, expired - 1) end
if call('ZCOUNT', index, '(' .. int(now), '+inf') >= a.max then return false end
if call('EXISTS', queue) == 0 then call('XGROUP', 'CREATE', queue, 'workers', '$', 'MKSTREAM') end
local entry = call('XADD', queue, '*', 'task', a.id)
call('XREADGROUP', 'GROUP', 'workers', a.worker, 'COUNT', 1, 'STREAMS', queue, '>')
call('HSET', task, 'status', 'working', 'created', int(now), 'updated', int(now), 'ttl', int(a.ttlMs),
  'owner', ARGV[2], 'entry', entry, 'lease', 1, 'deaths', 0)
call('HSET', work, 'call', ARGV[3])
touch(a.id)
if call('XLEN', queue) == 1 then publish('queued ' .. a.id) end
return now
`);

/** A replica may not have a new task yet. It refuses the write that follows a miss, and so the primary is asked. */
export const GET = script(`
local task, _, answers = keysOf(a.id)
local found = call('HMGET', task, 'status', 'created', 'updated', 'ttl', 'lease', 'owner', 'state')
if found[1] then return { found, call('HKEYS', answers) } end
call('UNLINK', task)
`);

export const ANSWER = script(`
local _, _, answers = keysOf(a.id)
if not entryOf(a.id) then return end
for at = 2, #ARGV, 2 do call('HSETNX', answers, ARGV[at], ARGV[at + 1]) end
touch(a.id)
publish('client ' .. a.id)
`);

export const ANSWER_TO = script(`return call('HGET', select(3, keysOf(a.id)), ARGV[2])`);

export const CANCEL = script(`
local entry = entryOf(a.id)
if not entry then return 0 end
finish(a.id, entry, 'cancelled')
touch(a.id)
publish('client ' .. a.id)
return 1
`);

/** Writing the same final status again succeeds, as the first reply may have been lost. */
export const WRITE = script(`
local task, work = keysOf(a.id)
local entry = entryOf(a.id, a.number)
if not entry then
  local found = call('HMGET', task, 'status', 'lease')
  return found[1] == a.status and tonumber(found[2]) == a.number and 1 or 0
end
if a.position then call('HSET', work, 'checkpoint:' .. a.position, ARGV[3]) end
if ARGV[2] ~= '' then call('HSET', task, 'state', ARGV[2]) end
if a.status then finish(a.id, entry, a.status) end
touch(a.id)
if not a.status then renew(entry) end
if ARGV[2] ~= '' then publish('worker ' .. a.id) end
return 1
`);

/** Returns the ids of the tasks whose leases are no longer valid. */
export const RENEW = script(`
local lost = {}
for _, lease in ipairs(a.leases) do
  local entry = entryOf(lease.id, lease.number)
  if entry then renew(entry) else lost[#lost + 1] = lease.id end
end
return lost
`);

/**
 * `handed` keeps the next claim from counting a crash. A closing instance also backdates the entry to 1970, so that it is
 * claimed at once, even just after an outage. Any other would only claim it again itself.
 */
export const RELEASE = script(`
local task, entry = keysOf(a.id), entryOf(a.id, a.number)
if entry then call('HSET', task, 'handed', 1) end
if not (entry and a.closing) then return end
call('HINCRBY', task, 'lease', 1)
call('XCLAIM', queue, 'workers', 'nobody', 0, entry, 'TIME', 1, 'JUSTID')
publish('free ' .. a.id)
`);

export const DELETE = script(`
local entry = call('HGET', (keysOf(a.id)), 'entry')
if not entry then return end
dequeue(entry)
call('UNLINK', keysOf(a.id))
call('ZREM', index, a.id)
`);

/** Takes over tasks that have been idle for `idleMs`. It gives how many are running anywhere, a cursor, and those taken. */
export const CLAIM = script(`
if call('EXISTS', queue) == 0 then return { 0, '0-0', {} } end
local found = call('XAUTOCLAIM', queue, 'workers', a.worker, int(a.idleMs), a.cursor, 'COUNT', a.count)
local claimed = {}
for _, entry in ipairs(found[2]) do
  local id = entry[2][2]
  local task, work, answers = keysOf(id)
  if entryOf(id) then
    local deaths = call('HINCRBY', task, 'deaths', 1 - call('HDEL', task, 'handed'))
    local number = call('HINCRBY', task, 'lease', 1)
    claimed[#claimed + 1] = { id, number, deaths, call('HGET', task, 'state'), call('HGETALL', work), call('HKEYS', answers) }
  else
    dequeue(entry[1])
  end
end
if found[1] == '0-0' then
  for _, consumer in ipairs(call('XINFO', 'CONSUMERS', queue, 'workers')) do
    if consumer[4] == 0 and consumer[6] > a.leaseMs then call('XGROUP', 'DELCONSUMER', queue, 'workers', consumer[2]) end
  end
end
return { call('XLEN', queue), found[1], claimed }
`);
