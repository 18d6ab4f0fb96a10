-- What bounds a lane or a whole queue: its gate, its slots and its token bucket.

local lacked_slots = false -- Whether this call has left a task waiting for one.

-- Call `take(most, in_flight)` for as many tasks as the limits allow. Both reply as a visit does.
local function within_limits(queue, lane, gate, concurrency, rate, wanted, take)
  if gate then
    gate = read_gate(gate)
    if gate.detached > 0 then -- Those attempts keep their slots, and the probe needs one more.
      gate.concurrency = math.min(gate.limit or concurrency, gate.detached + 1)
    end
    if gate.opens_at > now_ms then
      return 0, gate.opens_at * 1000
    end
    concurrency, rate = gate.concurrency or concurrency, gate.rate or rate
  end

  local in_flight = redis.call("SCARD", key(queue, "sending:", lane))
  local room = concurrency - in_flight
  if room <= 0 then
    lacked_slots = true
    return 0, PARKED
  end
  local bucket = rate and key(queue, "bucket:", lane)
  local tokens = rate and read_bucket(bucket, rate) or wanted
  if tokens < 1 then
    return 0, now_us + microseconds_to_gain(1 - tokens, rate)
  end

  local taken, turn = take(math.min(wanted, room, math.floor(tokens)), in_flight)
  if rate and taken > 0 then
    write_bucket(bucket, rate, tokens - taken)
  end
  if turn and taken == room then
    lacked_slots = true
    turn = PARKED -- Freeing a slot brings it back.
  elseif turn and rate and tokens - taken < 1 then
    turn = math.max(turn, now_us + microseconds_to_gain(1 - tokens + taken, rate))
  end
  return taken, turn
end
