-- Applies one Change.
local due, dead, deliveries, notes, written, state = unpack(KEYS)
local change = cjson.decode(ARGV[1])
local limits = change.limits

local function last_score(set)
  return tonumber(redis.call('ZRANGE', set, -1, -1, 'WITHSCORES')[2] or 0)
end

local function past_limit(set, limit)
  return redis.call('ZPOPMIN', set, math.max(0, redis.call('ZCARD', set) - limit))
end

for _, row in ipairs(change.add) do
  if redis.call('ZADD', due, 'NX', row.due, row.key) == 1 then
    redis.call('HSET', deliveries, row.key, row.stored)
    redis.call('ZREM', dead, row.key)
  end
end

for _, row in ipairs(change.postpone) do
  if redis.call('ZSCORE', due, row.key) then
    redis.call('ZADD', due, row.due, row.key)
    redis.call('HSET', deliveries, row.key, row.stored)
  end
end

for _, key in ipairs(change.remove) do
  if redis.call('ZREM', due, key) == 1 then redis.call('HDEL', deliveries, key) end
end

for _, row in ipairs(change.bury) do
  if redis.call('ZREM', due, row.key) == 1 then
    redis.call('ZADD', dead, last_score(dead) + 1, row.key)
    redis.call('HSET', deliveries, row.key, row.stored)
  end
end

local function bury(popped)
  for i = 1, #popped, 2 do redis.call('ZADD', dead, last_score(dead) + 1, popped[i]) end
end

local held = redis.call('ZCOUNT', due, '(' .. change.now, '+inf')
local surplus = math.min(redis.call('ZCARD', due) - limits.waiting, held - math.floor(limits.waiting / 2))
bury(redis.call('ZPOPMAX', due, math.max(surplus, 0)))
bury(past_limit(due, limits.waiting))

local dropped = past_limit(dead, limits.dead)
for i = 1, #dropped, 2 do
  redis.call('HDEL', deliveries, dropped[i])
  redis.call('HINCRBY', state, 'dropped', 1)
end

local count = last_score(written)
for _, note in ipairs(change.notes) do
  count = count + 1
  local old = redis.call('HGET', notes, note.key)
  if not old or tonumber(string.match(old, '^%S+')) <= note.version then
    redis.call('HSET', notes, note.key, note.stored)
    redis.call('ZADD', written, count, note.key)
  end
end

for _, key in ipairs(redis.call('ZRANGEBYSCORE', written, '-inf', count - limits.notes)) do
  redis.call('HDEL', notes, key)
  redis.call('ZREM', written, key)
end
