"""What keeps SQL and Redis in step, for the operations and the services alike.

context    everything that one process works with
catalog    the queues that this process has seen
change     one transaction, and all that follows from what it did to tasks
callbacks  the tasks that report the end of a task, a run or a group
batcher    many callers, one commit
relay      telling Redis what was committed
mirror     making Redis agree with a fresh read
link       the broker as it is now, and the signals between processes
"""
