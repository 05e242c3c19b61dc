-- Name the store's keys, and refuse a store that is empty, unfinished, of another analyser, or checked for lost
-- writes in another run of Redis than the caller's. RUN is written into the script: see scripts.py.
-- ARGV[2..4] are the caller's analyser, its epoch (while it builds the store), and the run that it replaces (while it
-- checks a restarted Redis).

local ARRIVALS, HEADS, BACKGROUNDS, EVENTS, VERSIONS, CHANGED, REMOVED, UNSAVED, COUNTED = unpack(KEYS, 2, 10)
local PAGES = {lives = KEYS[19], matches = KEYS[20]}

if not meta.format then return redis.error_reply('EMPTIED store') end
if (meta.building and meta.epoch or '') ~= ARGV[3] then return redis.error_reply('EMPTIED store') end
if ARGV[2] ~= '' and meta.analyser ~= ARGV[2] then return redis.error_reply('ANALYSER ' .. meta.analyser) end
if meta.run ~= RUN and ARGV[4] == '' then return redis.error_reply('RESTARTED since') end

local args = {}
for i = 5, #ARGV do args[i - 4] = ARGV[i] end

local calls = {}

-- Even and odd generations take turns in two sets of keys. `n` and `df` are the last snapshot of the counts.
local function generation(number)
  local at = 11 + number % 2 * 4
  return {n = KEYS[at], df = KEYS[at + 1], receipts = KEYS[at + 2], bands = KEYS[at + 3]}
end

local function generation_of(seq, span)
  return math.floor(math.max(seq - 1, 0) / span)
end

-- Clear the keys of the generations that the stream enters on its way to a seq.
local function enter_generations(seq, span)
  local from, to = generation_of(tonumber(meta.seq), span), generation_of(seq, span)
  for number = from + 1, math.min(to, from + 2) do
    local keys = generation(number)
    redis.call('UNLINK', keys.receipts, keys.bands)
  end
end

-- A command with any number of arguments, single or in pairs. Lua's unpack takes fewer than 8,000 values.
local function in_parts(verb, key, arguments)
  local found, size = {}, 0
  for from = 1, #arguments, 7200 do
    local part = redis.call(verb, key, unpack(arguments, from, math.min(from + 7199, #arguments)))
    if verb == 'HMGET' then
      for i = 1, #part do found[size + i] = part[i] end
      size = size + #part
    end
  end
  return found
end
