"""The tools that the reference lacks, and those that merge."""

from concurrent.futures import ThreadPoolExecutor
from unittest.mock import ANY

import pytest

from tests.harness import ABSENT, LONG_BACKOFF, Reply, assert_fields, ids

on_dev = pytest.mark.parametrize("mode", ["dev"])


@on_dev
def test_a_lane_is_limited_paused_and_resumed(api, agent, queue, hook):
    lane = {"queue": queue, "lane": "acme/eu"}

    assert agent.call("set_lane_limits", **lane, rate_per_second=5)["rate_per_second"] == 5
    assert agent.call("pause_lane", **lane)["paused"] is True
    task = agent.call("enqueue_task", **lane, url=hook.url, priority=3, expires_in_seconds=600)

    assert task["priority"] == 3 and task["expires_at"]
    assert agent.call("get_lane", **lane)["stats"]["due"] == 1
    assert [each["name"] for each in agent.call("list_lanes", queue=queue)["lanes"]] == ["acme/eu"]
    assert agent.call("resume_lane", **lane)["paused"] is False
    api.wait(task, state="succeeded")
    assert sum(each["created"] for each in agent.call("get_queue_series", queue=queue)["buckets"]) == 1


@on_dev
def test_bulk_tools_take_filters_and_a_dry_run(api, agent, queue, endpoint):
    url = endpoint(404).url
    chosen, _ = (api.deliver(queue, url, until="failed", lane=lane) for lane in "ab")
    api.pause(queue)

    assert agent.call("retry_failed_tasks", queue=queue, dry_run=True) == {
        "matched": 2,
        "retried": 0,
        "as_of": ANY,
    }
    assert agent.call("retry_failed_tasks", queue=queue, lane="a", last_status=404)["retried"] == 1
    assert agent.call("cancel_pending_tasks", queue=queue, lane="b")["cancelled"] == 0
    assert ids(agent.call("list_tasks", queue=queue, state="pending")["tasks"]) == [chosen["id"]]


@on_dev
def test_a_repeated_enqueue_says_that_it_made_nothing(agent, paused_queue, hook):
    task = {"queue": paused_queue, "url": hook.url, "idempotency_key": "once"}

    first, second = agent.call("enqueue_task", **task), agent.call("enqueue_task", **task)

    assert (first["created"], second["created"], second["id"]) == (True, False, first["id"])


@on_dev
def test_a_wait_ends_at_one_attempt_since_the_last_retry(api, agent, endpoint):
    slow = endpoint(500, Reply(503, held=True))
    task = api.enqueue(api.create_queue(**LONG_BACKOFF), slow.url)

    first = agent.call("wait_for_task", id=task["id"], timeout_seconds=5000)
    agent.call("retry_task", id=task["id"])
    slow.wait(2)
    during = agent.call("wait_for_task", id=task["id"], timeout_seconds=0)
    slow.release()
    second = agent.call("wait_for_task", id=task["id"])

    seen = [(each["done"], each["latest_attempt"]["status_code"]) for each in (first, during, second)]
    assert seen == [(True, 500), (False, 500), (True, 503)]


@on_dev
def test_a_policy_creates_its_queue_and_merges_at_any_depth(api, agent):
    queue = api.queue_name()

    made = agent.call("update_queue_policy", queue=queue, lanes={"by_host": True}, rate_per_second=None)
    changed = agent.call("update_queue_policy", queue=queue, lanes={"max_concurrency": 2})

    assert (made["created"], changed["created"]) == (True, False)
    assert_fields(api.queue(queue)["lanes"], by_host=True, max_concurrency=2)


CSV = {"Content-Type": "text/csv"}


@on_dev
@pytest.mark.parametrize(
    ("change", "expected"),
    [
        ({"cron": "0 0 1 1 *"}, {"body": "a,b", "headers": {"X-Old": "1", **CSV}, "max_attempts": 9}),
        ({"max_attempts": None}, {"body": "a,b", "max_attempts": 3}),
        ({"body": "c,d"}, {"body": "c,d", "headers": {"X-Old": "1", **CSV}}),
        ({"headers": {"X-New": "2"}}, {"body": "a,b", "headers": {"X-New": "2", **CSV}}),
        ({"headers": {"content-type": "a/b"}}, {"headers": {"content-type": "a/b"}}),
        ({"content_type": "a/b"}, {"body": "a,b", "headers": {"X-Old": "1", "Content-Type": "a/b"}}),
        ({"content_type": None}, {"headers": {"X-Old": "1", "Content-Type": "text/plain; charset=utf-8"}}),
        ({"payload": [1]}, {"payload": [1], "headers": {"X-Old": "1", "Content-Type": "application/json"}}),
        ({"body": None}, {"body": ABSENT, "headers": {"X-Old": "1"}}),
        ({"payload": None}, {"body": "a,b", "headers": {"X-Old": "1", **CSV}}),
        ({"on_complete": None}, {"on_complete": ABSENT}),
    ],
)
def test_a_schedule_keeps_what_a_change_leaves_out(api, agent, hook, change, expected):
    callback = {"url": hook.url}
    name = api.create_schedule(
        hook.url, body="a,b", headers={"X-Old": "1", **CSV}, max_attempts=9, on_complete=callback
    )

    agent.call("update_schedule", schedule=name, **change)

    assert_fields(api.schedule(name), **{"on_complete": callback} | expected)


@on_dev
def test_a_schedule_s_payload_is_json_again_once_its_type_is_reset(api, agent, hook):
    name = api.create_schedule(hook.url, payload={"a": 1}, headers={"Content-Type": "application/ld+json"})

    agent.call("update_schedule", schedule=name, content_type=None)

    assert_fields(api.schedule(name), payload={"a": 1}, headers={"Content-Type": "application/json"})


def test_a_schedule_keeps_its_path_with_its_target_and_takes_no_hidden_value(api, agent, hook):
    target = api.create_target(hook.url)
    name = api.create_schedule(None, target=target, path="/nightly", headers={"Authorization": "secret"})

    agent.call("update_schedule", schedule=name, target=target, payload=1)
    for change in ({"headers": {"Authorization": "[hidden]"}}, {"path": "/nightly?[hidden]"}):
        assert "only stands for a secret" in agent.refusal("update_schedule", schedule=name, **change)

    assert_fields(api.schedule(name), path="/nightly", payload=1)
    assert api.schedule(name)["headers"]["Authorization"] == "secret"


POLICY = {"max_attempts": 9, "timeout_seconds": 7, "retry_on_4xx": True, "backoff_multiplier": 3}


def test_changes_at_the_same_moment_all_hold(api, agent, hook):
    def change_at_once(tool, **subject):
        with ThreadPoolExecutor(len(POLICY)) as threads:
            return list(threads.map(lambda name: agent.call(tool, **subject, **{name: POLICY[name]}), POLICY))

    for _ in range(3):
        schedule, new_queue = api.create_schedule(hook.url), api.queue_name()

        change_at_once("update_schedule", schedule=schedule)
        replies = change_at_once("update_queue_policy", queue=new_queue)

        assert_fields(api.schedule(schedule), **POLICY)
        assert_fields(api.queue(new_queue), **POLICY)
        assert [reply["created"] for reply in replies].count(True) == 1


def test_a_queue_is_deleted_only_once_its_work_has_ended(api, agent, paused_queue, hook):
    task = api.enqueue(paused_queue, hook.url)

    assert agent.refusal("delete_queue", queue=paused_queue).startswith("invalid_state: ")
    agent.call("cancel_task", id=task["id"])

    assert agent.call("delete_queue", queue=paused_queue) == {"deleted": True}
    assert api.get(f"/v1/queues/{paused_queue}").status == 404


@on_dev
def test_the_queue_of_callbacks_is_not_deleted(api, agent):
    assert api.put("/v1/queues/_callbacks", {}).status in (200, 201)

    assert "Workly's own" in agent.refusal("delete_queue", queue="_callbacks")


@on_dev
def test_a_schedule_and_a_task_are_deleted(api, agent, queue, hook):
    schedule, group = (
        api.create_schedule(hook.url),
        api.create_group(on_complete={"url": hook.url, "queue": queue}),
    )
    callback = api.wait({"id": api.act(group, "close").expect(200)["callback_task_id"]}, state="succeeded")

    agent.call("delete_schedule", schedule=schedule)
    agent.call("delete_task", id=callback["id"])

    assert agent.refusal("get_schedule", schedule=schedule).startswith("schedule_not_found: ")
    assert agent.refusal("get_task", id=callback["id"]).startswith("task_not_found: ")
    assert "callback_task" not in agent.call("get_group", id=group["id"])


@on_dev
def test_tasks_are_listed_and_erased_by_their_labels(api, agent, paused_queue, hook):
    labels = {"who": paused_queue}
    task = agent.call("enqueue_task", queue=paused_queue, url=hook.url, labels=labels)
    other = api.enqueue(paused_queue, hook.url)

    listed = agent.call("list_tasks", label=[f"who:{paused_queue}"])
    assert [(each["id"], each["labels"]) for each in listed["tasks"]] == [(task["id"], labels)]
    assert "labels" in listed["untrusted"]
    for slip in (b"{}", b'{"labels": {}}', b'{"labels": null, "queue": "%b"}' % paused_queue.encode()):
        failed, text = agent.call_as_written("erase_tasks", slip)
        assert failed and text.startswith("invalid arguments")
    assert agent.call("erase_tasks", labels=labels, dry_run=True) == {"matched": 1, "erased": 0}
    assert agent.call("erase_tasks", labels=labels) == {"matched": 1, "erased": 1}
    assert ids(api.search(queue=paused_queue)) == [other["id"]]


@on_dev
def test_publishing_gives_a_summary(api, agent, queue, hook):
    api.put(f"/v1/targets/{queue}", {"url": hook.url, "customer": queue, "events": ["*"]}).expect(201)

    event = agent.call("publish_event", queue=queue, type="paid", customer=queue, payload={"n": 1})

    assert (event["created"], event["task_count"], event["tasks"][0]["url"]) == (True, 1, hook.url)
    assert hook.wait()[0].json() == {"n": 1}
    assert "url" not in agent.tools()["publish_event"]["inputSchema"]["properties"]
    api.delete(f"/v1/targets/{queue}")
