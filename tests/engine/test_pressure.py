"""A dispatcher takes no more than it can hold, send and record."""

import asyncio

from tests.engine.run import DATABASE
from tests.engine.world import TICK_MS
from workly.engine import memory, record

LARGE = "x" * 40_000


async def test_claiming_stops_while_results_wait_to_be_recorded(world, monkeypatch):
    monkeypatch.setattr(record, "MOST_WAITING", 3)
    for _ in range(4):
        await world.enqueue()
    await world.one.step("dispatch")
    await world.answer_all()
    await world.one.step("dispatch")
    assert len(world.sent) == 3
    await world.one.do("record", "dispatch")
    assert len(world.sent) == 4


async def test_a_database_outage_costs_one_claim_and_not_the_backlog(world):
    await world.put_queue(max_concurrency=2)
    for _ in range(6):
        await world.enqueue()
    world.down = {DATABASE}
    await world.one.do("dispatch", "dispatch", "dispatch")
    world.down = set()
    (ready,) = await world.redis.keys("*:ready:*")
    assert await world.redis.zcard(ready) == 4
    await world.drain()
    assert len(set(world.sent)) == len(world.sent) == 6


async def test_a_hung_queue_leaves_room_in_its_dispatcher_for_another(world):
    await world.restart_with(max_in_flight=10)
    await world.put_queue("hung", max_concurrency=100)
    for _ in range(12):
        await world.enqueue("hung")
    await world.one.do("dispatch", "dispatch")
    assert len(world.sent) == 9
    quiet = await world.enqueue("quiet")
    await world.enqueue("another")
    await world.one.do("dispatch", "dispatch")
    assert world.sent[9:] == [quiet]


async def test_large_requests_wait_for_memory_and_small_ones_do_not(world, monkeypatch):
    monkeypatch.setattr(memory, "BUDGET_BYTES", 4 * len(LARGE))  # One lane may have half.
    await world.restart_with(max_payload_bytes=len(LARGE) + 1000)
    await world.put_queue(max_concurrency=10)
    large = [await world.enqueue(body=LARGE) for _ in range(5)]
    await world.one.step("dispatch")
    assert world.sent == large[:2]

    small = await world.enqueue()
    await world.wait(TICK_MS)
    await world.one.do("dispatch", "dispatch")
    assert world.sent[2:] == [small]

    await world.answer_all()
    await world.wait(TICK_MS)
    await world.one.step("dispatch")
    assert world.sent[3:] == large[2:4]
    await world.drain()
    assert [await world.outcomes(task_id) for task_id in large] == [["success"]] * 5


async def test_a_request_larger_than_the_whole_budget_goes_alone(world, monkeypatch):
    first, _ = await world.enqueue(body=LARGE), await world.enqueue(body=LARGE)
    monkeypatch.setattr(memory, "BUDGET_BYTES", len(LARGE) // 4)
    await world.restart_with(max_payload_bytes=1)
    await world.one.do("dispatch", "dispatch")
    assert world.sent == [first]
    assert world.receiver.waiting[0].body == LARGE.encode()


async def test_a_stop_uses_what_is_left_of_its_grace_to_record_results(world):
    task_id = await world.enqueue()
    await world.one.step("dispatch")
    await world.answer_all()
    stopping = asyncio.create_task(world.one.engine.dispatcher.stop(grace_seconds=60, recording_seconds=0))
    assert not (await asyncio.wait([stopping], timeout=0.1))[0]
    await world.one.step("record")
    await stopping
    assert await world.outcomes(task_id) == ["success"]
