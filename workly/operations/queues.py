"""Queues: their settings, pausing them and deleting them."""

from collections.abc import Callable
from functools import partial
from typing import Any

from workly.domain.errors import Conflict, Invalid
from workly.domain.gates import WHOLE_QUEUE, is_watched
from workly.domain.queues import OWN_QUEUES, WORKFLOWS, Queue, QueueSettings, check_name, default_settings
from workly.engine.reactions.auto_pause import reopen
from workly.engine.transaction import Transaction
from workly.operations import audit, figures
from workly.operations.common import MaybeCreated, Operation
from workly.operations.context import Context
from workly.store import lanes, queues, tasks
from workly.wire import queues as wire
from workly.wire.decoding import merge_patch
from workly.wire.values import OptionalPaging

_BATCHES_BEFORE_THE_REPLY = 3


async def list_queues(context: Context, query: OptionalPaging) -> wire.Queues:
    """List the queues by name, with their counts."""
    shown, cursor = await context.scope.list_by_name(
        context.db.slow, "queue", query, partial(show_with_stats, context)
    )
    return wire.Queues(queues=shown, next_cursor=cursor)


async def get_queue(context: Context, queue: str) -> wire.Queue:
    """Get a queue, with its counts."""
    return (await show_with_stats(context, [await context.scope.queue(context.db, queue)]))[0]


async def put_queue(context: Context, queue: str, body: QueueSettings) -> MaybeCreated[wire.Queue]:
    """Create a queue, or replace its settings. A setting that is left out goes back to its default."""
    _check_settings(queue, body)
    return await _create_or_configure(context, put_queue, queue, lambda _: body)


async def patch_queue(context: Context, queue: str, body: dict[str, Any]) -> wire.Queue:
    """Change some settings of a queue with a JSON merge patch, in which null resets one."""

    async def patch(transaction: Transaction) -> wire.Queue:
        found = await context.scope.lock_queue_for_change(transaction.sql, queue)
        return await _configure(context, transaction, patch_queue, found, _patched(queue, body, found))

    return await context.transactions.run(patch)


async def patch_or_create_queue(
    context: Context, queue: str, patch: dict[str, Any]
) -> MaybeCreated[wire.Queue]:
    return await _create_or_configure(context, patch_queue, queue, partial(_patched, queue, patch))


async def pause_queue(context: Context, queue: str) -> wire.Queue:
    """Start no more attempts. Those in flight end, and enqueuing still works."""

    async def pause(transaction: Transaction) -> wire.Queue:
        found = await context.scope.lock_queue_for_change(transaction.sql, queue)
        if not found.paused:
            await queues.set_paused_by(transaction.sql, found, context.caller.key_name)
        paused = await transaction.revise_queue(found, None, paused=True)
        await _record(context, transaction, pause_queue, found, paused)
        return await _show(transaction, paused)

    return await context.transactions.run(pause)


async def resume_queue(context: Context, queue: str) -> wire.Queue:
    """End a pause, or an auto-pause."""

    async def resume(transaction: Transaction) -> wire.Queue:
        found = await context.scope.lock_queue_for_change(transaction.sql, queue)
        await queues.set_paused_by(transaction.sql, found, None)
        resumed = await transaction.revise_queue(found, None, paused=False)
        if found.settings.auto_pause:
            await reopen(transaction, [(found.id, WHOLE_QUEUE)])
        await _record(context, transaction, resume_queue, found, resumed)
        return await _show(transaction, resumed)

    return await context.transactions.run(resume)


async def delete_queue(context: Context, queue: str) -> None:
    """Delete a queue and all its tasks."""

    async def delete(transaction: Transaction) -> int:
        found = await context.scope.lock_queue_for_change(transaction.sql, queue)
        if queue == WORKFLOWS:
            raise Conflict("This queue delivers the steps of workflows, and cannot be deleted.")
        await transaction.delete_queue(found)
        await _record(context, transaction, delete_queue, found, None)
        return found.id

    await begin_purge(context, await context.transactions.run(delete))


async def delete_idle_queue(context: Context, queue: str) -> None:
    """Delete a queue and the history of its tasks, for good. It is refused while the queue has unfinished
    tasks, and for Workly's own queues, whose names begin with an underscore."""

    async def delete(transaction: Transaction) -> int:
        found = await context.scope.lock_queue_for_change(transaction.sql, queue)
        if queue.startswith("_"):
            raise Conflict("This queue is Workly's own.")
        if await tasks.with_pending(transaction.sql, [found.id]):
            raise Conflict("This queue has unfinished tasks. Let them end, or cancel them first.")
        await transaction.delete_queue(found)
        await _record(context, transaction, delete_queue, found, None)
        return found.id

    await begin_purge(context, await context.transactions.run(delete))


async def begin_purge(context: Context, queue_id: int) -> None:
    """A small queue is gone before the reply. Maintenance sees to the rest of a large one."""
    context.queue_cache.forget(queue_id)
    for _ in range(_BATCHES_BEFORE_THE_REPLY):
        if not await context.purge.purge_some(queue_id):
            break


async def show_with_stats(context: Context, found: list[Queue]) -> list[wire.Queue]:
    stats = await figures.queue_stats(context, found)
    watched_ids = [queue.id for queue in found if queue.settings.auto_pause]
    gates = await lanes.auto_pauses(context.db, watched_ids) if watched_ids else {}
    return [wire.show_queue(queue, gates.get(queue.id), stats[queue.id]) for queue in found]


async def _show(transaction: Transaction, queue: Queue) -> wire.Queue:
    return wire.show_queue(queue, (await lanes.auto_pauses(transaction.sql, [queue.id])).get(queue.id))


async def _record(
    context: Context, transaction: Transaction, operation: Operation, old: Queue | None, new: Queue | None
) -> None:
    before, after = (wire.show_queue(queue, None) if queue else None for queue in (old, new))
    (name,) = {queue.name for queue in (old, new) if queue}
    await audit.record(context, transaction, operation, f"queue/{name}", before, after)


def _check_settings(name: str, settings: QueueSettings) -> None:
    if name in OWN_QUEUES and settings.auto_pause:
        raise Invalid(f"auto_pause: not allowed on {name}, which serves many endpoints")


async def _require_target(context: Context, transaction: Transaction, queue: Queue) -> None:
    if queue.settings.target:
        await context.scope.target(transaction.sql, queue.settings.target)


def _patched(name: str, patch: dict[str, Any], old: Queue | None) -> QueueSettings:
    if old:
        old.require_readable()
    settings = merge_patch(old.settings if old else default_settings(name), patch)
    _check_settings(name, settings)
    return settings


async def _create_or_configure(
    context: Context, operation: Operation, name: str, settings_from: Callable[[Queue | None], QueueSettings]
) -> MaybeCreated[wire.Queue]:
    """`settings_from` is given the queue while it is locked, or None if there is none yet."""
    check_name("queue", name, allow=OWN_QUEUES)

    async def save(transaction: Transaction) -> MaybeCreated[wire.Queue]:
        while not (
            found := await queues.lock_for_change(transaction.sql, "queue", context.scope.full_name(name))
        ):
            if made := await transaction.create_queue(
                context.scope.workspace_id, "queue", name, settings_from(None)
            ):
                await _require_target(context, transaction, made)
                await _record(context, transaction, operation, None, made)
                return MaybeCreated(wire.show_queue(made, None), created=True)
        shown = await _configure(context, transaction, operation, found, settings_from(found))
        return MaybeCreated(shown, created=False)

    return await context.transactions.run(save)


async def _configure(
    context: Context, transaction: Transaction, operation: Operation, old: Queue, settings: QueueSettings
) -> wire.Queue:
    queue = await transaction.revise_queue(old, settings, paused=old.paused)
    if (
        settings.target != old.settings.target
    ):  # One that has since been deleted must not block other changes.
        await _require_target(context, transaction, queue)
    changes_order = queue.lanes.ordered != old.lanes.ordered and not old.settings_error
    if changes_order and await tasks.with_pending(transaction.sql, [old.id]):
        raise Conflict("lanes.ordered cannot change while the queue has unfinished tasks.")
    # A gate that nothing watches any more would never open again.
    if old.auto_pause or old.settings_error:
        failing = await lanes.failing_gates(transaction.sql, old.id)
        await reopen(transaction, [key for key in failing if not is_watched(queue, key[1])])
    await _record(context, transaction, operation, old, queue)
    return await _show(transaction, queue)
