"""Roles, the audit log, and the walks that try every route and MCP tool against another workspace."""
