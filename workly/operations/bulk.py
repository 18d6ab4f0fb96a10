"""Replaying or cancelling many tasks, in batches, so that no lock is held for long."""

import asyncio
from collections.abc import Awaitable, Callable
from dataclasses import replace
from functools import partial

from workly.domain.clock import to_ms
from workly.domain.errors import Invalid
from workly.domain.queues import Queue
from workly.domain.tasks import EXPIRED, RunState, Task
from workly.operations.common import find_queue, time_bound
from workly.operations.engine.change import Change, apply
from workly.operations.engine.context import Context
from workly.operations.tasks import replay
from workly.store import listing
from workly.store.listing import Filter, Order
from workly.wire.queues import RetryFailedQuery
from workly.wire.tasks import BulkCancel, BulkRetry, Cancelled, Retried

_BATCH = 1000

# Given the locked tasks, and how many came before them.
Action = Callable[[Change, list[Task], int], Awaitable[None]]


async def retry_matching(context: Context, queue: str, body: BulkRetry) -> Retried:
    """Replay the failed tasks that match, oldest first, optionally spread over a period."""
    found = await find_queue(context.db, queue)
    if body.spread_seconds and found.lanes.ordered:
        raise Invalid("spread_seconds: not allowed in a queue with ordered lanes")
    which = _filter(context, found, "failed", body)
    if body.last_error != EXPIRED:
        which = replace(which, unexpired_at=which.as_of)
    matched, began = await listing.count_tasks(context.db.slow, which), context.clock.now_ms()
    gap_ms = to_ms(body.spread_seconds) / max(matched, 1)

    async def replay_some(change: Change, locked: list[Task], done: int) -> None:
        expiries = [None if task.has_expired(change.now) else task.expires_at for task in locked]
        await replay(change, locked, [began + round((done + n) * gap_ms) for n in range(len(locked))])
        for task, expires_at in zip(locked, expiries, strict=True):
            task.expires_at = expires_at  # A deadline that is still ahead stays in force.

    return Retried(matched=matched, retried=0 if body.dry_run else await _act(context, which, replay_some))


async def cancel_matching(context: Context, queue: str, body: BulkCancel) -> Cancelled:
    """Cancel the pending tasks that match."""
    which = _filter(context, await find_queue(context.db, queue), "pending", body)
    matched = await listing.count_tasks(context.db.slow, which)
    return Cancelled(
        matched=matched, cancelled=0 if body.dry_run else await _act(context, which, _cancel_some)
    )


async def retry_failed(context: Context, queue: str, query: RetryFailedQuery) -> Retried:
    """Replay every failed task, or those with one error."""
    body = BulkRetry()
    if query.last_error:
        body.last_error = query.last_error
    return Retried(retried=(await retry_matching(context, queue, body)).retried)


async def cancel_pending(context: Context, queue: str) -> Cancelled:
    """Cancel every pending task, those that are delayed or waiting to retry included."""
    return Cancelled(cancelled=(await cancel_matching(context, queue, BulkCancel())).cancelled)


async def _cancel_some(change: Change, locked: list[Task], done: int) -> None:
    for task in locked:
        task.end("cancelled", change.now)
        change.changed(task, "pending")


def _filter(context: Context, queue: Queue, state: RunState, body: BulkCancel) -> Filter:
    return Filter(
        queue_id=queue.id,
        state=state,
        lane=body.lane or None,
        group_id=body.group_id or None,
        last_status=body.last_status or None,
        last_error=body.last_error or None,
        created_after=time_bound("created_after", body.created_after or None),
        created_before=time_bound("created_before", body.created_before or None),
        as_of=context.clock.now_ms(),
    )


async def _act(context: Context, which: Filter, action: Action) -> int:
    async def on_batch(found: list[Task], done: int, change: Change) -> int:
        await change.lock_around(found)
        if which.queue_id not in change.queues:
            return 0
        locked = await listing.lock_matching(change.sql, [task.id for task in found], which)
        await action(change, locked, done)
        return len(locked)

    done, after = 0, None
    while found := await listing.tasks_page(context.db.slow, which, Order(descending=False), after, _BATCH):
        done += await apply(context, partial(on_batch, found, done))
        after = 0, found[-1].id
        await asyncio.sleep(0)
    return done
