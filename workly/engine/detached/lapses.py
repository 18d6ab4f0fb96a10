"""When a held lease lapses in Redis, either heartbeats have moved its deadline, or it has timed out."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from workly.broker.broker import Broker
from workly.domain.clock import Clock
from workly.domain.detached import NO_HEARTBEAT, ending
from workly.domain.queues import Queue
from workly.domain.tasks import Task
from workly.domain.transitions import Transition
from workly.engine.detached.changes import close_attempts
from workly.engine.reporting import AttemptLog
from workly.engine.sync import RedisSync
from workly.engine.transaction import Transaction, Transactions
from workly.store import detached
from workly.store.sql import Sql


@dataclass(frozen=True)
class Lapses:
    sql: Sql
    transactions: Transactions
    sync: RedisSync
    clock: Clock
    attempt_log: AttemptLog

    async def review(self, broker: Broker, lapsed: Sequence[Task], queues: Mapping[int, Queue]) -> None:
        """Whatever is not done here comes up again, since reaping has given each lease one more period."""
        overdue_ids = await _overdue(self.sql, lapsed, self.clock.now_ms())
        await self.sync.hold(broker, [task for task in lapsed if task.id not in overdue_ids])
        if not (overdue := [task for task in lapsed if task.id in overdue_ids]):
            return

        async def time_out(transaction: Transaction) -> list[Transition]:
            free = await transaction.without_blocked(overdue, queues)
            locked = await transaction.lock_tasks(free)
            # A heartbeat that has been answered with 200 counts, however late it came.
            still_overdue = [locked[id] for id in await _overdue(transaction.sql, free, transaction.now)]
            attempts = [
                ending(task, NO_HEARTBEAT, queue.settings, transaction.now)
                for task in still_overdue
                if (queue := transaction.queues.get(task.queue_id))
            ]
            return await close_attempts(transaction, attempts)

        for transition in await self.transactions.run(time_out):
            self.attempt_log.add(queues[transition.task.queue_id], transition.task)


async def _overdue(sql: Sql, some: Sequence[Task], now: int) -> set[str]:
    return {id for id, deadline in (await detached.deadlines(sql, some, now)).items() if deadline <= now}
