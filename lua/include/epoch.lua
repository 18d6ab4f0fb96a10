-- The keys and the time. Nothing may be written under an epoch whose marker is gone.
local epoch = KEYS[1]
if redis.call("EXISTS", epoch) == 0 then
  return redis.error_reply("NOEPOCH Redis does not hold this epoch")
end

local time = redis.call("TIME")
local now_us = time[1] * 1000000 + time[2]
local now_ms = math.floor(now_us / 1000)
-- Redis takes as long to spell a number as to run a command, so the usual ones are passed as text.
local now_text = string.format("%.0f", now_us)
local queues, turns, leases = epoch .. ":queues", epoch .. ":turns", epoch .. ":leases"
local WHOLE_QUEUE, NO_LANE = ".", ""

local function key(queue, part, lane)
  return epoch .. ":" .. queue .. ":" .. part .. (lane or "")
end

-- A full Redis refuses a script only at its first write, and never refuses a delete.
local function go_on_when_full()
  redis.call("DEL", epoch .. ":probe")
end

local function wake_dispatchers()
  redis.call("PUBLISH", string.match(epoch, "^.-}") .. ":work", "")
end

local function lines(text)
  return string.gmatch(text, "([^\n]*)\n")
end

-- Add one value or two to the list of that name.
local function append(lists, name, first, second)
  local list = lists[name] or {}
  local size = #list
  lists[name], list[size + 1], list[size + 2] = list, first, second
end

-- One command for any number of values: `unpack` fails near 8,000. Reply: the sum of the replies.
local function call_with(values, command, name, flag, second_flag)
  local sum, count = 0, #values
  for first = 1, count, 2000 do
    local last = math.min(first + 1999, count)
    if second_flag then
      sum = sum + redis.call(command, name, flag, second_flag, unpack(values, first, last))
    elseif flag then
      sum = sum + redis.call(command, name, flag, unpack(values, first, last))
    else
      sum = sum + redis.call(command, name, unpack(values, first, last))
    end
  end
  return sum
end
