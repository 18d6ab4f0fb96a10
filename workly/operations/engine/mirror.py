"""Making Redis agree with what SQL says now. Every function here is safe to repeat at any time.

Withdrawing a task and setting a gate act on a read that may be stale, so each is followed by another read.
Leases cover the time between: if this process stops there, a reaper mirrors the same places. The note in the
outbox would not do, since another process may have replayed it and cleared it meanwhile.
"""

from collections import defaultdict
from collections.abc import Collection, Sequence

from workly.broker.broker import Broker
from workly.broker.encoding import lease_of
from workly.domain.clock import Clock
from workly.domain.ids import random_token
from workly.domain.queues import Queue
from workly.domain.tasks import Entry, Task
from workly.operations.engine.catalog import Catalog
from workly.store import lanes, tasks
from workly.store.outbox import Note
from workly.store.sql import Sql

_NO_TASK = "-"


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
        read = await tasks.by_id(self._sql, task_ids)
        if ended := [task for task in read if task.state != "pending"]:
            await self._withdraw(broker, ended, queues)
        return await self.tasks(broker, read, queues)

    async def _withdraw(self, broker: Broker, ended: Sequence[Task], queues: dict[int, Queue]) -> None:
        token = random_token()
        leases = [lease_of(task.id, token, task.queue_id, task.lane) for task in ended]
        await broker.withdraw([Entry(t.id, t.queue_id, t.lane, t.priority, t.run_at) for t in ended], leases)
        # Only a read made after the withdrawal shows every task that has come to life meanwhile.
        await self.tasks(broker, await tasks.by_id(self._sql, [t.id for t in ended]), queues, insist=True)
        await broker.end(leases)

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
        token = random_token()
        leases = [lease_of(_NO_TASK, token, *place) for place in places]
        while (gates := await lanes.gates_at(self._sql, places)) != written:
            await broker.set_gates(gates.values(), leases)
            written = dict(gates)
        await broker.end(leases)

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
