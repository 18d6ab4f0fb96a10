"""What is swept from SQL, and what is not."""

from datetime import timedelta

import pytest

from tests.engine.world import TICK_MS
from workly.domain.errors import StatementTimeout
from workly.engine.maintenance import retention
from workly.operations import groups, queues, tasks
from workly.store import old, removal


async def test_retention_spares_what_is_live_or_recent_and_goes_on_past_one_batch(world, monkeypatch):
    monkeypatch.setattr(retention, "_BATCH", 2)
    await world.restart_with(retention=timedelta(seconds=3), failed_retention=timedelta(minutes=1))
    for _ in range(5):
        await world.enqueue()
    await world.work(200)
    failed = await world.enqueue()
    await world.work(404)
    flying, waiting = await world.enqueue(), await world.enqueue(delay_seconds=600)
    await world.one.step("dispatch")
    await world.api.call(tasks.cancel_task, flying)
    await world.wait(2 * TICK_MS)
    recent = await world.enqueue()
    await world.api.call(tasks.cancel_task, recent)

    await world.one.do("lead", "apply_retention")
    kept = [failed, flying, waiting, recent]
    assert await world.task_ids() == kept
    assert await world.column("SELECT id FROM history WHERE attempt_id IS NOT NULL") == [failed]


async def test_a_task_expires_though_it_is_paused_and_behind_another(world):
    await world.put_queue(lanes={"ordered": True})
    await world.api.call(queues.pause_queue, "q")
    first, expiring = await world.enqueue(), await world.enqueue(expires_in_seconds=1)
    last = await world.enqueue()
    await world.wait(TICK_MS)
    await world.one.do("lead", "expire")
    assert (await world.task(expiring)).last_error == "expired"
    await world.api.call(queues.resume_queue, "q")
    await world.work()
    assert world.sent == [first, last]


async def swept(world):
    """Apply retention, and return the tasks that are left."""
    await world.one.do("lead", "apply_retention")
    return set(await world.task_ids())


async def ended(world, queue, status=200, **fields):
    task_id = await world.enqueue(queue, **fields)
    await (world.work(status) if status else world.api.call(tasks.cancel_task, task_id))
    return task_id


@pytest.mark.parametrize("server_seconds", [0, 2, 600])
async def test_a_queue_replaces_each_of_the_server_s_periods_by_itself(world, server_seconds):
    period = timedelta(seconds=server_seconds)
    await world.restart_with(retention=period, failed_retention=period)
    await world.put_queue("brief", retention={"succeeded_seconds": 2})
    await world.put_queue("careful", retention={"failed_seconds": 0, "succeeded_seconds": 600})
    await ended(world, "brief")
    await ended(world, "brief", None)
    by_the_server = {await ended(world, "brief", 404), await ended(world, "plain")}
    kept = {await ended(world, "careful", status) for status in (200, 404, None)}
    await world.wait(3000)
    kept.add(await ended(world, "brief", None))
    assert await swept(world) == (kept if server_seconds == 2 else kept | by_the_server)


async def test_a_queue_whose_settings_are_damaged_keeps_its_tasks(world):
    await world.restart_with(retention=timedelta(seconds=1))
    task_id = await ended(world, "q")
    await world.db.fetch("UPDATE queues SET settings = 'no JSON'")
    await world.wait(2000)
    assert await swept(world) == {task_id}


async def test_a_group_spares_its_tasks_until_its_callback_has_ended(world):
    await world.put_queue(retention={"succeeded_seconds": 1})
    group_id = await world.open_group()
    first = await ended(world, "q", group_id=group_id)
    last = await world.enqueue(group_id=group_id, delay_seconds=600)
    await world.wait(2000)
    assert await swept(world) == {first, last}, "while it is open"
    await world.api.call(groups.close_group, group_id)
    assert await swept(world) == {first, last}, "while it is running"

    await world.api.call(tasks.cancel_task, last)
    await world.wait(2000)
    (callback,) = await world.column("SELECT callback_task_id FROM task_groups")
    assert await swept(world) == {first, last, callback}, "while its callback waits"
    await world.work()
    assert await swept(world) == {callback}


async def test_a_group_stays_as_long_as_any_of_its_tasks(world, monkeypatch):
    monkeypatch.setattr(retention, "_BATCH", 2)
    await world.restart_with(retention=timedelta(seconds=1), failed_retention=timedelta(0))
    kept = []
    for status in (404, 404, 404, 200):
        group_id = await world.open_group()
        await ended(world, "q", status, group_id=group_id)
        await world.api.call(groups.close_group, group_id)
        await world.work()
        kept += [group_id] * (status == 404)
    await world.wait(2000)
    await swept(world)
    assert await world.column("SELECT id FROM task_groups ORDER BY id") == kept


async def test_spared_tasks_block_none_behind_them_in_any_queue(world, monkeypatch):
    monkeypatch.setattr(retention, "_BATCH", 2)
    group_id, spared = await world.open_group(), set()
    for queue in "abc":
        await world.put_queue(queue, retention={"succeeded_seconds": 1})
        for _ in range(2):  # The clock stands still, so each five end at the same time.
            spared |= {await ended(world, queue, None, group_id=group_id) for _ in range(5)}
            await ended(world, queue, None)
            await world.wait(TICK_MS)
    await world.wait(2000)
    assert await swept(world) == spared


@pytest.mark.parametrize("step", ["apply_retention", "purge_deleted_queues"])
async def test_tasks_that_are_too_large_to_erase_together_go_a_few_at_a_time(
    world, monkeypatch, step, warnings
):
    def slow_for_many(erase):
        async def slow(sql, ids, *more):
            if len(ids) > 2:
                raise StatementTimeout("A statement took too long.")
            return await erase(sql, ids, *more)

        return slow

    monkeypatch.setattr(old, "erase", slow_for_many(old.erase))
    monkeypatch.setattr(removal, "erase_tasks", slow_for_many(removal.erase_tasks))
    await world.restart_with(retention=timedelta(seconds=3))
    kept = []
    for number in range(10):  # Each sweep first has a quick page for each of these.
        await world.put_queue(f"kept-{number}", retention={"succeeded_seconds": 1000 + number})
        kept.append(await world.enqueue(f"kept-{number}"))
    for _ in range(7):
        await world.enqueue()
    await world.work(200)
    await world.wait(3 * TICK_MS)
    if step == "purge_deleted_queues":
        await world.db.fetch("UPDATE queues SET deleted_at = 1 WHERE name = 'q'")

    await world.one.do("lead", *12 * [step])

    assert await world.task_ids() == kept
