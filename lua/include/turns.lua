-- Round robin over a sorted set, used for the workspaces, for their queues, and for the lanes of each queue.
local AGAIN, PARKED = 0, math.huge

-- Ticks order the turns taken within this call. A visit takes longer than a microsecond,
-- so the last tick is in the past by the next call.
local tick_us = now_us
-- Bounds the time that one call can keep Redis busy.
local visits_left = 2000

local function first_score(set)
  local score = redis.call("ZRANGE", set, 0, 0, "WITHSCORES")[2]
  return score and (score == "inf" and PARKED or tonumber(score))
end

-- Share `wanted` among the members whose turn has come. `visit(name, share)` replies with how many
-- it took and with its next turn: a time, AGAIN, PARKED, or nil to leave the set.
local function take_turns(set, wanted, visit)
  local taken = 0
  while taken < wanted and visits_left > 0 do
    local count = math.min(redis.call("ZCOUNT", set, "-inf", tick_us), wanted - taken)
    if count == 0 then
      break
    end
    local share, staying, leaving = math.floor((wanted - taken) / count), {}, {}
    for _, name in ipairs(redis.call("ZRANGE", set, 0, count - 1)) do
      local got, turn = visit(name, share)
      taken, visits_left = taken + got, visits_left - 1
      if turn then
        local size = #staying
        if turn == AGAIN then
          tick_us = tick_us + 1
          staying[size + 1] = tick_us
        else
          staying[size + 1] = turn == PARKED and "+inf" or math.max(turn, tick_us + 1)
        end
        staying[size + 2] = name
      else
        leaving[#leaving + 1] = name
      end
    end
    call_with(staying, "ZADD", set)
    call_with(leaving, "ZREM", set)
  end
  return taken
end
