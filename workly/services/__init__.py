"""What a process does by itself. A service's steps return how long to rest, and `loop` repeats them.

dispatcher    claims tasks, starts their attempts and sends them
recorder      writes the results, and ends the leases
leases        what this process holds in Redis
reaper        takes over from dispatchers that have stopped
epoch         notices when Redis or the database has been replaced
recovery      rebuilds Redis from SQL, and replays the outbox
scheduler     fires schedules
housekeeping  expiry, retention and rollups
alerter       reports failures
news          tells other processes of work and of changes
"""
