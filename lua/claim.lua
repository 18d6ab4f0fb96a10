-- Hand back what has finished, then lease due tasks: workspaces in turn, then their queues, then their lanes.
-- ARGV:  token, lease_ms,
--        wanted: the most to lease, which counts as 5,000 if it is more,
--        unreserved, small: past `unreserved` of them, only a queue with under `small` in flight is served,
--        skipped: the ids of queues to take nothing from, with spaces between them,
--        freed: leases whose slots are free, ended: leases that are over, with any slot they take,
--        refunded: leases that sent nothing,
--        share, shares: the most to lease for one workspace, and `id:most` for those that may have less,
--        then for any queues: an id, how many to lease past its concurrency, and the caller's leases of it
-- Reply: the time in ms, ms until it is worth asking again (-1 if never), the new leases,
--        `id:version` for each queue that they are from, and 1 if a task was left waiting for a slot
--# include epoch
--# include records
--# include ready
--# include buckets
--# include slots
--# include turns
--# include workspaces
--# include limits
--# include freeing
local MOST_WANTED = 5000 -- `unpack` fails near 8,000.
local token, lease_ms, wanted = ARGV[1], tonumber(ARGV[2]), math.min(tonumber(ARGV[3]), MOST_WANTED)
local unreserved, small = tonumber(ARGV[4]), tonumber(ARGV[5])
local freed, ended, refunded = ARGV[7], ARGV[8], ARGV[9]
local skipped = {}
for queue in string.gmatch(ARGV[6], "%S+") do
  skipped[queue] = true
end
local usual_share, shares = tonumber(ARGV[10]), {}
for workspace, most in string.gmatch(ARGV[11], "(%d+):(%d+)") do
  shares[workspace] = tonumber(most)
end
local ahead = {}
for index = 12, #ARGV, 3 do
  ahead[ARGV[index]] = { most = tonumber(ARGV[index + 1]), leases = ARGV[index + 2] }
end

local PROMOTED_AT_ONCE, VISITS_PER_PROMOTION = 1000, 500
-- Each workspace gets a visit however long the call has been, so late in a call a promotion is a small one.
local promotions_left, PROMOTED_WHEN_LATE = 4 * PROMOTED_AT_ONCE, 10
local RESERVE_WAIT_US = 50000
local MOST_PASSED_OVER = 200 -- Every call visits these again, so any more do wait that long.
local VISITS_FOR_ONE_TASK = 2 -- Its queue and its lane.
local claimed, stamps, passed_over, passed_over_workspaces = {}, {}, {}, {}
local served_queues, served_workspaces = {}, {}
local emptied = {} -- The lanes of one queue whose last tasks have been leased. One command deletes them all.

local function hand_back()
  free_slots(freed)
  end_leases(ended)
  for queue, lane in string.gmatch(refunded, "%S+ %S+ (%S+) ([^\n]*)\n") do
    refund_token(key(queue, "bucket:", WHOLE_QUEUE))
    refund_token(key(queue, "bucket:", lane))
  end
end

-- Move delayed tasks that have come due into their lanes. Reply: when the next one is due.
local function promote(queue)
  local delayed = key(queue, "delayed")
  local soonest = first_score(delayed)
  if soonest and soonest <= now_ms and visits_left > 0 then
    -- While `demote.lua` takes expired tasks out of the set, promoting would put them before fresh ones.
    local demoting_until = tonumber(redis.call("GET", key(queue, "demoting")) or 0)
    if demoting_until > now_ms then
      return demoting_until * 1000
    end
    local most = promotions_left > 0 and PROMOTED_AT_ONCE or PROMOTED_WHEN_LATE
    local count = math.min(redis.call("ZCOUNT", delayed, "-inf", now_ms), most)
    promotions_left = promotions_left - count
    local due, ranked_by_lane = redis.call("ZRANGE", delayed, 0, count - 1, "WITHSCORES"), {}
    for index = 1, #due, 2 do
      local id, priority, lane = string.match(due[index], "^(%S+) (%S+) (.*)$")
      append(ranked_by_lane, lane, rank(due[index + 1], priority), id)
    end
    make_ready(queue, ranked_by_lane)
    redis.call("ZREMRANGEBYRANK", delayed, 0, count - 1)
    visits_left = visits_left - VISITS_PER_PROMOTION * count / PROMOTED_AT_ONCE
    soonest = first_score(delayed)
  end
  return soonest and soonest * 1000 or PARKED
end

local function lease_from_lane(queue, lane, most)
  local ready = key(queue, "ready:", lane)
  local ids = redis.call("ZRANGE", ready, "0", most) -- One more, to see whether any will be left.
  local count, first = math.min(#ids, most), #claimed + 1
  local ending = " " .. token .. " " .. queue .. " " .. lane
  for index = 1, count do
    claimed[first + index - 1] = ids[index] .. ending
  end
  if count > 0 then
    if #ids > most then
      redis.call("ZREMRANGEBYRANK", ready, "0", count - 1)
    else
      emptied[#emptied + 1] = ready
    end
    if lane ~= NO_LANE then
      redis.call("SADD", key(queue, "sending:", lane), unpack(claimed, first))
    end
  end
  return count, #ids > most and AGAIN or nil
end

-- SMISMEMBER would be simpler, but the users that operators have set up may not run it.
local function has_all_slots(queue, text)
  local slots, count = key(queue, "sending:", WHOLE_QUEUE), 0
  for lease in lines(text) do
    if redis.call("SADD", slots, lease) == 1 then
      redis.call("SREM", slots, lease)
      return false
    end
    count = count + 1
  end
  return redis.call("SCARD", slots) == count
end

-- A caller that has all of a queue's slots can keep to its concurrency by itself, and so may have more leases.
local function grant_ahead()
  for queue, asked in pairs(ahead) do
    if has_all_slots(queue, asked.leases) then
      give_turn(workspace_in(record_of(queue)), queue, now_us)
    else
      ahead[queue] = nil
    end
  end
end

local function visit_queue(queue, share)
  if skipped[queue] then
    passed_over[#passed_over + 1] = queue
    return 0, now_us + RESERVE_WAIT_US
  end
  local settings = read_settings(record_of(queue))
  if not settings.version or settings.concurrency == 0 then
    return 0, nil -- New settings bring it back.
  end
  local lane_concurrency, lane_rate = settings.lane_concurrency, settings.lane_rate
  local lanes, gates, next_due_us = key(queue, "lanes"), key(queue, "gates"), promote(queue)
  local has_gates = redis.call("EXISTS", gates) == 1

  local function gate_of(lane)
    return has_gates and redis.call("HGET", gates, lane)
  end

  -- No lane has more in flight than its queue. So until this many are claimed, none can be at its limit.
  local lanes_free_until = 0

  local function visit_lane(lane, lane_share)
    if lane == NO_LANE or #claimed + lane_share < lanes_free_until then
      return lease_from_lane(queue, lane, lane_share)
    end
    return within_limits(queue, lane, gate_of(lane), lane_concurrency, lane_rate, lane_share, function(most)
      return lease_from_lane(queue, lane, most)
    end)
  end

  local function visit_lanes(most, in_flight)
    most = math.min(most, math.max(unreserved - #claimed, small - in_flight))
    if most <= 0 then
      lacked_slots = true
      if #passed_over < MOST_PASSED_OVER then
        passed_over[#passed_over + 1] = queue
      end
      return 0, now_us + RESERVE_WAIT_US
    end
    local first = #claimed + 1
    lanes_free_until = (has_gates or lane_rate) and 0 or #claimed + lane_concurrency - in_flight
    local taken = take_turns(lanes, most, visit_lane)
    if #emptied > 0 then
      redis.call("DEL", unpack(emptied))
      emptied = {}
    end
    if taken > 0 then
      served_queues[queue] = true
      redis.call("SADD", key(queue, "sending:", WHOLE_QUEUE), unpack(claimed, first))
      stamps[#stamps + 1] = queue .. ":" .. string.format("%.0f", settings.version)
    end
    local turn = math.min(first_score(lanes) or PARKED, next_due_us)
    return taken, turn <= tick_us and AGAIN or turn
  end

  local concurrency = settings.concurrency
  if ahead[queue] and not (has_gates or settings.rate or lane_rate) then
    concurrency = concurrency + ahead[queue].most
  end
  local taken, turn =
    within_limits(queue, WHOLE_QUEUE, gate_of(WHOLE_QUEUE), concurrency, settings.rate, share, visit_lanes)
  if next_due_us <= now_us then
    return taken, AGAIN -- Other lanes' tasks may lie behind the ones just promoted.
  end
  return taken, turn ~= PARKED and turn or nil
end

local function visit_workspace(workspace, share)
  local left, its_turns = shares[workspace] or usual_share, turns_of(workspace)
  if left == 0 and redis.call("EXISTS", its_turns) == 1 then
    passed_over_workspaces[#passed_over_workspaces + 1] = workspace
    lacked_slots = true
    return 0, now_us + RESERVE_WAIT_US
  end
  -- Or a workspace that uses up the visits would do so ahead of the same others in every call.
  visits_left = math.max(visits_left, VISITS_FOR_ONE_TASK)
  local taken = take_turns(its_turns, math.min(share, left), visit_queue)
  shares[workspace] = left - taken
  served_workspaces[workspace] = served_workspaces[workspace] or taken > 0
  local turn = first_score(its_turns)
  return taken, turn and turn <= tick_us and AGAIN or turn
end

-- Reply: the next turn, or nil if nothing waits.
local function visit_workspaces()
  if redis.call("EXISTS", workspaces) == 0 then
    local _, turn = visit_workspace(DEFAULT_WORKSPACE, wanted)
    return turn
  end
  local default_turn = first_score(turns)
  if default_turn then
    redis.call("ZADD", workspaces, "LT", math.max(default_turn, now_us), DEFAULT_WORKSPACE)
  end
  take_turns(workspaces, wanted, visit_workspace)
  local turn = first_score(workspaces)
  for _, workspace in ipairs(passed_over_workspaces) do
    redis.call("ZADD", workspaces, now_us, workspace)
  end
  local first_two = redis.call("ZRANGE", workspaces, 0, 1)
  if #first_two == 1 and first_two[1] == DEFAULT_WORKSPACE then
    redis.call("DEL", workspaces)
  end
  return turn
end

-- Only this caller waits for the queues that it had no room for. For the next, their turn has come. Those that
-- got nothing go first, or a queue that frees a slot of a full dispatcher would always take it again.
local function give_turns_back()
  for index, queue in ipairs(passed_over) do
    local workspace, late, early = workspace_in(record_of(queue)), now_us + index, now_us + index - #passed_over
    redis.call("ZADD", turns_of(workspace), "XX", "LT", served_queues[queue] and late or early, queue)
    redis.call("ZADD", workspaces, "XX", "LT", served_workspaces[workspace] and late or early, workspace)
  end
end

go_on_when_full()
hand_back()
if wanted == 0 and turns_given > 0 then
  wake_dispatchers() -- The caller will not use those turns, and an offer wakes nobody for a turn that has come.
end

local marker = redis.call("HMGET", epoch, "loaded", "opens_at")
if not marker[1] then
  return { now_ms, -1, "", "", 0 }
elseif tonumber(marker[2]) > now_ms then
  return { now_ms, marker[2] - now_ms, "", "", 0 }
end

grant_ahead()
local next_turn = visit_workspaces()

local lapses_at, scored = string.format("%.0f", now_ms + lease_ms), {}
for index, lease in ipairs(claimed) do
  scored[2 * index - 1], scored[2 * index] = lapses_at, lease
end
call_with(scored, "ZADD", leases)

local wait_ms = next_turn and math.max(0, math.ceil((next_turn - tick_us) / 1000)) or -1
give_turns_back()
return { now_ms, wait_ms, table.concat(claimed, "\n"), table.concat(stamps, " "), lacked_slots and 1 or 0 }
