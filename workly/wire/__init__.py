"""The shapes of requests and replies, shared by the API, MCP, OpenAPI and workly.yaml."""
