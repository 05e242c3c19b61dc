-- Store.admit. Running it twice changes nothing, so a caller that saw no answer can simply call again.
-- args[1] describes the batch; args[1 + i] is story i's packed arrival, which is kept as it is.
-- Returns a packed head (seq, update, N, counts, similar seqs) for each story, or nil for a duplicate, end to end.
--
-- A call to Redis costs more than the work that it does. So all that the batch can touch is read in a few calls,
-- changed here, and written back in a few more.

local limits, slots, fields, stories = unpack(cmsgpack.unpack(args[1]))
local span, most_stories, most_bytes = unpack(limits)
local seq, oldest, bytes = tonumber(meta.seq), tonumber(meta.oldest), tonumber(meta.bytes)
local DUPLICATE = cmsgpack.pack(nil)
local old, new, known, written, n, df, old_n, old_df, counted
local heads, arrivals, fresh_heads = {}, {}, {}

local function load(number)
  old, new, known, written, counted = generation(number + 1), generation(number), {}, {}, false
  for what, wanted in pairs(fields) do
    local values = {}
    for _, key in ipairs({old[what], new[what]}) do
      if redis.call('EXISTS', key) == 1 then
        local found = in_parts('HMGET', key, wanted)
        for i = 1, #wanted do
          if found[i] then values[wanted[i]] = found[i] end
        end
      end
    end
    known[what], written[what] = values, {}
  end
  old_n, old_df = counts(old, slots)
  n, df = counts(new, slots)
  n = n + old_n
  for i = 1, #df do df[i] = df[i] + old_df[i] end
end

local function save()
  for what, list in pairs(written) do in_parts('HSET', new[what], list) end
  if not counted then return end
  local command, size = {}, 0
  for i = 1, #slots do
    command[size + 1], command[size + 2], command[size + 3] = 'SET', 'u16', slots[i]
    command[size + 4], size = decimal[df[i] - old_df[i]], size + 4
  end
  redis.call('SET', new.n, n - old_n)
  in_parts('BITFIELD', new.df, command)
end

local function append(list, field, value)
  local size = #list
  list[size + 1], list[size + 2] = field, value
end

local function remember(what, field, value)
  known[what][field] = value
  append(written[what], field, value)
end

-- Turns a story's places in `slots` into its counts, first adding `step` to each. Repeated places are neighbours.
local function count(places, step)
  local df, last = df, nil
  for i = 1, #places do
    local place = places[i]
    if place ~= last then df[place], last = df[place] + step, place end
    places[i] = df[place]
  end
  n, counted = n + step, counted or step > 0
  return places
end

local function similar_seqs(bands, at)
  local seen, similar = {}, {}
  for i = 1, #bands do
    local first = known.bands[bands[i]]
    if not first then
      remember('bands', bands[i], at)
    elseif first ~= at and not seen[first] then
      seen[first], similar[#similar + 1] = true, tonumber(first)
    end
  end
  table.sort(similar)
  return similar
end

local function admit(arrival, name, version, origin, withdrawn, places, bands)
  local first = known.first[version]
  if first then
    local first_origin, first_seq, update = cmsgpack.unpack(first)
    if origin == '' or origin ~= first_origin then return DUPLICATE end
    return fresh_heads[first_seq] or redis.call('HGET', HEADS, first_seq)
      or cmsgpack.pack({first_seq, update, n, count(places, 0), {}})
  end

  if seq > 0 and seq % span == 0 then
    save()
    forget(old)
    load(seq / span)
  end
  seq = seq + 1
  local at, update = decimal[seq], known.latest[name] ~= nil
  local story_df = count(places, (update or withdrawn) and 0 or 1)
  local head = cmsgpack.pack({seq, update, n, story_df, similar_seqs(bands, at)})
  remember('first', version, cmsgpack.pack(origin, seq, update))
  remember('latest', name, at)
  append(heads, at, head)
  append(arrivals, at, arrival)
  fresh_heads[seq], bytes = head, bytes + #head + #arrival
  return head
end

local function retain()
  in_parts('HSET', HEADS, heads)
  in_parts('HSET', ARRIVALS, arrivals)
  local gone = {}
  while oldest <= seq and (seq - oldest >= most_stories or bytes > most_bytes) do
    local at = decimal[oldest]
    bytes = bytes - redis.call('HSTRLEN', HEADS, at) - redis.call('HSTRLEN', ARRIVALS, at)
    gone[#gone + 1], oldest = at, oldest + 1
  end
  in_parts('HDEL', HEADS, gone)
  in_parts('HDEL', ARRIVALS, gone)
  redis.call('HSET', META, 'seq', seq, 'oldest', oldest, 'bytes', bytes)
end

load(generation_of(seq, span))
local results, band = {}, 1
for i, story in ipairs(stories) do
  local origin, withdrawn, places, bands = unpack(story)
  local own_bands = {unpack(fields.bands, band, band + bands - 1)}
  results[i] = admit(args[1 + i], fields.latest[i], fields.first[i], origin, withdrawn, places, own_bands)
  band = band + bands
end
if #heads > 0 then
  save()
  retain()
end
return table.concat(results)
