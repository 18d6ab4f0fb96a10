"""Which results share a statement, and what follows the recording of large tasks."""

import pytest

from workly.engine import recycling, results
from workly.operations import tasks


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
