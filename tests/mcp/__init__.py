"""The MCP endpoint, beyond what the reference does too."""
