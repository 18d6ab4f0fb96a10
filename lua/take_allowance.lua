-- Take from what a workspace may enqueue. If anything is left, all that is needed is given, as a debt.
-- ARGV:  workspace, its tasks per second,
--        returned: what the caller took earlier and has not used,
--        needed, spare: how many more to take for later, if they are there
-- Reply: how many were taken, and if none, the ms until there is one
--# include epoch
--# include buckets
go_on_when_full()
local bucket, rate = key("w" .. ARGV[1], "enqueues"), tonumber(ARGV[2])
local returned, needed, spare = tonumber(ARGV[3]), tonumber(ARGV[4]), tonumber(ARGV[5])

local size = math.max(1, rate)
local tokens = math.min(size, read_bucket(bucket, rate, size) + returned)
local taken = tokens < 1 and 0 or math.max(needed, math.min(needed + spare, math.floor(tokens)))
write_bucket(bucket, rate, tokens - taken, size)
return { taken, taken > 0 and 0 or math.ceil(microseconds_to_gain(1 - tokens, rate) / 1000) }
