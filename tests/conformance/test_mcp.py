"""The MCP endpoint: the protocol, and tools that agree with the HTTP API."""

import pytest

from tests.harness import Mcp, assert_fields, assert_signed, distant_cron, ids, unique_name

# Each tool, with the arguments it requires.
READ_TOOLS = {
    "list_queues": set(),
    "get_queue": {"queue"},
    "list_tasks": set(),
    "get_task": {"id"},
    "get_task_delivery": {"id"},
    "wait_for_task": {"id"},
    "list_groups": set(),
    "get_group": {"id"},
    "list_schedules": set(),
    "get_schedule": {"schedule"},
    "list_runs": {"schedule"},
    "get_run": {"id"},
    "get_run_delivery": {"id"},
    "wait_for_run": {"id"},
}
WRITE_TOOLS = {
    "enqueue_task": {"queue", "url"},
    "retry_task": {"id"},
    "cancel_task": {"id"},
    "retry_failed_tasks": {"queue"},
    "cancel_pending_tasks": {"queue"},
    "pause_queue": {"queue"},
    "resume_queue": {"queue"},
    "update_queue_policy": {"queue"},
    "update_schedule": {"schedule"},
    "trigger_schedule": {"schedule"},
    "pause_schedule": {"schedule"},
    "resume_schedule": {"schedule"},
    "retry_run": {"id"},
    "cancel_run": {"id"},
}


@pytest.fixture
def mcp(api):
    return Mcp(api)


class TestProtocol:
    def test_the_handshake(self, mcp):
        assert mcp.handshake["protocolVersion"] == Mcp.PROTOCOL_VERSION
        assert mcp.handshake["serverInfo"]["name"]
        assert "tools" in mcp.handshake["capabilities"]
        assert mcp.acknowledgement.status == 202
        assert mcp.rpc("ping")["result"] == {}

    def test_tools_describe_their_arguments_and_whether_they_write(self, mcp):
        tools = {tool["name"]: tool for tool in mcp.rpc("tools/list")["result"]["tools"]}

        for name, arguments in (READ_TOOLS | WRITE_TOOLS).items():
            tool = tools[name]
            schema = tool["inputSchema"]
            assert tool["description"] and schema["type"] == "object", name
            assert set(schema.get("required", [])) <= arguments, name
            assert arguments <= schema.get("properties", {}).keys(), name
            assert tool["annotations"].get("readOnlyHint", False) is (name in READ_TOOLS), name

    def test_protocol_errors_use_json_rpc_codes(self, mcp):
        malformed = mcp.send(b'{"jsonrpc":')
        unknown_tool = mcp.rpc("tools/call", {"name": "brew_tea", "arguments": {}})

        assert malformed.expect(400)["error"]["code"] == -32700
        assert mcp.rpc("tea/brew")["error"]["code"] == -32601
        assert unknown_tool["error"]["code"] == -32602

    def test_a_failed_tool_call_is_a_result_with_the_error_code(self, mcp):
        call = {"name": "get_queue", "arguments": {"queue": unique_name()}}

        result = mcp.rpc("tools/call", call)["result"]

        assert result["isError"] is True
        assert "queue_not_found" in result["content"][0]["text"]


class TestTools:
    def test_enqueue_wait_for_and_inspect_a_task(self, mcp, queue, hook):
        task = mcp.call("enqueue_task", queue=queue, url=hook.url, payload={"n": 1})

        waited = mcp.call("wait_for_task", id=task["id"], timeout_seconds=8)
        details = mcp.call("get_task", id=task["id"])
        delivery = mcp.call("get_task_delivery", id=task["id"])

        assert hook.requests[0].json() == {"n": 1}
        assert waited["done"] is True
        assert_fields(waited["latest_attempt"], number=1, outcome="success", status_code=200)
        assert_fields(details["task"], id=task["id"], state="succeeded", payload={"n": 1})
        assert [attempt["number"] for attempt in details["attempts"]] == [1]
        assert delivery["curl"].startswith("curl ") and hook.url in delivery["curl"]
        assert_signed(delivery["headers"], delivery["body"].encode())

    def test_a_task_that_is_not_due_can_be_cancelled_and_retried(self, api, mcp, queue, hook):
        task = api.enqueue(queue, hook.url, delay_seconds=600)

        assert mcp.call("wait_for_task", id=task["id"], timeout_seconds=1)["done"] is False
        assert mcp.call("cancel_task", id=task["id"])["state"] == "cancelled"
        assert mcp.call("retry_task", id=task["id"])["state"] == "pending"

        api.wait(task, state="succeeded")

    def test_find_and_deal_with_failures(self, api, mcp, queue, hook, endpoint):
        api.deliver(queue, hook.url)
        failed = api.deliver(queue, endpoint(404).url, until="failed")

        report = mcp.call("get_queue", queue=queue)

        assert queue in [each["name"] for each in mcp.call("list_queues")["queues"]]
        assert report["queue"]["stats"]["failed"] == 1
        assert_fields(report["activity"], succeeded=1, failed=1)
        assert [group["latest_task_id"] for group in report["failures"]] == [failed["id"]]
        assert ids(mcp.call("list_tasks", queue=queue, state="failed")["tasks"]) == [failed["id"]]
        assert mcp.call("pause_queue", queue=queue)["paused"] is True
        assert mcp.call("retry_failed_tasks", queue=queue)["retried"] == 1
        assert mcp.call("cancel_pending_tasks", queue=queue)["cancelled"] == 1
        assert mcp.call("resume_queue", queue=queue)["paused"] is False

    def test_a_policy_update_keeps_the_other_settings(self, api, mcp):
        queue = api.create_queue(max_attempts=9, rate_per_second=5)

        mcp.call("update_queue_policy", queue=queue, max_concurrency=7)
        assert_fields(api.queue(queue), max_attempts=9, rate_per_second=5, max_concurrency=7)

        mcp.call("update_queue_policy", queue=queue, rate_per_second=None)
        assert "rate_per_second" not in api.queue(queue)

    def test_create_change_and_pause_a_schedule(self, api, mcp, hook):
        name, cron = api.schedule_name(), distant_cron()

        mcp.call("update_schedule", schedule=name, cron=cron, url=hook.url, payload={"n": 1})
        mcp.call("update_schedule", schedule=name, max_attempts=7)

        assert_fields(api.schedule(name), cron=cron, url=hook.url, payload={"n": 1}, max_attempts=7)
        assert name in [each["name"] for each in mcp.call("list_schedules")["schedules"]]
        assert mcp.call("pause_schedule", schedule=name)["paused"] is True
        assert mcp.call("resume_schedule", schedule=name)["paused"] is False

    def test_trigger_inspect_cancel_and_retry_a_run(self, api, mcp, endpoint):
        name = api.create_schedule(endpoint(500, 200).url, min_backoff_seconds=300)

        run = mcp.call("trigger_schedule", schedule=name)

        waited = mcp.call("wait_for_run", id=run["id"], timeout_seconds=8)
        assert waited["latest_attempt"]["status_code"] == 500
        assert ids(mcp.call("list_runs", schedule=name)["runs"]) == [run["id"]]
        assert ids(mcp.call("get_schedule", schedule=name)["recent_runs"]) == [run["id"]]
        assert mcp.call("get_run_delivery", id=run["id"])["headers"]["Workly-Run-Id"] == run["id"]
        assert mcp.call("cancel_run", id=run["id"])["state"] == "cancelled"
        assert mcp.call("retry_run", id=run["id"])["state"] == "pending"
        api.wait(run, state="succeeded")
        details = mcp.call("get_run", id=run["id"])
        assert (details["run"]["state"], len(details["attempts"])) == ("succeeded", 2)

    def test_inspect_a_group(self, api, mcp, queue, hook):
        name = unique_name()
        group = api.create_group(name=name, on_complete={"queue": queue, "url": hook.url})
        closed = api.act(group, "close").expect(200)

        details = mcp.call("get_group", id=group["id"])

        assert ids(mcp.call("list_groups", name=name)["groups"]) == [group["id"]]
        assert_fields(details["group"], id=group["id"], status="succeeded")
        assert details["callback_task"]["id"] == closed["callback_task_id"]
