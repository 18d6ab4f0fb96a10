"""The roles `app` and `operator`, and queue patterns. tests/production/test_routes.py checks their routes."""

import json

import pytest

from tests.access.tenant import SECRET, furnish
from tests.access.walk import OF_ROUTES, OF_TOOLS, with_mcp
from tests.harness import Mcp, eventually

pytestmark = pytest.mark.parametrize("mode", ["serve"])

FORBIDDEN = (403, "forbidden")
URL = "http://127.0.0.1:1/"
LATER, RARELY = {"url": URL, "delay_seconds": 3600}, {"url": URL, "cron": "0 0 29 2 *"}


def tools_of(client):
    return {tool["name"] for tool in Mcp(client).rpc("tools/list")["result"]["tools"]}


@pytest.mark.parametrize(
    ("key", "field"),
    [
        ({"role": "owner"}, "role"),
        ({"role": "operator", "queues": ["a"]}, "queues"),
        *(({"role": "app", "queues": [bad]}, "queues") for bad in ("*a", "a*b", "a**", "A*", "a b*", "")),
    ],
)
def test_a_bad_key_is_refused_by_field(tenant, key, field):
    assert field in tenant.post("/v1/api-keys", {"name": "k", **key}).expect(400)["error"]["message"]


def test_a_key_s_last_use_is_kept_to_the_minute(tenant):
    used, _ = tenant.with_role("app"), tenant.with_role("app")

    assert used.get("/v1/whoami").json() == {"name": "app", "role": "app", "workspace": tenant.name}

    first, second = eventually(
        lambda: tenant.get("/v1/api-keys").json()["api_keys"], lambda keys: "last_used_at" in keys[0]
    )
    assert first["last_used_at"].endswith(":00Z") and "last_used_at" not in second


@pytest.mark.parametrize("role", ["app", "operator", "read"])
def test_no_route_or_tool_shows_a_header_or_a_query(tenant, endpoint, hook, role):
    contents, client = furnish(tenant, endpoint), with_mcp(tenant.with_role(role))

    for entrance in sorted(OF_ROUTES + OF_TOOLS, key=lambda one: (one.changes, one.removes)):
        for arguments in entrance.arguments(contents, hook.url):
            refusal, text = entrance.call(client, arguments)
            assert SECRET not in text, (entrance, arguments)
            if entrance.is_closed_by(refusal):
                break


@pytest.mark.parametrize("role", ["app", "enqueue"])
def test_a_pattern_matches_the_start_of_a_name(tenant, role):
    client = tenant.with_role(role, queues=["shop-*", "sms"])

    statuses = {
        queue: client.post(f"/v1/queues/{queue}/tasks", LATER).status
        for queue in ("shop-", "shop-eu", "sms", "shop", "sms2", "my-shop-eu")
    }

    assert [queue for queue in statuses if statuses[queue] == 201] == ["shop-", "shop-eu", "sms"]
    assert set(statuses.values()) == {201, 403}


def test_an_app_finds_tasks_only_by_id_or_key_and_only_in_its_queues(tenant):
    app = tenant.with_role("app", queues=["shop-*"])
    own, other = (tenant.enqueue(queue, **LATER, idempotency_key=queue) for queue in ("shop-eu", "payroll"))

    assert app.refresh(own) == own
    assert app.search(idempotency_key="shop-eu") == [own]
    assert app.search(idempotency_key="absent") == []
    assert app.act(own, "cancel").expect(200)["state"] == "cancelled"
    for refused in (
        app.get("/v1/tasks"),
        app.get("/v1/tasks", queue="shop-eu", idempotency_key=""),
        app.get("/v1/tasks", idempotency_key="payroll"),
        app.get("/v1/tasks", idempotency_key="absent", queue="payroll"),
        app.get(f"/v1/tasks/{other['id']}"),
        app.act(other, "cancel"),
    ):
        assert refused.verdict == FORBIDDEN
    assert tenant.refresh(other) == other


def test_a_group_that_touches_another_queue_is_forbidden_to_an_app(tenant, hook):
    app = tenant.with_role("app", queues=["shop-*"])
    own = app.create_group(on_complete={"url": hook.url})
    app.enqueue("shop-eu", **LATER, group_id=own["id"])
    waiting, ended = (tenant.create_group(idempotency_key=key) for key in ("waiting", "ended"))
    tenant.enqueue("payroll", **LATER, group_id=waiting["id"])
    tenant.deliver("payroll", hook.url, group_id=ended["id"])
    calling = tenant.create_group(idempotency_key="calling", on_complete={"url": URL, "queue": "payroll"})

    assert app.refresh(own)["total"] == 1
    for group in (waiting, ended, calling):
        assert app.get(f"/v1/groups/{group['id']}").verdict == FORBIDDEN
        assert app.act(group, "close").verdict == FORBIDDEN
        assert app.post("/v1/groups", {"idempotency_key": group["idempotency_key"]}).verdict == FORBIDDEN


def test_patterns_limit_an_app_s_schedules(tenant):
    app = tenant.with_role("app", queues=["shop-*"])
    for name in ("a", "b", "c", "z"):
        tenant.put(f"/v1/schedules/{name}", RARELY).expect(201)
    for name in ("shop-1", "shop-2"):
        app.put(f"/v1/schedules/{name}", RARELY).expect(201)

    pages = app.pages("/v1/schedules", "schedules", limit=1)

    assert [[one["name"] for one in page] for page in pages] == [["shop-1"], ["shop-2"]]
    assert len(app.get("/v1/schedules").json()["schedules"]) == 2
    for path in ("/v1/schedules/a", "/v1/schedules/absent"):
        assert app.get(path).verdict == app.put(path, RARELY).verdict == app.delete(path).verdict == FORBIDDEN
    app.delete("/v1/schedules/shop-1").expect(204)


def test_tools_follow_the_roles_of_their_routes(tenant):
    app, operator, read, admin = (
        tools_of(tenant.with_role(role)) for role in ("app", "operator", "read", "admin")
    )

    assert app == {
        *("get_docs", "whoami", "enqueue_task", "get_task", "wait_for_task", "list_tasks", "cancel_task"),
        *("get_group", "list_schedules", "get_schedule", "update_schedule", "delete_schedule"),
        *("publish_event", "get_target", "list_targets"),
        *("list_task_checkpoints", "list_run_checkpoints", "signal_task", "signal_run"),
        *("trigger_workflow", "get_workflow_run", "cancel_workflow_run"),
        *("get_task_result", "get_run_result", "list_group_results", "cancel_group"),
        *("complete_task", "fail_task", "complete_run", "fail_run"),
    }
    verbs = (
        "pause",
        "resume",
        "retry",
        "cancel",
        "trigger",
        "delete_task_checkpoint",
        "delete_run_checkpoint",
    )
    assert operator == read | {name for name in admin if name.startswith(verbs)}
    assert tools_of(tenant) - admin == {"list_workspaces", "get_workspace"}


def test_an_app_s_tools_give_no_more_than_its_routes(tenant, endpoint):
    contents, app = furnish(tenant, endpoint), Mcp(tenant.with_role("app"))
    changes = {"url": URL}, {"method": "DELETE"}, {"payload": 1, "headers": {}}
    changes += ({"payload": 1, "headers": {}, "target": None},)

    reports = [
        app.call("get_task", id=contents.ids[0]),
        app.call("wait_for_task", id=contents.ids[0]),
        app.call("get_group", id=contents.group_id),
        app.call("get_schedule", schedule=contents.name),
    ]

    assert {key for report in reports for key in report} == {"untrusted", "done", "task", "group", "schedule"}
    for change in changes:
        call = {"name": "update_schedule", "arguments": {"schedule": contents.name, **change}}
        assert "forbidden" in json.dumps(app.rpc("tools/call", call))
    assert tenant.schedule(contents.name)["url"] != URL
