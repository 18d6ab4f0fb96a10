"""Finishing the erasures that had to wait for a task to end."""

from functools import partial

from workly.domain.timings import POLL_SECONDS
from workly.engine import erasure
from workly.engine.maintenance.batch_size import BatchSize
from workly.engine.transaction import Transaction, Transactions
from workly.store import erasures, tasks
from workly.store.sql import Sql

_REST_BETWEEN_PAGES_SECONDS = 0.1


class Erasures:
    """Goes round the table a page at a time, so those that still wait never keep it from the others."""

    def __init__(self, sql: Sql, transactions: Transactions, page_size: int = 1000) -> None:
        self._sql, self._transactions, self._page_size = sql, transactions, page_size
        self._after_id, self._size = "", BatchSize()

    async def finish_erasures(self) -> float:
        with self._size.up_to(self._page_size) as most:
            page = await erasures.page(self._sql, self._after_id, most)
            has_more = len(page) == most
            # Move on first, or a page that keeps failing would stop every later one.
            self._after_id = page[-1].task_id if has_more else ""
            if ready_ids := [one.task_id for one in page if one.has_ended]:
                await self._transactions.run(partial(_finish, ready_ids))
        return _REST_BETWEEN_PAGES_SECONDS if has_more else POLL_SECONDS


async def _finish(task_ids: list[str], transaction: Transaction) -> None:
    locked = await transaction.lock_tasks(await tasks.by_id(transaction.sql, task_ids))
    actions = await erasures.actions(transaction.sql, locked)
    # A task that has been replayed meanwhile gets its row back from one of the two calls below.
    await erasures.remove(transaction.sql, task_ids)
    await erasure.erase(transaction, [locked[id] for id in actions if actions[id] == "erase"], {})
    await erasure.scrub(transaction, [locked[id] for id in actions if actions[id] == "scrub"])
