-- Store.admit. Running it twice changes nothing, so a caller that saw no answer can simply call again.
-- args[1] describes the batch; args[1 + i] is story i's packed arrival, which is kept as it is.
-- Returns a head (seq, update, N, counts, similar seqs) for each story, or false for a duplicate.

local limits, slots, stories = unpack(cmsgpack.unpack(args[1]))
local span, most_stories, most_bytes = unpack(limits)
local seq, oldest, bytes = tonumber(meta.seq), tonumber(meta.oldest), tonumber(meta.bytes)
local old, new, old_n, new_n, old_df, new_df, counted

-- The batch's counters are read once, raised here, and written back once.
local function load(number)
  old, new, counted = generation(number + 1), generation(number), false
  old_n, old_df = counts(old, slots)
  new_n, new_df = counts(new, slots)
end

local function save()
  if not counted then return end
  redis.call('SET', new.n, new_n)
  counters(new.df, slots, new_df)
end

local function recall(what, field)
  return redis.call('HGET', new[what], field) or redis.call('HGET', old[what], field)
end

local function head(at, update, places, similar)
  local df = {}
  for i, place in ipairs(places) do df[i] = old_df[place] + new_df[place] end
  return cmsgpack.pack({at, update, old_n + new_n, df, similar})
end

local function count(places)
  for i, place in ipairs(places) do
    if place ~= places[i - 1] then new_df[place] = new_df[place] + 1 end
  end
  new_n, counted = new_n + 1, true
end

local function similar_seqs(bands)
  local seen, similar = {[seq] = true}, {}
  for _, band in ipairs(bands) do
    local first = tonumber(recall('bands', band))
    if not first then
      redis.call('HSET', new.bands, band, seq)
    elseif not seen[first] then
      seen[first], similar[#similar + 1] = true, first
    end
  end
  table.sort(similar)
  return similar
end

local function retain(packed_head, arrival)
  redis.call('HSET', HEADS, seq, packed_head)
  redis.call('HSET', ARRIVALS, seq, arrival)
  bytes = bytes + #packed_head + #arrival
  while oldest <= seq and (seq - oldest >= most_stories or bytes > most_bytes) do
    for _, key in ipairs({HEADS, ARRIVALS}) do
      bytes = bytes - redis.call('HSTRLEN', key, oldest)
      redis.call('HDEL', key, oldest)
    end
    oldest = oldest + 1
  end
  return packed_head
end

local function admit(arrival, name, version, origin, withdrawn, places, bands)
  local first = recall('first', version)
  if first then
    local first_origin, first_seq, update = cmsgpack.unpack(first)
    if origin == '' or origin ~= first_origin then return false end
    return redis.call('HGET', HEADS, first_seq) or head(first_seq, update, places, {})
  end

  if seq > 0 and seq % span == 0 then
    save()
    redis.call('UNLINK', old.n, old.df, old.first, old.latest, old.bands)
    load(seq / span)
  end
  seq = seq + 1
  local update = recall('latest', name) ~= false
  if not update and not withdrawn then count(places) end
  redis.call('HSET', new.first, version, cmsgpack.pack(origin, seq, update))
  redis.call('HSET', new.latest, name, seq)
  return retain(head(seq, update, places, similar_seqs(bands)), arrival)
end

load(math.floor(math.max(seq - 1, 0) / span))
local heads = {}
for i, story in ipairs(stories) do heads[i] = admit(args[1 + i], unpack(story)) end
save()
if seq > tonumber(meta.seq) then redis.call('HSET', META, 'seq', seq, 'oldest', oldest, 'bytes', bytes) end
return heads
