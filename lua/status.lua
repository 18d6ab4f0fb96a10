-- Describe the Redis that holds this installation's keys, which in a cluster is one node of several.
-- ARGV:  the sections of INFO to include
-- Reply: whether the marker is there, the time in seconds and microseconds, and the text of those sections
local info = ""
for _, section in ipairs(ARGV) do
  info = info .. redis.call("INFO", section)
end

-- Listeners take a long silence for a dead connection.
redis.call("PUBLISH", string.match(KEYS[1], "^.-}") .. ":pulse", "")

local time = redis.call("TIME")
return { redis.call("EXISTS", KEYS[1]), time[1], time[2], info }
