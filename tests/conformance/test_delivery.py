"""What reaches the endpoint, what is recorded about its answer, and what is tried again."""

import time

import pytest

from tests.harness import (
    ABSENT,
    NO_BACKOFF,
    Reply,
    assert_fields,
    assert_signed,
    assert_stays,
    closed_port_url,
    retry_wait,
    seconds_between,
)

TRACEPARENT = "00-5f3c9a1e7b2d4c60a8e1f09b3d7c6a24-1c2b3a4d5e6f7081-01"


class TestRequest:
    def test_a_payload_is_posted_as_signed_json(self, api, queue, hook):
        payload = {"customer": "Åsa", "items": [1, 2.5, None]}

        task = api.enqueue(queue, f"{hook.origin}/orders/7?notify=1", payload=payload)

        [request] = hook.wait()
        assert (request.method, request.target) == ("POST", "/orders/7?notify=1")
        assert request.json() == payload
        assert request.headers["Content-Type"] == "application/json"
        assert request.headers["Workly-Task-Id"] == task["id"]
        assert request.headers["Workly-Queue"] == queue
        assert request.headers["Workly-Attempt"] == "1"
        assert request.headers["User-Agent"].startswith("Workly/")
        assert_signed(request.headers, request.body)

    @pytest.mark.parametrize(
        ("fields", "content_type"),
        [({}, "text/plain; charset=utf-8"), ({"content_type": "text/csv"}, "text/csv")],
    )
    def test_a_text_body_is_sent_as_it_is(self, api, queue, hook, fields, content_type):
        api.enqueue(queue, hook.url, body=" näme,size\r\n", **fields)

        [request] = hook.wait()
        assert request.body == " näme,size\r\n".encode()
        assert request.headers["Content-Type"] == content_type
        assert_signed(request.headers, request.body)

    def test_every_method_is_sent_and_signed_without_a_body(self, api, queue, hook):
        methods = ["GET", "POST", "PUT", "PATCH", "DELETE"]

        for method in methods:
            api.deliver(queue, hook.url, method=method)

        assert [request.method for request in hook.requests] == methods
        for request in hook.requests:
            assert request.body == b""
            assert_signed(request.headers, b"")

    def test_every_attempt_repeats_the_request_with_its_own_number(self, api, endpoint):
        flaky, headers = endpoint(500, 500, 200), {"Authorization": "Bearer t", "X-Tenant": "north"}

        task = api.deliver(api.create_queue(**NO_BACKOFF), flaky.url, body="hi", headers=headers)

        assert [request.headers["Workly-Attempt"] for request in flaky.requests] == ["1", "2", "3"]
        for request in flaky.requests:
            assert_fields(request.headers, **headers, **{"Workly-Task-Id": task["id"]})
            assert_signed(request.headers, b"hi")

    def test_trace_context_follows_the_task(self, api, queue, hook):
        task, trace = {"url": hook.url}, {"traceparent": TRACEPARENT}

        api.post(f"/v1/queues/{queue}/tasks", task, trace).expect(201)
        api.post(f"/v1/queues/{queue}/tasks:batch", {"tasks": [task, task]}, trace).expect(200)
        hook.wait(3)
        api.deliver(queue, hook.url)

        traces = [request.headers["traceparent"] for request in hook.requests]
        assert traces == [TRACEPARENT, TRACEPARENT, TRACEPARENT, None]

    def test_a_delayed_task_is_not_early(self, api, queue, hook):
        start = time.monotonic()

        api.enqueue(queue, hook.url, delay_seconds=0.4)

        assert 0.39 < hook.wait()[0].at - start < 3

    def test_the_delivery_can_be_inspected_without_sending_it(self, api, paused_queue, hook):
        task = api.enqueue(paused_queue, hook.url, method="PUT", payload=[1], headers={"X-A": "b"})

        preview = api.delivery(task)

        assert_fields(preview, method="PUT", url=hook.url)
        assert_signed(preview["headers"], preview["body"].encode())
        assert (hook.count(), api.refresh(task)["attempt_count"]) == (0, 0)
        api.resume(paused_queue)
        [request] = hook.wait()
        assert request.body == preview["body"].encode()
        for name in ("X-A", "Content-Type", "Workly-Task-Id", "Workly-Queue", "Workly-Attempt"):
            assert request.headers[name] == preview["headers"][name]


class TestRecord:
    def test_a_success_is_recorded(self, api, queue, endpoint):
        headers = {"Content-Type": "text/plain", "Location": "/made/1", "X-Private": "x"}

        task = api.deliver(queue, endpoint(Reply(201, b"made", headers)).url)

        assert_fields(task, attempt_count=1, last_status=201, last_outcome="success")
        [attempt] = api.attempts(task)
        assert_fields(attempt, number=1, outcome="success", status_code=201, response_body="made")
        assert_fields(attempt, error=ABSENT, retried_at=ABSENT)
        assert_fields(attempt["response_headers"], **headers | {"X-Private": ABSENT})
        assert seconds_between(attempt["started_at"], attempt["finished_at"]) >= 0
        assert task["last_attempt_at"] == attempt["finished_at"]
        assert "finished_at" in task

    def test_a_success_clears_the_last_error_but_not_the_history(self, api, endpoint):
        flaky = endpoint(Reply(503, b"busy"), 204)

        task = api.deliver(api.create_queue(**NO_BACKOFF), flaky.url)

        assert_fields(task, attempt_count=2, last_status=204, last_error=ABSENT)
        first, second = api.attempts(task)
        assert_fields(first, number=1, outcome="http_error", status_code=503, response_body="busy")
        assert first["error"]
        assert_fields(second, number=2, outcome="success", status_code=204)

    def test_only_the_first_four_kilobytes_of_a_response_are_kept(self, api, queue, endpoint):
        task = api.deliver(queue, endpoint(Reply(200, b"a" * 4096 + b"b" * 4096)).url)

        assert api.attempts(task)[0]["response_body"] == "a" * 4096


class TestRetryRules:
    @pytest.mark.parametrize(
        ("statuses", "policy", "attempts"),
        [
            pytest.param([500, 502, 503], {}, 3, id="server-errors-are-retried"),
            pytest.param([408, 429], {}, 3, id="408-and-429-are-retried"),
            pytest.param([400, 401, 404, 409, 422], {}, 1, id="other-4xx-fail-at-once"),
            pytest.param([400, 404], {"retry_on_4xx": True}, 3, id="unless-retry-on-4xx"),
        ],
    )
    def test_error_statuses(self, api, endpoint, statuses, policy, attempts):
        queue = api.create_queue(max_attempts=3, **NO_BACKOFF, **policy)

        for status in statuses:
            broken = endpoint(status)
            task = api.deliver(queue, broken.url, until="failed")

            assert_fields(task, last_status=status, last_outcome="http_error")
            assert task["attempt_count"] == broken.count() == attempts
            assert task["last_error"] == api.attempts(task)[-1]["error"]

    def test_a_task_overrides_the_number_of_attempts(self, api, endpoint):
        queue, broken = api.create_queue(max_attempts=2, **NO_BACKOFF), endpoint(500)

        for limit in (1, 4):
            task = api.deliver(queue, broken.url, until="failed", max_attempts=limit)
            assert task["attempt_count"] == limit
        assert_stays(broken.count, 5, seconds=0.1)

    def test_a_refused_connection_is_a_network_error_and_is_retried(self, api):
        queue = api.create_queue(max_attempts=2, **NO_BACKOFF)

        task = api.deliver(queue, closed_port_url(), until="failed")

        assert_fields(task, attempt_count=2, last_outcome="network_error", last_status=ABSENT)
        for attempt in api.attempts(task):
            assert_fields(attempt, outcome="network_error", status_code=ABSENT, response_headers={})
            assert attempt["error"]

    def test_a_timeout_is_retried(self, api, endpoint):
        queue = api.create_queue(timeout_seconds=1, **NO_BACKOFF)

        task = api.deliver(queue, endpoint(Reply(held=True), 200).url)

        late, prompt = api.attempts(task)
        assert_fields(late, outcome="timeout", status_code=ABSENT)
        assert 950 <= late["duration_ms"] < 3000
        assert prompt["outcome"] == "success"

    def test_a_task_overrides_the_timeout(self, api, queue, endpoint):
        silent = endpoint(Reply(held=True))

        task = api.deliver(queue, silent.url, until="failed", timeout_seconds=1, max_attempts=1)

        assert_fields(task, last_outcome="timeout", last_status=ABSENT)
        assert task["last_error"]


class TestBackoff:
    def test_a_retry_waits_for_the_backoff(self, api, endpoint):
        flaky = endpoint(500, 200)

        api.deliver(api.create_queue(min_backoff_seconds=0.4, max_backoff_seconds=0.4), flaky.url)

        first, second = flaky.requests
        assert 0.39 < second.at - first.at < 3

    def test_the_wait_is_drawn_from_a_window_that_grows_up_to_the_cap(self, api, endpoint):
        policy = {"min_backoff_seconds": 100, "backoff_multiplier": 3, "max_backoff_seconds": 500}
        tasks = api.enqueue_batch(api.create_queue(**policy), [{"url": endpoint(500).url}] * 10)

        for attempt, ceiling in enumerate([100, 300, 500], start=1):
            if attempt > 1:
                for task in tasks:
                    api.act(task, "retry").expect(200)  # Skips the wait.
            waits = [retry_wait(api.wait(t, state="pending", attempt_count=attempt)) for t in tasks]
            assert 99 < min(waits) <= max(waits) < ceiling + 1
        assert max(waits) - min(waits) > 10

    @pytest.mark.parametrize("status", [429, 503])
    def test_retry_after_sets_the_wait(self, api, queue, endpoint, status):
        task = api.enqueue(queue, endpoint(Reply(status, headers={"Retry-After": "120"})).url)

        task = api.wait(task, state="pending", last_status=status)

        assert retry_wait(task) == pytest.approx(120, abs=1)
        assert api.attempts(task)[0]["response_headers"]["Retry-After"] == "120"

    def test_retry_after_stays_within_the_backoff_limits(self, api, endpoint):
        queue = api.create_queue(min_backoff_seconds=50, max_backoff_seconds=200)

        for asked, granted in [("5", 50), ("9000", 200)]:
            task = api.enqueue(queue, endpoint(Reply(503, headers={"Retry-After": asked})).url)

            task = api.wait(task, state="pending", last_status=503)
            assert retry_wait(task) == pytest.approx(granted, abs=1)

    def test_retry_after_does_not_rescue_a_final_status(self, api, queue, endpoint):
        refusing = endpoint(Reply(403, headers={"Retry-After": "1"}))

        assert api.deliver(queue, refusing.url, until="failed")["attempt_count"] == 1
