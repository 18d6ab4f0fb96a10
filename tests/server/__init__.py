"""Settings, logs, capacity, the supervisor, and how a server starts or refuses to."""
