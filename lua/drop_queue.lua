-- Remove a deleted queue, some lanes at a time. Its slots go as their leases end, and its buckets expire.
-- ARGV:  queue
-- Reply: the number of lanes left
--# include epoch
local LANES_AT_ONCE = 1000
local queue = ARGV[1]
local lanes = key(queue, "lanes")

redis.call("UNLINK", key(queue, "delayed"), key(queue, "gates"))
redis.call("HDEL", queues, queue)
redis.call("ZREM", turns, queue)
for _, lane in ipairs(redis.call("ZRANGE", lanes, 0, LANES_AT_ONCE - 1)) do
  redis.call("UNLINK", key(queue, "ready:" .. lane))
end
redis.call("ZREMRANGEBYRANK", lanes, 0, LANES_AT_ONCE - 1)
return redis.call("ZCARD", lanes)
