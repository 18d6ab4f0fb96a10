version: 1
queues:
  emails:
    max_attempts: 1
