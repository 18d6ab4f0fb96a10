"""Tokens and leases: who may send, whose result counts, and who takes over."""

from tests.engine.run import BROKER, DATABASE
from tests.engine.world import OFFERING, TICK_MS
from tests.store.conftest import on_postgres
from workly.domain.timings import LEASE_MS
from workly.operations import tasks

UNTIL_LAPSED_MS = LEASE_MS + TICK_MS


async def in_flight(world, **fields):
    await world.enqueue(**fields)
    await world.one.step("dispatch")
    return world.receiver.waiting[-1]


async def taken_over(world):
    """`one` freezes with an attempt in flight, and `other` records it as lost."""
    first = await in_flight(world)
    await world.wait(UNTIL_LAPSED_MS, frozen=[world.one])
    await world.other.step("record")
    assert await world.outcomes(first.task_id) == ["lost"]
    return first


async def test_a_slow_attempt_is_left_alone_while_its_holder_renews(world):
    slow = await in_flight(world)
    await world.wait(3 * LEASE_MS)
    await world.everyone("record", "dispatch")
    await slow.answer(200)
    await world.work()
    assert await world.outcomes(slow.task_id) == ["success"]


async def test_an_outage_of_either_part_costs_no_attempt_and_no_result(world):
    for part in (DATABASE, BROKER):
        slow = await in_flight(world)
        world.down = {part}
        await world.wait(2 * LEASE_MS)
        await slow.answer(200)
        world.down = set()
        await world.everyone("keep_epoch", "reap")
        await world.drain()
        assert await world.outcomes(slow.task_id) == ["success"]


@on_postgres
async def test_a_sleepers_late_result_changes_nothing(world):
    first = await taken_over(world)
    await world.other.step("dispatch")
    await first.answer(404)
    await world.one.step("record")
    assert (await world.task(first.task_id)).shown_state == "running"
    await world.work()
    assert await world.outcomes(first.task_id) == ["lost", "success"]


@on_postgres
async def test_a_late_result_does_not_displace_that_of_the_next_attempt(world):
    first = await taken_over(world)
    await world.one.step("dispatch")
    await world.receiver.waiting[1].answer(200)
    await first.answer(500)
    await world.drain()
    assert await world.outcomes(first.task_id) == ["lost", "success"]


async def test_nothing_is_sent_once_the_lease_may_have_lapsed(world):
    task_id = await world.enqueue()
    stalled = await world.one.step("dispatch", until="after start")
    await world.wait(UNTIL_LAPSED_MS, frozen=[world.one])
    await stalled.go()
    assert world.sent == []
    await world.drain()
    assert await world.outcomes(task_id) == ["lost", "success"]


async def test_a_doubled_entry_sends_nothing(world):
    task_id = await world.enqueue(offer=False)
    await world.wait(2 * TICK_MS)
    await world.one.do("replay_outbox", "dispatch")
    await world.api.step("send_offers")
    assert "after start" in (await world.one.step("dispatch")).points
    assert world.sent == [task_id]


async def test_a_record_whose_outcome_is_unknown_is_repeated_and_counts_once(world):
    failing = await in_flight(world)
    await failing.answer(500)
    await (await world.one.step("record", until="after save_columns")).fail()
    await world.work()
    assert await world.outcomes(failing.task_id) == ["http_error", "success"]
    assert (await world.task(failing.task_id)).spent == 2


async def test_a_task_cancelled_in_flight_is_live_until_its_attempt_is_closed(world):
    flying = await in_flight(world)
    await world.api.call(tasks.cancel_task, flying.task_id)
    await world.api.do(*OFFERING)
    await world.redis.flushall()
    await world.crash(world.one)
    await world.drain()
    assert await world.outcomes(flying.task_id) == ["lost"]
    assert (await world.task(flying.task_id)).state == "cancelled"


@on_postgres
async def test_a_sleeper_that_starts_an_expired_task_and_dies_does_not_strand_it(world):
    task_id = await world.enqueue(expires_in_seconds=1)
    stalled = await world.one.step("dispatch", until="before start")
    await world.wait(UNTIL_LAPSED_MS, frozen=[world.one])
    await world.other.step("dispatch")
    await stalled.go(until="after start")
    await world.crash(world.one)
    await world.drain()
    assert (await world.task(task_id)).last_error == "expired"
    assert world.sent == []


async def test_a_freed_slot_is_worth_a_claim_only_if_a_task_may_be_waiting_for_it(world):
    await world.put_queue(max_concurrency=2)
    has_work = world.one.engine.links.has_work

    await (await in_flight(world)).answer(200)
    assert not has_work.is_set

    first = await in_flight(world)
    await world.enqueue()
    await in_flight(world)  # The third has no slot.
    await first.answer(200)
    assert has_work.is_set
