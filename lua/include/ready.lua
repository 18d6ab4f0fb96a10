-- Due tasks wait in their lane, highest priority first and then soonest first.
local PRIORITY_STEP_MS = 1e13

local function rank(run_at, priority)
  return priority == "0" and run_at or run_at - priority * PRIORITY_STEP_MS
end

-- A lane that is new takes the last turn; any other keeps its turn.
local function make_ready(queue, ranked_by_lane)
  local joining = {}
  for lane, ranked in pairs(ranked_by_lane) do
    call_with(ranked, "ZADD", key(queue, "ready:", lane), "LT")
    local size = #joining
    joining[size + 1], joining[size + 2] = now_text, lane
  end
  call_with(joining, "ZADD", key(queue, "lanes"), "NX")
end
