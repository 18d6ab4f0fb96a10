"""A group's counts stay exact, and its callback is made once, whatever happens at the same time."""

import random
from collections import Counter
from functools import partial

import pytest

from tests.features.support import (
    BACKLOG_DEADLINE,
    all_tasks,
    enqueue_many,
    race,
    try_enqueue,
)
from tests.harness import Reply, assert_fields, eventually

COUNTS = ("total", "succeeded", "failed", "cancelled")


@pytest.fixture
def reports(api):
    """The paused queue that the group's callback goes to."""
    return api.create_queue(paused=True)


@pytest.fixture
def group(api, reports, hook):
    return api.create_group(on_complete={"url": hook.url, "queue": reports})


def counts_of_tasks(api, group):
    states = Counter(task["state"] for task in all_tasks(api, group_id=group["id"]))
    return {"total": states.total()} | {state: states[state] for state in COUNTS[1:]}


def assert_completes_once(api, group, reports, **counts):
    done = eventually(lambda: api.refresh(group), lambda found: "finished_at" in found, BACKLOG_DEADLINE)
    status = "succeeded" if counts["total"] == counts["succeeded"] else "failed"
    assert_fields(done, status=status, remaining=0, **counts)
    (callback,) = api.search(queue=reports)
    assert callback["id"] == done["callback_task_id"]
    assert callback["payload"] == {"group_id": group["id"], "status": status, **counts}


def test_racing_creates_make_one_group(api, any_replica):
    key = api.queue_name()
    replies = race([partial(any_replica().post, "/v1/groups", {"idempotency_key": key}) for _ in range(8)])
    assert sorted(reply.status for reply in replies) == [200] * 7 + [201]
    assert len({reply.json()["id"] for reply in replies}) == 1


def test_an_enqueue_that_races_with_the_close_is_counted_or_refused(api, any_replica, group, reports, hook):
    queues = [api.create_queue(max_concurrency=10), api.queue_name()]

    def fill(client, queue):
        accepted = 0
        while (reply := try_enqueue(client, queue, hook.url, group_id=group["id"])).status == 201:
            accepted += 1
        assert reply.verdict == (409, "group_closed")
        return accepted

    def close(client):
        eventually(hook.count, lambda arrived: arrived >= 20)
        client.act(group, "close").expect(200)
        return 0

    fillers = [partial(fill, any_replica(), queue) for queue in queues for _ in range(2)]
    total = sum(race(fillers + [partial(close, any_replica()) for _ in range(3)]))
    assert_completes_once(api, group, reports, total=total, succeeded=total, failed=0, cancelled=0)
    assert hook.count() == total


def test_counts_survive_cancels_replays_bulk_actions_and_deletions(
    api, any_replica, group, reports, endpoint
):
    queues = [
        api.create_queue(max_concurrency=5),
        api.create_queue(lanes={"ordered": True}),
        api.queue_name(),
    ]
    urls, made = [endpoint(200).url, endpoint(404).url], []

    def meddle(client, chance):
        for _ in range(30):
            queue, roll = chance.choice(queues), chance.random()
            if roll < 0.35 or not made:
                fields = {"group_id": group["id"], "lane": chance.choice("ab"), "url": chance.choice(urls)}
                made.extend(client.enqueue_batch(queue, [fields] * 3))
            elif roll < 0.8:
                reply = client.act(chance.choice(made[-12:]), chance.choice(["cancel", "retry"]))
                assert reply.status in (200, 404, 409)
            elif roll < 0.95:
                action = chance.choice(["cancel", "retry"])
                assert client.post(f"/v1/queues/{queue}/tasks:{action}", {}).status in (200, 404)
            else:
                assert client.delete(f"/v1/queues/{queues[2]}").status in (204, 404)

    race([partial(meddle, any_replica(), random.Random(seed)) for seed in range(4)])
    race([partial(any_replica().act, group, "close") for _ in range(2)])
    eventually(lambda: api.refresh(group), lambda found: "finished_at" in found, BACKLOG_DEADLINE)
    assert_completes_once(api, group, reports, **counts_of_tasks(api, group))


def test_everything_that_could_complete_it_at_once_completes_it_once(
    api, any_replica, group, reports, endpoint
):
    queue, cancelled, deleted = (api.create_queue(paused=paused) for paused in (False, True, True))
    slow = endpoint(Reply(held=True))
    one, _, _ = (
        api.enqueue(name, slow.url, group_id=group["id"]) for name in (cancelled, cancelled, deleted)
    )
    enqueue_many(api, queue, 3, url=slow.url, group_id=group["id"])
    slow.wait(3)
    race(
        [
            slow.release,
            partial(any_replica().act, group, "close"),
            partial(any_replica().act, one, "cancel"),
            partial(any_replica().post, f"/v1/queues/{cancelled}/cancel-pending"),
            partial(any_replica().delete, f"/v1/queues/{deleted}"),
        ]
    )
    assert_completes_once(api, group, reports, total=5, succeeded=3, failed=0, cancelled=2)


def test_a_cancel_in_mid_attempt_is_counted_once(api, group, reports, queue, endpoint):
    slow = endpoint(Reply(held=True))
    task = api.enqueue(queue, slow.url, group_id=group["id"])
    slow.wait()
    api.act(task, "cancel").expect(200)
    slow.release()
    api.wait(task, last_status=200)
    api.act(group, "close").expect(200)
    assert_completes_once(api, group, reports, total=1, succeeded=0, failed=0, cancelled=1)


def test_a_large_queue_that_is_deleted_leaves_none_of_its_tasks_counted(api, group, reports, hook):
    """It is erased in batches, and the group must not complete between two of them."""
    queue = api.create_queue()
    api.deliver(queue, hook.url, group_id=group["id"])
    enqueue_many(api, queue, 1000, url=hook.url, group_id=group["id"], delay_seconds=600)
    api.act(group, "close").expect(200)
    api.delete(f"/v1/queues/{queue}").expect(204)
    assert_completes_once(api, group, reports, total=0, succeeded=0, failed=0, cancelled=0)


def test_the_callback_is_made_even_if_its_key_is_taken(api, group, reports, hook):
    other = api.enqueue(reports, hook.url, idempotency_key=group["id"])
    done = api.act(group, "close").expect(200)
    assert done["callback_task_id"] != other["id"]
    assert api.refresh({"id": done["callback_task_id"]})["payload"]["group_id"] == group["id"]


def test_the_callback_takes_its_turn_in_an_ordered_queue(api, hook, endpoint):
    queue, slow = api.create_queue(lanes={"ordered": True}), endpoint(Reply(held=True))
    group = api.create_group(on_complete={"url": hook.url, "queue": queue})
    api.enqueue(queue, slow.url, group_id=group["id"])
    api.enqueue(queue, hook.url, payload={"status": "ahead"})
    api.act(group, "close").expect(200)
    slow.release()
    assert [request.json()["status"] for request in hook.wait(2)] == ["ahead", "succeeded"]
