"""One task at a time per lane, in the order of their commits."""

import random
from collections import defaultdict
from functools import partial
from itertools import pairwise

import pytest

from tests.features.support import assert_refused, lane_path, payloads, race, try_enqueue, wait_idle
from tests.harness import LONG_BACKOFF, NO_BACKOFF, Reply, assert_stays, parse_time

ORDERED = {"lanes": {"ordered": True}, "max_concurrency": 10}


@pytest.fixture
def queue(api):
    return api.create_queue(**ORDERED, **LONG_BACKOFF)


def line_up(api, queue, url, *numbers, lane="a"):
    return api.enqueue_batch(queue, [{"url": url, "lane": lane, "payload": number} for number in numbers])


@pytest.mark.parametrize("lane", ["a", None])
def test_one_goes_at_a_time_in_input_order(api, queue, endpoint, hook, lane):
    slow = endpoint(Reply(held=True))
    line_up(api, queue, slow.url, *range(10), lane=lane)
    slow.wait()
    api.deliver(queue, hook.url, lane="other")
    assert_stays(slow.count, 1)
    slow.release()
    slow.wait(10)
    assert payloads(slow) == list(range(10))


def test_a_delayed_task_holds_back_the_rest(api, queue, hook):
    first = api.enqueue(queue, hook.url, lane="a", payload=1, delay_seconds=600)
    (second,) = line_up(api, queue, hook.url, 2)
    api.act(second, "retry").expect(200)
    assert_stays(hook.count, 0)
    api.act(first, "retry").expect(200)
    hook.wait(2)
    assert payloads(hook) == [1, 2]


def test_a_retrying_task_keeps_its_place(api, queue, endpoint):
    flaky = endpoint(500, 200)
    first, _ = line_up(api, queue, flaky.url, 1, 2)
    api.wait(first, last_status=500)
    assert_stays(flaky.count, 1)
    api.act(first, "retry").expect(200)
    flaky.wait(3)
    assert payloads(flaky) == [1, 1, 2]


def test_every_kind_of_ending_releases_the_next(api, queue, endpoint, hook):
    api.enqueue(queue, endpoint(404).url, lane="a")
    api.enqueue(queue, endpoint(500).url, lane="a", expires_in_seconds=0.5)
    cancelled = api.enqueue(queue, hook.url, lane="a", delay_seconds=600)
    api.enqueue(queue, hook.url, lane="a", delay_seconds=600, group_id=(group := api.create_group())["id"])
    (last,) = line_up(api, queue, hook.url, "last")
    api.act(cancelled, "cancel").expect(200)
    api.post(f"/v1/queues/{queue}/tasks:cancel", {"group_id": group["id"]}).expect(200)
    api.wait(last, state="succeeded")
    assert payloads(hook) == ["last"]


def test_a_cancelled_attempt_holds_the_lane_until_it_ends(api, queue, endpoint):
    slow = endpoint(Reply(500, held=True), 200)
    first, second, _ = line_up(api, queue, slow.url, 1, 2, 3)
    slow.wait()
    for task in (first, second):
        api.act(task, "cancel").expect(200)
    assert_stays(slow.count, 1)
    slow.release()
    slow.wait(2)
    assert payloads(slow) == [1, 3]


@pytest.mark.parametrize("in_bulk", [False, True])
def test_a_replay_joins_the_tail(api, queue, endpoint, in_bulk):
    flaky = endpoint(404, 404, Reply(held=True))
    tasks = line_up(api, queue, flaky.url, 1, 2, 3, 4)
    flaky.wait(3)
    if in_bulk:
        assert api.post(f"/v1/queues/{queue}/tasks:retry", {}).expect(200)["retried"] == 2
    else:
        for task in tasks[:2]:
            api.act(task, "retry").expect(200)
    line_up(api, queue, flaky.url, 5)
    flaky.release()
    flaky.wait(7)
    assert payloads(flaky) == [1, 2, 3, 4, 1, 2, 5]


def test_a_key_match_takes_no_second_place(api, queue, hook):
    batch = [{"url": hook.url, "payload": key, "idempotency_key": key} for key in "babca"]
    api.enqueue_batch(queue, batch)
    wait_idle(api, queue)
    assert payloads(hook) == ["b", "a", "c"]


def test_what_would_break_the_order_is_refused(api, queue, hook):
    assert_refused(try_enqueue(api, queue, hook.url, priority=1), "priority")
    assert_refused(try_enqueue(api, queue, hook.url, debounce_key="k"), "debounce_key")
    assert_refused(api.put(lane_path(queue, "a"), {"max_concurrency": 2}), "max_concurrency")
    assert_refused(api.patch(f"/v1/queues/{queue}", {"lanes": {"max_concurrency": 2}}), "max_concurrency")
    assert_refused(api.post(f"/v1/queues/{queue}/tasks:retry", {"spread_seconds": 1}), "spread_seconds")
    batch = {"tasks": [{"url": hook.url}, {"url": hook.url, "priority": -1}]}
    assert_refused(api.post(f"/v1/queues/{queue}/tasks:batch", batch), "tasks[1]: priority")
    assert api.search(queue=queue) == []
    api.deliver(queue, hook.url, priority=0)


@pytest.mark.parametrize(("before", "after"), [(ORDERED, {}), ({}, ORDERED)])
def test_the_setting_changes_only_while_nothing_is_unfinished(api, hook, before, after):
    queue = api.create_queue(**before)
    task = api.enqueue(queue, hook.url, delay_seconds=600)
    unchanged = api.queue(queue)
    assert api.put(f"/v1/queues/{queue}", after).verdict == (409, "invalid_state")
    assert api.patch(f"/v1/queues/{queue}", {"lanes": after.get("lanes")}).verdict == (409, "invalid_state")
    assert api.queue(queue) == unchanged

    api.act(task, "cancel").expect(200)
    api.put(f"/v1/queues/{queue}", after).expect(200)
    api.act(task, "retry").expect(200)
    api.wait(task, state="succeeded")


def test_racing_producers_and_cancels_keep_the_order_and_strand_nothing(api, any_replica, endpoint):
    queue = api.create_queue(**ORDERED, **NO_BACKOFF)
    flaky = endpoint(*[200, 200, 500] * 10, 200)

    def produce(client, producer):
        chance, made = random.Random(producer), []
        for number in range(15):
            payload = {"producer": producer, "number": number}
            made.append(client.enqueue(queue, flaky.url, lane=f"lane-{producer % 2}", payload=payload))
            if chance.random() < 0.3:
                assert client.act(chance.choice(made), "cancel").status in (200, 409)
        return made

    made = race([partial(produce, any_replica(), producer) for producer in range(4)])
    wait_idle(api, queue)

    numbers, attempts = defaultdict(list), defaultdict(list)
    for payload in payloads(flaky):
        numbers[payload["producer"]].append(payload["number"])
    assert len(numbers) == 4 and all(sent == sorted(sent) for sent in numbers.values())
    for task in (task for some in made for task in some):
        attempts[task["lane"]] += [
            (parse_time(one["started_at"]), parse_time(one["finished_at"])) for one in api.attempts(task)
        ]
    for spans in attempts.values():
        overlaps = [(ended - started).total_seconds() for (_, ended), (started, _) in pairwise(sorted(spans))]
        assert max(overlaps) < 0.02  # Two processes' clocks agree only so well.
