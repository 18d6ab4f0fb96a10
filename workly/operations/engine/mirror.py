"""Making Redis agree with what SQL says now. Every function here is safe to repeat at any time."""

from collections import defaultdict
from collections.abc import Collection, Sequence

from workly.broker.broker import Broker
from workly.broker.encoding import lease_of
from workly.domain.clock import Clock
from workly.domain.queues import Queue
from workly.domain.tasks import Entry, Task
from workly.operations.engine.catalog import Catalog
from workly.store import lanes, tasks
from workly.store.outbox import Note
from workly.store.sql import Sql


class Mirror:
    def __init__(self, sql: Sql, catalog: Catalog, clock: Clock) -> None:
        self._sql, self._catalog, self._clock = sql, catalog, clock

    async def notes(self, broker: Broker, notes: Sequence[Note]) -> set[int]:
        """Return the queues for whose tasks Redis had no room."""
        queues = await self.queues(broker, {note.queue_id for note in notes})
        notes = [note for note in notes if note.queue_id in queues]
        await self.gates(broker, {(note.queue_id, lane) for note in notes for lane in note.lanes})
        task_ids = {task_id for note in notes for task_id in note.task_ids}
        if not task_ids:
            return set()
        # Only a read made after the withdrawal shows every task whose entry it may have removed.
        before = await tasks.by_id(self._sql, task_ids)
        await broker.withdraw([Entry(t.id, t.queue_id, t.lane, t.priority, t.run_at) for t in before])
        return await self.tasks(broker, await tasks.by_id(self._sql, task_ids), queues)

    async def queues(self, broker: Broker, queue_ids: Collection[int]) -> dict[int, Queue]:
        """Return those that still exist."""
        queues = await self._catalog.fresh(queue_ids)
        for deleted in set(queue_ids) - queues.keys():
            await broker.drop_queue(deleted)
        await broker.offer(dict.fromkeys(queues.values(), ()))
        return queues

    async def gates(self, broker: Broker, places: Collection[lanes.Place]) -> None:
        # Gates have no versions. Instead, whoever wrote last reads again, and mends a stale write.
        written: dict[lanes.Place, object] = {}
        while (gates := await lanes.gates_at(self._sql, places)) != written:
            await broker.set_gates(gates.values())
            written = dict(gates)

    async def tasks(
        self, broker: Broker, read: Sequence[Task], queues: dict[int, Queue], *, insist: bool = False
    ) -> set[int]:
        """An open attempt keeps a lease, a waiting task is offered, and anything else leaves nothing."""
        await broker.adopt([lease_of(t.id, t.token, t.queue_id, t.lane) for t in read if t.token])
        now, offers = self._clock.now_ms(), defaultdict(list)
        for task in read:
            if task.belongs_in_broker(now) and task.queue_id in queues:
                offers[queues[task.queue_id]].append(task)
        return await broker.offer(offers, insist=insist)
