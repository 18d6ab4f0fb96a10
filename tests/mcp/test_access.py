"""The three modes, and waits at a stop. What each role sees is in tests/production/test_roles.py."""

import http.client
import json
from contextlib import closing

import pytest

from tests.harness import DEADLINE, Api
from tests.mcp.conftest import Agent

PING = {"jsonrpc": "2.0", "id": 1, "method": "ping"}


def test_off_has_no_endpoint(start_server):
    api = start_server("dev", WORKLY_MCP="off").api

    assert api.post("/mcp", PING).verdict == api.get("/mcp").verdict == (404, "not_found")


def test_serve_is_read_only_by_default_even_for_an_admin(start_server, tmp_path):
    storage = {"WORKLY_DATABASE_URL": f"sqlite://{tmp_path}/db.sqlite3", "WORKLY_REDIS_URL": None}
    api = start_server("serve", WORKLY_API_KEY="admin-key", **storage).api
    queue, agent = api.create_queue(), Agent(api)
    reader = Api(api.url, api.post("/v1/api-keys", {"name": "r", "role": "read"}).expect(201)["key"])

    tools = agent.tools()
    refused = agent.rpc("tools/call", {"name": "pause_queue", "arguments": {"queue": queue}})

    assert all(tool["annotations"]["readOnlyHint"] for tool in tools.values())
    assert tools.keys() - Agent(reader).tools().keys() == {
        "get_task_delivery",
        "get_run_delivery",
        "list_audit_entries",
        "list_workspaces",
        "get_workspace",
    }
    assert refused["error"]["code"] == -32602
    assert api.queue(queue)["paused"] is False
    assert api.post("/mcp", PING, {"Origin": "https://other.test"}).verdict == (403, "forbidden")
    for stranger in (Api(api.url), Api(api.url, "wrong-key")):
        refusal = stranger.post("/mcp", PING)
        assert (refusal.status, refusal.headers["WWW-Authenticate"]) == (401, 'Bearer realm="Workly"')


@pytest.mark.parametrize("mode", ["dev"])
def test_a_client_that_looks_for_oauth_finds_none(api):
    for path in (
        "/.well-known/oauth-protected-resource",
        "/.well-known/oauth-protected-resource/mcp",
        "/.well-known/oauth-authorization-server",
        "/.well-known/openid-configuration",
        "//.well-known/openid-configuration",
        "/mcp/.well-known/openid-configuration",
    ):
        assert api.get(path).verdict == (404, "not_found"), path


def test_a_wait_is_answered_when_the_server_stops(start_server, hook):
    server = start_server("dev")
    agent, task = Agent(server.api), server.api.enqueue("later", hook.url, delay_seconds=600)
    params = {"name": "wait_for_task", "arguments": {"id": task["id"], "timeout_seconds": 60}}

    with closing(http.client.HTTPConnection(*server.api.address, timeout=DEADLINE)) as waiting:
        waiting.request("POST", "/mcp", json.dumps(PING | {"method": "tools/call", "params": params}))
        agent.call("get_task", id=task["id"])  # By its reply, the earlier request has been taken up.
        server.stop()
        result = json.load(waiting.getresponse())["result"]

    assert json.loads(result["content"][0]["text"])["done"] is False
