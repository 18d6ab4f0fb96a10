"""Failing the tasks that are past their expiry.

Failing a task takes far longer than moving its entry. So when many expire together, their entries are first
put behind all others, or a fresh task would wait until the dispatcher had claimed and dropped each of them.
"""

import asyncio
import contextlib
from collections import Counter
from functools import partial

from workly.domain import transitions
from workly.domain.clock import Clock
from workly.domain.errors import StatementTimeout, Unavailable
from workly.domain.queues import Queue
from workly.domain.tasks import EXPIRED, Task
from workly.domain.timings import POLL_SECONDS
from workly.engine.locks import Lock, blocked_by
from workly.engine.runtime.link import BrokerLink, BrokerLinks
from workly.engine.runtime.problems import Problems
from workly.engine.runtime.queue_cache import QueueCache
from workly.engine.runtime.splitting import run_in_parts
from workly.engine.transaction import Transaction, Transactions, locks_to_change
from workly.store import expiry, tasks
from workly.store.sql import Sql

_BATCH = 1000
# One script demotes a page, and keeps Redis busy meanwhile.
_PAGE = 4000
_LOOK_PAST_EVERY_MS = 1000
_MOST_QUEUES_PASSED = 3


class Expiry:
    def __init__(
        self,
        sql: Sql,
        transactions: Transactions,
        links: BrokerLinks,
        queue_cache: QueueCache,
        clock: Clock,
        problems: Problems,
    ) -> None:
        self._sql, self._transactions, self._queue_cache = sql, transactions, queue_cache
        self._links, self._clock, self._problems = links, clock, problems
        # The tasks that this sweep could not fail. They stay at the front, so the sweep reads past them.
        self._left_behind = 0
        self._demoted_until = 0  # This sweep has demoted the tasks that expired before then.
        self._looks_past_at = 0

    async def expire(self) -> float:
        now = self._clock.now_ms()
        found = await tasks.expired(self._sql, now, _BATCH, skipping=self._left_behind)
        if is_full := len(found) == _BATCH:
            with contextlib.suppress(StatementTimeout):  # It only saves time.
                await self._demote(max(self._demoted_until, found[0].expires_at or 0), now)
            self._demoted_until = now
            found += await self._of_other_queues(found, now)
        for first in range(0, len(found), _BATCH):
            batch = found[first : first + _BATCH]
            queues = await self._queue_cache.read({task.queue_id for task in batch})
            for _, error in await run_in_parts(
                batch, partial(self._fail, queues), lambda task: task.queue_id
            ):
                self._leave_behind(1, error)
        if is_full:
            return 0
        self._left_behind = self._demoted_until = 0
        return await self._seconds_to_rest(now)

    async def _of_other_queues(self, found: list[Task], now: int) -> list[Task]:
        """Their lanes and callbacks must not wait for a mass expiry. This reads past it, so it is rare."""
        if now < self._looks_past_at:
            return []
        self._looks_past_at = now + _LOOK_PAST_EVERY_MS
        by_id, batch, passed = dict[str, Task](), found, list[int]()
        try:
            while len(batch) == _BATCH and len(passed) < _MOST_QUEUES_PASSED:
                [(busiest, _)] = Counter(task.queue_id for task in batch).most_common(1)
                passed.append(busiest)
                batch = await tasks.expired(self._sql, now, _BATCH, but_queue_ids=passed)
                by_id |= {task.id: task for task in batch}
        except StatementTimeout:
            self._looks_past_at = now + 60 * _LOOK_PAST_EVERY_MS
        known = {task.id for task in found}
        return [task for task in by_id.values() if task.id not in known]

    async def _seconds_to_rest(self, swept_to: int) -> float:
        """A few tasks can wait for the next poll. A whole batch is in the way as soon as it expires."""
        next_poll = self._clock.now_ms() + round(POLL_SECONDS * 1000)
        full_at = await expiry.nth_expiry(self._sql, _BATCH, swept_to, next_poll)
        return POLL_SECONDS if full_at is None else max(0, full_at + 1 - self._clock.now_ms()) / 1000

    async def _demote(self, since: int, until: int) -> None:
        links = [link for link in self._links.all if link.is_up]

        async def send(link: BrokerLink, page: expiry.Page) -> None:
            try:
                await link.broker.demote([bundle for bundle in page.bundles if link.shard.holds(bundle[0])])
            except Unavailable:  # This only saves time, so the tasks are failed without it.
                links.remove(link)

        page = await expiry.expired_page(self._sql, (since, ""), until, _PAGE)
        while page.size and links:
            sending = asyncio.gather(*(send(link, page) for link in links))
            try:
                following = await expiry.expired_page(self._sql, page.end, until, _PAGE)  # While Redis works.
            finally:
                await sending
            page = following

    async def _fail(self, queues: dict[int, Queue], found: list[Task]) -> None:
        async def fail(transaction: Transaction) -> list[Lock]:
            blocked = await transaction.find_blocked([locks_to_change(task, queues) for task in found])
            free = [task for index, task in enumerate(found) if index not in blocked]
            now = transaction.now
            await transaction.apply(
                [
                    transitions.end(task, "failed", now, EXPIRED)
                    for task in (await transaction.lock_tasks(free)).values()
                    if task.is_waiting and task.has_expired(now)
                ]
            )
            return list(blocked.values())

        if locks := await self._transactions.run(fail):
            error = blocked_by(locks[0])
            self._leave_behind(len(locks), error)

    def _leave_behind(self, count: int, error: Exception) -> None:
        self._left_behind += count
        self._problems.report("expiry", "expired tasks cannot be failed", error)
