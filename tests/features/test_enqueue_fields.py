"""Priority, expiry, binary bodies and unknown keys."""

import base64

from tests.features.support import assert_refused, lane_path, payloads, try_enqueue
from tests.harness import (
    ABSENT,
    LONG_BACKOFF,
    MAX_BODY_BYTES,
    Reply,
    assert_fields,
    assert_signed,
    assert_stays,
    from_now,
    seconds_between,
)

EVERY_BYTE = bytes(range(256))


def encoded(data):
    return base64.b64encode(data).decode()


def test_our_fields_are_echoed_only_when_set(api, paused_queue, hook):
    fields = {"lane": "a", "priority": -3, "expires_at": "2999-01-01T00:00:00Z", "debounce_key": "k"}
    task = api.enqueue(paused_queue, hook.url, **fields)
    assert_fields(task, **fields)
    assert api.refresh(task) == task
    assert_fields(api.enqueue(paused_queue, hook.url), **dict.fromkeys(fields, ABSENT))


def test_a_field_that_is_out_of_range_or_contradicts_another_is_named(api, paused_queue, hook):
    cases = [
        ("priority", {"priority": 101}),
        ("priority", {"priority": -101}),
        ("priority", {"priority": 1.5}),
        ("delay_seconds", {"delay_seconds": 1e12}),
        ("delay_seconds", {"delay_seconds": 253_000_000_000}),
        ("expires_at", {"expires_at": from_now(60), "expires_in_seconds": 60}),
        ("expires_at", {"expires_at": from_now(-60)}),
        ("expires_at", {"expires_at": "tomorrow"}),
        ("expires_in_seconds", {"expires_in_seconds": 5, "delay_seconds": 6}),
        ("expires_in_seconds", {"expires_in_seconds": -1}),
        ("debounce_key", {"debounce_key": "é" * 129}),
        ("debounce_key", {"debounce_key": "k", "idempotency_key": "k"}),
        ("debounce_key", {"debounce_key": "k", "group_id": api.create_group()["id"]}),
        ("body_base64", {"body_base64": "no base64!"}),
        ("body_base64", {"body_base64": "AA==", "body": "x"}),
        ("body_base64", {"body_base64": "AA==", "payload": 1}),
        ("content_type", {"body": "x", "content_type": "text/plain\nX-Other: 1"}),
    ]
    for field, fields in cases:
        assert_refused(try_enqueue(api, paused_queue, hook.url, **fields), field)
    assert api.search(queue=paused_queue) == []


def test_unknown_keys_are_named_in_a_header(api, paused_queue, hook):
    reply = try_enqueue(api, paused_queue, hook.url, delay=5, Priority=2, retries=1)
    assert reply.expect(201)["priority"] == 2
    assert reply.headers["Workly-Ignored"] == "delay, retries"
    assert "Workly-Ignored" not in try_enqueue(api, paused_queue, hook.url).headers
    assert (
        "orderd"
        in api.put(f"/v1/queues/{paused_queue}", {"lanes": {"orderd": True}}).headers["Workly-Ignored"]
    )


class TestPriority:
    def test_higher_goes_first_among_those_that_are_due(self, api, hook):
        queue = api.create_queue(paused=True, max_concurrency=1)
        api.enqueue(queue, hook.url, priority=100, payload="later", delay_seconds=600)
        ranked = [("d", -100), ("b", 0), ("a", 100), ("c", 0)]
        api.enqueue_batch(queue, [{"url": hook.url, "payload": name, "priority": n} for name, n in ranked])
        api.resume(queue)
        hook.wait(4)
        assert payloads(hook) == ["a", "b", "c", "d"]

    def test_it_wins_a_lane_no_extra_turns(self, api, hook):
        queue = api.create_queue(paused=True, max_concurrency=1)
        urgent = {"url": hook.url, "lane": "a", "priority": 100, "payload": "urgent"}
        api.enqueue_batch(queue, [*[urgent] * 5, {"url": hook.url, "lane": "b", "payload": "plain"}])
        api.resume(queue)
        hook.wait(6)
        assert "plain" in payloads(hook)[:2]


class TestExpiry:
    def test_a_duration_counts_from_the_enqueue(self, api, queue, hook):
        task = api.enqueue(queue, hook.url, delay_seconds=60, expires_in_seconds=90.5)
        assert seconds_between(task["created_at"], task["expires_at"]) == 90.5

    def test_a_task_fails_wherever_it_waits(self, api, paused_queue, endpoint, hook):
        queue, ordered = api.create_queue(**LONG_BACKOFF), api.create_queue(lanes={"ordered": True})
        api.post(f"{lane_path(queue, 'paused')}/pause").expect(200)
        api.enqueue(ordered, hook.url, delay_seconds=600)
        tasks = [
            api.enqueue(paused_queue, hook.url, expires_in_seconds=0.1),
            api.enqueue(queue, hook.url, lane="paused", expires_in_seconds=0.1),
            api.enqueue(ordered, hook.url, expires_in_seconds=0.1),
            api.enqueue(queue, endpoint(500).url, expires_in_seconds=1),
        ]
        for task in tasks:
            assert api.wait(task, state="failed")["last_error"] == "expired"
        assert hook.count() == 0
        (failure,) = api.get(f"/v1/queues/{paused_queue}/failures").expect(200)["groups"]
        assert_fields(failure, error="expired", count=1, latest_task_id=tasks[0]["id"])

    def test_no_attempt_starts_after_it(self, api, queue, hook):
        task = api.enqueue(queue, hook.url, run_at=from_now(-2), expires_at=from_now(-1))
        assert_fields(api.wait(task, state="failed"), last_error="expired", attempt_count=0)
        assert hook.count() == 0

    def test_an_attempt_in_flight_may_still_succeed(self, api, queue, paused_queue, endpoint):
        slow, times = endpoint(Reply(held=True)), {"run_at": from_now(0), "expires_at": from_now(3)}
        task = api.enqueue(queue, slow.url, **times)
        slow.wait()
        api.deliver(paused_queue, slow.url, until="failed", **times)
        slow.release()
        api.wait(task, state="succeeded")

    def test_it_is_a_failure_to_groups_and_callbacks_and_a_replay_clears_it(
        self, api, paused_queue, endpoint
    ):
        hook, callback, group = endpoint(200), endpoint(200), api.create_group()
        fields = {"group_id": group["id"], "on_complete": {"url": callback.url}, "expires_in_seconds": 0}
        task = api.enqueue(paused_queue, hook.url, **fields)
        api.act(group, "close").expect(200)
        assert_fields(callback.wait()[0].json(), state="failed", last_error="expired", attempt_count=0)
        assert_fields(api.refresh(group), status="failed", failed=1)

        api.resume(paused_queue)
        assert_stays(hook.count, 0)
        assert "expires_at" not in api.act(task, "retry").expect(200)
        api.wait(task, state="succeeded")


class TestBinaryBodies:
    def test_any_bytes_are_sent_signed_and_shown_again(self, api, queue, hook):
        task = api.deliver(queue, hook.url, body_base64=encoded(EVERY_BYTE))
        (request,) = hook.requests
        assert (request.body, request.headers["Content-Type"]) == (EVERY_BYTE, "application/octet-stream")
        assert_signed(request.headers, EVERY_BYTE)
        assert_fields(task, body_base64=encoded(EVERY_BYTE), body=ABSENT, payload=ABSENT)
        assert api.delivery(task)["body_base64"] == encoded(EVERY_BYTE)

    def test_replies_go_by_the_stored_bytes(self, api, paused_queue, hook):
        text = api.enqueue(paused_queue, hook.url, body_base64=encoded("é\0".encode()))
        assert_fields(api.refresh(text), body="é\0", body_base64=ABSENT)
        json = api.enqueue(
            paused_queue, hook.url, body_base64=encoded(b"[1]"), content_type="application/json"
        )
        assert_fields(api.refresh(json), payload=[1], body_base64=ABSENT)

    def test_the_size_limit_counts_decoded_bytes(self, api, paused_queue, hook):
        largest = b"\xff" * MAX_BODY_BYTES
        api.enqueue(paused_queue, hook.url, body_base64=encoded(largest))
        refusal = try_enqueue(api, paused_queue, hook.url, body_base64=encoded(largest + b"\xff"))
        assert refusal.verdict == (413, "payload_too_large")

    def test_a_schedule_takes_them_too(self, api, hook):
        api.trigger(api.create_schedule(hook.url, body_base64=encoded(EVERY_BYTE), content_type="image/png"))
        (request,) = hook.wait()
        assert (request.body, request.headers["Content-Type"]) == (EVERY_BYTE, "image/png")
