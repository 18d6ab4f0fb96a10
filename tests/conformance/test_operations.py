"""Health probes, metrics, alert channels and the development echo endpoint."""

import re
import time

import pytest

from tests.harness import NO_BACKOFF, assert_all_invalid, assert_fields, assert_shape, eventually


def scrape(api):
    response = api.get("/metrics")
    assert (response.status, response.headers.get_content_type()) == (200, "text/plain")
    return response.body.decode()


def metric(api, name, **labels):
    """The value of the sample with this name and at least these labels, or None."""
    for text, value in re.findall(rf"^{name}(\{{.*\}})? (\S+)", scrape(api), re.MULTILINE):
        if labels.items() <= dict(re.findall(r'(\w+)="([^"]*)"', text)).items():
            return float(value)
    return None


def await_metric(api, name, expected, **labels):
    eventually(lambda: (name, metric(api, name, **labels)), lambda seen: seen[1] == expected)


@pytest.mark.parametrize("path", ["/healthz", "/readyz"])
def test_probes_report_ok(api, path):
    assert api.get(path).expect(200)["status"] == "ok"


def test_an_unknown_api_path_is_a_json_error(api):
    assert api.get("/v1/no-such-thing").verdict == (404, "not_found")


class TestMetrics:
    def test_counters_and_histograms_follow_deliveries(self, api, endpoint):
        queue, flaky = api.create_queue(**NO_BACKOFF), endpoint(500, 200, 400)
        api.deliver(queue, flaky.url, idempotency_key="k")
        api.post(f"/v1/queues/{queue}/tasks", {"url": flaky.url, "idempotency_key": "k"}).expect(200)
        api.deliver(queue, flaky.url, until="failed")
        labels = {"workspace": "default", "queue": queue}

        await_metric(api, "workly_tasks_enqueued_total", 2, **labels)
        await_metric(api, "workly_attempts_total", 1, outcome="success", **labels)
        await_metric(api, "workly_attempts_total", 2, outcome="http_error", **labels)
        await_metric(api, "workly_tasks_completed_total", 1, state="succeeded", **labels)
        await_metric(api, "workly_tasks_completed_total", 1, state="failed", **labels)
        for histogram in ("workly_attempt_duration_seconds", "workly_dispatch_lag_seconds"):
            await_metric(api, f"{histogram}_count", 3, **labels)
            await_metric(api, f"{histogram}_bucket", 3, le="+Inf", **labels)
            assert f"# TYPE {histogram} histogram" in scrape(api)

    def test_gauges_show_the_backlog(self, api, queue, hook, endpoint):
        api.deliver(queue, endpoint(400).url, until="failed")
        api.pause(queue)
        api.enqueue_batch(queue, [{"url": hook.url, "delay_seconds": s} for s in (0, 0, 600)])
        gauges = {"due": 2, "scheduled": 1, "running": 0, "failed": 1, "paused": 1}

        for gauge, expected in gauges.items():
            await_metric(api, f"workly_queue_{gauge}", expected, queue=queue)
        assert 0 <= metric(api, "workly_queue_oldest_due_age_seconds", queue=queue) < 30
        assert metric(api, "workly_dispatcher_is_leader") == 1

    def test_schedules_have_their_own_metrics(self, api, hook):
        name = api.create_schedule(hook.url)
        last_success = "workly_schedule_last_success_timestamp_seconds"
        assert metric(api, last_success, schedule=name) is None

        api.wait(api.trigger(name), state="succeeded")

        await_metric(api, "workly_schedule_runs_total", 1, schedule=name, state="succeeded")
        await_metric(api, "workly_schedule_attempts_total", 1, schedule=name, outcome="success")
        await_metric(api, "workly_schedule_attempt_duration_seconds_count", 1, schedule=name)
        await_metric(api, "workly_schedule_paused", 0, schedule=name)
        await_metric(api, last_success, pytest.approx(time.time(), abs=30), schedule=name)


class TestAlertChannels:
    """No channel is ever added here: a real one would send alerts to the outside world."""

    def test_channels_are_listed(self, api):
        listing = api.get("/v1/alert-channels").expect(200)

        assert_shape(listing, {"channels": list, "email_enabled": bool})

    def test_invalid_and_unknown_channels_are_refused(self, api, hook):
        bodies = [{"type": "pigeon", "target": hook.url}, {"type": "slack", "target": "not a url"}]
        path = f"/v1/alert-channels/ach_{'0' * 26}"

        assert_all_invalid(lambda body: api.post("/v1/alert-channels", body), bodies)
        assert api.delete(path).verdict == (404, "alert_channel_not_found")
        assert api.post(f"{path}/test").verdict == (404, "alert_channel_not_found")


@pytest.mark.parametrize("mode", ["dev"])
class TestEcho:
    def test_the_request_is_described_with_the_status_asked_for(self, api):
        plain = api.request("PUT", "/_dev/echo", b"hello", {"X-Note": "hi"}).expect(200)
        failing = api.get("/_dev/echo", status=503).expect(503)

        assert_fields(plain, method="PUT", body="hello", status=200, signature="missing")
        assert plain["headers"]["X-Note"] == "hi"
        assert_fields(failing, method="GET", body="", status=503)

    def test_signatures_are_checked(self, api, paused_queue, hook):
        signed = api.delivery(api.enqueue(paused_queue, hook.url, body="hello"))["headers"]

        genuine = api.post("/_dev/echo", b"hello", signed).expect(200)
        altered = api.post("/_dev/echo", b"hullo", signed).expect(200)

        assert genuine["signature"] == "valid"
        assert altered["signature"].startswith("invalid")
