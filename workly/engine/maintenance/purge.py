"""Erasing the tasks of deleted queues, and then the queues themselves."""

from collections import defaultdict
from dataclasses import dataclass, field
from functools import partial

from workly.domain import transitions
from workly.domain.errors import LockTimeout, Outage, Refused
from workly.domain.timings import POLL_SECONDS
from workly.engine.locks import blocked_by
from workly.engine.maintenance.batch_size import BatchSize
from workly.engine.runtime.problems import Problems
from workly.engine.transaction import Transaction, Transactions, locks_to_change
from workly.store import checkpoints, event_keys, queues, removal
from workly.store.sql import Sql

_BATCH = 1000


@dataclass(frozen=True)
class Purge:
    sql: Sql
    transactions: Transactions
    problems: Problems
    # The queues whose purge has waited for a lock in vain. Theirs test their locks, and no longer wait.
    _blocked: set[int] = field(default_factory=set)
    _sizes: dict[int, BatchSize] = field(default_factory=partial(defaultdict, BatchSize))  # By queue.

    async def purge_deleted_queues(self) -> float:
        has_more = [await self.purge_some(queue_id) for queue_id in await queues.deleted_ids(self.sql)]
        return 0 if any(has_more) else POLL_SECONDS

    async def purge_some(self, queue_id: int) -> bool:
        """Erase a batch of a deleted queue's tasks, and return whether it is worth going on at once."""
        try:
            with self._sizes[queue_id].up_to(_BATCH) as most:
                purge = partial(_purge_some, queue_id, most, queue_id in self._blocked)
                has_more = await self.transactions.run(purge)
        except (Outage, Refused):
            raise
        except Exception as error:
            if isinstance(error, LockTimeout):
                self._blocked.add(queue_id)
            self.problems.report("purge", "a deleted queue cannot be purged", error)
            return False
        self._blocked.discard(queue_id)
        if not has_more:
            self._sizes.pop(queue_id, None)
        return has_more


async def _purge_some(queue_id: int, most: int, tests_locks: bool, transaction: Transaction) -> bool:
    found = await removal.some_tasks(transaction.sql, queue_id, most)
    if not found:
        if await event_keys.remove_some(transaction.sql, queue_id, _BATCH):
            return True
        await removal.remove_empty_queue(transaction.sql, queue_id)
        transaction.sync(queue_id)  # An offer that was under way at the deletion may have brought it back.
        return False
    del found[await checkpoints.count_removable(transaction.sql, [task.id for task in found]) :]
    # The tasks must go in order, so one that is blocked stops this queue's purge, but no other's.
    if tests_locks and (
        blocked := await transaction.find_blocked([locks_to_change(one, {}) for one in found])
    ):
        raise blocked_by(next(iter(blocked.values())))
    await transaction.apply(
        [transitions.purge(task) for task in (await transaction.lock_tasks(found)).values()]
    )
    return True
