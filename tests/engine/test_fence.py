"""Start sends nothing that has changed since its claim, and goes by Redis's clock."""

import pytest

from tests.engine.world import OFFERING, TICK_MS
from tests.store.conftest import on_postgres
from workly.domain.clock import HOUR
from workly.operations import lanes, queues, tasks

CHANGES = {
    "cancel": lambda world, task_id: world.api.call(tasks.cancel_task, task_id),
    "pause": lambda world, _: world.api.call(queues.pause_queue, "q"),
    "lane pause": lambda world, _: world.api.call(lanes.pause_lane, "q", "a"),
    "settings": lambda world, _: world.put_queue(max_concurrency=1),
    "deletion": lambda world, _: world.api.call(queues.delete_queue, "q"),
    "debounce": lambda world, _: world.enqueue(lane="a", debounce_key="k", delay_seconds=9, offer=False),
}


@pytest.mark.parametrize("change", CHANGES)
async def test_a_change_between_claim_and_start_stops_the_attempt(world, change):
    task_id = await world.enqueue(lane="a", debounce_key="k")
    claimed = await world.one.step("dispatch", until="after claim")
    await CHANGES[change](world, task_id)
    await claimed.go()
    assert world.sent == []
    assert await world.column("SELECT id FROM live_tasks WHERE attempt_count > 0") == []


async def test_a_refusal_brings_redis_up_to_date_and_gives_the_rate_token_back(world):
    task_id = await world.enqueue()
    await world.put_queue(rate_per_second=0.001)
    await world.api.do(*OFFERING)
    await world.put_queue(rate_per_second=0.001, max_concurrency=1)
    await world.one.step("dispatch")
    assert world.sent == []
    await world.one.step("dispatch")
    assert world.sent == [task_id]


async def test_an_entry_that_comes_too_early_waits_for_its_tasks_time(world):
    task_id = await world.enqueue(debounce_key="k")
    await world.enqueue(debounce_key="k", delay_seconds=3)
    await world.work()
    assert world.sent == []
    await world.wait(2 * TICK_MS)
    await world.work()
    assert world.sent == [task_id]


@on_postgres
async def test_a_process_that_remembers_a_deleted_queue_enqueues_into_its_successor(world):
    old = await world.task(await world.enqueue())
    await world.one.call(queues.delete_queue, "q")
    new = await world.task(await world.enqueue())
    assert new.queue_id > old.queue_id
    await world.drain()
    assert world.sent == [new.id]


@pytest.mark.parametrize("skew_ms", [-HOUR, HOUR])
async def test_a_process_with_a_wrong_clock_stamps_tasks_by_redis(world, skew_ms):
    world.clock.skew_ms = skew_ms
    await world.everyone("keep_epoch")
    now, later = await world.enqueue(), await world.enqueue(delay_seconds=60)
    await world.work()
    assert world.sent == [now]
    assert (await world.task(later)).run_at - world.clock.now_ms == pytest.approx(60_000, abs=1000)


async def test_start_goes_by_the_time_of_the_claim_though_the_own_clock_has_just_jumped(world):
    task_id = await world.enqueue(expires_in_seconds=60)
    world.clock.skew_ms = HOUR
    await world.one.step("dispatch")
    assert world.sent == [task_id]
