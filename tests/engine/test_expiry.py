"""Many tasks that expire together."""

import pytest

from tests.engine.run import BROKER
from tests.engine.world import TICK_MS
from workly.domain.timings import POLL_SECONDS
from workly.engine.maintenance import expiry

BATCH, PAGE, MANY = 2, 3, 10


@pytest.fixture(autouse=True)
def small_batches(monkeypatch):
    monkeypatch.setattr(expiry, "_BATCH", BATCH)
    monkeypatch.setattr(expiry, "_PAGE", PAGE)


async def expire_many(world, **fields):
    await world.put_queue(max_concurrency=1)
    task_ids = [await world.enqueue(expires_in_seconds=1, **fields) for _ in range(MANY)]
    await world.wait(TICK_MS)
    await world.one.step("lead")
    return task_ids


async def sweep(world):
    while not (await world.one.step("expire")).result:
        pass


async def errors_of(world, task_ids):
    return {(await world.task(task_id)).last_error for task_id in task_ids}


@pytest.mark.parametrize(
    "fields", [{}, {"delay_seconds": 1}, {"lane": "a b", "priority": 5}], ids=["due", "delayed", "in a lane"]
)
async def test_a_fresh_task_goes_before_those_that_have_yet_to_be_failed(world, fields):
    expired = await expire_many(world, **fields)
    fresh = await world.enqueue(**fields | {"delay_seconds": 0})
    await world.one.do("expire", "dispatch")
    assert world.sent == [fresh]

    await world.drain()
    assert (world.sent, await errors_of(world, expired)) == ([fresh], {"expired"})


@pytest.mark.parametrize("beside", [[], ["second", "third"]], ids=["one mass", "three"])
async def test_another_queues_task_does_not_wait_for_them(world, beside):
    await expire_many(world)
    for queue in beside:
        for _ in range(MANY):
            await world.enqueue(queue, expires_in_seconds=1)
        await world.wait(TICK_MS)
    other = await world.enqueue("other", expires_in_seconds=1)
    await world.wait(TICK_MS)
    await world.one.do("lead", "expire")
    assert await errors_of(world, [other]) == {"expired"}


async def test_each_task_is_demoted_once(world):
    await expire_many(world)
    await sweep(world)
    assert world.round_trips.count("demote") == -(-MANY // PAGE)


async def test_tasks_are_failed_while_the_broker_is_down(world):
    expired = await expire_many(world)
    world.down.add(BROKER)
    await sweep(world)
    assert await errors_of(world, expired) == {"expired"}
    assert world.round_trips.count("demote") < MANY // PAGE


@pytest.mark.parametrize(("count", "wakes_early"), [(BATCH - 1, False), (BATCH, True)])
async def test_the_sweep_wakes_when_a_whole_batch_has_expired(world, count, wakes_early):
    tasks = [await world.task(await world.enqueue(expires_in_seconds=1)) for _ in range(count)]
    await world.one.step("lead")
    world.clock.now_ms = tasks[-1].expires_at - round(POLL_SECONDS * 500)
    rest = (await world.one.step("expire")).result
    until_expired = (tasks[-1].expires_at + 1 - world.clock.now_ms) / 1000
    assert rest == (until_expired if wakes_early else POLL_SECONDS)
