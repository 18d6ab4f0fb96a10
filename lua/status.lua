-- Describe the Redis that holds this shard's keys, which in a cluster is one node of several.
-- ARGV:  the sections of INFO to include
-- Reply: whether the marker is there, whether a task is leased or is due within five seconds, the time in seconds and
--        microseconds, and the text of those sections
local info = ""
for _, section in ipairs(ARGV) do
  info = info .. redis.call("INFO", section)
end

-- Listeners take a long silence for a dead connection.
redis.call("PUBLISH", string.match(KEYS[1], "^.-}") .. ":pulse", "")

local time = redis.call("TIME")
local soon_us = string.format("%.0f", (time[1] + 5) * 1000000 + time[2])
local has_work = redis.call("EXISTS", KEYS[1] .. ":leases")
for _, turns in ipairs({ ":turns", ":workspaces" }) do
  has_work = has_work + redis.call("ZCOUNT", KEYS[1] .. turns, "-inf", soon_us)
end
return { redis.call("EXISTS", KEYS[1]), has_work, time[1], time[2], info }
