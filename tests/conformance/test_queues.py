"""Queue policy, pausing, limits, bulk actions and statistics."""

import itertools
import time

import pytest

from tests.harness import (
    ABSENT,
    LONG_BACKOFF,
    NO_BACKOFF,
    QUEUE,
    Reply,
    assert_all_invalid,
    assert_fields,
    assert_stays,
    from_now,
    ids,
    next_millisecond,
    now,
    parse_time,
    seconds_between,
    unique_name,
)

DEFAULT_POLICY = {
    "max_attempts": 5,
    "min_backoff_seconds": 2,
    "max_backoff_seconds": 3600,
    "backoff_multiplier": 2,
    "timeout_seconds": 30,
    "retry_on_4xx": False,
    "max_concurrency": 3,
    "rate_per_second": ABSENT,
}
CUSTOM_POLICY = {
    "max_attempts": 1000,
    "min_backoff_seconds": 0.25,
    "max_backoff_seconds": 90.5,
    "backoff_multiplier": 1.5,
    "timeout_seconds": 1800,
    "retry_on_4xx": True,
    "max_concurrency": 10000,
    "rate_per_second": 12.5,
}


class TestPolicy:
    def test_a_new_queue_has_the_default_policy(self, api):
        name = api.queue_name()

        created = api.put(f"/v1/queues/{name}", {}).expect(201, QUEUE)

        assert_fields(created, name=name, paused=False, **DEFAULT_POLICY)
        stats = api.queue(name)["stats"]
        assert_fields(stats, due=0, scheduled=0, running=0, failed=0, oldest_due_at=ABSENT)

    def test_enqueueing_creates_a_missing_queue(self, api, hook):
        name = api.queue_name()

        api.deliver(name, hook.url)

        assert_fields(api.queue(name), paused=False, **DEFAULT_POLICY)

    def test_put_replaces_the_whole_policy_but_not_the_pause(self, api):
        name = api.create_queue(paused=True, **CUSTOM_POLICY)
        before = api.queue(name)

        after = api.put(f"/v1/queues/{name}", {"max_attempts": 1}).expect(200, QUEUE)

        assert_fields(before, **CUSTOM_POLICY)
        assert_fields(after, **DEFAULT_POLICY | {"max_attempts": 1})
        assert_fields(after, paused=True, created_at=before["created_at"])

    def test_an_invalid_policy_changes_nothing(self, api):
        name = api.create_queue(**CUSTOM_POLICY)
        policies = [
            {"max_attempts": 0},
            {"max_attempts": 1001},
            {"max_attempts": "3"},
            {"min_backoff_seconds": -1},
            {"min_backoff_seconds": 10, "max_backoff_seconds": 5},
            {"backoff_multiplier": 0.5},
            {"timeout_seconds": 0.5},
            {"timeout_seconds": 1801},
            {"rate_per_second": 0},
            {"rate_per_second": 10001},
            {"max_concurrency": 0},
            {"max_concurrency": 10001},
            b"{",
        ]

        assert_all_invalid(lambda policy: api.put(f"/v1/queues/{name}", policy), policies)
        assert_fields(api.queue(name), **CUSTOM_POLICY)

    def test_names_are_up_to_64_lowercase_letters_digits_dashes_or_underscores(self, api, hook):
        longest = api.queue_name(unique_name().ljust(64, "_"))
        stem = unique_name()
        invalid = [api.queue_name(n) for n in (longest + "x", stem.upper(), stem + ".x", "_" + stem)]

        api.put(f"/v1/queues/{longest}", {}).expect(201)
        assert_all_invalid(lambda n: api.put(f"/v1/queues/{n}", {}), invalid)
        assert_all_invalid(lambda n: api.post(f"/v1/queues/{n}/tasks", {"url": hook.url}), invalid)

    def test_queues_are_listed_by_name_with_their_stats(self, api, hook):
        names = [api.create_queue(paused=True) for _ in range(4)]
        api.enqueue(names[0], hook.url)

        listed = [q for q in api.get("/v1/queues").expect(200)["queues"] if q["name"] in names]

        expected = [(name, 1 if name == names[0] else 0) for name in sorted(names)]
        assert [(q["name"], q["stats"]["due"]) for q in listed] == expected

    def test_deleting_a_queue_deletes_its_tasks_and_keys(self, api, queue, hook):
        done = api.deliver(queue, hook.url, idempotency_key="k")
        waiting = api.enqueue(queue, hook.url, delay_seconds=600)

        assert api.delete(f"/v1/queues/{queue}").expect(204) is None

        assert api.get(f"/v1/queues/{queue}").verdict == (404, "queue_not_found")
        for task in (done, waiting):
            assert api.get(f"/v1/tasks/{task['id']}").verdict == (404, "task_not_found")
        assert api.enqueue(queue, hook.url, idempotency_key="k")["id"] != done["id"]

    def test_an_unknown_queue_is_not_found(self, api):
        path = f"/v1/queues/{api.queue_name()}"
        actions = ("/pause", "/resume", "/cancel-pending", "/retry-failed")
        responses = [api.post(path + action) for action in actions] + [api.delete(path)]
        responses += [api.get(path + tail) for tail in ("", "/tasks", "/failures", "/activity")]

        assert {response.verdict for response in responses} == {(404, "queue_not_found")}


class TestPause:
    def test_tasks_wait_until_the_queue_is_resumed(self, api, queue, hook):
        assert [api.pause(queue)["paused"] for _ in range(2)] == [True, True]
        task = api.enqueue(queue, hook.url)
        assert_stays(hook.count, 0)

        assert [api.resume(queue)["paused"] for _ in range(2)] == [False, False]

        api.wait(task, state="succeeded")

    def test_a_delivery_in_flight_finishes(self, api, queue, endpoint):
        slow = endpoint(Reply(held=True))
        task = api.enqueue(queue, slow.url)
        slow.wait()

        api.pause(queue)
        slow.release()

        api.wait(task, state="succeeded")


class TestLimits:
    @pytest.mark.parametrize(("policy", "limit"), [({}, 3), ({"max_concurrency": 8}, 8)])
    def test_concurrency_is_used_in_full_and_never_exceeded(self, api, endpoint, policy, limit):
        slow = endpoint(Reply(held=True))
        api.enqueue_batch(api.create_queue(**policy), [{"url": slow.url}] * (limit + 3))

        slow.wait(limit)
        assert_stays(slow.count, limit)
        slow.release(1)
        slow.wait(limit + 1)
        assert_stays(slow.count, limit + 1, seconds=0.1)

    def test_a_saturated_queue_does_not_hold_up_another(self, api, queue, hook, endpoint):
        slow = endpoint(Reply(held=True))
        api.enqueue_batch(api.create_queue(max_concurrency=1), [{"url": slow.url}] * 50)
        slow.wait()

        api.deliver(queue, hook.url)

    def test_the_rate_limit_spreads_deliveries_out(self, api, hook):
        queue = api.create_queue(rate_per_second=20, max_concurrency=20)
        start = time.monotonic()

        api.enqueue_batch(queue, [{"url": hook.url}] * 14)

        # Two may start at once (a tenth of a second's worth); the other twelve need 0.6 seconds.
        assert 0.55 < hook.wait(14)[-1].at - start < 3

    def test_retries_count_towards_the_rate_limit(self, api, endpoint):
        queue, broken = api.create_queue(rate_per_second=10, **NO_BACKOFF), endpoint(500)
        start = time.monotonic()

        api.enqueue(queue, broken.url)

        assert broken.wait(5)[-1].at - start > 0.35


class TestBulkActions:
    def test_cancel_pending_spares_running_tasks(self, api, hook, endpoint):
        queue, slow = (
            api.create_queue(max_concurrency=1, **LONG_BACKOFF),
            endpoint(Reply(held=True)),
        )
        retrying = api.wait(api.enqueue(queue, endpoint(500).url), state="pending", last_status=500)
        running = api.deliver(queue, slow.url, until="running")
        due, scheduled = (api.enqueue(queue, hook.url, delay_seconds=s) for s in (0, 600))

        assert api.post(f"/v1/queues/{queue}/cancel-pending").expect(200)["cancelled"] == 3

        cancelled = api.search(queue=queue, state="cancelled")
        assert set(ids(cancelled)) == set(ids([retrying, due, scheduled]))
        slow.release()
        api.wait(running, state="succeeded")

    def test_retry_failed_replays_only_failed_tasks(self, api, queue, hook, endpoint):
        mended = endpoint(400, 404, 200)
        failed = [api.deliver(queue, mended.url, until="failed") for _ in range(2)]
        api.deliver(queue, hook.url)

        assert api.post(f"/v1/queues/{queue}/retry-failed").expect(200)["retried"] == 2

        for task in failed:
            assert "retried_at" in api.wait(task, state="succeeded", attempt_count=2)
        assert api.post(f"/v1/queues/{queue}/retry-failed").expect(200)["retried"] == 0
        assert hook.count() == 1

    def test_last_error_selects_tasks_to_list_or_retry(self, api, queue, endpoint):
        chosen = api.deliver(queue, endpoint(404, 200).url, until="failed")
        other = api.deliver(queue, endpoint(410, 200).url, until="failed")
        error, path = chosen["last_error"], f"/v1/queues/{queue}/retry-failed"

        assert ids(api.search(queue=queue, last_error=error)) == [chosen["id"]]
        assert api.post(path, last_error=error[:-1]).expect(200)["retried"] == 0
        assert api.post(path, last_error=error).expect(200)["retried"] == 1

        api.wait(chosen, state="succeeded")
        assert_fields(api.refresh(other), state="failed", attempt_count=1)


class TestStatistics:
    def test_stats_count_current_work(self, api, hook, endpoint):
        queue = api.create_queue(max_concurrency=1)
        api.deliver(queue, hook.url)
        api.deliver(queue, endpoint(400).url, until="failed")
        api.deliver(queue, endpoint(Reply(held=True)).url, until="running")
        oldest, _ = (api.enqueue(queue, hook.url) for _ in range(2))
        api.enqueue_batch(queue, [{"url": hook.url, "delay_seconds": 600}] * 3)

        stats = api.queue(queue)["stats"]

        assert_fields(stats, due=2, scheduled=3, running=1, failed=1)
        assert seconds_between(oldest["run_at"], stats["oldest_due_at"]) == 0

    def test_failures_are_grouped_by_error_most_common_first(self, api, queue, endpoint):
        broken = endpoint(Reply(404, b"first"), Reply(404, b"x" * 600), 410)
        tasks = []
        for _ in range(3):
            tasks.append(api.deliver(queue, broken.url, until="failed"))
            next_millisecond()

        common, rare = api.get(f"/v1/queues/{queue}/failures").expect(200)["groups"]

        assert_fields(common, count=2, outcome="http_error", status_code=404)
        assert_fields(common, error=tasks[1]["last_error"], latest_task_id=tasks[1]["id"])
        assert_fields(common, response_body="x" * 500)
        assert seconds_between(tasks[1]["finished_at"], common["last_failed_at"]) == 0
        assert_fields(rare, count=1, status_code=410, response_body=ABSENT)
        assert api.get(f"/v1/queues/{queue}/failures", limit=1).expect(200)["groups"] == [common]

    def test_tasks_that_will_be_retried_are_not_failures(self, api, endpoint):
        queue = api.create_queue(**LONG_BACKOFF)
        api.wait(api.enqueue(queue, endpoint(500).url), state="pending", last_status=500)

        assert api.get(f"/v1/queues/{queue}/failures").expect(200)["groups"] == []
        assert_fields(api.queue(queue)["stats"], failed=0, scheduled=1)

    def test_queue_activity_counts_finished_tasks(self, api, queue, hook, endpoint):
        for _ in range(2):
            api.deliver(queue, hook.url)
        api.deliver(queue, endpoint(400).url, until="failed")
        api.act(api.enqueue(queue, hook.url, delay_seconds=600), "cancel").expect(200)

        week = api.get(f"/v1/queues/{queue}/activity").expect(200)
        future = api.get(f"/v1/queues/{queue}/activity", since=from_now(60)).expect(200)

        assert_fields(week, succeeded=2, failed=1, cancelled=1)
        assert seconds_between(week["since"], from_now(0)) == pytest.approx(7 * 86400, abs=10)
        assert_fields(future, succeeded=0, failed=0, cancelled=0)

    @pytest.mark.parametrize(
        ("query", "label", "width", "length"),
        [
            ({"range": "1h"}, "1h", 300, 12),
            ({}, "24h", 3600, 24),
            ({"range": "7d"}, "7d", 21600, 28),
        ],
    )
    def test_activity_buckets_count_new_tasks(self, api, queue, hook, query, label, width, length):
        api.enqueue_batch(queue, [{"url": hook.url, "delay_seconds": 600}] * 3)

        activity = api.get("/v1/activity", **query).expect(200)

        assert_fields(activity, range=label, bucket_seconds=width)
        starts = [parse_time(bucket["start"]).timestamp() for bucket in activity["buckets"]]
        assert [b - a for a, b in itertools.pairwise(starts)] == [width] * (length - 1)
        assert starts[0] % width == 0
        assert 0 <= now().timestamp() - starts[-1] < width + 10
        assert sum(bucket["counts"].get(queue, 0) for bucket in activity["buckets"]) == 3
        assert queue not in activity["buckets"][0]["counts"]

    def test_invalid_queries_are_refused(self, api, queue):
        assert_all_invalid(lambda n: api.get(f"/v1/queues/{queue}/failures", limit=n), [0, 51])
        assert_all_invalid(lambda t: api.get(f"/v1/queues/{queue}/activity", since=t), ["soon"])
        assert_all_invalid(lambda r: api.get("/v1/activity", range=r), ["2h"])
