"""What a server's own settings decide: retention, the creating of queues, and email."""

import contextlib
import functools

import pytest

from tests.conftest import start_workly
from tests.features.cluster import Cluster
from tests.features.support import try_enqueue
from tests.harness import Reply, eventually, ids, next_millisecond

SETTINGS = {
    "WORKLY_RETENTION": "2s",
    "WORKLY_FAILED_RETENTION": "0",
    "WORKLY_RUN_RETENTION": "1s",
    "WORKLY_AUTO_CREATE_QUEUES": "false",
    "WORKLY_LOG_FORMAT": "json",
}


@pytest.fixture(scope="module")
def clusters(request):
    with contextlib.ExitStack() as stack:
        yield functools.cache(lambda mode: Cluster([start_workly(request, stack, mode, **SETTINGS)]))


def test_only_the_queue_of_callbacks_creates_itself(api, queue, hook):
    missing = api.queue_name()
    refusals = [
        try_enqueue(api, missing, hook.url),
        api.post(f"/v1/queues/{missing}/tasks:batch", {"tasks": [{"url": hook.url}]}),
        api.post("/v1/groups", {"on_complete": {"url": hook.url, "queue": missing}}),
        api.get(f"/v1/queues/{missing}"),
    ]
    assert {reply.verdict for reply in refusals} == {(404, "queue_not_found")}
    api.enqueue(queue, hook.url, on_complete={"url": hook.url})
    assert hook.wait(2)[1].headers["Workly-Queue"] == "_callbacks"


def test_an_email_channel_needs_smtp(api):
    reply = api.post("/v1/alert-channels", {"type": "email", "target": "ops@example.com"})
    assert reply.verdict == (400, "email_unavailable")
    assert api.get("/v1/alert-channels").expect(200) == {"channels": [], "email_enabled": False}


def test_each_kind_of_record_is_kept_for_its_own_period(api, hook, endpoint):
    slow = endpoint(Reply(held=True))
    queue, schedule = api.create_queue(), api.create_schedule(hook.url)

    failed = api.deliver(queue, endpoint(404).url, until="failed")
    waiting = api.enqueue(queue, hook.url, delay_seconds=600)
    cancelled_in_flight = api.enqueue(queue, slow.url)
    slow.wait()
    api.act(cancelled_in_flight, "cancel").expect(200)
    old_run = api.wait(api.trigger(schedule), state="succeeded")  # If it ended last, it would be kept.
    next_millisecond()
    newest_run = api.trigger(schedule)
    open_group, done_group = api.create_group(), api.create_group()
    succeeded = api.enqueue(queue, hook.url, idempotency_key="k", group_id=open_group["id"])
    api.act(done_group, "close").expect(200)

    for path in (f"tasks/{succeeded['id']}", f"groups/{done_group['id']}", f"runs/{old_run['id']}"):
        eventually(lambda path=path: api.get(f"/v1/{path}").status == 404, timeout=20)
    for kept in (failed, waiting, cancelled_in_flight, newest_run):
        api.refresh(kept)
    assert api.refresh(open_group)["succeeded"] == 1
    assert [attempt["task_id"] for attempt in api.get("/v1/attempts").json()["attempts"]] == [failed["id"]]
    assert api.get(f"/v1/queues/{queue}/activity").expect(200)["retention_seconds"] == 2
    api.enqueue(queue, hook.url, idempotency_key="k")


def test_a_schedule_keeps_the_run_that_succeeded_last_though_it_began_first(api, queue, endpoint):
    hook = endpoint(Reply(held=True), 200)
    schedule = api.create_schedule(hook.url)
    slow_run = api.trigger(schedule)
    hook.wait()
    _, newest_run = (api.wait(api.trigger(schedule), state="succeeded") for _ in range(2))
    hook.release()
    api.wait(slow_run, state="succeeded")

    later_task = api.enqueue(queue, hook.url)  # It has the longer period, so it goes after any of the runs.
    eventually(lambda: api.get(f"/v1/tasks/{later_task['id']}").status == 404, timeout=20)
    assert ids(api.runs(schedule)) == ids([newest_run, slow_run])


def test_a_queue_keeps_its_tasks_for_its_own_periods(api, hook, endpoint):
    retention = {"succeeded_seconds": 0, "failed_seconds": 1.5}
    queue = api.create_queue(retention=retention)
    kept, usual = api.deliver(queue, hook.url), api.deliver(api.create_queue(), hook.url)
    failed = api.deliver(queue, endpoint(404).url, until="failed")
    for gone in (usual, failed):
        eventually(lambda gone=gone: api.get(f"/v1/tasks/{gone['id']}").status == 404, timeout=20)
    assert (api.refresh(kept)["state"], api.queue(queue)["retention"]) == ("succeeded", retention)
    assert "retention_seconds" not in api.get(f"/v1/queues/{queue}/activity").expect(200)

    api.patch(f"/v1/queues/{queue}", {"retention": {"succeeded_seconds": None}}).expect(200)
    eventually(lambda: api.get(f"/v1/tasks/{kept['id']}").status == 404, timeout=20)


@pytest.mark.parametrize("seconds", [-1, 0.0001, 1e12, "7d"])
def test_a_period_that_is_out_of_range_is_refused_by_name(api, seconds):
    reply = api.put(f"/v1/queues/{api.queue_name()}", {"retention": {"failed_seconds": seconds}})
    assert "failed_seconds" in reply.expect(400)["error"]["message"]
