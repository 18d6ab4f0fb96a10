-- Write the marker of a new epoch.
-- ARGV:  ms to wait before claiming or reaping, so that survivors can renew their leases
local epoch = KEYS[1]
local time = redis.call("TIME")
local now_ms = time[1] * 1000 + math.floor(time[2] / 1000)

redis.call("DEL", epoch) -- A delete first, so that a full Redis lets the write through.
redis.call("HSET", epoch, "opens_at", now_ms + ARGV[1], "reaps_at", now_ms + ARGV[1], "seen_at", now_ms)
