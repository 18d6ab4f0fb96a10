"""Real processes, broken under load, and held to docs/guarantees.md."""
