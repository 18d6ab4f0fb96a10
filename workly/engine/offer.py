"""Step 2, Offer: tell Redis what this process has committed, without making the caller wait for that.

Whatever fails here is dropped. Its row is still in the outbox, and `recover/outbox.py` replays it.
"""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import NamedTuple, Protocol

from workly.broker.broker import Broker
from workly.domain.queues import Queue
from workly.domain.tasks import Entry, FullTask, Task
from workly.engine.runtime.link import BrokerLink
from workly.engine.runtime.loop import UNTIL_WOKEN
from workly.engine.runtime.signals import Signals
from workly.engine.runtime.wakeup import Wakeup
from workly.engine.sync import RedisSync
from workly.store import outbox
from workly.store.insertion import Inserted
from workly.store.outbox import OutboxRow
from workly.store.sql import Sql

_CLEAR_EVERY_SECONDS = 0.25
_TASKS_AT_ONCE = 2000
_MOST_WAITING_ROWS = 10_000


class Offer(NamedTuple):
    """Tasks that a commit has left waiting, so that there is nothing to read or to withdraw."""

    outbox_id: str
    queue: Queue
    entries: Sequence[Entry | Task]

    @staticmethod
    def of_new_tasks(new: Sequence[FullTask], inserted: Inserted) -> list["Offer"]:
        by_queue: dict[Queue, list[Task]] = defaultdict(list)
        for one in new:
            if one.task.id in inserted.task_ids:
                ready = by_queue[one.queue]
                if one.task.state == "pending" and not one.task.behind:
                    ready.append(one.task)
        return [Offer(inserted.outbox_ids[queue.id], queue, ready) for queue, ready in by_queue.items()]

    @staticmethod
    def of_waiting_tasks(waiting: Iterable[FullTask], outbox_id: str) -> list["Offer"]:
        by_queue: dict[Queue, list[Task]] = defaultdict(list)
        for one in waiting:
            by_queue[one.queue].append(one.task)
        return [
            Offer(outbox.id_for_queue(outbox_id, queue.id), queue, some) for queue, some in by_queue.items()
        ]


class Offerer(Protocol):
    def add(
        self,
        offers: Iterable[Offer] = (),
        rows_to_sync: Iterable[OutboxRow] = (),
        changed: Iterable[int] = (),
    ) -> None:
        """Call this only after the commit. `changed` has any workspaces that no offer names."""

    def withdraw(self, erased: Iterable[Entry]) -> None:
        """An erased task has no row to sync with. If this fails, its entry stays until it is claimed."""


class BrokerOfferer:
    """The offerer for one Redis, or for one shard of a cluster."""

    def __init__(self, sql: Sql, link: BrokerLink, sync: RedisSync, signals: Signals) -> None:
        self._sql, self._link, self._sync, self._signals = sql, link, sync, signals
        self._offers: list[Offer] = []
        self._rows_to_sync: list[OutboxRow] = []
        self._erased: list[Entry] = []
        self._heard: dict[Broker, list[str]] = defaultdict(list)  # The ids of outbox rows that may go.
        self.has_offers, self.has_rows_to_sync = Wakeup(), Wakeup()

    def add(
        self,
        offers: Iterable[Offer] = (),
        rows_to_sync: Iterable[OutboxRow] = (),
        changed: Iterable[int] = (),
    ) -> None:
        offers = list(offers)
        self._signals.note_changes([*changed, *[offer.queue.workspace.id for offer in offers]])
        self._offers += offers
        if len(self._rows_to_sync) < _MOST_WAITING_ROWS:
            self._rows_to_sync += rows_to_sync
        if self._offers:
            self.has_offers.set()
        if self._rows_to_sync:
            self.has_rows_to_sync.set()

    def withdraw(self, erased: Iterable[Entry]) -> None:
        self._erased += erased
        self.has_rows_to_sync.set()

    async def send_offers(self) -> float:
        offers, self._offers, broker = self._offers, [], self._link.broker
        if offers:
            by_queue: dict[Queue, list[Entry | Task]] = defaultdict(list)
            for offer in offers:
                by_queue[offer.queue] += offer.entries
            full = await broker.offer(by_queue)
            self._link.note_offer()
            self._heard[broker] += [offer.outbox_id for offer in offers if offer.queue.id not in full]
        return UNTIL_WOKEN

    async def sync_changes(self) -> float:
        rows, self._rows_to_sync, erased, self._erased = self._rows_to_sync, [], self._erased, []
        await self.sync_rows(rows)
        for first in range(0, len(erased), _TASKS_AT_ONCE):
            await self._link.broker.withdraw(erased[first : first + _TASKS_AT_ONCE])
        return UNTIL_WOKEN

    async def sync_rows(self, rows: Sequence[OutboxRow]) -> set[int]:
        """Return the queues for whose tasks Redis had no room."""
        broker, full, some, size = self._link.broker, set[int](), list[OutboxRow](), 0
        for row in rows:
            some.append(row)
            size += len(row.task_ids)
            if size >= _TASKS_AT_ONCE or row is rows[-1]:
                full |= await self._sync.outbox_rows(broker, some)
                self._link.note_offer()
                self._heard[broker] += [
                    one.id for one in some if one.queue_id not in full or not one.task_ids
                ]
                some, size = [], 0
        return full

    async def clear_outbox(self) -> float:
        heard, self._heard = self._heard, defaultdict(list)
        for broker, row_ids in heard.items():
            await outbox.remove(self._sql, row_ids, broker.epochs)
        return _CLEAR_EVERY_SECONDS
