"""Replaying or cancelling many tasks, in batches, so that no lock is held for long."""

import asyncio
from collections.abc import Callable
from dataclasses import replace
from functools import partial

import msgspec

from workly.domain import transitions
from workly.domain.clock import show_time_if, to_ms
from workly.domain.errors import Invalid
from workly.domain.queues import Queue
from workly.domain.tasks import EXPIRED, RunState, Task
from workly.domain.transitions import Transition
from workly.engine.ahead import MOST_SLOTS, outwait_lines
from workly.engine.transaction import Transaction
from workly.operations import audit
from workly.operations.common import Operation, time_bound
from workly.operations.context import Context
from workly.store import listing
from workly.store.listing import Filter, Order
from workly.wire.queues import RetryFailedQuery
from workly.wire.redaction import HIDDEN
from workly.wire.tasks import BulkCancel, BulkFilter, BulkRetry, Cancelled, Retried

_BATCH = 1000
_TAKING_BACK_SECONDS = 0.025

# It is given a locked task, the time, and how many tasks came before this one.
Action = Callable[[Task, int, int], Transition]


async def retry_matching(context: Context, queue: str, body: BulkRetry) -> Retried:
    """Replay the failed tasks that match, oldest first, optionally spread over a period."""
    return await _retry_all(context, retry_matching, queue, body)


async def _retry_all(context: Context, operation: Operation, queue: str, body: BulkRetry) -> Retried:
    found = await context.scope.queue(context.db, queue)
    if body.spread_seconds and found.lanes.ordered:
        raise Invalid("spread_seconds: not allowed in a queue with ordered lanes")
    which = replace(_filter(context, found, "failed", body), without_steps=True)
    if body.last_error != EXPIRED and not body.include_expired:
        which = replace(which, unexpired_at=context.clock.now_ms())
    matched, began = await listing.count_tasks(context.db.slow, which), context.clock.now_ms()
    await _record(context, operation, queue, body, matched)

    def replay(task: Task, now: int, number: int) -> Transition:
        # An expiry that is still ahead stays in force, so the spread must leave the task time to be sent.
        keeps_expiry, spread_ms = not task.has_expired(now), to_ms(body.spread_seconds)
        if keeps_expiry and task.expires_at is not None:
            spread_ms = min(spread_ms, (task.expires_at - began) // 2)
        due = began + round(spread_ms * number / max(matched, 1))
        return transitions.retry(task, due, now, keeps_expiry=keeps_expiry)

    if body.dry_run:
        return Retried(matched=matched, retried=0, as_of=show_time_if(which.as_of))
    return Retried(matched=matched, retried=await _act(context, which, replay))


async def cancel_matching(context: Context, queue: str, body: BulkCancel) -> Cancelled:
    """Cancel the pending tasks that match."""
    return await _cancel_all(context, cancel_matching, queue, body)


async def _cancel_all(context: Context, operation: Operation, queue: str, body: BulkCancel) -> Cancelled:
    found = await context.scope.queue(context.db, queue)
    which = _filter(context, found, "pending", body)
    matched = await listing.count_tasks(context.db.slow, which)
    await _record(context, operation, queue, body, matched)
    if body.dry_run:
        return Cancelled(matched=matched, cancelled=0, as_of=show_time_if(which.as_of))
    # The head of an ordered lane goes last, or each batch would release a task that the next was to cancel.
    cancelled = await _act(context, which, _cancel, newest_first=found.lanes.ordered)
    if found.settings.max_concurrency <= MOST_SLOTS:
        # Those that were started ahead looked as if in flight. By now they are, or have been taken back.
        await outwait_lines()
        await asyncio.sleep(_TAKING_BACK_SECONDS)
        cancelled += await _act(context, which, _cancel, newest_first=found.lanes.ordered)
    return Cancelled(matched=max(matched, cancelled), cancelled=cancelled)


async def retry_failed(context: Context, queue: str, query: RetryFailedQuery) -> Retried:
    """Replay every failed task, or those with one error."""
    body = BulkRetry()
    if query.last_error:
        body.last_error = query.last_error
    return Retried(retried=(await _retry_all(context, retry_failed, queue, body)).retried)


async def cancel_pending(context: Context, queue: str) -> Cancelled:
    """Cancel every pending task, those that are delayed or waiting to retry included."""
    return Cancelled(cancelled=(await _cancel_all(context, cancel_pending, queue, BulkCancel())).cancelled)


def conditions_in(body: BulkFilter) -> dict[str, object]:
    return {name: value for name, value in msgspec.structs.asdict(body).items() if value}


async def _record(context: Context, operation: Operation, queue: str, body: BulkCancel, matched: int) -> None:
    """This comes before the first batch, so that a call which is cut short is in the log too."""
    if not body.dry_run:
        asked = conditions_in(body) | {"matched": matched}
        if body.labels:  # The log would outlive the erasure of the tasks that have them.
            asked["labels"] = HIDDEN
        await audit.record(context, context.db, operation, f"queue/{queue}", None, asked)


def _cancel(task: Task, now: int, number: int) -> Transition:
    return transitions.end(task, "cancelled", now)


def _filter(context: Context, queue: Queue, state: RunState, body: BulkCancel) -> Filter:
    now, asked = context.clock.now_ms(), time_bound("as_of", body.as_of or None)
    as_of = now if asked is None else min(now, asked)
    return replace(filter_of(context, body, queue.id), state=state, as_of=as_of)


def filter_of(context: Context, body: BulkFilter, queue_id: int | None) -> Filter:
    return context.scope.filter(
        queue_id=queue_id,
        labels=body.labels or None,
        lane=body.lane or None,
        target=body.target or None,
        group_id=body.group_id or None,
        last_status=body.last_status or None,
        last_error=body.last_error or None,
        created_after=time_bound("created_after", body.created_after or None),
        created_before=time_bound("created_before", body.created_before or None),
    )


async def _act(context: Context, which: Filter, action: Action, *, newest_first: bool = False) -> int:
    async def on_batch(found: list[Task], done: int, transaction: Transaction) -> int:
        await transaction.lock_tasks(found)
        if which.queue_id not in transaction.queues:
            return 0
        # A replay would clear the expiry of a task that has reached it since the call began.
        by_now = replace(which, unexpired_at=transaction.now) if which.unexpired_at else which
        locked = await listing.matching(transaction.sql, [task.id for task in found], by_now)
        await transaction.apply([action(task, transaction.now, done + n) for n, task in enumerate(locked)])
        return len(locked)

    done, after, order = 0, None, Order(descending=newest_first)
    while found := await listing.tasks_page(context.db.slow, which, order, after, _BATCH):
        done += await context.transactions.run(partial(on_batch, found, done))
        after = 0, found[-1].id
        await asyncio.sleep(0)
    return done
