"""Redis hears of every commit, whoever dies on the way and however many tell it the same."""

from tests.engine.run import BROKER
from tests.engine.world import OFFERING, TICK_MS
from tests.store.conftest import on_postgres
from workly.operations import enqueue, lanes, tasks
from workly.wire.tasks import NewTasks


async def left_behind(world):
    """Wait until a dispatcher takes the outbox rows that are there now for left behind."""
    await world.wait(2 * TICK_MS)


async def test_a_task_accepted_while_redis_is_down_is_delivered_with_no_rebuild(world):
    world.down = {BROKER}
    task_id = await world.enqueue()
    world.down = set()
    await left_behind(world)
    await world.one.step("replay_outbox")
    await world.work()
    assert world.sent == [task_id]
    assert await world.column("SELECT id FROM outbox") == []


async def test_a_note_that_is_replayed_late_says_what_is_true_now(world):
    await world.enqueue(debounce_key="k", offer=False)
    cancelled = await world.enqueue(offer=False)
    postponed = await world.enqueue(debounce_key="k", delay_seconds=60, offer=False)
    await world.api.call(tasks.cancel_task, cancelled)
    await left_behind(world)
    await world.one.step("replay_outbox")
    queue_id = (await world.task(postponed)).queue_id
    assert await world.keys() == {"turns", f"{queue_id}:delayed"}


@on_postgres
async def test_a_cancel_that_reaches_redis_after_the_retry_does_not_take_the_task_away(world):
    task_id = await world.enqueue()
    await world.api.call(tasks.cancel_task, task_id)
    late = await world.api.step("sync_changes", until="before withdraw")
    await world.one.call(tasks.retry_task, task_id)
    await world.one.do(*OFFERING)
    await late.go()
    await world.work()
    assert world.sent == [task_id]


@on_postgres
async def test_a_process_that_dies_after_a_withdrawal_strands_nothing_though_its_note_is_gone(world):
    task_id = await world.enqueue()
    await world.api.call(tasks.cancel_task, task_id)
    late = await world.api.step("sync_changes", until="before withdraw")
    await world.one.call(tasks.retry_task, task_id)
    await world.one.do(*OFFERING)
    await left_behind(world)
    await world.one.step("replay_outbox")
    assert await world.column("SELECT id FROM outbox") == []

    await late.go(until="after withdraw")
    await world.crash(world.api)
    await world.drain()
    assert world.sent == [task_id]


@on_postgres
async def test_two_dispatchers_replay_one_note_and_the_slower_fails_at_any_point(world):
    for point in range(1, 30):
        task_id = await world.enqueue(offer=False)
        await world.crash(world.api)
        await left_behind(world)
        slower = await world.other.step("replay_outbox", until="after left_behind")
        await world.one.step("replay_outbox")
        if (await slower.go(until=point)).is_over:
            break
        await slower.fail()
        await world.drain()
        assert world.sent.count(task_id) == 1
    assert slower.is_over and point > 4


async def stale_pause(world):
    """A process has read that a lane is paused. Before it tells Redis, others resume it and clear up."""
    task_id = await world.enqueue(lane="a")
    await world.api.call(lanes.pause_lane, "q", "a")
    late = await world.api.step("sync_changes", until="before set_gates")
    await world.one.call(lanes.resume_lane, "q", "a")
    await left_behind(world)
    await world.one.do("replay_outbox", "lead", "fold_counts", "forget_gates", *OFFERING)
    return task_id, late


@on_postgres
async def test_a_stale_gate_is_mended_by_its_writer(world):
    task_id, late = await stale_pause(world)
    await late.go()
    await world.work()
    assert world.sent == [task_id]


@on_postgres
async def test_a_stale_gate_is_mended_though_its_writer_dies(world):
    task_id, late = await stale_pause(world)
    await late.go(until="after set_gates")
    await world.crash(world.api)
    await world.drain()
    assert world.sent == [task_id]


@on_postgres
async def test_tasks_that_a_full_redis_refuses_stay_in_the_outbox_until_there_is_room(world):
    later = NewTasks(tasks=[world.new_task(delay_seconds=60)] * 100)
    for _ in range(10):
        await world.api.call(enqueue.enqueue_batch, "q", later)
    await world.api.do(*OFFERING)
    await world.redis.config_set("maxmemory", 1)
    try:
        task_id = await world.enqueue(delay_seconds=1)
        await left_behind(world)
        assert await world.column("SELECT task_ids FROM outbox") == [task_id]
    finally:
        await world.redis.config_set("maxmemory", 0)
    await world.one.step("replay_outbox")
    await world.work()
    assert world.sent == [task_id]
