"""Patching a queue, erasing a task, and the figures and lists that we add."""

import contextlib
import http.client
from functools import partial

import pytest

from tests.features.support import assert_refused, enqueue_many, race, try_enqueue, wait_stats
from tests.harness import (
    ABSENT,
    DEADLINE,
    NO_BACKOFF,
    QUEUE,
    Reply,
    assert_fields,
    closed_port_url,
    eventually,
    from_now,
    next_millisecond,
    seconds_between,
)


class TestPatch:
    def test_it_merges_and_null_resets(self, api):
        lanes = {"by_host": True, "max_concurrency": 2, "auto_pause": {"after_failures": 3}}
        queue = api.create_queue(
            paused=True, max_attempts=9, timeout_seconds=7, rate_per_second=5, lanes=lanes
        )
        patch = {
            "max_attempts": None,
            "rate_per_second": None,
            "lanes": {"auto_pause": None, "max_concurrency": 4},
        }
        patched = api.patch(f"/v1/queues/{queue}", patch).expect(200, QUEUE)
        assert_fields(patched, paused=True, max_attempts=5, timeout_seconds=7, rate_per_second=ABSENT)
        assert_fields(patched["lanes"], by_host=True, max_concurrency=4, auto_pause=ABSENT)
        assert patched.items() <= api.queue(queue).items()

    def test_put_resets_our_settings_too(self, api):
        ours = {"lanes": {"by_host": True}, "auto_pause": {"after_failures": 1}, "standard_webhooks": True}
        reset = api.put(f"/v1/queues/{api.create_queue(**ours)}", {}).expect(200)
        assert not any(reset.get(name) for name in ours)

    def test_a_refusal_changes_nothing(self, api, queue):
        before = api.queue(queue)
        for naming, patch in [
            ("max_atempts", {"max_atempts": 3}),
            ("max_atempts", {"max_atempts": None}),
            ("orderd", {"lanes": {"orderd": True}}),
            ("paused", {"paused": True}),
            ("max_backoff_seconds", {"min_backoff_seconds": 4000}),
            ("max_concurrency", {"max_attempts": 2, "max_concurrency": 0}),
        ]:
            assert_refused(api.patch(f"/v1/queues/{queue}", patch), naming)
        assert api.queue(queue) == before
        assert api.patch(f"/v1/queues/{api.queue_name()}", {}).verdict == (404, "queue_not_found")

    def test_racing_patches_all_hold(self, api, any_replica, queue):
        changes = {"max_attempts": 9, "timeout_seconds": 8, "max_concurrency": 7, "rate_per_second": 6}
        race([partial(any_replica().patch, f"/v1/queues/{queue}", dict([one])) for one in changes.items()])
        assert_fields(api.queue(queue), **changes)

    def test_new_settings_reach_tasks_that_are_waiting(self, api, endpoint):
        queue, down = api.create_queue(max_attempts=9, min_backoff_seconds=600), endpoint(500)
        task = api.wait(api.enqueue(queue, down.url), last_status=500)
        api.patch(f"/v1/queues/{queue}", {"max_attempts": 3, **NO_BACKOFF}).expect(200)
        assert api.refresh(task)["run_at"] == task["run_at"]
        api.act(task, "retry").expect(200)
        assert api.wait(task, state="failed")["attempt_count"] == 3


class TestErase:
    def test_the_task_goes_and_its_group_count_and_callback_stay(self, api, queue, endpoint, hook):
        group = api.create_group()
        fields = {"idempotency_key": "k", "group_id": group["id"], "on_complete": {"url": hook.url}}
        task = api.deliver(queue, endpoint(404).url, until="failed", **fields)
        path = f"/v1/tasks/{task['id']}"
        api.delete(path).expect(204)

        for reply in (api.get(path), api.get(f"{path}/attempts"), api.delete(path), api.act(task, "retry")):
            assert reply.verdict == (404, "task_not_found")
        assert api.get("/v1/attempts", queue=queue).expect(200) == {"attempts": []}
        assert api.queue(queue)["stats"]["failed"] == 0
        assert_fields(api.refresh(group), total=1, failed=1)
        api.wait({"id": task["callback_task_id"]}, state="succeeded")
        api.enqueue(queue, hook.url, idempotency_key="k")

    def test_not_until_it_has_ended_and_no_attempt_is_in_flight(self, api, paused_queue, endpoint):
        slow = endpoint(Reply(held=True))
        task = api.enqueue(paused_queue, slow.url)
        erase = partial(api.delete, f"/v1/tasks/{task['id']}")
        assert erase().verdict == (409, "invalid_state")
        api.resume(paused_queue)
        slow.wait()
        assert erase().verdict == (409, "invalid_state")
        api.act(task, "cancel").expect(200)
        assert erase().verdict == (409, "invalid_state")
        slow.release()
        api.wait(task, last_status=200)
        erase().expect(204)

    def test_an_erase_and_a_replay_cannot_both_win(self, api, any_replica, paused_queue, hook):
        tasks = enqueue_many(api, paused_queue, 8, url=hook.url)
        api.post(f"/v1/queues/{paused_queue}/cancel-pending").expect(200)
        for task in tasks:
            erase = partial(any_replica().delete, f"/v1/tasks/{task['id']}")
            erased, replayed = race([erase, partial(any_replica().act, task, "retry")])
            assert (erased.status, replayed.status) in [(204, 404), (409, 200)]


def test_a_result_for_a_deleted_queue_is_discarded(api, endpoint, hook):
    queue, slow = api.create_queue(max_concurrency=1, **NO_BACKOFF), endpoint(Reply(500, held=True))
    task = api.enqueue(queue, slow.url)
    slow.wait()
    api.delete(f"/v1/queues/{queue}").expect(204)
    slow.release()
    api.deliver(queue, hook.url)
    assert api.get(f"/v1/tasks/{task['id']}").status == 404
    assert (slow.count(), len(api.get("/v1/attempts", queue=queue).expect(200)["attempts"])) == (1, 1)


def test_an_enqueue_through_a_replica_that_missed_a_deletion_is_kept(api, any_replica, paused_queue, hook):
    for _ in range(2):
        any_replica().enqueue(paused_queue, closed_port_url())
    api.delete(f"/v1/queues/{paused_queue}").expect(204)
    for _ in range(2):
        try_enqueue(any_replica(), paused_queue, hook.url).expect(201)
    hook.wait(2)


def test_attempts_are_listed_latest_first(api, queue, endpoint, hook):
    flaky_queue = api.create_queue(**NO_BACKOFF)
    flaky = api.deliver(flaky_queue, endpoint(500, 200).url)
    next_millisecond()
    plain = api.deliver(queue, hook.url)
    api.wait(api.trigger(api.create_schedule(hook.url)), state="succeeded")

    expected = [
        attempt | {"task_id": task["id"], "queue": task["queue"]}
        for task in (plain, flaky)
        for attempt in reversed(api.attempts(task))
    ]
    assert api.pages("/v1/attempts", "attempts", limit=2) == [expected[:2], expected[2:]]
    assert api.pages("/v1/attempts", "attempts", queue=flaky_queue) == [expected[1:]]
    assert api.pages("/v1/attempts", "attempts", queue="unknown") == [[]]


def test_a_task_shows_when_it_first_started_and_how_long_it_last_took(api, paused_queue, hook):
    task = api.enqueue(paused_queue, hook.url)
    assert_fields(task, started_at=ABSENT, last_duration_ms=ABSENT)
    api.resume(paused_queue)
    api.wait(task, state="succeeded")
    api.act(task, "retry").expect(200)
    task, (first, last) = api.wait(task, state="succeeded"), api.attempts(task)
    assert_fields(task, started_at=first["started_at"], last_duration_ms=last["duration_ms"])


def test_equal_network_failures_group_together_and_show_no_secret(api, queue):
    url = closed_port_url().replace("//", "//user:hunter2@")
    for token in "ab":
        api.deliver(queue, f"{url}?token={token}", until="failed", max_attempts=1)
    (group,) = api.get(f"/v1/queues/{queue}/failures").expect(200)["groups"]
    assert group["count"] == 2
    assert "refused" in group["error"] and "hunter2" not in group["error"] and "token" not in group["error"]


def test_a_change_on_one_replica_reaches_the_event_stream_of_another(api, cluster):
    connection = http.client.HTTPConnection(*cluster.servers[-1].api.address, timeout=DEADLINE)
    with contextlib.closing(connection):
        connection.request("GET", "/v1/events")
        stream = connection.getresponse()
        assert [stream.readline() for _ in range(4)] == [
            b"retry: 2000\n",
            b"event: ready\n",
            b"data: {}\n",
            b"\n",
        ]
        api.create_queue()
        assert stream.readline() == b"event: change\n"


class TestFigures:
    def test_series_and_activity_count_endings_and_time_attempts(self, api, queue, hook, endpoint):
        activity = partial(api.get, f"/v1/queues/{queue}/activity")
        assert_fields(activity().expect(200), duration_samples=0, p50_duration_ms=ABSENT)
        tasks = [api.deliver(queue, hook.url) for _ in range(2)]
        tasks.append(api.deliver(queue, endpoint(404).url, until="failed"))
        api.act(api.enqueue(queue, hook.url, delay_seconds=600), "cancel").expect(200)

        _, middle, longest = sorted(task["last_duration_ms"] for task in tasks)
        assert_fields(
            activity().expect(200), duration_samples=3, p50_duration_ms=middle, p95_duration_ms=longest
        )
        assert activity(since=from_now(60)).expect(200)["duration_samples"] == 0
        for label, width, length in (("1h", 300, 12), ("24h", 3600, 24), ("7d", 21_600, 28)):
            series = api.get(f"/v1/queues/{queue}/series", range=label).expect(200)
            buckets = series["buckets"]
            assert (series["range"], series["bucket_seconds"], len(buckets)) == (label, width, length)
            assert seconds_between(buckets[0]["start"], buckets[1]["start"]) == width
            assert [sum(one[name] for one in buckets) for name in ("created", "succeeded", "failed")] == [
                4,
                2,
                1,
            ]
            assert all(
                ("p95_duration_ms" in one) == bool(one["succeeded"] + one["failed"]) for one in buckets
            )
        overall = api.get("/v1/activity").expect(200)["buckets"]
        assert [sum(one[name] for one in overall) for name in ("succeeded", "failed")] == [2, 1]

    def test_a_series_needs_a_queue_and_a_known_range(self, api, queue):
        assert api.get(f"/v1/queues/{api.queue_name()}/series").verdict == (404, "queue_not_found")
        assert_refused(api.get(f"/v1/queues/{queue}/series", range="2h"), "range")

    def test_a_failure_group_shows_the_start_of_its_latest_response(self, api, queue, endpoint):
        api.deliver(queue, endpoint(Reply(404, b"x" + "é".encode() * 400)).url, until="failed")
        (group,) = api.get(f"/v1/queues/{queue}/failures").expect(200)["groups"]
        assert group["response_body"] == "x" + "é" * 249

    @pytest.mark.parametrize("mode", ["serve"])
    def test_counts_go_past_ten_thousand(self, api, paused_queue, hook):
        fields = {"url": hook.url, "lane": "a"}
        for _ in range(101):
            assert api.post(f"/v1/queues/{paused_queue}/tasks:batch", {"tasks": [fields] * 100}).status == 200
        api.enqueue(paused_queue, delay_seconds=600, **fields)
        wait_stats(api, paused_queue, due=10_100, scheduled=1)
        eventually(lambda: api.get(f"/v1/queues/{paused_queue}/lanes/a").json()["stats"]["due"] == 10_100)


def test_a_retry_ignores_a_body_that_is_no_object(api, paused_queue, hook):
    task = api.enqueue(paused_queue, hook.url)
    for body in b"[]", b"\n", b"a=b":
        api.post(f"/v1/tasks/{task['id']}/cancel").expect(200)
        assert api.post(f"/v1/tasks/{task['id']}/retry", body).expect(200)["state"] == "pending"
