"""Which results share a statement, and what follows the recording of large tasks."""

import pytest

from workly.engine import recycling, results
from workly.operations import groups, tasks


@pytest.mark.parametrize(("worth_a_second", "statements"), [(2, 2), (100, 1)])
async def test_first_successes_are_saved_apart_only_if_there_are_many(
    world, monkeypatch, worth_a_second, statements
):
    monkeypatch.setattr(results, "_WORTH_A_SECOND_STATEMENT", worth_a_second)
    await world.put_queue(max_concurrency=4)
    ids = [await world.enqueue() for _ in range(4)]
    await world.one.step("dispatch")
    await world.receiver.waiting[0].arrived.wait()
    await world.receiver.waiting[0].answer(500)
    await world.answer_all()
    world.round_trips.clear()
    await world.one.step("record_plain")
    assert world.round_trips.count("save_columns") == statements
    assert [await world.outcomes(id) for id in ids] == [["http_error"], *[["success"]] * 3]
    meter = world.one.engine.meter
    assert sorted(
        count for series, count in meter.counters.items() if series[-1] in ("success", "succeeded")
    ) == [3, 3]


async def test_a_success_whose_task_was_cancelled_meanwhile_is_kept_with_it(world):
    ids = [await world.enqueue() for _ in range(2)]
    await world.one.step("dispatch")
    await world.api.call(tasks.cancel_task, ids[0])
    await world.answer_all()
    await world.one.step("record")
    assert [(await world.task(id)).state for id in ids] == ["cancelled", "succeeded"]
    assert [await world.outcomes(id) for id in ids] == [["success"]] * 2


async def answered_in_a_closed_group(world, count):
    """Return the ids of the group and of its tasks, whose successes have yet to be recorded."""
    await world.put_queue(max_concurrency=count)
    group_id = await world.open_group()
    ids = [await world.enqueue(group_id=group_id) for _ in range(count)]
    await world.api.call(groups.close_group, group_id)
    await world.one.step("dispatch")
    await world.answer_all()
    return group_id, ids


async def counts_of(world, group_id):
    group = await world.api.call(groups.get_group, group_id)
    return group.status, group.succeeded, group.cancelled


async def test_the_first_successes_of_a_group_are_counted_without_being_read(world):
    group_id, _ = await answered_in_a_closed_group(world, 3)
    world.round_trips.clear()
    await world.one.step("record_with_reactions")
    assert "_lock" not in world.round_trips
    assert await counts_of(world, group_id) == ("succeeded", 3, 0)


async def test_a_group_does_not_count_the_success_of_a_task_that_was_cancelled_meanwhile(world):
    group_id, ids = await answered_in_a_closed_group(world, 3)
    await world.api.call(tasks.cancel_task, ids[0])
    world.round_trips.clear()
    await world.one.step("record_with_reactions")
    assert "_lock" in world.round_trips
    assert await counts_of(world, group_id) == ("failed", 2, 1)
    assert [await world.outcomes(id) for id in ids] == [["success"]] * 3


@pytest.mark.parametrize("point", ["before transaction", "after transaction"])
async def test_successes_that_meet_an_outage_are_counted_once_and_call_back_once(world, point):
    group_id, ids = await answered_in_a_closed_group(world, 3)
    await (await world.one.step("record_with_reactions", until=point)).fail()
    await world.drain()
    assert await counts_of(world, group_id) == ("succeeded", 3, 0)
    assert [await world.outcomes(id) for id in ids] == [["success"]] * 3
    assert len(world.sent) == len(ids) + 1


@pytest.mark.parametrize(("payload_bytes", "vacuums"), [(100, 0), (1000, 1)])
async def test_large_tasks_bring_a_vacuum_and_small_ones_none(world, monkeypatch, payload_bytes, vacuums):
    async def note_vacuum(db):
        calls.append(db)

    calls = []
    monkeypatch.setattr(recycling, "TASKS_FOR_A_VACUUM", 3)
    monkeypatch.setattr(recycling.shrinking, "free_pages", note_vacuum)
    for _ in range(4):
        await world.enqueue(payload="x" * payload_bytes)
        await world.work()
        await world.one.step("recycle_pages")
    assert len(calls) == vacuums
