"""Erasing tasks, by a filter and by id."""

import contextlib
import sqlite3
import subprocess
from functools import partial
from pathlib import Path

import pytest

from tests.faults.footprint import assert_no_work_is_left, work_keys
from tests.features.support import assert_refused, enqueue_many, payloads, race, wait_idle
from tests.harness import LONG_BACKOFF, NO_BACKOFF, Reply, assert_fields, eventually, ids, next_millisecond
from tests.harness.api import unique_name
from tests.harness.released import FORMAT_1, unpack_release


def erase(api, **which):
    return api.post("/v1/tasks:erase", which).expect(200)


def counts(matched, erased=None):
    return {"matched": matched, "erased": matched if erased is None else erased}


def is_gone(api, task):
    return api.get(f"/v1/tasks/{task['id']}").verdict == (404, "task_not_found")


def callback_of(api, task):
    return {"id": api.refresh(task)["callback_task_id"]}


def echo(status, held=False):
    """Answer with all that the request had, in the body and in a header that attempts keep."""

    def reply(handler):
        request = handler.request_received
        everything = f"{request.target} {request.headers}".encode() + request.body
        Reply(status, everything, {"Content-Type": f"text/plain; of={request.target}"}, held)(handler)

    return reply


@pytest.fixture
def rows_with(request, mode):
    """Gives the rows of any table of a server that hold a text. Bytes are dumped in hex."""

    def dump(server):
        if mode == "serve":
            command = [request.getfixturevalue("postgres").programs / "pg_dump", "--data-only"]
            return subprocess.check_output([*command, server.env["WORKLY_DATABASE_URL"]], text=True).split(
                "\n"
            )
        with contextlib.closing(sqlite3.connect(server.folder / ".workly/dev.sqlite3", 30)) as database:
            return list(database.iterdump())

    return lambda server, text: [
        row for row in dump(server) if text in row or text.encode().hex() in row.lower()
    ]


def test_it_erases_what_matches_in_every_queue_and_state(api, queue, paused_queue, endpoint):
    labels, url = {"who": unique_name()}, endpoint(200, 404, 500, 200).url
    retrying = api.create_queue(**LONG_BACKOFF)
    tasks = [
        api.deliver(queue, url, labels=labels, idempotency_key="k"),
        api.deliver(queue, url, until="failed", labels=labels),
        api.wait(api.enqueue(retrying, url, labels=labels), last_status=500),
        api.act(api.enqueue(paused_queue, url, labels=labels), "cancel").expect(200),
        api.enqueue(paused_queue, url, labels=labels, lane="acme", on_complete={"url": url}),
    ]
    others = [api.deliver(queue, url, labels={"who": "else"}), api.enqueue(paused_queue, url)]

    for which, matched in [
        ({}, 5),
        ({"queue": queue}, 2),
        ({"last_status": 500}, 1),
        ({"lane": "acme"}, 1),
        ({"created_before": "2020-01-01"}, 0),
    ]:
        assert erase(api, labels=labels, dry_run=True, **which) == counts(matched, 0)
    assert erase(api, labels=labels) == counts(5)

    assert all(is_gone(api, task) for task in tasks)
    assert [api.refresh(task) for task in others] == others
    assert api.search(queue="_callbacks") == []
    assert erase(api, labels=labels) == counts(0)
    assert_fields(api.queue(queue)["stats"], failed=0)
    assert_fields(api.queue(paused_queue)["stats"], due=1, scheduled=0)
    chart = api.get(f"/v1/queues/{queue}/series").expect(200)["buckets"]
    assert [sum(bucket[name] for bucket in chart) for name in ("created", "succeeded", "failed")] == [3, 2, 1]
    api.enqueue(queue, url, idempotency_key="k")


@pytest.mark.parametrize("mode", ["dev"])
def test_a_slip_erases_nothing(api, paused_queue, hook):
    task = api.enqueue(paused_queue, hook.url)
    run = api.wait(api.trigger(api.create_schedule(hook.url)), state="succeeded")

    for body, naming in [
        ({}, "at least one"),
        ({"dry_run": False}, "at least one"),
        ({"labels": {}}, "labels"),
        ({"queue": paused_queue, "labels": {}}, "labels"),
        ({"queue": paused_queue, "labels": None}, "labels"),
        ({"queue": paused_queue, "label": "a:b"}, "label"),
        ({"queue": paused_queue, "state": "failed"}, "state"),
        ({"queue": ""}, "queue"),
        ({"created_before": "soon"}, "created_before"),
    ]:
        assert_refused(api.post("/v1/tasks:erase", body), naming)
    assert_refused(api.post("/v1/tasks:erase", {"queue": paused_queue}, dry_run="true"), "query")
    assert api.post("/v1/tasks:erase", {"queue": "nowhere"}).verdict == (404, "queue_not_found")
    assert erase(api, last_status=200, created_after=run["created_at"]) == counts(0)

    assert api.refresh(task) == task


def test_many_batches_and_their_callbacks_are_all_counted(api, paused_queue, hook):
    labels = {"who": unique_name()}
    api.put("/v1/queues/_callbacks", {})
    api.pause("_callbacks")
    enqueue_many(api, paused_queue, 600, url=hook.url, labels=labels, on_complete={"url": hook.url})
    next_millisecond()
    api.post(f"/v1/queues/{paused_queue}/cancel-pending").expect(200)

    assert erase(api, labels=labels) == counts(1200)

    assert api.search(queue=paused_queue) == api.search(queue="_callbacks") == []


def test_a_group_and_an_ordered_lane_go_on(api, endpoint):
    queue, labels = api.create_queue(lanes={"ordered": True}), {"who": unique_name()}
    hook, reports = endpoint(Reply(held=True)), endpoint(200)
    group = api.create_group(on_complete={"url": reports.url})
    for number in range(4):
        own = {"labels": labels, "on_complete": {"url": reports.url}} if number != 2 else {}
        api.enqueue(queue, hook.url, payload=number, lane="a", group_id=group["id"], **own)
    api.act(group, "close").expect(200)
    hook.wait()

    assert erase(api, labels=labels) == counts(3)

    hook.release()
    assert_fields(reports.wait()[0].json(), group_id=group["id"], total=4, succeeded=1, cancelled=3)
    eventually(lambda: len(api.search(queue=queue)), lambda left: left == 1)
    assert payloads(hook) == [0, 2]
    assert len(api.search(queue="_callbacks")) == 1


def test_erasing_the_waiting_head_of_an_ordered_lane_releases_the_next(api, hook):
    queue, labels = api.create_queue(lanes={"ordered": True}), {"who": unique_name()}
    api.enqueue(queue, hook.url, lane="a", labels=labels, delay_seconds=600)
    behind = api.enqueue(queue, hook.url, lane="a")

    assert erase(api, labels=labels) == counts(1)

    api.wait(behind, state="succeeded")


@pytest.mark.parametrize("way", ["by id", "by label in its queue", "by label"])
def test_nothing_of_a_task_remains_in_any_table(api, server, endpoint, rows_with, way):
    marker, queue = unique_name(), api.create_queue(max_attempts=2, **NO_BACKOFF)
    hook, reports = endpoint(echo(500)), endpoint(echo(200))
    with_credentials = reports.url.replace("//", f"//{marker}:{marker}@")
    task = api.deliver(
        queue,
        f"{hook.url}/{marker}",
        until="failed",
        payload={"name": marker},
        headers={"X-Name": marker},
        idempotency_key=marker,
        labels={"who": marker, marker: "1"},
        on_complete={"url": f"{with_credentials}?name={marker}", "headers": {"X-Name": marker}},
    )
    callbacks = [api.wait(callback_of(api, task), state="succeeded")]
    for attempts in (4, 6):
        api.act(task, "retry").expect(200)
        api.wait(task, state="failed", attempt_count=attempts)
        callbacks.append(api.wait(callback_of(api, task), state="succeeded"))
    api.act(callbacks[0], "retry").expect(200)
    api.wait(callbacks[0], state="succeeded", attempt_count=2)
    assert marker in api.attempts(callbacks[0])[0]["response_body"]
    assert rows_with(server, marker)

    if way == "by id":
        api.delete(f"/v1/tasks/{task['id']}").expect(204)
    elif way == "by label in its queue":
        assert erase(api, labels={"who": marker}, queue=queue) == counts(1)
    else:
        assert erase(api, labels={"who": marker}) == counts(4)

    assert rows_with(server, marker) == []
    eventually(
        lambda: rows_with(server, task["id"]), lambda rows: not rows
    )  # The outbox may name it briefly.
    for callback in callbacks:
        if way == "by label":
            assert is_gone(api, callback)
        else:
            headers = {"Content-Type": "application/json"}
            assert_fields(
                api.refresh(callback), state="succeeded", url=reports.url, payload={}, headers=headers
            )
            assert api.attempts(callback)[0]["status_code"] == 200


def test_nothing_remains_of_waiting_tasks(api, server, endpoint, rows_with):
    marker, url = unique_name(), endpoint(echo(500)).url
    queue = api.create_queue(lanes={"ordered": True}, **LONG_BACKOFF)
    fields = {"payload": marker, "labels": {"who": marker}}
    api.wait(api.enqueue(queue, url, lane=marker, idempotency_key=marker, **fields), last_status=500)
    api.enqueue(queue, url, lane=marker, **fields)
    api.enqueue(api.create_queue(paused=True), url, debounce_key=marker, **fields)

    assert erase(api, labels=fields["labels"]) == counts(3)

    eventually(lambda: rows_with(server, marker), lambda rows: not rows)
    wait_idle(api, queue)


def test_a_callback_that_is_still_owed_is_delivered_whole_and_then_scrubbed(
    api, server, queue, endpoint, hook, rows_with
):
    marker, reports = unique_name(), endpoint(echo(500, held=True), echo(200))
    api.put("/v1/queues/_callbacks", NO_BACKOFF)
    task = api.deliver(queue, hook.url, idempotency_key=marker, on_complete={"url": reports.url})
    reports.wait()

    api.delete(f"/v1/tasks/{task['id']}").expect(204)
    reports.release()

    api.wait({"id": task["callback_task_id"]}, state="succeeded", payload={})
    assert [report["idempotency_key"] for report in payloads(reports)] == [marker, marker]
    assert rows_with(server, marker) == []


def test_a_task_in_flight_is_erased_when_its_attempt_ends(api, server, queue, endpoint, rows_with):
    marker, hook = unique_name(), endpoint(echo(500, held=True))
    task = api.enqueue(queue, hook.url, payload=marker, labels={"who": marker}, on_complete={"url": hook.url})
    hook.wait()

    assert erase(api, labels={"who": marker}) == counts(1)

    assert_fields(api.refresh(task), state="cancelled")
    hook.release()
    eventually(lambda: api.act(task, "retry").status, lambda status: status != 409)
    assert is_gone(api, task)
    assert rows_with(server, marker) == []
    assert hook.count() == 1


def test_no_task_escapes_by_being_delivered_during_the_call(api, any_replica, server, hook, rows_with):
    marker, queue = unique_name(), api.create_queue(paused=True, max_concurrency=20)
    fields = {"labels": {"who": marker}, "on_complete": {"url": f"{hook.url}?{marker}"}}
    enqueue_many(api, queue, 700, url=hook.url, payload=marker, **fields)
    api.resume(queue)
    hook.wait(20)

    race([partial(erase, any_replica(), labels=fields["labels"]) for _ in range(2)])

    eventually(lambda: rows_with(server, marker), lambda rows: not rows)
    assert api.search(queue=queue) == []
    wait_idle(api, queue)


def test_an_erasure_outlasts_a_crash_in_mid_attempt(start_server, mode, endpoint, rows_with):
    server = start_server(mode, WORKLY_TEST_TIME_SCALE=0.25)
    marker, hook = unique_name(), endpoint(Reply(held=True))
    task = server.api.enqueue("q", hook.url, payload=marker, labels={"who": marker})
    hook.wait()
    assert erase(server.api, labels={"who": marker}) == counts(1)

    server.kill()
    assert rows_with(server, marker)
    server.start()

    eventually(lambda: is_gone(server.api, task))
    assert rows_with(server, marker) == []
    assert hook.count() == 1


@pytest.mark.slow
def test_nothing_remains_of_a_task_that_the_first_release_replayed(
    request, start_server, mode, endpoint, rows_with, tmp_path
):
    """That release kept only the id of a task's newest callback."""
    server = start_server(mode, binary=unpack_release(FORMAT_1, tmp_path))
    api, marker, hook = server.api, unique_name(), endpoint(echo(200))
    callback = {"url": f"{hook.url}?{marker}"}
    task = api.deliver("q", hook.url, payload=marker, idempotency_key=marker, on_complete=callback)
    other = api.deliver("q", hook.url, on_complete={"url": hook.url})
    for attempts in (2, 3):
        api.act(task, "retry").expect(200)
        api.wait(task, state="succeeded", attempt_count=attempts)
    wait_idle(api, "_callbacks")
    server.stop()
    server.binary = Path(request.config.getoption("workly"))
    server.start()

    api.delete(f"/v1/tasks/{task['id']}").expect(204)

    assert rows_with(server, marker) == []
    callbacks = api.search(queue="_callbacks")
    assert len(callbacks) == 4
    assert ids([one for one in callbacks if one["payload"]]) == [other["callback_task_id"]]


@pytest.mark.parametrize("mode", ["serve"])
def test_redis_forgets_erased_tasks_that_were_not_yet_due(start_server, mode, hook):
    server = start_server(mode)
    for fields in ({}, {"lane": "acme"}, {"priority": 5}):
        server.api.enqueue("q", hook.url, delay_seconds=3600, **fields)
    eventually(lambda: work_keys(server.redis))

    assert erase(server.api, queue="q") == counts(3)

    assert_no_work_is_left(server.redis)


def test_a_scrubbed_callback_keeps_the_path_of_its_target_and_loses_its_progress(
    api, server, queue, endpoint, hook, rows_with
):
    marker, reports = unique_name(), endpoint(Reply(202, headers={"Workly-Lease": "60"}))
    on_complete = {"target": api.create_target(reports.url), "path": f"/done?who={marker}"}
    task = api.deliver(queue, hook.url, on_complete=on_complete)
    reports.wait()
    callback = callback_of(api, task)
    api.post(f"/v1/tasks/{callback['id']}/heartbeat", {"attempt": 1, "message": marker}).expect(200)
    api.post(f"/v1/tasks/{callback['id']}/complete", {"attempt": 1}).expect(200)
    api.wait(callback, state="succeeded")

    api.delete(f"/v1/tasks/{task['id']}").expect(204)

    assert api.refresh(callback)["path"] == "/done"
    assert rows_with(server, marker) == []


def test_the_audit_log_forgets_the_checkpoints_of_an_erased_task(api, server, queue, endpoint, rows_with):
    marker, hook = unique_name(), endpoint(Reply(200, held=True))
    task = api.enqueue(queue, hook.url)
    hook.wait()
    path = f"/v1/tasks/{task['id']}"
    api.put(f"{path}/checkpoints/{marker}", {"attempt": 1, "value": 1}).expect(201)
    hook.release()
    api.wait(task, state="succeeded")
    api.delete(f"{path}/checkpoints/{marker}").expect(204)

    api.delete(path).expect(204)

    assert rows_with(server, marker) == []
