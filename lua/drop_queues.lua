-- Remove deleted queues, some lanes at a time. Their slots go as their leases end, and their buckets expire.
-- ARGV:  the queues
-- Reply: the queues that still have lanes, for which the caller calls again
--# include epoch
--# include workspaces
local lanes_to_drop, unfinished = 1000, {}

for _, queue in ipairs(ARGV) do
  local lanes = key(queue, "lanes")
  redis.call("UNLINK", key(queue, "delayed"), key(queue, "gates"))
  remove_turn(workspace_in(redis.call("HGET", queues, queue)), queue)
  redis.call("HDEL", queues, queue)
  if lanes_to_drop > 0 then
    for _, lane in ipairs(redis.call("ZRANGE", lanes, 0, lanes_to_drop - 1)) do
      redis.call("UNLINK", key(queue, "ready:", lane))
    end
    lanes_to_drop = lanes_to_drop - redis.call("ZREMRANGEBYRANK", lanes, 0, lanes_to_drop - 1)
  end
  if redis.call("EXISTS", lanes) == 1 then
    unfinished[#unfinished + 1] = queue
  end
end
return unfinished
