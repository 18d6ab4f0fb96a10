-- Remove the entries of tasks. The caller then offers those that a fresh read shows pending.
-- ARGV:  lease_ms, leases that stand for the tasks until it has, lines of `queue id priority lane`
--# include epoch
--# include leases
--# include workspaces
go_on_when_full()
extend_leases(ARGV[1], ARGV[2])

local delayed, ready = {}, {}
for queue, entry, id, lane in string.gmatch(ARGV[3], "(%S+) ((%S+) %S+ ([^\n]*))\n") do
  ready[queue] = ready[queue] or {}
  append(ready[queue], lane, id)
  append(delayed, queue, entry)
end

for queue, by_lane in pairs(ready) do
  call_with(delayed[queue], "ZREM", key(queue, "delayed"))
  for lane, ids in pairs(by_lane) do
    call_with(ids, "ZREM", key(queue, "ready:", lane))
    if redis.call("EXISTS", key(queue, "ready:", lane)) == 0 then
      redis.call("ZREM", key(queue, "lanes"), lane)
    end
  end
  if redis.call("EXISTS", key(queue, "lanes"), key(queue, "delayed")) == 0 then
    remove_turn(workspace_in(redis.call("HGET", queues, queue)), queue)
  end
end
