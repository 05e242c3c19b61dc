-- The start of every script: read the store's description, and refuse a format other than the caller's, ARGV[1].

local META = KEYS[1]

local meta = {}
local stored = redis.call('HGETALL', META)
for i = 1, #stored, 2 do meta[stored[i]] = stored[i + 1] end

if meta.format and (meta.format ~= ARGV[1] or meta.migrated) then
  return redis.error_reply('FORMAT ' .. meta.format)
end
