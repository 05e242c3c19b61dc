-- The start of every script: name the keys, and refuse a store that is empty, unfinished or of another kind,
-- or whose Redis has restarted since it was last checked for lost writes.
-- ARGV[1..4] are the caller's format, analyser, epoch (while it builds the store) and run (while it checks it).

local META, ARRIVALS, HEADS, BACKGROUNDS, EVENTS, VERSIONS, CHANGED, REMOVED, UNSAVED = unpack(KEYS, 1, 9)

local meta = {}
local stored = redis.call('HGETALL', META)
for i = 1, #stored, 2 do meta[stored[i]] = stored[i + 1] end

if not meta.format then return redis.error_reply('EMPTIED store') end
if meta.format ~= ARGV[1] then return redis.error_reply('FORMAT ' .. meta.format) end
if (meta.building and meta.epoch or '') ~= ARGV[3] then return redis.error_reply('EMPTIED store') end
if ARGV[2] ~= '' and meta.analyser ~= ARGV[2] then return redis.error_reply('ANALYSER ' .. meta.analyser) end

local run = string.match(redis.call('INFO', 'server'), 'run_id:(%x+)')
if run ~= (ARGV[4] ~= '' and ARGV[4] or meta.run) then
  return redis.error_reply(meta.building and 'EMPTIED store' or 'RESTARTED ' .. run)
end

local args = {}
for i = 5, #ARGV do args[i - 4] = ARGV[i] end

local function generation(number)
  local at = 10 + number % 2 * 5
  return {n = KEYS[at], df = KEYS[at + 1], first = KEYS[at + 2], latest = KEYS[at + 3], bands = KEYS[at + 4]}
end

local function generation_of(seq, span)
  return math.floor(math.max(seq - 1, 0) / span)
end

local function forget(keys)
  redis.call('UNLINK', keys.n, keys.df, keys.first, keys.latest, keys.bands)
end

-- Numbers as strings. Redis would format each as a float, which is slow.
local decimal = setmetatable({}, {__index = function(known, number)
  known[number] = string.format('%d', number)
  return known[number]
end})

-- A command with any number of arguments, in groups of up to four. Lua's unpack takes fewer than 8,000 values.
local function in_parts(verb, key, arguments)
  local found, size = {}, 0
  for from = 1, #arguments, 7200 do
    local part = redis.call(verb, key, unpack(arguments, from, math.min(from + 7199, #arguments)))
    if verb == 'HMGET' or verb == 'BITFIELD_RO' then
      for i = 1, #part do found[size + i] = part[i] end
      size = size + #part
    end
  end
  return found
end

-- N and the slots' 16-bit counters in one generation.
local function counts(keys, slots)
  local n, list = tonumber(redis.call('GET', keys.n) or 0), {}
  if n == 0 then
    for i = 1, #slots do list[i] = 0 end
    return 0, list
  end
  for i = 1, #slots do list[3 * i - 2], list[3 * i - 1], list[3 * i] = 'GET', 'u16', slots[i] end
  return n, in_parts('BITFIELD_RO', keys.df, list)
end
