"""Telling Redis what this process has committed, without making the caller wait for it.

Anything that fails here is simply dropped: its note is still in the outbox, and a dispatcher replays it.
"""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from workly.broker.broker import Broker
from workly.domain.queues import Queue
from workly.domain.tasks import Entry, Task
from workly.operations.engine.link import Bell, Link
from workly.operations.engine.mirror import Mirror
from workly.store import outbox
from workly.store.outbox import Note
from workly.store.sql import Sql

_IDLE_SECONDS = 60.0
_CLEARING_SECONDS = 0.25
_TASKS_AT_ONCE = 2000
_MOST_WAITING_NOTES = 1000


class Offer(NamedTuple):
    """Tasks that Redis cannot have an entry for yet, so that there is nothing to read or withdraw."""

    note_id: str
    queue: Queue
    entries: Sequence[Entry | Task]


class Relay:
    def __init__(self, sql: Sql, link: Link, mirror: Mirror) -> None:
        self._sql, self._link, self._mirror = sql, link, mirror
        self._offers: list[Offer] = []
        self._notes: list[Note] = []
        self._heard: dict[Broker, list[str]] = defaultdict(list)
        self.has_offers, self.has_notes = Bell(), Bell()

    def tell(self, offers: Iterable[Offer] = (), notes: Iterable[Note] = ()) -> None:
        self._link.has_news = True
        self._offers += offers
        if len(self._notes) < _MOST_WAITING_NOTES:
            self._notes += notes
        if self._offers:
            self.has_offers.ring()
        if self._notes:
            self.has_notes.ring()

    async def send_offers(self) -> float:
        offers, self._offers, broker = self._offers, [], self._link.broker
        if offers:
            by_queue: dict[Queue, list[Entry | Task]] = defaultdict(list)
            for offer in offers:
                by_queue[offer.queue] += offer.entries
            refused = await broker.offer(by_queue)
            self._link.offered()
            self._heard[broker] += [offer.note_id for offer in offers if offer.queue.id not in refused]
        return _IDLE_SECONDS

    async def send_notes(self) -> float:
        notes, self._notes = self._notes, []
        await self.deliver(notes)
        return _IDLE_SECONDS

    async def deliver(self, notes: Sequence[Note]) -> set[int]:
        """Return the queues for whose tasks Redis had no room."""
        broker, refused, some, size = self._link.broker, set[int](), list[Note](), 0
        for note in notes:
            some.append(note)
            size += len(note.task_ids)
            if size >= _TASKS_AT_ONCE or note is notes[-1]:
                refused |= await self._mirror.notes(broker, some)
                self._link.offered()
                self._heard[broker] += [n.id for n in some if n.queue_id not in refused or not n.task_ids]
                some, size = [], 0
        return refused

    async def clear_heard(self) -> float:
        heard, self._heard = self._heard, defaultdict(list)
        for broker, note_ids in heard.items():
            await outbox.remove(self._sql, note_ids, broker.installation, str(broker.epoch))
        return _CLEARING_SECONDS
