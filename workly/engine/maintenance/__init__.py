"""Work that one dispatcher, the leader, does for all. Each part is safe to do twice.

leader     decides which dispatcher that is
expiry     fails tasks that are past their expiry
deadlines  fails the runs of workflows that are past their deadline
wakeups    wakes the tasks and runs that the end of their subject had to leave
purge      erases the tasks of deleted queues
workspaces erases what else deleted workspaces have left
erasures   erases and scrubs the tasks that had not ended when that was asked for
retention  erases finished tasks, groups and runs of workflows that are old
parts      seals and empties the parts of the history, for retention. `periods` says when tasks are old
format_1   moves the finished tasks of the first release into those parts
event_keys drops the idempotency keys of events whose tasks are gone
audit      drops the audit log's old entries
cleanup    folds counts into the rollups, and drops starts, gates and charts that are out of date

`batch_size` keeps those that erase from timing out for ever on large rows.
"""
