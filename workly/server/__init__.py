"""Settings, wiring, processes and shutdown."""
