"""Mending what a fault has left undone.

reaper      takes over the attempts of dispatchers that have stopped
outbox      tells Redis of commits that it never heard of
epoch       notices when Redis or the database has been replaced
store_log   says so in the log
rebuild     fills Redis again under a new epoch
unreadable  watches the queues whose stored settings are damaged
zone_rules  moves the next slots of schedules when their time zone's rules have changed
clock_steps brings those slots back, and the marks of alerts, when the clock has been set back
"""
