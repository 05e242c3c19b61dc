-- The archive in Redis. Each event's index is a sorted set named `index .. event`, under the same hash tag.
local meta, order, packed, events, latest, index = unpack(KEYS)
local calls = {}

local function drop(id, event)
  redis.call('HINCRBY', meta, 'bytes', 0 - redis.call('HSTRLEN', packed, id))
  redis.call('HDEL', packed, id)
  redis.call('HDEL', events, id)
  redis.call('ZREM', order, id)
  redis.call('ZREM', index .. event, id)
  if redis.call('EXISTS', index .. event) == 0 then redis.call('HDEL', latest, event) end
end

local function read(scored)
  for at = 1, #scored, 2 do scored[at] = redis.call('HGET', packed, scored[at]) end
  return scored
end

function calls.add()
  local per_event, total_bytes = tonumber(ARGV[2]), tonumber(ARGV[3])
  -- Numbers start from the clock, so that they still rise after Redis has been emptied.
  redis.call('HSETNX', meta, 'number', redis.call('TIME')[1] .. '000000')
  for at = 4, #ARGV, 3 do
    local id, event, decision = ARGV[at], ARGV[at + 1], ARGV[at + 2]
    if redis.call('HSETNX', packed, id, decision) == 1 then
      local number = string.format('%.0f', redis.call('HINCRBY', meta, 'number', 1))
      redis.call('HINCRBY', meta, 'bytes', #decision)
      redis.call('HSET', events, id, event)
      redis.call('HSET', latest, event, number)
      redis.call('ZADD', order, number, id)
      redis.call('ZADD', index .. event, number, id)
      for _, old in ipairs(redis.call('ZRANGE', index .. event, 0, -per_event - 1)) do drop(old, event) end
      while tonumber(redis.call('HGET', meta, 'bytes')) > total_bytes do
        local oldest = redis.call('ZRANGE', order, 0, 0)[1]
        drop(oldest, redis.call('HGET', events, oldest))
      end
    end
  end
end

function calls.forget()
  for _, id in ipairs(redis.call('ZRANGE', index .. ARGV[2], 0, -1)) do drop(id, ARGV[2]) end
end

function calls.of()
  return read(redis.call('ZREVRANGEBYSCORE', index .. ARGV[2], '(' .. ARGV[3], 0, 'WITHSCORES', 'LIMIT', 0, ARGV[4]))
end

function calls.after()
  return read(redis.call('ZRANGEBYSCORE', order, '(' .. ARGV[2], '+inf', 'WITHSCORES', 'LIMIT', 0, ARGV[3]))
end

function calls.last() return redis.call('HGET', meta, 'number') end

function calls.latest() return cjson.encode(redis.call('HGETALL', latest)) end

return calls[ARGV[1]]()
