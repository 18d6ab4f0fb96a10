-- Set or lift gates, and give their lanes a turn.
-- ARGV:  lease_ms, leases that stand for the gates until the caller has checked that they are up to date,
--        then for each gate: queue, lane, and `opens_at concurrency rate`, or "" to lift it
--# include epoch
--# include leases
--# include records
--# include workspaces
go_on_when_full()
extend_leases(ARGV[1], ARGV[2])

for index = 3, #ARGV, 3 do
  local queue, lane, gate = ARGV[index], ARGV[index + 1], ARGV[index + 2]
  if gate == "" then
    redis.call("HDEL", key(queue, "gates"), lane)
  else
    local stored = redis.call("HGET", key(queue, "gates"), lane)
    redis.call("HSET", key(queue, "gates"), lane, with_names_of(stored, gate))
  end
  redis.call("ZADD", key(queue, "lanes"), "XX", "LT", now_us, lane)
  give_turn(workspace_in(redis.call("HGET", queues, queue)), queue, now_us)
end
wake_dispatchers()
