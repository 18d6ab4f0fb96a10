"""However a task ends, its group, its callback and its ordered lane hear of it in the same way."""

import pytest

from tests.engine.world import TICK_MS
from workly.domain.retry import MAX_LOST_IN_A_ROW
from workly.operations import bulk, groups, queues, tasks
from workly.wire.tasks import BulkCancel


async def answer(world, status):
    await world.one.step("dispatch")
    await world.answer_all(status)
    await world.one.step("record")


async def succeed(world, task):
    await answer(world, 200)


async def fail(world, task):
    await answer(world, 400)


async def cancel(world, task):
    await world.api.call(tasks.cancel_task, task.id)


async def cancel_in_bulk(world, task):
    await world.api.call(bulk.cancel_matching, "q", BulkCancel(group_id=task.group_id))


async def cancel_in_flight(world, task):
    await world.one.step("dispatch")
    await cancel(world, task)
    await world.answer_all(500)


async def expire(world, task):
    await world.wait(task.expires_at - world.clock.now_ms + TICK_MS)
    await world.one.do("lead", "expire")


async def lose(world, task):
    while (await world.task(task.id)).lost_streak < MAX_LOST_IN_A_ROW:
        await world.one.do("rebuild", "dispatch")
        if world.receiver.waiting:
            await world.crash(world.one)
        await world.wait(TICK_MS)
        await world.everyone("record")


async def enqueue_with_every_reaction(world):
    await world.put_queue(lanes={"ordered": True})
    group_id, callback = await world.open_group(), {"url": world.receiver.url}
    task_id = await world.enqueue(lane="a", group_id=group_id, on_complete=callback, expires_in_seconds=120)
    await world.api.call(groups.close_group, group_id)
    return await world.task(task_id), await world.enqueue(lane="a")


def reports(world):
    return [delivery.json() for delivery in world.receiver.deliveries if delivery.body]


@pytest.mark.parametrize(
    ("end", "state"),
    [
        (succeed, "succeeded"),
        (fail, "failed"),
        (cancel, "cancelled"),
        (cancel_in_bulk, "cancelled"),
        (cancel_in_flight, "cancelled"),
        (expire, "failed"),
        (lose, "failed"),
    ],
)
async def test_every_ending_has_the_same_reactions(world, end, state):
    task, next_in_lane = await enqueue_with_every_reaction(world)
    await end(world, task)
    await world.drain()

    of_group, of_task = sorted(reports(world), key=lambda report: "task_id" in report)
    assert (of_task["task_id"], of_task["state"]) == (task.id, state)
    assert (of_group["group_id"], of_group["total"], of_group[state]) == (task.group_id, 1, 1)
    assert await world.outcomes(next_in_lane) == ["success"]


async def test_a_purge_ends_the_group_and_sends_nothing_of_the_deleted_queue(world):
    task, _ = await enqueue_with_every_reaction(world)
    await world.api.call(queues.delete_queue, "q")
    await world.drain()
    (report,) = reports(world)
    assert (report["group_id"], report["total"], len(world.sent)) == (task.group_id, 0, 1)


async def test_the_queue_of_callbacks_is_made_wide_and_one_that_exists_is_left_alone(world):
    async def concurrency_after_a_callback():
        await world.enqueue(on_complete={"url": world.receiver.url})
        await world.work()
        return (await world.api.call(queues.get_queue, "_callbacks")).max_concurrency

    assert await concurrency_after_a_callback() == 100
    await world.put_queue("_callbacks", max_concurrency=3)
    assert await concurrency_after_a_callback() == 3
