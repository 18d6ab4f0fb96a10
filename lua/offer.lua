-- Take queues' settings, unless newer ones are here, and add their tasks or move them earlier.
-- ARGV:  "insist" or "ask", then for each queue: its id, its settings, and lines of `run_at id priority lane`
-- Reply: the queues whose tasks were refused for want of memory, which only "ask" allows. Safe to repeat.
--# include epoch
--# include records
--# include ready
--# include workspaces
local LONG_BACKLOG = 1000

local full = false
if ARGV[1] == "ask" then
  local reply = redis.pcall("SET", epoch .. ":probe", "")
  full = type(reply) == "table" and reply.err ~= nil
end
go_on_when_full()

-- A lane that waits at a limit gets another turn when the limits change.
local function unpark_lanes(queue)
  local lanes, unparked = key(queue, "lanes"), {}
  for index, lane in ipairs(redis.call("ZRANGEBYSCORE", lanes, now_us, "+inf")) do
    unparked[2 * index - 1], unparked[2 * index] = now_us, lane
  end
  call_with(unparked, "ZADD", lanes)
end

-- Reply: whether they changed settings that were here.
local function configure(queue, record)
  local stored = redis.call("HGET", queues, queue)
  if stored == record then
    return false
  end
  local old, new = read_settings(stored or ""), read_settings(record)
  if old.version == new.version then
    -- Only the named words can differ, if a server that knows fewer of them wrote this version first.
    record = string.match(stored, "%S+ %S+ %S+ %S+ %S+") .. with_names_of(record, "")
  elseif old.version and old.version > new.version then
    return false
  end
  record = with_names_of(stored, record)
  redis.call("HSET", queues, queue, record)
  if old.lane_concurrency ~= new.lane_concurrency or old.lane_rate ~= new.lane_rate then
    unpark_lanes(queue)
  end
  return stored and stored ~= record
end

-- A small set may grow even when Redis is full, so that one backlog does not stop every queue.
local function is_long(set)
  return full and redis.call("ZCARD", set) >= LONG_BACKLOG
end

-- Reply: the soonest due time, and whether it was refused.
local function add(queue, entries)
  local ranked_by_lane, delayed, soonest = {}, {}, math.huge
  local has_delayed, overtaken = redis.call("EXISTS", key(queue, "delayed")) == 1, {}
  local last_run_at, due
  for run_at, id, priority, lane in string.gmatch(entries, "([^ ]+) ([^ ]+) ([^ ]+) ([^\n]*)\n") do
    if run_at ~= last_run_at then
      last_run_at, due = run_at, tonumber(run_at)
      soonest = math.min(soonest, due)
    end
    local entry = (has_delayed or due > now_ms) and id .. " " .. priority .. " " .. lane
    if due > now_ms then
      local size = #delayed
      delayed[size + 1], delayed[size + 2] = run_at, entry
    else
      append(ranked_by_lane, lane, rank(run_at, priority), id)
      if has_delayed then
        overtaken[#overtaken + 1] = entry
      end
    end
  end
  if #delayed > 0 and is_long(key(queue, "delayed")) then
    delayed, soonest = nil, now_ms
  end
  local refused = not delayed
  for lane in pairs(ranked_by_lane) do
    if full and (is_long(key(queue, "lanes")) or is_long(key(queue, "ready:", lane))) then
      ranked_by_lane[lane], refused = nil, true
    end
  end
  make_ready(queue, ranked_by_lane)
  if not refused then
    -- Or a task moved up from next year would leave its old entry here until then.
    call_with(overtaken, "ZREM", key(queue, "delayed"))
  end
  call_with(delayed or {}, "ZADD", key(queue, "delayed"), "LT")
  return soonest, refused
end

local refused_queues, moved = {}, 0
for index = 2, #ARGV, 3 do
  local queue = ARGV[index]
  local changed = configure(queue, ARGV[index + 1])
  local soonest, refused = add(queue, ARGV[index + 2])
  if refused then
    refused_queues[#refused_queues + 1] = queue
  end
  if changed or soonest < math.huge then
    local turn = (changed or soonest * 1000 <= now_us) and now_text or soonest * 1000
    moved = moved + give_turn(workspace_in(ARGV[index + 1]), queue, turn)
  end
end
if moved > 0 then
  wake_dispatchers()
end
return refused_queues
