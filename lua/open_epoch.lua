-- Let claiming begin, now that the settings, gates and open attempts are here.
--# include epoch
go_on_when_full()

redis.call("HSET", epoch, "loaded", 1)
wake_dispatchers()
