"""Waking the waiters that a subject's end had to leave: those beyond a batch, and those that were locked."""

from dataclasses import dataclass

from workly.domain.timings import POLL_SECONDS
from workly.engine.reactions.waits import wake
from workly.engine.runtime.idleness import Idleness
from workly.engine.runtime.loop import UNTIL_WOKEN
from workly.engine.transaction import Transaction, Transactions
from workly.engine.workflows.progress import follow_owed
from workly.store import waits
from workly.store.sql import Sql

_SUBJECTS_AT_ONCE = 1000


@dataclass(frozen=True)
class OwedWakeups:
    sql: Sql
    transactions: Transactions
    idleness: Idleness

    async def wake_the_rest(self) -> float:
        if not await waits.any_owed(self.sql):
            # Those that a commit did wake end the idleness. If it woke none, this rest ends by itself.
            return UNTIL_WOKEN if self.idleness.is_idle else POLL_SECONDS
        return 0 if await self.transactions.run(_wake_some) else POLL_SECONDS


async def _wake_some(transaction: Transaction) -> int:
    subjects = await waits.take_owed(transaction.sql, _SUBJECTS_AT_ONCE)
    return await follow_owed(transaction, subjects) + await wake(transaction, subjects)
