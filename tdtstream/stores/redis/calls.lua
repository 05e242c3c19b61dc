-- The store's short operations. args[1] names one.

local REMOVALS_KEPT = 10000

function calls.state()
  local counted = tonumber(meta.n or 0)
  return {meta.epoch, meta.analyser, tonumber(meta.seq), tonumber(meta.oldest), counted, redis.call('HLEN', EVENTS)}
end

function calls.open()
  return redis.call('HDEL', META, 'building')
end

function calls.entries(packed_seqs)
  local seqs = cmsgpack.unpack(packed_seqs)
  return {in_parts('HMGET', HEADS, seqs), in_parts('HMGET', ARRIVALS, seqs)}
end

function calls.put_background(cut, packed, ...)
  local keep = {}
  for _, kept in ipairs({...}) do keep[kept] = true end
  redis.call('HSETNX', BACKGROUNDS, cut, packed)
  for _, stored in ipairs(redis.call('HKEYS', BACKGROUNDS)) do
    if tonumber(stored) < tonumber(cut) and not keep[stored] then redis.call('HDEL', BACKGROUNDS, stored) end
  end
end

function calls.background(cut)
  return redis.call('HGET', BACKGROUNDS, cut)
end

function calls.cuts()
  return redis.call('HKEYS', BACKGROUNDS)
end

-- A revision orders all changes to events. It follows the clock, so it still rises after Redis has lost writes.
local function next_revision(after)
  local time = redis.call('TIME')
  local revision = math.max(after + 1, time[1] * 1000 + math.floor(time[2] / 1000))
  redis.call('HSET', META, 'revision', revision)
  return revision
end

local function revise(id, into, out_of)
  local revision = next_revision(meta.revision)
  redis.call('ZADD', into, revision, id)
  redis.call('ZREM', out_of, id)
  redis.call('ZADD', UNSAVED, revision, id)
end

-- `expected` is the version that must be stored now, or '' for any. Returns the seq of registration.
function calls.put_event(id, expected, version, registered, packed)
  local stored = redis.call('HGET', VERSIONS, id)
  if expected ~= '' and tonumber(expected) ~= (stored and cmsgpack.unpack(stored)[1] or 0) then return false end
  registered = tonumber(registered) or tonumber(meta.seq)
  redis.call('HSET', EVENTS, id, packed)
  redis.call('HSET', VERSIONS, id, cmsgpack.pack({tonumber(version), registered}))
  revise(id, CHANGED, REMOVED)
  return registered
end

function calls.remove_event(id)
  if redis.call('HDEL', EVENTS, id) == 0 then return 0 end
  redis.call('HDEL', VERSIONS, id)
  revise(id, REMOVED, CHANGED)
  if redis.call('ZCARD', REMOVED) > REMOVALS_KEPT then
    redis.call('HSET', META, 'horizon', math.max(meta.horizon, redis.call('ZPOPMIN', REMOVED)[2]))
  end
  return 1
end

-- For each id: its revision, whether that is still to be saved elsewhere, its version and its definition.
function calls.events(...)
  local found = {}
  for i, id in ipairs({...}) do
    local unsaved = redis.call('ZSCORE', UNSAVED, id)
    local revision = unsaved or redis.call('ZSCORE', CHANGED, id) or redis.call('ZSCORE', REMOVED, id) or 0
    found[i] = {tonumber(revision), unsaved, redis.call('HGET', VERSIONS, id), redis.call('HGET', EVENTS, id)}
  end
  return found
end

function calls.changes(cursor)
  local revision, since = tonumber(meta.revision), tonumber(cursor)
  if not since or since < tonumber(meta.horizon) or since > revision then
    return {revision, 1, redis.call('ZRANGE', CHANGED, 0, -1), {}}
  end
  local function after(key) return redis.call('ZRANGEBYSCORE', key, '(' .. cursor, '+inf') end
  return {revision, 0, after(CHANGED), after(REMOVED)}
end

function calls.revisions()
  return {redis.call('ZRANGE', CHANGED, 0, -1, 'WITHSCORES'), redis.call('ZRANGE', REMOVED, 0, -1, 'WITHSCORES')}
end

function calls.unsaved()
  return redis.call('ZRANGE', UNSAVED, 0, -1)
end

-- Takes ids, each with the revision that was saved. Returns those that have changed since: they are unsaved again.
function calls.saved(packed_pairs)
  local stale = {}
  for _, pair in ipairs(cmsgpack.unpack(packed_pairs)) do
    local id, saved = unpack(pair)
    local revision = redis.call('ZSCORE', CHANGED, id) or redis.call('ZSCORE', REMOVED, id) or saved
    if tonumber(revision) == saved then
      redis.call('ZREM', UNSAVED, id)
    else
      redis.call('ZADD', UNSAVED, revision, id)
      stale[#stale + 1] = id
    end
  end
  return stale
end

-- Pass over seqs that were given out and then lost, forgetting what admitting their stories would have.
local function skip_to(seq, span, most_stories)
  enter_generations(seq, span)
  if seq - meta.seq >= most_stories then
    redis.call('UNLINK', HEADS, ARRIVALS)
    redis.call('HSET', META, 'oldest', seq + 1, 'bytes', 0)
  end
  redis.call('HSET', META, 'seq', seq)
end

-- A worker that has a turn at admitting stories loses it, since it would give out the skipped seqs.
function calls.skip_to(seq, span, most_stories)
  if tonumber(seq) <= tonumber(meta.seq) then return end
  redis.call('HDEL', META, 'holder')
  skip_to(tonumber(seq), tonumber(span), tonumber(most_stories))
end

-- Put the store back in use after a restart, unless another caller has. After the first six arguments come five
-- for each lost change: id, revision, version, seq of registration, and definition ('' for a removal).
function calls.resume(epoch, seq, revision, span, most_stories)
  if meta.run ~= ARGV[4] then return 0 end
  redis.call('HSET', META, 'run', RUN, 'epoch', epoch)
  redis.call('HDEL', META, 'holder')
  redis.call('HSET', META, 'horizon', next_revision(math.max(meta.revision, revision)))
  if tonumber(seq) > tonumber(meta.seq) then skip_to(tonumber(seq), tonumber(span), tonumber(most_stories)) end
  for i = 7, #args, 5 do
    local id, revised, version, registered, packed = unpack(args, i, i + 4)
    for _, key in ipairs({CHANGED, REMOVED, UNSAVED}) do redis.call('ZREM', key, id) end
    redis.call('ZADD', packed == '' and REMOVED or CHANGED, revised, id)
    if packed == '' then
      redis.call('HDEL', EVENTS, id)
      redis.call('HDEL', VERSIONS, id)
    else
      redis.call('HSET', EVENTS, id, packed)
      redis.call('HSET', VERSIONS, id, cmsgpack.pack({tonumber(version), tonumber(registered)}))
    end
  end
  return 1
end

return calls[args[1]](unpack(args, 2, math.min(#args, 1000)))
