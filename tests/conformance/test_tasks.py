"""Enqueueing, finding, cancelling and retrying tasks."""

import pytest

from tests.harness import (
    ABSENT,
    LONG_BACKOFF,
    MAX_BODY_BYTES,
    NO_BACKOFF,
    TASK,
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
)

INVALID_FIELDS = {
    "url": [{"url": ""}, {"url": "/hook"}, {"url": "http://"}, {"url": 7}],
    "method": [{"method": "HEAD"}, {"method": "post"}],
    "body": [
        {"payload": {}, "body": "both"},
        {"body": {"not": "text"}},
        {"payload": {}, "content_type": "text/csv"},
    ],
    "headers": [
        {"headers": {"Workly-Attempt": "9"}},
        {"headers": {"workly-anything": "x"}},
        {"headers": {"Content-Length": "1"}},
        {"headers": {"Transfer-Encoding": "chunked"}},
        {"headers": {"Host": "127.0.0.1"}},
        {"headers": {"Two Words": "x"}},
        {"headers": {"X-Note": "two\r\nlines"}},
        {"headers": {"X-Count": 1}},
    ],
    "timing": [
        {"delay_seconds": -1},
        {"delay_seconds": "5"},
        {"run_at": "tomorrow"},
        {"run_at": "2099-01-01T00:00:00Z", "delay_seconds": 5},
    ],
    "limits": [
        {"max_attempts": 0},
        {"max_attempts": 1001},
        {"timeout_seconds": 0.5},
        {"timeout_seconds": 1801},
        {"idempotency_key": "k" * 257},
    ],
}


def enqueue_in_order(api, queue, url, count):
    tasks = []
    for _ in range(count):
        tasks.append(api.enqueue(queue, url))
        next_millisecond()
    return tasks


class TestEnqueue:
    def test_a_url_is_enough(self, api, paused_queue, hook):
        task = api.enqueue(paused_queue, hook.url)

        assert task["id"].startswith("task_")
        assert_fields(task, queue=paused_queue, state="pending", attempt_count=0)
        assert_fields(task, method="POST", url=hook.url, headers={}, payload=ABSENT, body=ABSENT)
        assert_fields(task, max_attempts=ABSENT, timeout_seconds=ABSENT, idempotency_key=ABSENT)
        assert_fields(task, finished_at=ABSENT, last_attempt_at=ABSENT, last_outcome=ABSENT)
        assert abs((now() - parse_time(task["created_at"])).total_seconds()) < 5
        assert abs(seconds_between(task["created_at"], task["run_at"])) < 1

    def test_given_fields_are_stored(self, api, paused_queue, hook):
        fields = {
            "method": "PUT",
            "payload": {"order": [1, 2], "gift": True},
            "max_attempts": 7,
            "timeout_seconds": 2.5,
            "idempotency_key": "order-1",
        }
        task = api.enqueue(paused_queue, hook.url, headers={"X-Tenant": "north"}, **fields)

        for view in (task, api.refresh(task)):
            assert_fields(view, body=ABSENT, **fields)
            assert view["headers"] == {"X-Tenant": "north", "Content-Type": "application/json"}

    def test_a_body_is_shown_as_payload_only_when_it_is_json(self, api, paused_queue, hook):
        text = api.enqueue(paused_queue, hook.url, body="[1]")
        data = api.enqueue(paused_queue, hook.url, body="[1]", content_type="application/json")

        assert_fields(text, body="[1]", payload=ABSENT)
        assert_fields(data, body=ABSENT, payload=[1])

    def test_delay_or_run_at_sets_when_it_is_due(self, api, queue, hook):
        delayed = api.enqueue(queue, hook.url, delay_seconds=3600)
        dated = api.enqueue(queue, hook.url, run_at="2099-03-04T05:06:07Z")

        delay = seconds_between(delayed["created_at"], delayed["run_at"])
        assert delay == pytest.approx(3600, abs=1)
        assert seconds_between("2099-03-04T05:06:07Z", dated["run_at"]) == 0

    def test_unknown_fields_are_ignored(self, api, queue, hook):
        api.deliver(queue, hook.url, field_from_a_newer_client=1)

    @pytest.mark.parametrize("topic", INVALID_FIELDS)
    def test_invalid_fields_are_refused(self, api, paused_queue, hook, topic):
        path = f"/v1/queues/{paused_queue}/tasks"

        assert_all_invalid(lambda f: api.post(path, {"url": hook.url} | f), INVALID_FIELDS[topic])
        assert api.search(queue=paused_queue) == []

    def test_the_request_must_be_a_json_object_with_an_http_url(self, api, paused_queue, hook):
        bodies = [b"", b'{"url":', b"[]", {}, {"url": hook.url.replace("http", "ftp")}]

        assert_all_invalid(lambda body: api.post(f"/v1/queues/{paused_queue}/tasks", body), bodies)

    def test_a_body_may_be_one_mebibyte(self, api, queue, hook):
        api.enqueue(queue, hook.url, body="x" * MAX_BODY_BYTES)
        too_large = {"url": hook.url, "body": "x" * (MAX_BODY_BYTES + 1)}

        assert len(hook.wait()[0].body) == MAX_BODY_BYTES
        response = api.post(f"/v1/queues/{queue}/tasks", too_large)
        assert response.verdict == (413, "payload_too_large")

    def test_an_unknown_task_is_not_found(self, api):
        path = f"/v1/tasks/task_{'0' * 26}"
        reads = [api.get(path + tail) for tail in ("", "/attempts", "/delivery")]
        writes = [api.post(path + tail) for tail in ("/cancel", "/retry")]

        assert {response.verdict for response in reads + writes} == {(404, "task_not_found")}


class TestIdempotency:
    def test_a_repeated_key_returns_the_first_task(self, api, paused_queue, hook):
        first = api.enqueue(paused_queue, hook.url, idempotency_key="k", payload=1)
        repeat = {"url": hook.url, "idempotency_key": "k", "payload": 2}

        again = api.post(f"/v1/queues/{paused_queue}/tasks", repeat).expect(200, TASK)

        assert_fields(again, id=first["id"], payload=1)
        assert ids(api.search(queue=paused_queue)) == [first["id"]]

    def test_a_key_outlasts_the_delivery(self, api, queue, hook):
        first = api.deliver(queue, hook.url, idempotency_key="k")

        again = api.post(f"/v1/queues/{queue}/tasks", {"url": hook.url, "idempotency_key": "k"})

        assert_fields(again.expect(200), id=first["id"], state="succeeded")
        assert_stays(hook.count, 1)

    def test_a_key_belongs_to_one_queue(self, api, queue, paused_queue, hook):
        key = f"key-of-{queue}"
        tasks = [api.enqueue(name, hook.url, idempotency_key=key) for name in (queue, paused_queue)]

        assert sorted(ids(api.search(idempotency_key=key))) == sorted(ids(tasks))
        assert ids(api.search(idempotency_key=key, queue=queue)) == [tasks[0]["id"]]


class TestBatch:
    def test_a_hundred_tasks_come_back_in_order_and_are_delivered_once(self, api, hook):
        batch = [{"url": hook.url, "payload": n} for n in range(100)]

        tasks = api.enqueue_batch(api.queue_name(), batch)

        assert [task["payload"] for task in tasks] == list(range(100))
        assert len(set(ids(tasks))) == 100
        assert sorted(request.json() for request in hook.wait(100)) == list(range(100))

    def test_one_invalid_task_stops_them_all(self, api, paused_queue, hook):
        valid = {"url": hook.url, "idempotency_key": "k"}
        batch = {"tasks": [valid, {"url": hook.url, "max_attempts": 0}]}

        response = api.post(f"/v1/queues/{paused_queue}/tasks:batch", batch)

        assert response.verdict == (400, "invalid_request")
        assert api.search(queue=paused_queue) == []
        api.enqueue(paused_queue, **valid)  # The key was not used up either.

    def test_size_is_between_one_and_a_hundred(self, api, paused_queue, hook):
        path = f"/v1/queues/{paused_queue}/tasks:batch"

        assert_all_invalid(lambda n: api.post(path, {"tasks": [{"url": hook.url}] * n}), [0, 101])

    def test_the_whole_request_has_a_size_limit(self, api, paused_queue, hook):
        batch = {"tasks": [{"url": hook.url, "body": "x" * 700_000}] * 2}

        response = api.post(f"/v1/queues/{paused_queue}/tasks:batch", batch)

        assert response.verdict == (413, "payload_too_large")

    def test_keys_match_earlier_tasks_and_each_other(self, api, paused_queue, hook):
        old = api.enqueue(paused_queue, hook.url, idempotency_key="old")
        batch = [{"url": hook.url, "idempotency_key": key} for key in ("new", "old", "new")]

        response = api.post(f"/v1/queues/{paused_queue}/tasks:batch", {"tasks": batch})

        results = response.expect(200)["results"]
        assert [result["created"] for result in results] == [True, False, False]
        new_id = results[0]["task"]["id"]
        assert ids(result["task"] for result in results) == [new_id, old["id"], new_id]


class TestListing:
    def test_pages_run_from_newest_to_oldest_or_the_reverse(self, api, paused_queue, hook):
        a, b, c, d, e = ids(enqueue_in_order(api, paused_queue, hook.url, 5))

        newest = api.pages(f"/v1/queues/{paused_queue}/tasks", "tasks", limit=2)
        oldest = api.pages("/v1/tasks", "tasks", queue=paused_queue, limit=3, order="asc")

        assert [ids(page) for page in newest] == [[e, d], [c, b], [a]]
        assert [ids(page) for page in oldest] == [[a, b, c], [d, e]]

    def test_a_page_holds_fifty_tasks_by_default(self, api, paused_queue, hook):
        tasks = api.enqueue_batch(paused_queue, [{"url": hook.url}] * 51)

        first, second = api.pages(f"/v1/queues/{paused_queue}/tasks", "tasks")

        assert (len(first), len(second)) == (50, 1)
        assert set(ids(first + second)) == set(ids(tasks))

    def test_sorting_by_run_at_puts_the_soonest_first(self, api, queue, hook):
        middle, last, first = (api.enqueue(queue, hook.url, delay_seconds=s) for s in (70, 80, 60))

        assert ids(api.search(queue=queue, sort="run_at")) == ids([first, middle, last])
        assert ids(api.search(queue=queue, sort="run_at", order="desc"))[0] == last["id"]

    def test_sorting_by_attempts(self, api, endpoint):
        queue, broken = api.create_queue(**NO_BACKOFF), endpoint(500)
        thrice = api.deliver(queue, broken.url, until="failed", max_attempts=3)
        next_millisecond()
        once = api.deliver(queue, broken.url, until="failed", max_attempts=1)
        never = api.enqueue(queue, broken.url, delay_seconds=600)

        assert ids(api.search(queue=queue, sort="attempt_count")) == ids([thrice, once, never])
        assert ids(api.search(queue=queue, sort="last_attempt_at")) == ids([once, thrice, never])

    def test_filtering_by_state(self, api, queue, hook, endpoint):
        stuck = endpoint(Reply(held=True))
        expected = {
            "succeeded": api.deliver(queue, hook.url),
            "failed": api.deliver(queue, endpoint(400).url, until="failed"),
            "running": api.deliver(queue, stuck.url, until="running"),
            "pending": api.enqueue(queue, hook.url, delay_seconds=600),
            "cancelled": api.enqueue(queue, hook.url, delay_seconds=600),
        }
        api.act(expected["cancelled"], "cancel").expect(200)

        for state, task in expected.items():
            listed = api.get(f"/v1/queues/{queue}/tasks", state=state).expect(200)["tasks"]
            assert ids(listed) == ids(api.search(queue=queue, state=state)) == [task["id"]]

    def test_a_creation_range_includes_its_start_but_not_its_end(self, api, paused_queue, hook):
        _, second, third, fourth = enqueue_in_order(api, paused_queue, hook.url, 4)

        found = api.search(
            queue=paused_queue,
            created_after=second["created_at"],
            created_before=fourth["created_at"],
        )

        assert ids(found) == ids([third, second])

    def test_a_search_that_matches_nothing_is_empty(self, api, queue, hook):
        api.enqueue(queue, hook.url)

        assert api.search(queue=api.queue_name()) == []
        assert api.search(queue=queue, created_after=from_now(3600)) == []

    def test_invalid_queries_are_refused(self, api, queue):
        queries = [
            {"limit": 0},
            {"limit": 201},
            {"limit": "many"},
            {"state": "asleep"},
            {"sort": "colour"},
            {"order": "sideways"},
            {"cursor": "nonsense"},
        ]

        assert_all_invalid(lambda q: api.get(f"/v1/queues/{queue}/tasks", **q), queries)
        assert_all_invalid(lambda q: api.get("/v1/tasks", **q), [*queries, {"created_after": "x"}])


class TestCancel:
    def test_a_cancelled_task_is_never_delivered(self, api, paused_queue, hook):
        task = api.enqueue(paused_queue, hook.url)

        cancelled = api.act(task, "cancel").expect(200, TASK)
        repeated = api.act(task, "cancel").expect(200, TASK)
        api.resume(paused_queue)

        assert_fields(cancelled, state="cancelled", attempt_count=0)
        assert_fields(repeated, state="cancelled", finished_at=cancelled["finished_at"])
        assert_stays(hook.count, 0)
        assert api.attempts(task) == []

    def test_a_running_attempt_is_recorded_but_not_retried(self, api, endpoint):
        slow = endpoint(Reply(500, held=True))
        task = api.enqueue(api.create_queue(**NO_BACKOFF), slow.url)
        slow.wait()

        assert api.act(task, "cancel").expect(200)["state"] == "cancelled"
        slow.release()

        assert api.wait(task, last_status=500)["state"] == "cancelled"
        assert [attempt["outcome"] for attempt in api.attempts(task)] == ["http_error"]
        assert_stays(slow.count, 1)

    def test_a_succeeded_or_failed_task_cannot_be_cancelled(self, api, queue, endpoint):
        for status, state in [(200, "succeeded"), (400, "failed")]:
            task = api.deliver(queue, endpoint(status).url, until=state)

            assert api.act(task, "cancel").verdict == (409, "invalid_state")
            assert api.refresh(task)["state"] == state


class TestRetry:
    def test_a_failed_task_gets_a_fresh_set_of_attempts(self, api, endpoint):
        queue = api.create_queue(max_attempts=2, **NO_BACKOFF)
        task = api.deliver(queue, endpoint(500).url, until="failed")

        retried = api.act(task, "retry").expect(200, TASK)

        assert_fields(retried, state="pending", finished_at=ABSENT)
        api.wait(task, state="failed", attempt_count=4)
        marks = [(attempt["number"], attempt.get("retried_at")) for attempt in api.attempts(task)]
        assert marks == [(1, None), (2, None), (3, retried["retried_at"]), (4, None)]

    def test_succeeded_and_cancelled_tasks_can_be_replayed(self, api, queue, hook):
        succeeded = api.deliver(queue, hook.url)
        cancelled = api.enqueue(queue, hook.url, delay_seconds=600)
        api.act(cancelled, "cancel").expect(200)

        for task, attempts in [(succeeded, 2), (cancelled, 1)]:
            api.act(task, "retry").expect(200)
            api.wait(task, state="succeeded", attempt_count=attempts)

    def test_a_task_waiting_to_retry_runs_sooner_with_no_extra_attempts(self, api, endpoint):
        task = api.enqueue(api.create_queue(max_attempts=2, **LONG_BACKOFF), endpoint(500).url)
        api.wait(task, state="pending", last_status=500)

        api.act(task, "retry").expect(200)

        api.wait(task, state="failed", attempt_count=2)

    def test_a_running_task_cannot_be_retried(self, api, queue, endpoint):
        task = api.deliver(queue, endpoint(Reply(held=True)).url, until="running")

        assert api.act(task, "retry").verdict == (409, "invalid_state")
