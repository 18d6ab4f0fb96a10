"""Taking back attempts that were opened and cannot be sent yet. Their tasks return to Redis, with none spent.

One that waits for its target is taken back, or a slow token server would stop every other target of its
queue. So is one that was started ahead, and has found no slot in time.
"""

import contextlib
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

from workly.broker.encoding import Lease
from workly.domain import transitions
from workly.domain.errors import LockTimeout
from workly.domain.outcomes import Result
from workly.domain.tasks import Task
from workly.engine import reaction
from workly.engine.leases import Leases
from workly.engine.runtime.loop import UNTIL_WOKEN
from workly.engine.runtime.wakeup import Wakeup
from workly.engine.transaction import Transaction, Transactions
from workly.store import attempts
from workly.store.sql import Sql


class Unsent(NamedTuple):
    task: Task
    lease: Lease
    done: Callable[[Result | None], object]  # It gets None once the attempt has been taken back.
    otherwise: Result  # What is recorded if it cannot be.
    until: int | None = None  # When to try again. With None, the task keeps its place in its queue.


class Postponer:
    def __init__(self, sql: Sql, transactions: Transactions, leases: Leases) -> None:
        self._sql, self._transactions, self._leases = sql, transactions, leases
        self._waiting: list[Unsent] = []
        self.has_attempts = Wakeup()
        # Nothing may be claimed from these, or it would overtake a task that is on its way back.
        self.held_queues: set[int] = set()

    def add(self, attempt: Unsent) -> None:
        self._waiting.append(attempt)
        if attempt.until is None:
            self.held_queues.add(attempt.task.queue_id)
        self.has_attempts.set()

    async def postpone_attempts(self) -> float:
        batch, self._waiting = self._waiting, []
        if batch:
            try:
                await self._take_back(batch)
            finally:
                self.held_queues = {one.task.queue_id for one in self._waiting if one.until is None}
        return UNTIL_WOKEN

    async def _take_back(self, batch: list[Unsent]) -> None:
        taken_back: set[str] = set()
        try:
            if plain := [one.task for one in batch if not _has_reaction(one.task)]:
                taken_back = await attempts.take_back(self._sql, plain)
            # These also include the plain ones that are cancelled or locked.
            if left := [one.task for one in batch if one.task.id not in taken_back]:
                taken_back |= await self._take_back_in_transaction(left)
        finally:
            # The others stay locked, or we cannot tell. Record knows what to do with each.
            for one in batch:
                one.done(None if one.task.id in taken_back else one.otherwise)
            # Whatever has failed, these must end. Otherwise they would be renewed for ever.
            leases = [one.lease for one in batch if one.task.id in taken_back]
            self._leases.refund(leases)
            await self._leases.sync_and_end(leases, {one.task.id: one.until for one in batch if one.until})

    async def _take_back_in_transaction(self, started: list[Task]) -> set[str]:
        for take_back in (_take_back_under_locks, _take_back_unless_locked):
            with contextlib.suppress(LockTimeout):
                return await self._transactions.run(partial(take_back, started))
        return set()


def _has_reaction(task: Task) -> bool:
    return any(one.on_take_back for one in reaction.on_change().about(task, None))


async def _take_back_under_locks(started: list[Task], transaction: Transaction) -> set[str]:
    locked = await transaction.lock_tasks(started)
    ours = [locked[task.id] for task in started if task.id in locked and locked[task.id].token == task.token]
    await transaction.apply([transitions.take_back(task) for task in ours])
    return {task.id for task in ours}


async def _take_back_unless_locked(started: list[Task], transaction: Transaction) -> set[str]:
    free = await transaction.without_blocked(started, {})
    return await _take_back_under_locks(free, transaction)
