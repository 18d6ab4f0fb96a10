-- Put the entries of expired tasks behind all others in their lanes. None is removed, so a caller whose
-- read is stale can only make a task wait. An offer gives an entry its own rank again.
-- ARGV:  lines of `queue priority ids lane`, with commas between the ids
--# include epoch
go_on_when_full()
local LAST_RANK = "2e15" -- The lowest priority ranks near 1e15.

-- Reply: whether any of them was there.
local function take_from_delayed(queue, priority, ids, lane)
  local delayed, entries, ending = key(queue, "delayed"), {}, " " .. priority .. " " .. lane
  if redis.call("ZCOUNT", delayed, "-inf", now_ms) == 0 then
    return false
  end
  for id in string.gmatch(ids, "[^,]+") do
    entries[#entries + 1] = id .. ending
  end
  return call_with(entries, "ZREM", delayed) > 0
end

for queue, priority, ids, lane in string.gmatch(ARGV[1], "(%S+) (%S+) (%S+) ([^\n]*)\n") do
  local ranked, size = {}, 0
  for id in string.gmatch(ids, "[^,]+") do
    ranked[size + 1], ranked[size + 2], size = LAST_RANK, id, size + 2
  end
  if take_from_delayed(queue, priority, ids, lane) then
    -- We cannot tell which of them were there, so all get an entry. One too many sends nothing.
    call_with(ranked, "ZADD", key(queue, "ready:" .. lane))
    redis.call("ZADD", key(queue, "lanes"), "NX", now_us, lane)
  else
    call_with(ranked, "ZADD", key(queue, "ready:" .. lane), "XX")
  end
end
