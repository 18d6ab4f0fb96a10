"""Queues, their lanes and their bulk actions."""

from datetime import timedelta

import pytest
from standardwebhooks import Webhook

import workly
from tests.harness import LONG_BACKOFF, eventually, now
from workly import AutoPause, BulkCancel, BulkRetry, LaneSettings


def test_put_replaces_and_patch_merges(client, api):
    name = api.queue_name()
    lanes = {"by_host": True, "max_concurrency": 2, "auto_pause": {"after_failures": 4}}
    queue = client.queues.put(name, max_attempts=9, rate_per_second=2.5, lanes=lanes, standard_webhooks=True)
    assert queue.lanes == LaneSettings(by_host=True, max_concurrency=2, auto_pause=AutoPause(4))
    assert (queue.rate_per_second, queue.standard_webhooks, queue.stats) == (2.5, True, None)

    queue = client.queues.patch(name, rate_per_second=None, lanes={"auto_pause": None, "rate_per_second": 1})
    assert (queue.max_attempts, queue.rate_per_second) == (9, None)
    assert queue.lanes == LaneSettings(by_host=True, max_concurrency=2, rate_per_second=1)

    queue = client.queues.put(name, max_attempts=None)
    assert (queue.max_attempts, queue.lanes, queue.standard_webhooks) == (5, None, False)
    client.queues.delete(name)
    assert name not in [queue.name for queue in client.queues.list()]


def test_an_auto_pause_is_shown_and_ended(client, api, endpoint):
    name = api.create_queue(auto_pause={"after_failures": 1}, **LONG_BACKOFF)
    api.enqueue(name, endpoint(503).url)
    pause = eventually(lambda: client.queues.get(name).auto_paused)
    assert pause.error.startswith("HTTP 503") and pause.since < pause.next_probe_at
    assert client.queues.resume(name).auto_paused is None
    assert client.queues.pause(name).paused


@pytest.mark.parametrize("lane", ["acme", "a/b?c=%2F#é ."])
def test_a_lane_is_limited_paused_and_resumed(client, queue, hook, lane):
    assert client.lanes.put(queue, lane, max_concurrency=2, rate_per_second=50).max_concurrency == 2
    assert client.lanes.pause(queue, lane).paused
    task = client.tasks.enqueue(queue, url=hook.url, lane=lane)
    (listed,) = client.lanes.list(queue)
    assert (listed.name, listed.stats.due, listed.rate_per_second) == (lane, 1, 50)
    assert client.lanes.list_page(queue).lanes == [client.lanes.get(queue, lane)]

    assert not client.lanes.resume(queue, lane).paused
    assert client.tasks.wait(task.id).state == "succeeded"
    assert client.lanes.put(queue, lane).max_concurrency is None


def test_a_lanes_secret_verifies_its_deliveries(client, api, hook):
    name = api.create_queue(standard_webhooks=True)
    client.tasks.enqueue(name, url=hook.url, lane="acme", payload={"n": 1})
    (request,) = hook.wait()
    assert Webhook(client.lanes.secret(name, "acme")).verify(request.body, dict(request.headers)) == {"n": 1}


def test_failures_are_counted_and_replayed(client, api, queue, endpoint):
    gone = endpoint(404)
    for lane in ("a", "a", "b"):
        api.deliver(queue, gone.url, until="failed", lane=lane)
    client.queues.pause(queue)

    (failure,) = client.queues.failures(queue, limit=5)
    assert (failure.count, failure.status_code) == (3, 404)
    activity = client.queues.activity(queue, since=now() - timedelta(hours=1))
    assert (activity.failed, activity.duration_samples) == (3, 3)
    assert sum(bucket.failed for bucket in client.queues.series(queue, range="1h").buckets) == 3
    assert sum(bucket.counts.get(queue, 0) for bucket in client.tasks.activity(range="1h").buckets) == 3

    assert client.queues.retry_tasks(queue, last_status=404, dry_run=True) == BulkRetry(3, 0)
    assert client.queues.retry_tasks(queue, lane="a", spread_seconds=600) == BulkRetry(2, 2)
    assert client.queues.get(queue).stats.scheduled >= 1
    assert client.queues.retry_failed(queue, last_error="another") == 0
    assert client.queues.retry_failed(queue, last_error=failure.error) == 1

    assert client.queues.cancel_tasks(queue, lane="a", created_before=now()) == BulkCancel(2, 2)
    assert client.queues.cancel_pending(queue) == 1


def test_a_filter_of_none_does_not_widen_a_bulk_action(client, api, paused_queue, hook):
    api.enqueue(paused_queue, hook.url, lane="acme")
    with pytest.raises(workly.BadRequestError, match="lane"):
        client.queues.cancel_tasks(paused_queue, lane=None)
    assert client.queues.get(paused_queue).stats.due == 1
