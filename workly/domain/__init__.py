"""What Workly is about, with no I/O: tasks, queues, retry policy, cron and errors."""
