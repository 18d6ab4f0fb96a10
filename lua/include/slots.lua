-- A lease that is sending takes a slot of its queue, and one of its lane if it has a lane.
-- Reply: the leases, by queue and then by the lane whose slot they take.
local function slots_of(text)
  local by_queue, last_queue, by_lane, of_queue = {}, nil, nil, nil
  -- A set of characters is matched in half the time of `%S`.
  for lease, queue, lane in string.gmatch(text, "([^ ]+ [^ ]+ ([^ ]+) ([^\n]*))\n") do
    if queue ~= last_queue then
      by_lane = by_queue[queue] or { [WHOLE_QUEUE] = {} }
      by_queue[queue], last_queue, of_queue = by_lane, queue, by_lane[WHOLE_QUEUE]
    end
    of_queue[#of_queue + 1] = lease
    if lane ~= NO_LANE then
      append(by_lane, lane, lease)
    end
  end
  return by_queue
end
