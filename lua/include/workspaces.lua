-- Each workspace has its own set of the queues' turns, and `workspaces` has the turns of those sets.
-- Only a claim puts the default workspace there, and only beside others, so alone it pays for one set.
local DEFAULT_WORKSPACE, workspaces = "0", epoch .. ":workspaces"

local function workspace_in(record)
  return string.match(record or "", " workspace=(%S+)") or DEFAULT_WORKSPACE
end

local function turns_of(workspace)
  return workspace == DEFAULT_WORKSPACE and turns or key("w" .. workspace, "turns")
end

-- Move a queue's turn forward, and its workspace's with it. Reply: how many turns have moved.
local function give_turn(workspace, queue, at_us)
  local moved = redis.call("ZADD", turns_of(workspace), "LT", "CH", at_us, queue)
  if workspace ~= DEFAULT_WORKSPACE then
    moved = moved + redis.call("ZADD", workspaces, "LT", "CH", at_us, workspace)
  end
  return moved
end

local function remove_turn(workspace, queue)
  redis.call("ZREM", turns_of(workspace), queue)
  if workspace ~= DEFAULT_WORKSPACE and redis.call("EXISTS", turns_of(workspace)) == 0 then
    redis.call("ZREM", workspaces, workspace)
  end
end
