"""Replaying and cancelling by a filter."""

import json
import socket
from functools import partial
from unittest.mock import ANY

import pytest

from tests.features.support import (
    all_tasks,
    assert_refused,
    enqueue_many,
    race,
    wait_stats,
)
from tests.harness import (
    ABSENT,
    LONG_BACKOFF,
    Reply,
    assert_all_invalid,
    assert_fields,
    eventually,
    from_now,
    ids,
    next_millisecond,
    seconds_between,
)


def bulk(api, queue, action, **body):
    return api.post(f"/v1/queues/{queue}/tasks:{action}", body).expect(200)


@pytest.mark.parametrize(
    ("action", "counted", "before", "after"),
    [("retry", "retried", "failed", "pending"), ("cancel", "cancelled", "pending", "cancelled")],
)
def test_each_filter_narrows_the_action_and_a_dry_run_only_counts(
    api, endpoint, action, counted, before, after
):
    queue, group = (
        api.create_queue(max_attempts=1 if before == "failed" else 2, **LONG_BACKOFF),
        api.create_group(),
    )
    tasks = []
    for status, fields in [(500, {"lane": "a"}), (503, {"lane": "a"}), (503, {"group_id": group["id"]})]:
        tasks.append(api.wait(api.enqueue(queue, endpoint(status).url, **fields), last_status=status))
        next_millisecond()
    api.deliver(queue, endpoint(200).url, lane="a")
    api.pause(queue)

    for which, matched in [
        ({}, 3),
        ({"lane": "a"}, 2),
        ({"lane": "b"}, 0),
        ({"group_id": group["id"]}, 1),
        ({"last_status": 503}, 2),
        ({"last_error": "HTTP 500 Internal Server Error"}, 1),
        ({"last_error": "HTTP 500"}, 0),
        ({"created_after": tasks[1]["created_at"]}, 2),
        ({"created_before": tasks[1]["created_at"]}, 1),
    ]:
        reply = bulk(api, queue, action, dry_run=True, **which)
        assert reply == {"matched": matched, counted: 0, "as_of": ANY}, which
    assert bulk(api, queue, action, lane="a", last_status=503) == {"matched": 1, counted: 1}
    assert [api.refresh(task)["state"] for task in tasks] == [before, after, before]


@pytest.mark.parametrize("action", ["retry", "cancel"])
def test_whatever_might_widen_the_action_is_refused(api, paused_queue, hook, action):
    task, path = api.enqueue(paused_queue, hook.url), f"/v1/queues/{paused_queue}/tasks:{action}"
    for field in (
        "lane",
        "group_id",
        "last_status",
        "last_error",
        "created_after",
        "created_before",
        "dry_run",
    ):
        for value in (None, ""):
            assert_refused(api.post(path, {field: value}), field)
    assert_refused(api.post(path, {"lanes": "a"}), "lanes")
    assert_refused(api.post(path, {"created_after": "yesterday"}), "created_after")
    assert_refused(api.post(path, {}, lane="a"), "query")
    assert_all_invalid(
        partial(api.post, path), [b"", b"null", b"[]", {"last_status": 0}, {"spread_seconds": -1}]
    )
    assert api.refresh(task)["state"] == "pending"
    assert api.post(f"/v1/queues/{api.queue_name()}/tasks:{action}", {}).verdict == (404, "queue_not_found")


def test_a_replay_is_spread_evenly_oldest_first(api, endpoint):
    queue = api.create_queue()
    tasks = enqueue_many(api, queue, 4, url=endpoint(404).url)
    wait_stats(api, queue, failed=4)
    api.pause(queue)
    assert_refused(api.post(f"/v1/queues/{queue}/tasks:retry", {"spread_seconds": 604_801}), "spread_seconds")
    assert bulk(api, queue, "retry", spread_seconds=400) == {"matched": 4, "retried": 4}

    replayed = [api.refresh(task) for task in tasks]
    assert [seconds_between(replayed[0]["run_at"], task["run_at"]) for task in replayed] == [0, 100, 200, 300]
    assert_fields(api.queue(queue)["stats"], due=1, scheduled=3, failed=0)


def test_a_spread_leaves_each_task_time_before_its_expiry(api, queue, endpoint):
    tasks = enqueue_many(api, queue, 4, url=endpoint(404).url, expires_in_seconds=3600)
    wait_stats(api, queue, failed=4)
    api.pause(queue)
    bulk(api, queue, "retry", spread_seconds=86_400)

    due = [seconds_between(tasks[0]["created_at"], api.refresh(task)["run_at"]) for task in tasks]
    assert due == sorted(due) and 1300 < due[-1] < 1800


def test_expired_tasks_are_replayed_only_by_name(api, queue, endpoint):
    gone = endpoint(404)
    unexpired = api.deliver(queue, gone.url, until="failed", expires_in_seconds=600)
    expired = api.deliver(queue, gone.url, until="failed", run_at=from_now(-2), expires_at=from_now(-1))
    api.pause(queue)

    assert api.post(f"/v1/queues/{queue}/retry-failed").expect(200) == {"retried": 1}
    assert_fields(api.refresh(unexpired), state="pending", expires_at=unexpired["expires_at"])
    assert bulk(api, queue, "retry") == {"matched": 0, "retried": 0}
    assert bulk(api, queue, "retry", last_error="expired") == {"matched": 1, "retried": 1}
    assert_fields(api.refresh(expired), state="pending", expires_at=ABSENT)


def test_a_cancel_spares_attempts_in_flight(api, endpoint):
    queue, slow = api.create_queue(max_concurrency=1), endpoint(Reply(held=True))
    running, *_ = enqueue_many(api, queue, 3, url=slow.url)
    slow.wait()
    assert bulk(api, queue, "cancel") == {"matched": 2, "cancelled": 2}
    slow.release()
    api.wait(running, state="succeeded")
    assert slow.count() == 1


def test_a_task_that_comes_to_match_during_the_call_is_spared(api, cluster, endpoint):
    queue = api.create_queue(**LONG_BACKOFF)
    tasks = [api.enqueue(queue, endpoint(first, 503).url) for first in (500, 503)]
    for task in tasks:
        api.wait(task, state="pending", attempt_count=1)
        api.act(task, "retry").expect(200)
        api.wait(task, state="pending", attempt_count=2)
    # As if the second attempts were made after the call began.
    later, these = 2**42, tuple(ids(tasks))
    cluster.sql(
        f"UPDATE live_tasks SET attempt_started_at = {later}, last_attempt_at = {later} WHERE id IN {these}",
        f"UPDATE live_attempts SET finished_at = {later} WHERE number = 2 AND task_id IN {these}",
    )
    assert bulk(api, queue, "cancel", last_error="HTTP 503 Service Unavailable", dry_run=True)["matched"] == 1
    assert bulk(api, queue, "cancel", last_status=503) == {"matched": 1, "cancelled": 1}
    assert [api.refresh(task)["state"] for task in tasks] == ["pending", "cancelled"]


def test_racing_actions_touch_each_task_once(api, any_replica, paused_queue, hook):
    enqueue_many(api, paused_queue, 200, url=hook.url, expires_in_seconds=0)
    wait_stats(api, paused_queue, failed=200)
    replays = race(
        [partial(bulk, any_replica(), paused_queue, "retry", last_error="expired") for _ in range(4)]
    )
    assert sum(reply["retried"] for reply in replays) == 200
    next_millisecond()
    cancels = race([partial(bulk, any_replica(), paused_queue, "cancel") for _ in range(4)])
    assert sum(reply["cancelled"] for reply in cancels) == 200


def test_a_replay_of_many_batches_keeps_its_pace_and_outlasts_its_client(api, paused_queue, hook):
    enqueue_many(api, paused_queue, 1200, url=hook.url, expires_in_seconds=0)
    wait_stats(api, paused_queue, failed=1200)

    body = json.dumps({"last_error": "expired", "spread_seconds": 120_000})
    with socket.create_connection(api.address) as connection:
        head = f"POST /v1/queues/{paused_queue}/tasks:retry HTTP/1.1\r\nHost: 127.0.0.1\r\n"
        connection.sendall(f"{head}Content-Length: {len(body)}\r\n\r\n{body}".encode())
        eventually(lambda: api.search(queue=paused_queue, state="pending", limit=1))
    wait_stats(api, paused_queue, failed=0)

    tasks = all_tasks(api, queue=paused_queue, order="asc")
    assert [seconds_between(tasks[0]["run_at"], task["run_at"]) for task in tasks] == [
        *range(0, 120_000, 100)
    ]
