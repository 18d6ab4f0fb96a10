"""A client for the MCP endpoint that shares no code with the product."""

import itertools
import json


class Mcp:
    """A minimal MCP client: JSON-RPC over streamable HTTP, with JSON or SSE replies."""

    PROTOCOL_VERSION = "2025-06-18"

    def __init__(self, api):
        self._api = api
        self._ids = itertools.count(1)
        self._headers = {"Accept": "application/json, text/event-stream"}
        client = {"name": "conformance", "version": "1"}
        hello = {"protocolVersion": self.PROTOCOL_VERSION, "capabilities": {}, "clientInfo": client}
        self.handshake = self.rpc("initialize", hello)["result"]
        self._headers["MCP-Protocol-Version"] = self.PROTOCOL_VERSION
        self.acknowledgement = self.send({"jsonrpc": "2.0", "method": "notifications/initialized"})

    def send(self, message):
        response = self._api.post("/mcp", message, self._headers)
        if "Mcp-Session-Id" in response.headers:
            self._headers["Mcp-Session-Id"] = response.headers["Mcp-Session-Id"]
        return response

    def rpc(self, method, params=None):
        """Send a request and return the JSON-RPC reply to it."""
        request = {"jsonrpc": "2.0", "id": next(self._ids), "method": method}
        response = self.send(request if params is None else request | {"params": params})
        assert response.status == 200, response
        if response.headers.get_content_type() == "text/event-stream":
            messages = [json.loads(data) for data in _event_data(response.body.decode())]
        else:
            messages = [response.json()]
        [reply] = [message for message in messages if message.get("id") == request["id"]]
        assert reply["jsonrpc"] == "2.0"
        return reply

    def call(self, tool, /, **arguments):
        """Call a tool that should succeed, and return the JSON document it answers with."""
        result = self.rpc("tools/call", {"name": tool, "arguments": arguments})["result"]
        assert not result.get("isError"), result
        assert result["content"][0]["type"] == "text"
        return json.loads(result["content"][0]["text"])


def _event_data(stream):
    for event in stream.replace("\r\n", "\n").split("\n\n"):
        data = "\n".join(line[5:] for line in event.split("\n") if line.startswith("data:"))
        if data.strip():
            yield data
