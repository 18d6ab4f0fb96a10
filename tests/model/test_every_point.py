"""One fault at each point of a task's way in turn, under the eyes of the ledger."""

import itertools
import json

import pytest

from tests.engine.world import settings
from tests.model.ledger import Intent, Ledger
from workly.operations import enqueue, queues
from workly.wire.tasks import NewTasks

# The first of two tasks in an ordered lane fails, succeeds, calls back and releases the second.
WAY = ("send_offers", "clear_outbox", "dispatch", 500, "record", "dispatch", 200, "record", "send_offers")


async def go_as_far_as(world, point):
    """Return the run that stands at that point of the way, or None if the way is shorter."""
    bodies = tuple(json.dumps([point, number]).encode() for number in range(2))
    new = [world.new_task(body=body.decode(), on_complete={"url": world.receiver.url}) for body in bodies]
    arguments = enqueue.enqueue_batch, "q", NewTasks(tasks=new)
    run = await world.one.ask(*arguments, until=point, intent=Intent(bodies=bodies))
    for step in WAY:
        if not run.is_over:
            break
        if isinstance(step, int):
            await world.receiver.waiting[0].answer(step)
        else:
            point -= len(run.points)
            run = await world.one.step(step, until=point)
    return None if run.is_over else run


@pytest.mark.parametrize(
    ("dialect", "fault"), [("sqlite", "crash"), ("postgres", "crash"), ("postgres", "failed call")]
)
async def test_a_fault_at_any_point_loses_and_doubles_nothing(world, fault):
    ledger = Ledger(world)
    ledger.is_calm, world.watcher = False, ledger.watch
    await world.one.ask(queues.put_queue, "q", settings(lanes={"ordered": True}), intent=Intent())
    for point in itertools.count(1):
        if not (run := await go_as_far_as(world, point)):
            break
        await (world.crash(world.one) if fault == "crash" else run.fail())
        await world.drain()
        ledger.check_history()
        assert {task.state for task in ledger.tasks.values()} <= {"succeeded"}
        await world.everyone("dispatch")
    assert point > 20 and ledger.seen["lost"]
