"""The queues that this process has seen. Any of them may be out of date, so statements check their stamps."""

from collections.abc import Collection, Iterable

from workly.domain.queues import Queue
from workly.store import queues
from workly.store.sql import Sql


class QueueCache:
    def __init__(self, sql: Sql) -> None:
        self._sql = sql
        self.by_id: dict[int, Queue] = {}
        self.by_name: dict[str, Queue] = {}  # By full name. This leaves out the hidden queues of schedules.
        # Queues whose stored settings cannot be read are only here, so that nobody goes by their defaults.
        self.unreadable: dict[int, Queue] = {}

    def remember(self, seen: Iterable[Queue]) -> None:
        for queue in seen:
            known = self.by_id.get(queue.id)
            if known and known.version > queue.version:
                continue
            if queue.settings_error:
                self.forget(queue.id)
                self.unreadable[queue.id] = queue
            elif known is None or known.version < queue.version:
                self.unreadable.pop(queue.id, None)
                self.by_id[queue.id] = queue
                if queue.kind == "queue":
                    self.by_name[queue.full_name] = queue

    def forget(self, queue_id: int) -> None:
        self.unreadable.pop(queue_id, None)
        if (queue := self.by_id.pop(queue_id, None)) and self.by_name.get(queue.full_name) is queue:
            del self.by_name[queue.full_name]

    def clear(self) -> None:
        """Those that are unreadable stay, since they are read again anyway."""
        self.by_id.clear()
        self.by_name.clear()

    async def read(self, queue_ids: Collection[int]) -> dict[int, Queue]:
        """Read these queues again, and return those that still exist."""
        found = await queues.by_id(self._sql, queue_ids) if queue_ids else {}
        self.remember(found.values())
        for queue_id in set(queue_ids) - found.keys():
            self.forget(queue_id)
        return found

    async def at_least(self, stamps: Iterable[str]) -> dict[int, Queue]:
        """Return the queues with these stamps, or later versions of them."""
        known, unknown = {}, []
        for stamp in stamps:
            queue_id, version = map(int, stamp.split(":"))
            if (queue := self.by_id.get(queue_id)) and queue.version >= version:
                known[queue_id] = queue
            else:
                unknown.append(queue_id)
        return known | await self.read(unknown) if unknown else known
