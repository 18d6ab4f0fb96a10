-- What bounds a lane or a whole queue: its gate, its slots and its token bucket.

-- Call `take(most, held)` for as many tasks as the limits allow. Both reply as a visit does.
local function within_limits(queue, lane, gate, concurrency, rate, wanted, take)
  if gate then
    local opens_at, gate_concurrency, gate_rate = string.match(gate, "(%S+) (%S+) (%S+)")
    if tonumber(opens_at) > now_ms then
      return 0, opens_at * 1000
    end
    concurrency, rate = tonumber(gate_concurrency) or concurrency, tonumber(gate_rate) or rate
  end

  local held = redis.call("SCARD", key(queue, "sending:" .. lane))
  local room = concurrency - held
  if room <= 0 then
    return 0, PARKED
  end
  local bucket = rate and key(queue, "bucket:" .. lane)
  local tokens = rate and read_bucket(bucket, rate) or wanted
  if tokens < 1 then
    return 0, now_us + microseconds_to_gain(1 - tokens, rate)
  end

  local taken, turn = take(math.min(wanted, room, math.floor(tokens)), held)
  if rate and taken > 0 then
    write_bucket(bucket, rate, tokens - taken)
  end
  if turn and taken == room then
    turn = PARKED -- Freeing a slot brings it back.
  elseif turn and rate and tokens - taken < 1 then
    turn = math.max(turn, now_us + microseconds_to_gain(1 - tokens + taken, rate))
  end
  return taken, turn
end
