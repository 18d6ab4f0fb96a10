"""`on_complete` on tasks and schedules."""

from collections import Counter
from functools import partial

import pytest

from tests.features.support import all_tasks, assert_refused, enqueue_many, race, try_enqueue, wait_idle
from tests.harness import (
    LONG_BACKOFF,
    NO_BACKOFF,
    Reply,
    assert_fields,
    assert_signed,
    distant_cron,
    eventually,
    ids,
)


@pytest.fixture
def callback(endpoint):
    return endpoint(200)


@pytest.fixture
def on_complete(callback):
    return {"url": callback.url, "headers": {"X-Token": "abc"}}


def states_reported(api):
    """Callbacks are made in the commit that ends a task, so there is nothing to wait for."""
    return [task["payload"]["state"] for task in api.search(queue="_callbacks", order="asc")]


def picked(record, *names):
    return {name: record[name] for name in names}


def test_it_is_a_signed_task_that_sums_up_the_first(api, queue, endpoint, callback, on_complete):
    fields = {"idempotency_key": "k", "group_id": api.create_group()["id"], "on_complete": on_complete}
    task = api.deliver(queue, endpoint(Reply(404, b"private")).url, until="failed", **fields)
    assert task["on_complete"] == on_complete

    (request,) = callback.wait()
    assert_signed(request.headers, request.body)
    assert_fields(request.headers, **{"X-Token": "abc", "Content-Type": "application/json"})
    assert_fields(
        request.headers, **{"Workly-Queue": "_callbacks", "Workly-Task-Id": task["callback_task_id"]}
    )
    assert request.json() == {"task_id": task["id"]} | picked(
        task,
        *("queue", "state", "attempt_count", "last_status", "last_outcome", "last_error"),
        *("idempotency_key", "group_id", "finished_at"),
    )
    assert_fields(api.queue("_callbacks"), max_attempts=5, max_concurrency=100)


def test_it_fires_at_each_ending_and_not_between_retries(api, endpoint, on_complete):
    queue = api.create_queue(max_attempts=2, **NO_BACKOFF)
    task = api.deliver(queue, endpoint(500, 500, 500, 200).url, until="failed", on_complete=on_complete)
    api.act(task, "retry").expect(200)
    api.wait(task, state="succeeded")
    api.pause(queue)
    for action in ("retry", "cancel", "cancel"):
        task = api.act(task, action).expect(200)
    assert states_reported(api) == ["failed", "succeeded", "cancelled"]
    assert task["callback_task_id"] == api.search(queue="_callbacks")[0]["id"]


def test_a_cancel_in_mid_attempt_fires_once_at_the_cancel(api, queue, endpoint, on_complete):
    slow = endpoint(Reply(held=True))
    task = api.enqueue(queue, slow.url, on_complete=on_complete)
    slow.wait()
    api.act(task, "cancel").expect(200)
    assert states_reported(api) == ["cancelled"]
    slow.release()
    api.wait(task, last_status=200)
    assert states_reported(api) == ["cancelled"]


def test_it_fires_for_a_bulk_cancel_and_not_for_a_deleted_queue(api, paused_queue, hook, on_complete):
    enqueue_many(api, paused_queue, 2, url=hook.url, on_complete=on_complete)
    api.post(f"/v1/queues/{paused_queue}/cancel-pending").expect(200)
    api.enqueue(paused_queue, hook.url, on_complete=on_complete)
    api.delete(f"/v1/queues/{paused_queue}").expect(204)
    assert states_reported(api) == ["cancelled"] * 2


def test_it_follows_the_settings_of_its_queue_which_comes_back_if_deleted(api, queue, hook, endpoint):
    api.put("/v1/queues/_callbacks", {"max_attempts": 2, "lanes": {"by_host": True}, **NO_BACKOFF}).expect(
        201
    )
    down = endpoint(500)
    task = api.deliver(queue, hook.url, on_complete={"url": down.url})
    failed = api.wait({"id": task["callback_task_id"]}, state="failed")
    assert_fields(failed, attempt_count=2, lane=f"127.0.0.1:{down.port}")
    assert states_reported(api) == ["succeeded"]

    api.delete("/v1/queues/_callbacks").expect(204)
    api.deliver(queue, hook.url, on_complete={"url": hook.url})
    hook.wait(3)


def test_it_is_checked_like_a_task(api, paused_queue, hook):
    schedule = f"/v1/schedules/{api.schedule_name()}"
    for invalid in ({}, {"url": "ftp://x"}, {"url": hook.url, "headers": {"Workly-Queue": "x"}}):
        fields = {"url": hook.url, "on_complete": invalid}
        assert_refused(try_enqueue(api, paused_queue, **fields), "on_complete")
        assert_refused(
            api.post(f"/v1/queues/{paused_queue}/tasks:batch", {"tasks": [fields]}), "tasks[0]: on_c"
        )
        assert_refused(api.put(schedule, fields | {"cron": "@daily"}), "on_complete")


def test_racing_cancels_and_deliveries_report_each_task_once(api, any_replica, hook, on_complete):
    queue = api.create_queue(paused=True, max_concurrency=4)
    tasks = enqueue_many(api, queue, 40, url=hook.url, on_complete=on_complete)

    def cancel(client, some):
        assert {client.act(task, "cancel").status for task in some} <= {200, 409}

    cancels = [partial(cancel, any_replica(), some) for some in (tasks[::2], tasks[::3], tasks[::-3])]
    race([partial(api.resume, queue), *cancels])
    wait_idle(api, queue)
    reports = [task["payload"] for task in all_tasks(api, queue="_callbacks")]
    assert Counter((report["task_id"], report["state"]) for report in reports) == Counter(
        (task["id"], task["state"]) for task in all_tasks(api, queue=queue)
    )


class TestSchedules:
    def test_a_run_is_summed_up_and_shows_how_its_callback_went(self, api, hook, callback, on_complete):
        schedule = api.create_schedule(hook.url, on_complete=on_complete)
        assert api.schedule(schedule)["on_complete"] == on_complete
        run = api.wait(api.trigger(schedule), callback_state="succeeded")
        assert callback.requests[0].json() == {"run_id": run["id"]} | picked(
            run,
            *("schedule", "state", "trigger", "scheduled_for", "attempt_count"),
            *("last_status", "last_outcome", "finished_at"),
        )
        assert api.runs(schedule) == [run]
        api.delete(f"/v1/tasks/{run['callback_task_id']}").expect(204)
        assert "callback_state" not in api.refresh(run)

    @pytest.mark.parametrize("added", [True, False], ids=["added", "removed"])
    def test_the_callback_at_the_end_of_the_run_is_used(self, api, endpoint, on_complete, added):
        slow, reporting = endpoint(Reply(held=True)), {"on_complete": on_complete}
        schedule = api.create_schedule(slow.url, **({} if added else reporting))
        run = api.trigger(schedule)
        slow.wait()
        edited = {"cron": distant_cron(), "url": slow.url} | (reporting if added else {})
        api.put(f"/v1/schedules/{schedule}", edited).expect(200)
        slow.release()
        assert ("callback_task_id" in api.wait(run, state="succeeded")) == added
        assert len(states_reported(api)) == added

    def test_a_cancelled_run_fires_and_a_skipped_one_does_not(self, api, cluster, endpoint, on_complete):
        schedule = api.create_schedule(endpoint(500).url, on_complete=on_complete, **LONG_BACKOFF)
        run = api.trigger(schedule)
        cluster.make_due(schedule)
        eventually(lambda: api.runs(schedule, state="skipped"))
        api.act(run, "cancel").expect(200)
        assert [task["payload"]["run_id"] for task in api.search(queue="_callbacks")] == ids([run])


def test_it_keeps_a_content_type_of_its_own(api, queue, hook, callback):
    on_complete = {"url": callback.url, "headers": {"content-type": "application/vnd.api+json"}}
    api.deliver(queue, hook.url, on_complete=on_complete)
    assert callback.wait()[0].headers.get_all("Content-Type") == ["application/vnd.api+json"]
