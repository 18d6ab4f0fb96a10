"""Chores that one dispatcher does for all. Each is safe to do twice, so the lock only saves work."""

import asyncio
from collections import defaultdict
from collections.abc import Awaitable, Callable
from functools import partial, wraps

from workly.domain.queues import Kind
from workly.domain.tasks import EXPIRED
from workly.operations.engine.change import Change, apply
from workly.operations.engine.context import Context
from workly.operations.queues import purge_some
from workly.services.loop import Loop
from workly.store import installation, lanes, queues, removal, rollups, tasks
from workly.store.sql import Sql

_LEAD_MS = 5000
_BATCH = 1000
_REST_SECONDS, _SWEEP_SECONDS, _PRUNE_SECONDS = 1.0, 10.0, 300.0


class Housekeeping:
    def __init__(self, context: Context) -> None:
        self._context = context
        policy = context.policy
        periods: dict[tuple[Kind, str], int] = {
            ("queue", "succeeded"): policy.retention_ms,
            ("queue", "cancelled"): policy.retention_ms,
            ("queue", "failed"): policy.failed_retention_ms,
        }
        periods |= {
            ("schedule", s): policy.run_retention_ms for s in ("succeeded", "cancelled", "failed", "skipped")
        }
        self._retention_ms = {which: period for which, period in periods.items() if period}

    def loops(self) -> list[Loop]:
        chores = self.expire, self.purge_deleted_queues, self.apply_retention, self.tidy, self.prune_charts
        return [Loop(self.lead), *(Loop(self._if_leading(chore)) for chore in chores)]

    def _if_leading(self, chore: Callable[[], Awaitable[float]]) -> Callable[[], Awaitable[float]]:
        @wraps(chore)
        async def step() -> float:
            return await chore() if self._context.meter.is_leader else _REST_SECONDS

        return step

    async def lead(self) -> float:
        context, is_leader = self._context, False
        try:
            now = context.clock.now_ms()
            is_leader = await installation.take_lock(
                context.db, "housekeeping", context.process_id, now, _LEAD_MS
            )
        finally:
            context.meter.is_leader = is_leader
        return _LEAD_MS / 3000

    async def expire(self) -> float:
        async def fail(task_ids: list[str], change: Change) -> None:
            for task in await change.lock_tasks(task_ids):
                if task.is_waiting and task.has_expired(change.now):
                    task.last_error = EXPIRED
                    task.end("failed", change.now)
                    change.changed(task, "pending")

        context = self._context
        if task_ids := await tasks.expired_ids(context.db, context.clock.now_ms(), _BATCH):
            await apply(context, partial(fail, task_ids))
        return 0 if len(task_ids) == _BATCH else _REST_SECONDS

    async def purge_deleted_queues(self) -> float:
        deleted = await queues.deleted_ids(self._context.db)
        for queue_id in deleted:
            await purge_some(self._context, queue_id)
        return 0 if deleted else _REST_SECONDS

    async def apply_retention(self) -> float:
        """Batch after batch until nothing old is left, so that it keeps up with any rate of delivery."""
        context, now = self._context, self._context.clock.now_ms()

        async def erase(queue_ids: list[int], state: str, before: int, sql: Sql) -> int:
            task_ids = await removal.lock_old_tasks(sql, queue_ids, state, before, _BATCH)
            await removal.erase_tasks(sql, task_ids, now)
            return len(task_ids)

        for (kind, state), period in self._retention_ms.items():
            if queue_ids := await removal.queues_with_old_tasks(context.db.slow, kind, state, now - period):
                while await context.db.transact(partial(erase, queue_ids, state, now - period)) == _BATCH:
                    await asyncio.sleep(0)
        if period := context.policy.retention_ms:
            while await removal.remove_old_groups(context.db, now - period, _BATCH) == _BATCH:
                await asyncio.sleep(0)
        shortest_seconds = min(self._retention_ms.values(), default=float("inf")) / 1000
        return min(max(shortest_seconds / 20, _REST_SECONDS), _SWEEP_SECONDS)

    async def tidy(self) -> float:
        async def forget_gates(change: Change) -> None:
            by_queue = defaultdict(list)
            for queue_id, lane in await lanes.forget_gates(change.sql, change.now, _BATCH):
                by_queue[queue_id].append(lane)
            for queue_id, names in by_queue.items():
                change.mirror(queue_id, lanes=names)

        context = self._context
        await context.db.transact(rollups.fold_in)
        if await lanes.any_gate_to_forget(context.db, context.clock.now_ms()):
            await apply(context, forget_gates)
        return 2 * _REST_SECONDS

    async def prune_charts(self) -> float:
        await rollups.prune(self._context.db.slow, self._context.clock.now_ms())
        return _PRUNE_SECONDS
