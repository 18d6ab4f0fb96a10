"""The use cases, one module per subject. The API and MCP call the same functions.

Each takes a `Context` first, and wire shapes in and out. `engine/` holds what they share with the services.
"""
