-- The start of every script: name the keys, and refuse a store that is empty, unfinished or of another kind.
-- ARGV[1..3] are the caller's format, analyser and (while it builds the store) epoch.

local META, ARRIVALS, HEADS, BACKGROUNDS, EVENTS, VERSIONS, CHANGED, REMOVED, UNSAVED = unpack(KEYS, 1, 9)

local function generation(number)
  local at = 10 + number % 2 * 5
  return {n = KEYS[at], df = KEYS[at + 1], first = KEYS[at + 2], latest = KEYS[at + 3], bands = KEYS[at + 4]}
end

local meta = {}
local fields = redis.call('HGETALL', META)
for i = 1, #fields, 2 do meta[fields[i]] = fields[i + 1] end

if not meta.format then return redis.error_reply('EMPTIED store') end
if meta.format ~= ARGV[1] then return redis.error_reply('FORMAT ' .. meta.format) end
if (meta.building and meta.epoch or '') ~= ARGV[3] then return redis.error_reply('EMPTIED store') end
if ARGV[2] ~= '' and meta.analyser ~= ARGV[2] then return redis.error_reply('ANALYSER ' .. meta.analyser) end

local args = {}
for i = 4, #ARGV do args[i - 3] = ARGV[i] end

-- Get, or set to `values`, 16-bit counters. Lua's unpack takes fewer than 8,000 values at a time.
local function counters(key, slots, values)
  local found, verb = {}, values and 'BITFIELD' or 'BITFIELD_RO'
  for from = 1, #slots, 1500 do
    local command, n = {}, 0
    for i = from, math.min(from + 1499, #slots) do
      command[n + 1], command[n + 2], command[n + 3] = values and 'SET' or 'GET', 'u16', slots[i]
      n = n + 3
      if values then n = n + 1; command[n] = values[i] end
    end
    for i, value in ipairs(redis.call(verb, key, unpack(command))) do found[from + i - 1] = value end
  end
  return found
end

-- N and the slots' counts in one generation.
local function counts(keys, slots)
  local n = tonumber(redis.call('GET', keys.n) or 0)
  if n > 0 then return n, counters(keys.df, slots) end
  local zeros = {}
  for i = 1, #slots do zeros[i] = 0 end
  return 0, zeros
end
