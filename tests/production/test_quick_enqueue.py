"""An enqueue that follows another from the same caller takes a shorter way, and is treated the same."""

import json
import os
import signal
from http.client import HTTPConnection

import pytest

from tests.harness import Api
from tests.production.secrets import ADMIN_KEY
from workly.engine.runtime.batcher import BATCH_WEIGHT

URL = "http://user:password@127.0.0.1:1/?token=secret"
VARYING = {"id", "created_at", "updated_at", "run_at", "expires_at", "idempotency_key"}


def comparable(reply):
    shown = {name: name in VARYING or value for name, value in reply.json().items()}
    return reply.status, reply.headers["Workly-Ignored"], shown


def after_a_plain_one(api, queue, body, headers=None):
    api.enqueue(queue, URL)
    return api.post(f"/v1/queues/{queue}/tasks", body, headers)


@pytest.mark.parametrize("role", ["admin", "app", "enqueue"])
@pytest.mark.parametrize(
    "body",
    [
        {"url": URL, "payload": {"a": [1]}, "headers": {"Authorization": "Bearer secret"}},
        {"url": URL, "lane": "a", "priority": 3, "labels": {"a": "b"}, "expires_in_seconds": 99},
        {"url": URL, "body_base64": "/w==", "method": "PUT", "timeout_seconds": 1.5, "delay_seconds": 9},
        {"url": URL, "on_complete": {"url": URL}},
        {"URL": URL, "lane": None, "colour": "red"},
        {"url": URL, "payload": "\ud83d"},
        {"url": URL, "delay_seconds": 9, "expires_in_seconds": 1},
        {"url": URL, "group_id": "grp_missing"},
        {"target": "missing"},
        {"url": "ftp://a"},
        b'{"url":"http://a/","payload":"\xff"}',
        b'{"url":"http://a/","payload":%b}' % (b"[" * 5000 + b"]" * 5000),
        b"",
    ],
    ids=lambda body: ascii(body)[-40:],
)
@pytest.mark.parametrize("mode", ["serve"])
def test_it_gets_the_reply_of_the_ordinary_way(with_role, paused_queue, role, body):
    client, source = with_role(role), body if isinstance(body, bytes) else json.dumps(body).encode()
    quick = after_a_plain_one(client, paused_queue, source)
    ordinary = client.post(f"/v1/queues/{paused_queue}/tasks", source, {"Connection": "close"})
    assert comparable(quick) == comparable(ordinary)


@pytest.mark.parametrize("role", ["admin", "app", "enqueue"])
@pytest.mark.parametrize("mode", ["serve"])
def test_a_task_for_a_target_gets_the_reply_of_the_ordinary_way(api, with_role, paused_queue, role):
    client, path, name = with_role(role), f"/v1/queues/{paused_queue}/tasks", paused_queue
    api.put(f"/v1/targets/{name}", {"url": "http://127.0.0.1:1/in?token=secret"}).expect(201)
    api.put(f"/v1/queues/{paused_queue}", {"target": name, "lanes": {"by_host": True}}).expect(200)
    for body in (
        {"target": name},
        {"target": name, "path": "/a?b=c", "lane": "own"},
        {"path": "/of-the-queue"},
        {},
        {"target": name, "path": "/../a"},
        {"target": name, "on_complete": {"target": "missing"}},
        {"url": URL, "on_complete": {"target": name}},
    ):
        for _ in range(2):  # The first reads the target.
            client.post(path, {"target": name}).expect(201)
        quick = client.post(path, body)
        assert comparable(quick) == comparable(client.post(path, body, {"Connection": "close"}))


def test_it_follows_what_another_server_does_to_targets(start_server):
    one = start_server("serve")
    other = start_server("serve", **one.storage).api

    def enqueue_after(change):
        other.put("/v1/queues/q", {"target": "old"})
        for _ in range(3):
            one.api.post("/v1/queues/q/tasks", {"delay_seconds": 99}).expect(201)
        change()
        return one.api.post("/v1/queues/q/tasks", {"delay_seconds": 99})

    for name in ("old", "new"):
        other.put(f"/v1/targets/{name}", {"url": f"http://127.0.0.1:1/{name}"}).expect(201)
    assert enqueue_after(lambda: other.put("/v1/queues/q", {"target": "new"})).expect(201)["target"] == "new"
    refused = enqueue_after(lambda: other.put("/v1/queues/q", {})).expect(400)
    assert "its queue has no target" in refused["error"]["message"]
    moved = enqueue_after(lambda: other.put("/v1/targets/old", {"url": "http://127.0.0.1:1/moved"}))
    assert moved.expect(201)["url"] == "http://127.0.0.1:1/moved"


def test_a_repeated_key_gives_the_first_task(api, paused_queue):
    first = api.enqueue(paused_queue, URL, idempotency_key="once", payload=1)
    again = api.post(
        f"/v1/queues/{paused_queue}/tasks", {"url": URL, "idempotency_key": "once", "payload": 2}
    )
    assert again.expect(200) == first


def test_requests_that_arrive_together_each_get_their_own_answer(api, paused_queue):
    kinds = [
        (201, lambda n: {"url": URL, "payload": n}),
        (400, lambda n: {"url": "ftp://a", "payload": n}),
        (200, lambda n: {"url": URL, "payload": n, "idempotency_key": "taken"}),
        (201, lambda n: {"url": URL, "payload": n, "idempotency_key": f"key {n}"}),
        (404, lambda n: {"url": URL, "payload": n, "group_id": "grp_missing"}),
        *[(201, lambda n: {"url": URL, "payload": n, "lane": "a"})] * 7,
    ]
    first = api.enqueue(paused_queue, URL, idempotency_key="taken", payload="first")
    connections = [HTTPConnection(*api.address) for _ in range(3 * len(kinds))]
    stored = {first["id"]}
    for round in range(5):
        asked = [(100 * round + n, *kinds[(n + round) % len(kinds)]) for n in range(len(connections))]
        for connection, (n, _, body) in zip(connections, asked, strict=True):
            connection.request(
                "POST", f"/v1/queues/{paused_queue}/tasks", json.dumps(body(n)), api._credentials
            )
        for connection, (n, status, _) in zip(connections, asked, strict=True):
            reply = connection.getresponse()
            shown = json.load(reply)
            assert (reply.status, shown.get("payload")) == (status, {201: n, 200: "first"}.get(status))
            stored |= {shown["id"]} if status == 201 else set()
    for connection in connections:
        connection.close()
    assert {task["id"] for task in api.search(queue=paused_queue, limit=200)} == stored


def send_together(api_pid, connections, body):
    os.kill(api_pid, signal.SIGSTOP)  # So that one turn of its loop reads them all.
    try:
        for connection in connections:
            connection.request("POST", "/v1/queues/q/tasks", body)
    finally:
        os.kill(api_pid, signal.SIGCONT)


def test_those_whose_statement_has_timed_out_are_not_each_tried_again(start_server, postgres):
    server = start_server("serve", WORKLY_API_PROCESSES=1)
    [pid], database = server.role_pids("api"), server.storage["WORKLY_DATABASE_URL"]
    postgres.sql(
        """CREATE SEQUENCE tries;
           CREATE FUNCTION time_out() RETURNS trigger LANGUAGE plpgsql
               AS $$ BEGIN PERFORM nextval('tries'); RAISE query_canceled; END $$;
           CREATE TRIGGER slow BEFORE INSERT ON live_tasks
               FOR EACH ROW WHEN (NEW.lane = 'slow') EXECUTE FUNCTION time_out()""",
        database,
    )
    connections = [HTTPConnection(*server.api.address) for _ in range(20)]
    for lane, status in ("quick", 201), ("quick", 201), ("slow", 503):
        send_together(pid, connections, json.dumps({"url": URL, "delay_seconds": 9999, "lane": lane}))
        for connection in connections:
            with connection.getresponse() as reply:
                assert (reply.status, bool(reply.read())) == (status, True)
    for connection in connections:
        connection.close()
    assert int(postgres.sql("SELECT last_value FROM tries", database)) < len(connections)


def test_a_burst_of_large_requests_is_split_between_commits(start_server, postgres):
    server = start_server("serve", WORKLY_API_PROCESSES=1)
    api, [pid] = server.api, server.role_pids("api")
    connections = [HTTPConnection(*api.address) for _ in range(200)]
    for size in (100, 50_000):
        body = json.dumps({"url": URL, "delay_seconds": 9999, "payload": "x" * size})
        send_together(pid, connections, body)
        for connection in connections:
            with connection.getresponse() as reply:
                assert (reply.status, len(json.load(reply)["payload"])) == (201, size)
    for connection in connections:
        connection.close()
    by_commit = "SELECT sum(size) FROM live_tasks GROUP BY xmin::text ORDER BY 1 DESC LIMIT 1"
    assert int(postgres.sql(by_commit, server.storage["WORKLY_DATABASE_URL"])) < 2 * BATCH_WEIGHT


def test_its_own_trace_is_kept(api, queue, endpoint):
    receiver, trace = endpoint(200), f"00-{'1' * 32}-{'2' * 16}-01"
    api.post(f"/v1/queues/{queue}/tasks", {"url": receiver.url}, {"traceparent": trace.replace("1", "3", 1)})
    task = api.post(f"/v1/queues/{queue}/tasks", {"url": receiver.url}, {"traceparent": trace}).expect(201)
    sent = {one.headers["Workly-Task-Id"]: one.headers["Traceparent"] for one in receiver.wait(2)}
    assert sent[task["id"]] == trace


def test_a_queue_that_was_deleted_is_made_again(api, paused_queue):
    api.enqueue(paused_queue, URL)
    api.delete(f"/v1/queues/{paused_queue}")
    task = api.enqueue(paused_queue, URL, delay_seconds=99)
    assert api.search(queue=paused_queue) == [task]


@pytest.mark.parametrize("mode", ["serve"])
def test_one_caller_s_permit_lets_in_nobody_else_and_ends_with_the_key(api, with_role, paused_queue):
    client, path = with_role("enqueue"), f"/v1/queues/{paused_queue}/tasks"
    for stranger, headers, status in (
        (Api(api.url), {}, 401),
        (Api(api.url, client.key + "x"), {}, 401),
        (with_role("read"), {}, 403),
        (client, {"Workly-Workspace": "other"}, 403),
    ):
        client.enqueue(paused_queue, URL)
        assert stranger.post(path, {"url": URL}, headers).status == status
    client.enqueue(paused_queue, URL)
    assert client.put(path, {"url": URL}).status == 404
    Api(api.url, ADMIN_KEY).delete(f"/v1/api-keys/{client.key_id}")
    assert client.post(path, {"url": URL}).status == 401


@pytest.mark.parametrize("mode", ["dev"])
@pytest.mark.parametrize("headers", [{"Origin": "http://other.example"}, {"Host": "other.example"}])
def test_a_page_of_another_site_cannot_follow_a_caller_in(api, paused_queue, headers):
    assert after_a_plain_one(api, paused_queue, {"url": URL}, headers).status == 403


def test_a_workspace_that_another_server_has_made_anew_gets_the_task(start_server):
    one = start_server("serve", WORKLY_API_KEY=ADMIN_KEY)
    other = start_server("serve", WORKLY_API_KEY=ADMIN_KEY, **one.storage)
    for _ in range(2):
        other.api.put("/v1/workspaces/w", {}).expect(201)
        one.api.post(
            "/v1/queues/q/tasks", {"url": URL, "delay_seconds": 99}, {"Workly-Workspace": "w"}
        ).expect(201)
        other.api.delete("/v1/workspaces/w")
