-- Admitting stories, which the ingest workers do in turns: see admitting.py. Redis only reads and writes.

local TURN_MILLISECONDS = 2000
local SNAPSHOT_BYTES = 8 * 1024 * 1024

-- What was counted after a seq of an epoch. False if that is no longer known.
local function counted_since(epoch, seq)
  if epoch ~= meta.epoch or tonumber(seq) < tonumber(meta.trimmed or 0) then return false end
  local parts = {}
  for i, record in ipairs(redis.call('XRANGE', COUNTED, seq + 1, '+')) do parts[i] = record[2][2] end
  return {tonumber(meta.seq), parts}
end

calls.counted_since = counted_since

function calls.snapshot()
  local even, odd = generation(0), generation(1)
  local seq = tonumber(meta.snapshot)
  return {meta.epoch, seq, redis.call('MGET', even.n, even.df, odd.n, odd.df), counted_since(meta.epoch, seq)}
end

local function put_snapshot(seq, ...)
  local even, odd, parts = generation(0), generation(1), {...}
  redis.call('MSET', even.n, parts[1], even.df, parts[2], odd.n, parts[3], odd.df, parts[4])
  redis.call('HSET', META, 'snapshot', seq)
end

-- What was counted since the snapshot before this one stays, so that a worker that lags a little can catch up.
function calls.put_snapshot(epoch, seq, ...)
  if epoch ~= meta.epoch or tonumber(seq) <= tonumber(meta.snapshot) then return end
  redis.call('XTRIM', COUNTED, 'MINID', meta.snapshot + 1)
  redis.call('HSET', META, 'trimmed', meta.snapshot)
  put_snapshot(seq, ...)
end

-- Those of the fields that either generation's `receipts` or `bands` has, alternating with their values.
local function remembered(what, fields)
  local pairs = {}
  for half = 0, 1 do
    local key = generation(half)[what]
    local values = redis.call('EXISTS', key) == 1 and in_parts('HMGET', key, fields) or {}
    for i = 1, #values do
      if values[i] then pairs[#pairs + 1], pairs[#pairs + 2] = fields[i], values[i] end
    end
  end
  return pairs
end

function calls.pages(name, packed_numbers)
  return in_parts('HMGET', PAGES[name], cmsgpack.unpack(packed_numbers))
end

-- Returns what was counted since the caller's seq and, if the turn is now the caller's, the pages of lifecycles
-- that it asked for, and the fields with their values. A turn that is not ended in time goes to the next to ask.
function calls.begin_turn(holder, epoch, seq, packed_numbers, packed_fields)
  local counted = counted_since(epoch, seq)
  local time = redis.call('TIME')
  local now = time[1] * 1000 + math.floor(time[2] / 1000)
  local taken = meta.holder and math.abs(now - meta.held_since) < TURN_MILLISECONDS
  if not counted or taken then return {counted, false} end
  redis.call('HSET', META, 'holder', holder, 'held_since', now)

  local found = {calls.pages('lives', packed_numbers)}
  for i, asked in ipairs(cmsgpack.unpack(packed_fields)) do found[i + 1] = remembered(unpack(asked)) end
  return {counted, found}
end

-- Each write is a hash's place in KEYS, and its fields and values. Binary values cannot be packed, so they are `true`
-- there, and follow as arguments from `at` on. Returns the place of the next argument.
local function write(writes, at)
  for _, hash in ipairs(writes) do
    local place, pairs = unpack(hash)
    for i = 2, #pairs, 2 do
      if pairs[i] == true then pairs[i], at = args[at], at + 1 end
    end
    in_parts('HSET', KEYS[place], pairs)
  end
  return at
end

-- The page numbered -1 is the table's header. If `checked`, nothing is written unless the header is the one given.
function calls.put_pages(name, checked, header, packed_writes)
  if checked == '1' and header ~= (redis.call('HGET', PAGES[name], '-1') or '') then return 0 end
  write(cmsgpack.unpack(packed_writes), 6)
  return 1
end

local function retain(seq, oldest, bytes, most_stories, most_bytes)
  local gone = {}
  while oldest <= seq and (seq - oldest >= most_stories or bytes > most_bytes) do
    local at = string.format('%d', oldest)
    bytes = bytes - redis.call('HSTRLEN', HEADS, at) - redis.call('HSTRLEN', ARRIVALS, at)
    gone[#gone + 1], oldest = at, oldest + 1
  end
  in_parts('HDEL', HEADS, gone)
  in_parts('HDEL', ARRIVALS, gone)
  redis.call('HSET', META, 'seq', seq, 'oldest', oldest, 'bytes', bytes)
end

-- Returns 'lost', with nothing written, if the turn has gone to another; 'snapshot' if one is due; or 'ended'.
function calls.end_turn(holder, packed, counted)
  if meta.holder ~= holder then return 'lost' end
  local seq, n, bytes, limits, writes = unpack(cmsgpack.unpack(packed))
  local span, most_stories, most_bytes = unpack(limits)
  local logged = (meta.logged or 0) + #counted
  -- Redis refuses a script for want of memory only at its first write, which must therefore be one that takes some.
  redis.call('HSET', META, 'n', n, 'logged', logged < SNAPSHOT_BYTES and logged or 0)
  redis.call('HDEL', META, 'holder')
  enter_generations(seq, span)
  write(writes, 5)
  if seq > tonumber(meta.seq) then redis.call('XADD', COUNTED, string.format('%d-0', seq), 'stories', counted) end
  retain(seq, tonumber(meta.oldest), meta.bytes + bytes, most_stories, most_bytes)
  return logged < SNAPSHOT_BYTES and 'ended' or 'snapshot'
end

-- Carry on from another store, unless this one has taken a story. Its counts follow the values of the writes.
function calls.adopt(epoch, packed)
  if tonumber(meta.seq) > 0 then return 0 end
  local seq, n, oldest, bytes, writes = unpack(cmsgpack.unpack(packed))
  redis.call('HSET', META, 'epoch', epoch, 'seq', seq, 'n', n, 'oldest', oldest, 'bytes', bytes)
  redis.call('HDEL', META, 'holder')
  local at = write(writes, 4)
  put_snapshot(seq, unpack(args, at, at + 3))
  return 1
end
