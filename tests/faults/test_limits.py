"""Limits, order and pauses belong to the installation, and not to a process or to Redis."""

import pytest

from tests.faults.footprint import assert_no_work_is_left, work_keys
from tests.faults.ledger import (
    AFTER_A_CRASH,
    AFTER_REDIS_IS_LOST,
    LONGEST_TIMEOUT,
    QUICK_RETRY,
    WIDE,
    listing,
    outcomes,
)
from tests.harness import eventually, parse_time

pytestmark = pytest.mark.slow


def assert_within_rate(api, queue, ids, rate):
    """By the history, which the audit ties to the endpoint, since a busy machine bunches arrivals up."""
    attempts = [attempt for attempt in listing(api, "attempts", queue) if attempt["task_id"] in ids]
    starts = sorted(parse_time(attempt["started_at"]).timestamp() for attempt in attempts)
    burst, rounding = -(-rate // 10), 0.0011
    assert len(starts) >= len(ids)
    for first in range(len(starts)):
        for count, start in enumerate(starts[first:], 1):
            assert count <= burst + (start - starts[first] + rounding) * rate


def test_two_replicas_share_one_limit(start_server, ledger):
    first = start_server("serve")
    api, second = first.api, start_server("serve", **first.storage)
    limits = {"rate_per_second": 50, "max_concurrency": 4, **LONGEST_TIMEOUT}
    queue = api.create_queue(**limits)

    filling_every_slot = ledger.enqueue(api, queue, 4, held=1)
    ledger.wait_for(filling_every_slot)
    bound_by_rate = ledger.enqueue(second.api, queue, 100)
    bound_by_slots = ledger.enqueue(api, queue, 50, takes=0.15)
    ledger.release(filling_every_slot)

    assert not ledger.audit(api)
    assert ledger.most_at_once(queue) == 4
    assert_within_rate(api, queue, {*filling_every_slot, *bound_by_rate, *bound_by_slots}, 50)


def test_lanes_keep_order_pauses_and_limits_when_a_replica_is_killed_and_redis_wiped(start_server, ledger):
    doomed = start_server("serve")
    api = doomed.api
    ordered = api.create_queue(lanes={"ordered": True}, **QUICK_RETRY, **LONGEST_TIMEOUT)
    head = ledger.enqueue(api, ordered, lane="interrupted", held=2)
    ledger.wait_for(head)
    behind = ledger.enqueue(api, ordered, 5, lane="interrupted", replies=[503])

    survivor = start_server("serve", **doomed.storage)
    limited = api.create_queue(lanes={"max_concurrency": 2}, **WIDE, **LONGEST_TIMEOUT)
    lanes = f"/v1/queues/{limited}/lanes"
    api.post(f"{lanes}/paused/pause").expect(200)
    api.put(f"{lanes}/wide", {"max_concurrency": 4}).expect(200)
    api.put(f"{lanes}/paced", {"rate_per_second": 10}).expect(200)
    waiting = ledger.enqueue(api, limited, 3, lane="paused")

    def fill_lanes(api):
        """Return the ids of held tasks, once as many are in flight as their lanes allow."""
        usual, wide = (ledger.enqueue(api, limited, 6, lane=lane, held=1) for lane in ("usual", "wide"))
        eventually(
            lambda: (len(ledger.arrived(usual)), len(ledger.arrived(wide))), (2, 4).__eq__, AFTER_A_CRASH
        )
        return usual + wide

    def drain(held):
        ledger.release(held)
        ledger.wait_for(held + paced)
        for task_id in held:
            survivor.api.wait({"id": task_id}, state="succeeded")

    with ledger.load(doomed, survivor):
        paced = ledger.enqueue(api, limited, 10, lane="paced")
        drain(fill_lanes(api))

        api = survivor.api
        doomed.kill()
        survivor_s_own = ledger.hold(api)
        ledger.wait_for(head, attempt=2)
        doomed.start()

        held = fill_lanes(api)
        paced += ledger.enqueue(api, limited, 20, lane="paced")
        doomed.redis.call("FLUSHALL")
        ledger.wait_for_flow(AFTER_REDIS_IS_LOST)
        assert len(ledger.arrived(held)) == 2 + 4
        drain(held)
        drain(fill_lanes(doomed.api))

    assert not ledger.arrived(waiting + behind)
    ledger.release(head, attempt=2)
    ledger.release(survivor_s_own)
    api.post(f"{lanes}/paused/resume").expect(200)
    assert ledger.audit(api).isdisjoint(survivor_s_own)
    assert outcomes(api, *head) == ["lost", "success"]
    assert [ledger.most_at_once(limited, lane) for lane in ("usual", "wide")] == [2, 4]
    assert_within_rate(api, limited, set(paced), 10)
    for lane in "wide", "paced":
        api.put(f"{lanes}/{lane}", {}).expect(200)
    assert_no_work_is_left(doomed.redis)


def test_a_quiet_queue_is_served_among_idle_queues_and_beside_a_hung_one(start_server, ledger):
    server = start_server("serve", WORKLY_MAX_IN_FLIGHT=50, WORKLY_DISPATCHER_PROCESSES=1)
    api = server.api
    for _ in range(200):
        api.create_queue()
    assert not work_keys(server.redis)

    # It would take every slot of the dispatcher, if it could.
    hung = ledger.enqueue(api, api.create_queue(max_concurrency=1000, **LONGEST_TIMEOUT), 2000, held=1)
    eventually(lambda: len(ledger.arrived(hung)) >= 45)
    quiet = api.create_queue()
    for _ in range(10):
        ledger.wait_for(ledger.enqueue(api, quiet))
    assert len(ledger.arrived(hung)) < 50
