"""Labels, and the lists and bulk filters that go by them."""

import socket
from urllib.parse import urlencode

import pytest

from tests.features.support import assert_refused, try_enqueue
from tests.harness import LONG_BACKOFF, ids
from tests.harness.api import unique_name


def labelled(api, *labels, path="/v1/tasks", **query):
    pairs = [*(("label", label) for label in labels), *query.items()]
    return api.get(f"{path}?{urlencode(pairs)}")


def found(api, *labels, **query):
    return ids(labelled(api, *labels, **query).expect(200)["tasks"])


def test_a_task_keeps_its_labels_and_its_callback_inherits_them(api, queue, hook):
    labels = {"k" * 64: "é" * 128, "a.b_c-1": 'x: "y" & \\ %', **{f"key{n}": unique_name() for n in range(6)}}

    task = api.enqueue(queue, hook.url, labels=labels, on_complete={"url": hook.url})

    assert task["labels"] == labels
    ended = api.wait(task, state="succeeded")
    callback = api.wait({"id": ended["callback_task_id"]}, state="succeeded")
    assert ended["labels"] == callback["labels"] == labels
    assert found(api, *(f"{key}:{value}" for key, value in labels.items())) == ids([callback, task])
    assert "labels" not in api.enqueue(queue, hook.url, labels={})


@pytest.mark.parametrize("mode", ["dev"])
def test_bad_labels_are_refused_by_name(api, paused_queue, hook):
    bad_keys = [{key: "v"} for key in ("", "Customer", "a:b", "é", "k" * 65, "a\n")]
    bad_values = [{"k": value} for value in ("", "é" * 129, "a\0", "a\tb", "\x85", "\ud83d", 42, None, [])]
    for labels in [*bad_keys, *bad_values, {f"k{n}": "v" for n in range(9)}, ["k:v"], "k:v"]:
        assert_refused(try_enqueue(api, paused_queue, hook.url, labels=labels), "labels")
        for path in (f"/v1/queues/{paused_queue}/tasks:cancel", "/v1/tasks:erase"):
            assert api.post(path, {"labels": labels}).verdict == (400, "invalid_request")
    batch = {"tasks": [{"url": hook.url}, {"url": hook.url, "labels": {"k": 1}}]}
    assert_refused(api.post(f"/v1/queues/{paused_queue}/tasks:batch", batch), "tasks[1]: labels: a value")
    for label in ("", "k", "k:", ":v", "K:v", "k:a\0"):
        assert_refused(labelled(api, label), "label")
    assert_refused(labelled(api, *(f"k{n}:v" for n in range(9))), "label")
    assert_refused(api.get("/v1/tasks", last_status=99), "last_status")


def test_lists_take_labels_with_every_other_filter(api, queue, paused_queue, endpoint):
    who, url = unique_name(), endpoint(200, 404).url
    done = api.deliver(queue, url, labels={"who": who, "kind": "a:b"})
    failed = api.deliver(queue, url, until="failed", labels={"who": who, "kind": "c"})
    waiting = api.enqueue(paused_queue, url, labels={"who": who, "kind": "c"}, lane="acme")
    api.enqueue(paused_queue, url, labels={"who": who.upper(), "other": who})
    mine = f"who:{who}"

    assert found(api, mine) == found(api, mine, mine) == ids([waiting, failed, done])
    assert found(api, mine, order="asc") == found(api, mine, sort="run_at") == ids([done, failed, waiting])
    assert found(api, mine, "kind:a:b") == ids([done])
    assert found(api, mine, "kind:c", "kind:a:b") == []
    assert found(api, mine, state="pending") == found(api, mine, lane="acme") == ids([waiting])
    assert found(api, mine, "kind:c", path=f"/v1/queues/{queue}/tasks") == ids([failed])
    assert found(api, mine, last_status=404) == ids([failed])
    assert found(api, path=f"/v1/queues/{queue}/tasks", last_status=200) == ids([done])
    assert list(map(ids, api.pages("/v1/tasks", "tasks", label=mine, limit=2))) == [
        ids([waiting, failed]),
        ids([done]),
    ]


def test_a_debounce_replaces_the_labels(api, paused_queue, hook):
    old, new = unique_name(), unique_name()
    task = api.enqueue(paused_queue, hook.url, debounce_key="k")

    for labels in ({"who": old}, {"who": new}, None):
        reply = try_enqueue(api, paused_queue, hook.url, debounce_key="k", labels=labels).expect(200)

        assert reply.get("labels") == api.refresh(task).get("labels") == labels
        for who in (old, new):
            assert found(api, f"who:{who}") == ([task["id"]] if labels == {"who": who} else [])


def test_bulk_actions_go_by_labels(api, endpoint):
    queue, url = api.create_queue(**LONG_BACKOFF), endpoint(404).url
    ours, theirs = (api.deliver(queue, url, until="failed", labels={"who": who, "a": "1"}) for who in "xy")
    api.pause(queue)
    path, which = f"/v1/queues/{queue}/tasks", {"labels": {"who": "x", "a": "1"}}

    assert api.post(f"{path}:retry", which).expect(200) == {"matched": 1, "retried": 1}
    bystander = api.enqueue(queue, url)
    assert api.post(f"{path}:cancel", which).expect(200) == {"matched": 1, "cancelled": 1}

    states = [api.refresh(task)["state"] for task in (ours, theirs, bystander)]
    assert states == ["cancelled", "failed", "pending"]
    assert found(api, "who:x", queue=queue) == [ours["id"]]
    for action in ("retry", "cancel"):
        assert_refused(api.post(f"{path}:{action}", {"labels": {}}), "labels: must not be empty")


@pytest.mark.parametrize("mode", ["dev"])
def test_what_a_route_does_not_take_is_named(api, queue):
    def ignored(response):
        assert response.status == 200
        return response.headers.get("Workly-Ignored")

    for path in ("/v1/tasks", "/v1/queues", "/v1/groups", "/v1/alert-channels"):
        assert (
            ignored(api.get(f"{path}?labels=a:b&stat&labels=c&a%0D%0Ab=1&%ff"))
            == "labels, stat, a%0D%0Ab, %3F"
        )
        assert ignored(api.get(f"{path}?&")) is None
    assert ignored(api.get("/v1/tasks", limit=1, label="a:b")) is None
    assert ignored(api.post(f"/v1/queues/{queue}/cancel-pending", {"lane": "a"})) == "body"
    assert ignored(api.post(f"/v1/queues/{queue}/cancel-pending")) is None


@pytest.mark.parametrize("mode", ["dev"])
def test_a_body_that_is_ignored_leaves_the_connection_usable(api, queue):
    pause = f"POST /v1/queues/{queue}/pause HTTP/1.1\r\nHost: localhost\r\nContent-Length: 2\r\n\r\n{{}}"
    ask = "GET /v1/whoami HTTP/1.1\r\nHost: localhost\r\nConnection: close\r\n\r\n"
    with (
        socket.create_connection(api.address, timeout=30) as connection,
        connection.makefile("rb") as replies,
    ):
        connection.sendall((pause + ask).encode())

        assert replies.read().count(b"HTTP/1.1 200 OK") == 2
