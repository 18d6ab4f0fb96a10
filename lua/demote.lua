-- Put the entries of expired tasks behind all others in their lanes. None is removed, so a caller whose
-- read is stale can only make a task wait. An offer gives an entry its own rank again.
-- ARGV:  lines of `queue priority ids lane`, with commas between the ids
--# include epoch
go_on_when_full()
local LAST_RANK = "2e15" -- The lowest priority ranks near 1e15.
local DEMOTING_MS = 250 -- The next page comes sooner than this.
local MOST_VALUES = 2000 -- For one `unpack`. `call_with` would copy them all once more.

-- Reply: whether any of them was there.
local function take_from_delayed(queue, priority, ranked, lane)
  local delayed, entries, ending = key(queue, "delayed"), {}, " " .. priority .. " " .. lane
  if redis.call("ZCOUNT", delayed, "-inf", now_ms) == 0 then
    return false
  end
  for index = 1, #ranked / 2 do
    entries[index] = ranked[2 * index] .. ending
  end
  local taken = redis.call("ZREM", delayed, unpack(entries))
  if redis.call("ZCOUNT", delayed, "-inf", now_ms) < MOST_VALUES then
    redis.call("DEL", key(queue, "demoting"))
  else
    redis.call("SET", key(queue, "demoting"), string.format("%.0f", now_ms + DEMOTING_MS), "PX", DEMOTING_MS)
  end
  return taken > 0
end

local function demote(queue, priority, ranked, lane)
  local ready = key(queue, "ready:", lane)
  if take_from_delayed(queue, priority, ranked, lane) then
    -- We cannot tell which of them were there, so all get an entry. One too many sends nothing.
    redis.call("ZADD", ready, unpack(ranked))
    redis.call("ZADD", key(queue, "lanes"), "NX", now_us, lane)
  else
    redis.call("ZADD", ready, "XX", unpack(ranked))
  end
end

for queue, priority, ids, lane in string.gmatch(ARGV[1], "(%S+) (%S+) ([^ ]+) ([^\n]*)\n") do
  local ranked, size = {}, 0
  for id in string.gmatch(ids, "[^,]+") do
    if size == MOST_VALUES then
      demote(queue, priority, ranked, lane)
      ranked, size = {}, 0
    end
    ranked[size + 1], ranked[size + 2], size = LAST_RANK, id, size + 2
  end
  demote(queue, priority, ranked, lane)
end
