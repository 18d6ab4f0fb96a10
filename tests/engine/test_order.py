"""Ordered lanes. tests/engine/test_locks.py has what happens when their transactions overlap."""

import pytest

from tests.engine.world import OFFERING
from workly.operations import tasks


@pytest.fixture
async def line(world):
    await world.put_queue(max_concurrency=10, lanes={"ordered": True})
    return [await world.enqueue() for _ in range(3)]


async def test_only_the_head_is_in_redis_and_its_end_releases_the_next_in_the_same_commit(world, line):
    (ready,) = await world.redis.keys("*:ready:*")
    assert await world.redis.zrange(ready, 0, -1) == line[:1]
    await world.one.step("dispatch")
    await world.receiver.waiting[0].answer(404)
    await world.one.step("record", until="after save_columns")
    await world.crash(world.one)
    await world.drain()
    assert world.sent == line


async def test_a_head_that_is_cancelled_in_flight_holds_the_lane_until_its_attempt_ends(world, line):
    await world.one.step("dispatch")
    await world.api.call(tasks.cancel_task, line[0])
    await world.everyone(*OFFERING, "dispatch")
    assert world.sent == line[:1]
    await world.work(500)
    assert world.sent == [line[0], *[line[1]] * 5, *[line[2]] * 5]


async def test_a_replay_joins_the_tail_and_a_retry_keeps_its_place(world, line):
    await world.api.call(tasks.cancel_task, line[0])
    for task_id in line[:2]:
        await world.api.call(tasks.retry_task, task_id)
    await world.work()
    assert world.sent == [*line[1:], line[0]]
