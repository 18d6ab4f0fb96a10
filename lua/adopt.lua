-- Give a lease to each open attempt that has none. Its holder renews it, or else it lapses and is reaped.
-- ARGV:  lease_ms, leases
--# include epoch
go_on_when_full()

for lease in lines(ARGV[2]) do
  redis.call("ZADD", leases, "NX", now_ms + ARGV[1], lease)
end
