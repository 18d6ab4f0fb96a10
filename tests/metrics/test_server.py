"""/metrics of a running `serve`. tests/conformance checks each of the reference's metrics."""

import os
import signal

import pytest

from tests.harness import Api, Reply, eventually, free_port
from tests.metrics.scraping import scrape
from workly.domain.timings import SCALE_VARIABLE

RECOVERY = 60


def await_value(api, name, accept, **labels):
    eventually(lambda: (name, scrape(api)(name, **labels)), lambda seen: accept(seen[1]), RECOVERY)


@pytest.mark.slow
def test_every_scrape_sums_all_processes_even_after_they_have_died(start_server, hook):
    server = start_server("serve", WORKLY_API_PROCESSES=2, WORKLY_DISPATCHER_PROCESSES=2)
    api, tasks = server.api, 60
    queue = api.create_queue(max_concurrency=50)
    series = {name: {} for name in ("tasks_enqueued_total", "attempts_total", "dispatch_lag_seconds_count")}
    series["tasks_completed_total"] = {"state": "succeeded"}

    def totals():
        """Each scrape is a new connection, which any of the API's processes may get."""
        scrapes = [scrape(api) for _ in range(12)]
        return {value(name, queue=queue, **labels) for value in scrapes for name, labels in series.items()}

    for _ in range(tasks):
        api.enqueue(queue, hook.url)
    eventually(totals, {tasks}.__eq__, RECOVERY)

    doomed = server.child_pids()
    for pid in doomed:
        os.kill(pid, signal.SIGKILL)
    eventually(lambda: len(set(server.child_pids()) - set(doomed)) == len(doomed))
    server.wait_ready()
    assert totals() == {tasks}

    api.enqueue(queue, hook.url)
    eventually(totals, {tasks + 1}.__eq__, RECOVERY)
    await_value(api, "dispatcher_is_leader", lambda leads: leads == 1)


@pytest.mark.slow
def test_an_outage_of_redis_can_be_followed(start_server, endpoint):
    server, held = start_server("serve"), endpoint(Reply(held=True))
    api = server.api
    queue = api.create_queue(timeout_seconds=600)
    api.deliver(queue, endpoint(200).url)
    await_value(api, "broker_up", lambda up: up == 1)
    await_value(api, "rebuilds_total", lambda rebuilds: rebuilds == 1)

    server.redis.kill()
    api.enqueue_batch(queue, [{"url": held.url}] * 2)
    await_value(api, "broker_up", lambda up: up == 0)
    await_value(api, "outbox_lag_seconds", lambda lag: 0.5 < lag < RECOVERY)

    server.redis.start()
    await_value(api, "broker_up", lambda up: up == 1)
    await_value(api, "rebuilds_total", lambda rebuilds: rebuilds == 2)
    await_value(api, "outbox_lag_seconds", lambda lag: lag == 0)
    await_value(api, "attempts_in_flight", lambda attempts: attempts == 2)
    held.release()
    await_value(api, "attempts_in_flight", lambda attempts: attempts == 0)


def test_split_roles_report_their_own_share_and_a_metrics_port_needs_no_key(start_server, hook):
    port = free_port()
    front = start_server("serve", "--role", "api", WORKLY_API_KEY="key", WORKLY_METRICS_PORT=port)
    back = start_server("serve", "--role", "dispatcher", WORKLY_API_KEY="key", **front.storage)
    front_metrics = Api(f"http://127.0.0.1:{port}")

    front.api.deliver("emails", hook.url)

    await_value(back.api, "attempts_total", lambda attempts: attempts == 1)
    await_value(back.api, "queue_due", lambda due: due == 0, queue="emails")
    front_value, back_value = scrape(front_metrics), scrape(back.api)
    names = ("tasks_enqueued_total", "attempts_total", "dispatcher_is_leader", "queue_due", "broker_up")
    assert [*map(front_value, names)] == [1, None, 0, None, 1]
    assert [*map(back_value, names)] == [None, 1, 1, 0, 1]
    assert front.api.get("/metrics").status == front_metrics.get("/v1/queues").status == 404
    assert Api(back.url).get("/metrics").status == 401


def test_series_are_bounded_and_go_with_their_queue(start_server, hook):
    api = start_server("serve", WORKLY_METRICS_MAX_QUEUES=3, **{SCALE_VARIABLE: 0.5}).api

    def enqueued():
        samples = [one for one in scrape(api).samples if "queue" in one.labels]
        counts = {one.labels["queue"]: 0 for one in samples}
        return counts | {s.labels["queue"]: s.value for s in samples if s.name.endswith("_enqueued_total")}

    for name in "abcde":
        api.deliver(name, hook.url)
    eventually(enqueued, {"a": 1, "b": 1, "c": 1, "(other)": 2}.__eq__, RECOVERY)
    for name in "bcde":
        api.delete(f"/v1/queues/{name}").expect(204)
    eventually(lambda: enqueued().keys() - {"(other)"}, {"a"}.__eq__, RECOVERY)


def test_failures_count_from_zero_so_that_an_alert_sees_the_first(api, hook):
    queue, schedule = api.create_queue(), api.create_schedule(hook.url)
    value = scrape(api)
    assert value("tasks_completed_total", queue=queue, state="failed") == 0
    assert value("schedule_runs_total", schedule=schedule) is None
