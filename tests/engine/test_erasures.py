"""Erasures that wait for a task to end."""

import pytest

from workly.domain.errors import Conflict
from workly.engine.maintenance.erasures import Erasures
from workly.operations import erasure, tasks
from workly.store import erasures
from workly.wire.tasks import BulkErase


async def test_those_that_still_wait_do_not_keep_it_from_the_others(world):
    waiting = [await world.enqueue(delay_seconds=600) for _ in range(5)]
    ended = await world.enqueue()
    await world.work()
    await erasures.add(world.db, waiting, "scrub")
    await erasures.add(world.db, [ended, "task_that_is_gone"], "erase")
    await erasures.add(world.db, [ended], "scrub")
    service = Erasures(world.db, world.one.engine.transactions, page_size=2)

    for _ in range(4):
        await world.one.begin("finish_erasures", service.finish_erasures)

    assert await world.column("SELECT task_id FROM erasures ORDER BY task_id") == waiting
    assert await world.column("SELECT id FROM history") == []


async def test_it_writes_nothing_until_a_task_has_ended_which_then_cannot_be_replayed(world):
    task_id = await world.enqueue()
    await world.everyone("send_offers", "dispatch")
    await world.api.call(erasure.erase_matching, BulkErase(queue="q"))
    await world.one.step("lead")
    world.round_trips.clear()

    await world.one.step("finish_erasures")
    assert world.round_trips == ["page"]

    await world.work()
    with pytest.raises(Conflict, match="being erased"):
        await world.api.call(tasks.retry_task, task_id)
    await world.one.step("finish_erasures")
    assert await world.column("SELECT id FROM history UNION ALL SELECT task_id FROM erasures") == []
