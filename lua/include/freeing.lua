local records = {}
local function record_of(queue)
  records[queue] = records[queue] or redis.call("HGET", queues, queue) or ""
  return records[queue]
end

local turns_given = 0
local function free_slots_of(queue, by_lane)
  -- A lease with no slot of its queue has none of its lane.
  if call_with(by_lane[WHOLE_QUEUE], "SREM", key(queue, "sending:", WHOLE_QUEUE)) > 0 then
    local unparked = {}
    for lane, taken in pairs(by_lane) do
      if lane ~= WHOLE_QUEUE then
        call_with(taken, "SREM", key(queue, "sending:", lane))
        local size = #unparked
        unparked[size + 1], unparked[size + 2] = now_text, lane
      end
    end
    call_with(unparked, "ZADD", key(queue, "lanes"), "XX", "LT")
    turns_given = turns_given + give_turn(workspace_in(record_of(queue)), queue, now_text)
  end
end

local function free_slots(text)
  for queue, by_lane in pairs(slots_of(text)) do
    free_slots_of(queue, by_lane)
  end
end

local function end_leases(text)
  for queue, by_lane in pairs(slots_of(text)) do
    -- A renewal that crossed the freeing has taken the slot again, and with no lease nothing would ever free it.
    free_slots_of(queue, by_lane)
    call_with(by_lane[WHOLE_QUEUE], "ZREM", leases)
  end
end
