"""The commands, one module to a subject."""
