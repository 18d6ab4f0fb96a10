"""Cancelling a group, in batches, so that its lock is never held for long."""

import asyncio
from functools import partial

from workly.domain import transitions
from workly.domain.tasks import Task
from workly.engine.ahead import outwait_lines
from workly.engine.reactions.groups import close
from workly.engine.transaction import Transaction
from workly.operations import audit
from workly.operations.context import Context
from workly.operations.groups import get_group
from workly.store import tasks
from workly.wire import groups as wire

_BATCH = 1000


async def cancel_group(context: Context, id: str) -> wire.Group:
    """Close a group, and cancel its unfinished tasks."""
    await context.scope.group(context.db, id)

    async def close_and_record(transaction: Transaction) -> None:
        group = await close(transaction, id)
        await audit.record(
            context, transaction, cancel_group, f"group/{id}", None, {"remaining": group.remaining}
        )

    await context.transactions.run(close_and_record)
    await _cancel_all(context, id)
    await outwait_lines()  # Another call may have cancelled them a moment ago.
    return await get_group(context, id)


async def _cancel_all(context: Context, id: str, *, newest_first: bool = False) -> None:
    """The oldest would be sent soonest. But cancelling the head of an ordered lane releases its next task."""
    after = None
    while found := await tasks.unfinished_in_group(context.db, id, after, _BATCH, newest_first=newest_first):
        if not newest_first and any(task.position is not None for task in found):
            await _cancel_all(context, id, newest_first=True)
            return
        await context.transactions.run(partial(_cancel, found))
        after = found[-1].id
        await asyncio.sleep(0)


async def _cancel(found: list[Task], transaction: Transaction) -> None:
    locked = (await transaction.lock_tasks(found)).values()
    unfinished = [task for task in locked if task.state == "pending" and task.queue_id in transaction.queues]
    await transaction.apply([transitions.end(task, "cancelled", transaction.now) for task in unfinished])
