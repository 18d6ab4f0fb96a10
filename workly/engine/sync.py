"""Making Redis agree with what SQL says now. Every method here is safe to repeat at any time.

Withdrawing a task and setting a gate act on a read that may be stale, so each is followed by another read.
Leases cover the time between: if this process stops there, a reaper syncs the same tasks and gates. The row
in the outbox would not do, since another process may have replayed it and cleared it meanwhile.
"""

import math
from collections import Counter, defaultdict
from collections.abc import Collection, Sequence

from workly.broker.broker import Broker
from workly.broker.encoding import lease_of, open_lease_of
from workly.domain.clock import Clock
from workly.domain.gates import WHOLE_QUEUE, Gate
from workly.domain.ids import random_token
from workly.domain.queues import Queue
from workly.domain.tasks import Entry, LaneKey, Task
from workly.domain.timings import LEASE_MS
from workly.engine.runtime.queue_cache import QueueCache
from workly.store import counts, detached, lanes, tasks
from workly.store.outbox import OutboxRow
from workly.store.sql import Sql

_NO_TASK = "-"
# A held lease is looked at this often at least, so that none can keep a slot for long by mistake.
_LONGEST_HOLD_MS = 20 * LEASE_MS


class RedisSync:
    def __init__(self, sql: Sql, queue_cache: QueueCache, clock: Clock) -> None:
        self._sql, self._queue_cache, self._clock = sql, queue_cache, clock

    async def outbox_rows(self, broker: Broker, rows: Sequence[OutboxRow]) -> set[int]:
        """Sync all that these rows name, and return the queues for whose tasks Redis had no room."""
        queues = await self.queues(broker, {row.queue_id for row in rows})
        rows = [row for row in rows if row.queue_id in queues]
        await self.gates(broker, {(row.queue_id, lane) for row in rows for lane in row.lanes})
        task_ids = {task_id for row in rows for task_id in row.task_ids}
        full = await self._tasks_by_id(broker, task_ids, queues) if task_ids else set()
        await broker.release([lease for row in rows for lease in row.closed_leases])
        return full

    async def _tasks_by_id(self, broker: Broker, task_ids: set[str], queues: dict[int, Queue]) -> set[int]:
        read = await tasks.by_id(self._sql, task_ids)
        if ended := [task for task in read if task.state != "pending"]:
            await self._withdraw(broker, ended, queues)
        return await self.tasks(broker, read, queues)

    async def _withdraw(self, broker: Broker, ended: Sequence[Task], queues: dict[int, Queue]) -> None:
        token = random_token()
        leases = [lease_of(task.id, token, task.queue_id, task.lane) for task in ended]
        await broker.withdraw([Entry.of(task) for task in ended], leases)
        # Only a read that is made after the withdrawal shows every task that has been replayed meanwhile.
        await self.tasks(
            broker, await tasks.live_by_id(self._sql, [t.id for t in ended]), queues, insist=True
        )
        await broker.end(leases)

    async def queues(self, broker: Broker, queue_ids: Collection[int]) -> dict[int, Queue]:
        """Return those that still exist."""
        queues = await self._queue_cache.read(queue_ids)
        await broker.drop_queues(set(queue_ids) - queues.keys())
        await broker.offer(dict.fromkeys(queues.values(), ()))
        return queues

    async def gates(self, broker: Broker, keys: Collection[LaneKey]) -> None:
        # Gates have no versions. Instead, whoever wrote last reads again, and mends a stale write.
        written: dict[LaneKey, Gate] = {}
        token = random_token()
        leases = [lease_of(_NO_TASK, token, *key) for key in keys]
        while (gates := await lanes.gates_at(self._sql, keys)) != written:
            await broker.set_gates(gates.values(), leases, await self._count_detached(gates.values()))
            written = gates
        await broker.end(leases)

    async def _count_detached(self, gates: Collection[Gate]) -> Counter[LaneKey]:
        """For the gates that probe. A long job says nothing of the endpoint, so it must not delay a probe."""
        queue_ids = list({gate.queue_id for gate in gates if gate.auto_paused_since})
        found = await counts.running(self._sql, queue_ids, only_detached=True) if queue_ids else Counter()
        for (queue_id, _), count in list(found.items()):
            found[queue_id, WHOLE_QUEUE] += count
        return found

    async def tasks(
        self, broker: Broker, read: Sequence[Task], queues: dict[int, Queue], *, insist: bool = False
    ) -> set[int]:
        """An open attempt keeps a lease, a waiting task is offered, and anything else leaves nothing."""
        await broker.adopt([open_lease_of(task) for task in read if task.token and not task.lease_ms])
        await self.hold(broker, [task for task in read if task.is_detached])
        now, offers = self._clock.now_ms(), defaultdict(list)
        for task in read:
            if task.belongs_in_broker(now) and task.queue_id in queues:
                offers[queues[task.queue_id]].append(task)
        return await broker.offer(offers, insist=insist)

    async def hold(self, broker: Broker, read: Sequence[Task]) -> None:
        """Have the leases of detached attempts last until their deadlines, and end those that are over."""
        held: dict[str, int] = {}
        while read:
            now = self._clock.now_ms()
            deadlines = await detached.deadlines(self._sql, read, now)
            if closed := [task for task in read if task.id not in deadlines]:
                fresh = await tasks.live_by_id(self._sql, [task.id for task in closed])
                queues = await self._queue_cache.read({task.queue_id for task in fresh})
                await self.tasks(broker, fresh, queues, insist=True)
                await broker.release([open_lease_of(task) for task in closed])
            # An attempt may be closed, or its lease shortened, just before we write. So we read once more.
            read = [task for task in read if deadlines.get(task.id, math.inf) < held.get(task.id, math.inf)]
            held = {task.id: min(deadlines[task.id], now + _LONGEST_HOLD_MS) for task in read}
            await broker.hold({open_lease_of(task): held[task.id] for task in read})
