"""Queues: their settings, pausing them and deleting them."""

from typing import Any

from workly.domain.errors import Conflict, Invalid
from workly.domain.gates import WHOLE_QUEUE, is_watched
from workly.domain.queues import CALLBACKS, Queue, QueueSettings, check_name
from workly.operations import figures
from workly.operations.alerts import note_auto_pause
from workly.operations.common import Made, find_queue
from workly.operations.engine.change import Change, apply
from workly.operations.engine.context import Context
from workly.store import lanes, queues, removal, tasks
from workly.wire import queues as wire
from workly.wire.decoding import merge_patch

_PURGED_AT_ONCE = 1000
_BATCHES_BEFORE_THE_REPLY = 3


async def list_queues(context: Context) -> wire.Queues:
    """List every queue by name, with its counts."""
    return wire.Queues(queues=await show_with_stats(context, await queues.every(context.db.slow, "queue")))


async def get_queue(context: Context, queue: str) -> wire.Queue:
    """Get a queue, with its counts."""
    return (await show_with_stats(context, [await find_queue(context.db, queue)]))[0]


async def put_queue(context: Context, queue: str, body: QueueSettings) -> Made[wire.Queue]:
    """Create a queue, or replace its settings. A setting that is left out goes back to its default."""
    check_name("queue", queue, allow_callbacks=True)
    _check_settings(queue, body)

    async def put(change: Change) -> Made[wire.Queue]:
        while not (found := await queues.named(change.sql, "queue", queue, lock=True)):
            if made := await queues.create(change.sql, "queue", queue, body, change.now):
                change.queues[made.id] = made
                return Made(wire.show_queue(made, None), created=True)
        return Made(await _configure(change, found, body), created=False)

    return await apply(context, put)


async def patch_queue(context: Context, queue: str, body: dict[str, Any]) -> wire.Queue:
    """Change some settings of a queue with a JSON merge patch, in which null resets one."""

    async def patch(change: Change) -> wire.Queue:
        found = await find_queue(change.sql, queue, lock=True)
        settings = merge_patch(found.settings, body)
        _check_settings(queue, settings)
        return await _configure(change, found, settings)

    return await apply(context, patch)


async def pause_queue(context: Context, queue: str) -> wire.Queue:
    """Start no more attempts. Those in flight end, and enqueuing still works."""

    async def pause(change: Change) -> wire.Queue:
        found = await find_queue(change.sql, queue, lock=True)
        return await _show(change, await change.revise_queue(found, found.settings, paused=True))

    return await apply(context, pause)


async def resume_queue(context: Context, queue: str) -> wire.Queue:
    """End a pause, or an auto-pause."""

    async def resume(change: Change) -> wire.Queue:
        found = await find_queue(change.sql, queue, lock=True)
        if found.settings.auto_pause:
            await _reopen(change, found, [(found.id, WHOLE_QUEUE)])
        return await _show(change, await change.revise_queue(found, found.settings, paused=False))

    return await apply(context, resume)


async def delete_queue(context: Context, queue: str) -> None:
    """Delete a queue and all its tasks."""

    async def delete(change: Change) -> int:
        return await mark_deleted(change, await find_queue(change.sql, queue, lock=True))

    await begin_purge(context, await apply(context, delete))


async def delete_idle_queue(context: Context, queue: str) -> None:
    """Delete a queue and the history of its tasks, for good. It is refused while the queue has unfinished
    tasks, and for Workly's own queues, whose names begin with an underscore."""

    async def delete(change: Change) -> int:
        found = await find_queue(change.sql, queue, lock=True)
        if queue.startswith("_"):
            raise Conflict("This queue is Workly's own.")
        if await tasks.with_pending(change.sql, [found.id]):
            raise Conflict("This queue has unfinished tasks. Let them end, or cancel them first.")
        return await mark_deleted(change, found)

    await begin_purge(context, await apply(context, delete))


async def mark_deleted(change: Change, locked: Queue) -> int:
    """From this commit on, the queue and its tasks are out of sight and out of reach."""
    await queues.mark_deleted(change.sql, locked.id, change.now)
    change.mirror(locked.id)
    return locked.id


async def begin_purge(context: Context, queue_id: int) -> None:
    """A small queue is gone before the reply. Housekeeping sees to the rest of a large one."""
    context.catalog.forget(queue_id)
    for _ in range(_BATCHES_BEFORE_THE_REPLY):
        if not await purge_some(context, queue_id):
            break


async def purge_some(context: Context, queue_id: int) -> bool:
    """Erase a batch of a deleted queue's tasks, and return whether there may be more."""

    async def purge(change: Change) -> bool:
        task_ids = await removal.some_task_ids(change.sql, queue_id, _PURGED_AT_ONCE)
        locked = await change.lock_tasks(task_ids)
        for task in locked:
            change.count_in_group(task.group_id, task.state, None)
        await removal.erase_tasks(change.sql, [task.id for task in locked], change.now)
        if not task_ids:
            await removal.remove_empty_queue(change.sql, queue_id)
            change.mirror(queue_id)  # An offer that was under way at the deletion may have brought it back.
        return bool(task_ids)

    return await apply(context, purge)


async def show_with_stats(context: Context, found: list[Queue]) -> list[wire.Queue]:
    stats = await figures.queue_stats(context, found)
    gates = await lanes.auto_pauses(context.db, [queue.id for queue in found if queue.settings.auto_pause])
    return [wire.show_queue(queue, gates.get(queue.id), stats[queue.id]) for queue in found]


async def _show(change: Change, queue: Queue) -> wire.Queue:
    return wire.show_queue(queue, (await lanes.auto_pauses(change.sql, [queue.id])).get(queue.id))


def _check_settings(name: str, settings: QueueSettings) -> None:
    if name == CALLBACKS and settings.auto_pause:
        raise Invalid(f"auto_pause: not allowed on {CALLBACKS}, which serves many endpoints")


async def _configure(change: Change, old: Queue, settings: QueueSettings) -> wire.Queue:
    queue = await change.revise_queue(old, settings, paused=old.paused)
    if queue.lanes.ordered != old.lanes.ordered and await tasks.with_pending(change.sql, [old.id]):
        raise Conflict("lanes.ordered cannot change while the queue has unfinished tasks.")
    if old.auto_pause:  # A gate that nothing watches any more would never open again.
        failing = await lanes.failing_gates(change.sql, old.id)
        await _reopen(change, old, [place for place in failing if not is_watched(queue, place[1])])
    return await _show(change, queue)


async def _reopen(change: Change, queue: Queue, places: list[lanes.Place]) -> None:
    await change.lock_lanes((), also=places)
    gates = (await lanes.gates_at(change.sql, places)).values()
    for gate in gates:
        was_auto_paused = gate.auto_paused_since is not None
        gate.reopen()
        await note_auto_pause(change, queue, gate, was_auto_paused)
    await change.save_gates(gates)
