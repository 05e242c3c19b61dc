-- The archive in Redis. ARGV[2] names a call, and its arguments follow.
--
-- `order` ranks the decisions' ids by number. `packed`, `events` and `places` give each one's JSON, its event, and its
-- place: number, story, seq (16 digits each) and a 1 if it is developed. `by_event` and `by_story` are sorted by their
-- members' text, so that those with one beginning are neighbours.
local state, order, packed, events, latest, places, by_event, by_story = unpack(KEYS, 2)
local RETRACTIONS = ''
local calls = {}

local function digits(number) return string.format('%016.0f', number) end

local function event_prefix(event) return #event .. ':' .. event end

local function members(id, event, place)
  return event_prefix(event) .. place:sub(1, 16) .. id, place:sub(17, 48) .. id
end

-- An event's members below a number, from the last filed.
local function newest(event, before, limit)
  local prefix = event_prefix(event)
  return redis.call('ZREVRANGEBYLEX', by_event, '(' .. prefix .. before, '[' .. prefix, 'LIMIT', 0, limit)
end

local function number_and_id(member, event)
  local at = #event_prefix(event)
  return member:sub(at + 1, at + 16), member:sub(at + 17)
end

-- ':' sorts just after the digits.
local ANY = ':'

local function unfile(id)
  local event, place = redis.call('HGET', events, id), redis.call('HGET', places, id)
  if not event then return end
  redis.call('HINCRBY', state, 'bytes', 0 - redis.call('HSTRLEN', packed, id))
  for _, hash in ipairs({packed, events, places}) do redis.call('HDEL', hash, id) end
  redis.call('ZREM', order, id)
  local in_event, in_story = members(id, event, place)
  redis.call('ZREM', by_event, in_event)
  redis.call('ZREM', by_story, in_story)
  local last = newest(event, ANY, 1)[1]
  if last then
    redis.call('HSET', latest, event, (number_and_id(last, event)))
  else
    redis.call('HDEL', latest, event)
  end
end

-- Unfile a decision, with those that it overtook.
local function drop(id)
  local event, place = redis.call('HGET', events, id), redis.call('HGET', places, id)
  local older = redis.call('ZRANGEBYLEX', by_story, '[' .. place:sub(17, 32), '(' .. place:sub(17, 48))
  for _, member in ipairs(older) do
    local other = member:sub(33)
    if event == RETRACTIONS or event == redis.call('HGET', events, other) then unfile(other) end
  end
  unfile(id)
end

local function file(id, event, about, decision)
  local number = digits(redis.call('HINCRBY', state, 'number', 1))
  local in_event, in_story = members(id, event, number .. about)
  redis.call('HINCRBY', state, 'bytes', #decision)
  redis.call('HSET', events, id, event)
  redis.call('HSET', places, id, number .. about)
  redis.call('HSET', latest, event, number)
  redis.call('ZADD', order, number, id)
  redis.call('ZADD', by_event, 0, in_event)
  redis.call('ZADD', by_story, 0, in_story)
end

local function replace_if_plain(id, decision)
  local place = redis.call('HGET', places, id)
  if place:sub(-1) == '1' then return end
  redis.call('HINCRBY', state, 'bytes', #decision - redis.call('HSTRLEN', packed, id))
  redis.call('HSET', packed, id, decision)
  redis.call('HSET', places, id, place:sub(1, -2) .. '1')
end

-- After the bounds come four arguments for each decision: id, event, its place without the number, and JSON.
function calls.add(per_event, total_bytes)
  -- Numbers start from the clock, so that they still rise after Redis has been emptied.
  redis.call('HSETNX', state, 'number', redis.call('TIME')[1] .. '000000')
  local touched = {}
  for at = 5, #ARGV, 4 do
    local id, event, about, decision = unpack(ARGV, at, at + 3)
    if redis.call('HSETNX', packed, id, decision) == 1 then
      file(id, event, about, decision)
      touched[event] = true
    elseif about:sub(-1) == '1' then
      replace_if_plain(id, decision)
    end
  end
  for event in pairs(touched) do
    local from, to = '[' .. event_prefix(event), '(' .. event_prefix(event) .. ANY
    local surplus = math.max(redis.call('ZLEXCOUNT', by_event, from, to) - per_event, 0)
    for _, member in ipairs(redis.call('ZRANGEBYLEX', by_event, from, to, 'LIMIT', 0, surplus)) do
      drop(select(2, number_and_id(member, event)))
    end
  end
  while tonumber(redis.call('HGET', state, 'bytes')) > tonumber(total_bytes) do
    drop(redis.call('ZRANGE', order, 0, 0)[1])
  end
end

function calls.discard(...)
  for _, id in ipairs({...}) do unfile(id) end
end

function calls.forget(event)
  for _, member in ipairs(newest(event, ANY, -1)) do unfile(select(2, number_and_id(member, event))) end
end

function calls.of(event, before, limit)
  local found = {}
  for i, member in ipairs(newest(event, digits(before), limit)) do
    local number, id = number_and_id(member, event)
    found[2 * i - 1], found[2 * i] = redis.call('HGET', packed, id), number
  end
  return found
end

function calls.after(number, limit)
  local found = redis.call('ZRANGEBYSCORE', order, '(' .. number, '+inf', 'WITHSCORES', 'LIMIT', 0, limit)
  for at = 1, #found, 2 do found[at] = redis.call('HGET', packed, found[at]) end
  return found
end

function calls.last() return redis.call('HGET', state, 'number') end

function calls.latest() return cjson.encode(redis.call('HGETALL', latest)) end

return calls[ARGV[2]](unpack(ARGV, 3))
