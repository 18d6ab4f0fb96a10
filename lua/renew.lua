-- Extend leases, and make again any that is missing.
-- ARGV:  lease_ms, leases that hold a slot, leases that do not
--# include epoch
--# include slots
go_on_when_full()

local lapses_at, scored = string.format("%.0f", now_ms + ARGV[1]), {}
for lease in lines(ARGV[2] .. ARGV[3]) do
  local size = #scored
  scored[size + 1], scored[size + 2] = lapses_at, lease
end
call_with(scored, "ZADD", leases)

for queue, by_lane in pairs(slots_of(ARGV[2])) do
  for lane, held in pairs(by_lane) do
    call_with(held, "SADD", key(queue, "sending:" .. lane))
  end
end
