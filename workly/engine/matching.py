"""Matching new tasks by their idempotency and debounce keys."""

from collections.abc import Sequence
from copy import copy

import msgspec

from workly.domain.tasks import FullTask, Task, debounced
from workly.engine.offer import Offer
from workly.engine.transaction import Transaction
from workly.store import debounce, tasks


class Accepted(msgspec.Struct, gc=False):
    stored: FullTask
    created: bool  # False if a key matched, so that `stored` is an earlier task.


class KeyMatcher:
    """Matches tasks against those that are stored, and against those that came before them in this commit."""

    def __init__(self, transaction: Transaction) -> None:
        self._transaction = transaction
        self._by_key: dict[object, FullTask] = {}
        self._new: dict[str, FullTask] = {}
        self._replaced: dict[str, FullTask] = {}

    async def look_up(self, new: Sequence[FullTask]) -> None:
        """The caller has locked the debounce keys."""
        sql, queues, every = self._transaction.sql, self._transaction.queues, [one.task for one in new]
        found = await tasks.by_idempotency_key(
            sql, {(task.queue_id, task.idempotency_key) for task in every if task.idempotency_key}
        )
        requests = await tasks.requests(sql, [task.id for task in found]) if found else {}
        for task in found:
            if task.id in requests:
                self._by_key[key_of(task)] = FullTask(task, requests[task.id], queues[task.queue_id])
        debouncing = {key_of(one.task): one for one in new if one.task.debounce_key}
        for task in await debounce.lock_matches(sql, [one.task for one in debouncing.values()]):
            # Nobody is shown the request that it has now, so that need not be read.
            self._by_key[key_of(task)] = FullTask(
                task, debouncing[key_of(task)].request, queues[task.queue_id]
            )

    def has_match(self, task: Task) -> bool:
        return key_of(task) in self._by_key

    def take(self, new: Sequence[FullTask]) -> list[Accepted]:
        """Take in the tasks of one request."""
        accepted = [self._take_one(one) for one in new]
        for one in accepted:
            # A later caller in this commit may replace it again, and this one must not be shown that request.
            if one.stored.task.debounce_key:
                one.stored = FullTask(copy(one.stored.task), one.stored.request, one.stored.queue)
        return accepted

    def _take_one(self, new: FullTask) -> Accepted:
        key = key_of(new.task)
        match = self._by_key.setdefault(key, new) if key else new
        if match is new:
            self._new[new.task.id] = new
        elif new.task.debounce_key:
            if match.task.id not in self._new:
                self._replaced[match.task.id] = match
                match.task.updated_at = self._transaction.now
            match.task, match.request = debounced(match.task, new.task), new.request
        return Accepted(match, created=match is new)

    async def store(self) -> set[str]:
        """Write what was taken, and return the ids of the tasks whose key another commit took first."""
        transaction, replaced = self._transaction, list(self._replaced.values())
        if replaced:
            outbox_id = transaction.new_id()
            stored = await debounce.replace(transaction.sql, replaced, outbox_id, transaction.now)
            assert len(stored) == len(replaced), "this transaction has locked them and their queues"
            transaction.offers += Offer.of_waiting_tasks(replaced, outbox_id)
        return self._new.keys() - await transaction.create(list(self._new.values()))


def key_of(task: Task) -> tuple[int, str | None, str] | None:
    """Tasks with the same key are one task. A debounce key counts only within a lane."""
    if task.idempotency_key:
        return task.queue_id, None, task.idempotency_key
    return (task.queue_id, task.lane, task.debounce_key) if task.debounce_key else None
