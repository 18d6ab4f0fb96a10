"""Mending what a fault has left undone.

reaper      takes over the attempts of dispatchers that have stopped
outbox      tells Redis of commits that it never heard of
epoch       notices when Redis or the database has been replaced
store_log   says so in the log
rebuild     fills Redis again under a new epoch
unreadable  watches the queues whose stored settings are damaged
zone_rules  and clock_steps move the next slots of schedules that a change in time has made wrong
"""
