"""Step 4, Start: open an attempt in SQL for each claimed task that may really be sent.

This is the fence, so a stale or doubled entry in Redis sends nothing. Usually it is one statement, which is
in `store/attempts.py`. Tasks that it leaves out are read and sorted: some can go after all, some are
postponed, and for the others Redis is brought up to date.
"""

import random
import time
from collections.abc import Collection
from dataclasses import dataclass, field
from functools import partial

from workly.broker.broker import Claim
from workly.broker.encoding import Lease, by_task_id, lane_key_of
from workly.domain.errors import LockTimeout, StatementTimeout
from workly.domain.queues import Queue
from workly.domain.tasks import Task
from workly.domain.workspaces import DEFAULT_ID
from workly.engine.deliver import Deliverer
from workly.engine.leases import Leases
from workly.engine.locks import TASK, blocked_by
from workly.engine.memory import SMALL_BYTES, MemoryBudget
from workly.engine.opened import LARGEST_ROUND
from workly.engine.reporting import name_in_log
from workly.engine.runtime.problems import NoProgress, Problems
from workly.engine.runtime.queue_cache import QueueCache
from workly.engine.runtime.splitting import run_in_parts
from workly.engine.set_aside import SetAside
from workly.store import attempts, tasks
from workly.store.attempts import NO_SIZE_LIMIT
from workly.store.sql import Sql

# One statement returns at most this many bytes of requests, since every queue waits while they are read.
_BYTES_AT_ONCE = 16 << 20
_WAIT_FOR_A_LOCK_MS, _WAIT_AFTER_FAILURE_MS = 1000, 5000
# After a wait for a lock has timed out, we test the locks first for this long.
_TEST_LOCKS_SECONDS = 30.0
_SOURCE = "start"


@dataclass
class _Batch:
    claim: Claim
    unsent: dict[str, Lease]  # By task id, in the order of the claim.
    queues: dict[int, Queue] = field(default_factory=dict)
    not_before: dict[str, int] = field(default_factory=dict)
    has_put_off: bool = False  # Redis keeps the earlier due time of a task that a debounce has put off.

    def workspace_of(self, task: Task) -> int:
        queue = self.queues.get(task.queue_id)
        return queue.workspace.id if queue else DEFAULT_ID

    def postpone(self, task_id: str, ms: float) -> None:
        self.not_before[task_id] = self.claim.now_ms + round(ms)


class Starter:
    def __init__(
        self,
        sql: Sql,
        queue_cache: QueueCache,
        leases: Leases,
        memory: MemoryBudget,
        deliverer: Deliverer,
        set_aside: SetAside,
        problems: Problems,
    ) -> None:
        self._sql, self._queue_cache = sql, queue_cache
        self._leases, self._memory, self._deliverer = leases, memory, deliverer
        self._set_aside, self._problems = set_aside, problems
        self.batch_size = LARGEST_ROUND  # This is halved after a statement that took too long.
        self._tests_locks_until = 0.0
        self._claims_with_no_start = 0

    async def start(self, claim: Claim) -> dict[int, Queue]:
        """Return the queues of the claim."""
        batch = _Batch(claim, by_task_id(claim.leases))
        try:
            found = await self._queue_cache.at_least(claim.stamps)
            batch.queues = {id: queue for id, queue in found.items() if not queue.settings_error}
            if unsigned := await self._deliverer.prepare(batch.queues.values()):
                _leave_out(batch, unsigned)
            largest_tried = -1
            if not self._tests_locks and not self._set_aside.is_full:
                share = min(self._memory.free_for_anyone, _BYTES_AT_ONCE) // len(batch.unsent)
                largest_tried = max(SMALL_BYTES, share)
                await self._open(batch, list(batch.unsent), largest_tried)
            if batch.unsent:
                await self._open(batch, await self._choose(batch, largest_tried), NO_SIZE_LIMIT)
        except Exception:
            # Attempts may have been opened. A reaper will find out, and nothing is sent meanwhile.
            self._leases.abandon(batch.unsent.values())
            raise
        self._check_progress(batch)
        if batch.unsent:
            self._leases.refund(batch.unsent.values())
            await self._leases.sync_and_end(batch.unsent.values(), batch.not_before)
        return batch.queues

    @property
    def _tests_locks(self) -> bool:
        return time.monotonic() < self._tests_locks_until

    async def _open(self, batch: _Batch, task_ids: list[str], largest: int) -> None:
        def queue_of(task_id: str) -> int:
            return lane_key_of(batch.unsent[task_id])[0]

        if task_ids:
            for task_id, error in await run_in_parts(task_ids, partial(self._try, batch, largest), queue_of):
                self._problems.report(_SOURCE, "an attempt cannot be started", error)
                batch.postpone(task_id, _WAIT_AFTER_FAILURE_MS)

    async def _try(self, batch: _Batch, largest: int, task_ids: list[str]) -> None:
        claim = batch.claim
        try:
            rows = await attempts.start(
                self._sql,
                task_ids,
                epochs=claim.epochs,
                stamps=[stamp for stamp in claim.stamps if int(stamp.partition(":")[0]) in batch.queues],
                token=claim.token,
                now=claim.now_ms,
                largest=largest,
            )
        except LockTimeout as error:  # The next claims find out which task is locked.
            self._tests_locks_until = time.monotonic() + _TEST_LOCKS_SECONDS
            self._problems.report(_SOURCE, "attempts cannot be started", error)
        except StatementTimeout as error:
            # The leases are nearly spent, so there is no time to split this batch. Smaller claims, at
            # different times, split it instead.
            self.batch_size = max(1, len(task_ids) // 2)
            self._problems.report(_SOURCE, "attempts cannot be started", error, at_once=True)
            for task_id in task_ids:
                batch.postpone(task_id, _WAIT_AFTER_FAILURE_MS * (1 + random.random()))
        else:
            self.batch_size = min(LARGEST_ROUND, 2 * self.batch_size)
            self._deliverer.send(rows, batch.unsent, batch.queues, claim)

    async def _choose(self, batch: _Batch, largest_tried: int) -> list[str]:
        """Postpone the unsent tasks that have to wait, and return the others that are worth a try."""
        locked = await tasks.try_lock(self._sql, batch.unsent) if self._tests_locks else set()
        if locked:
            error = blocked_by((TASK, min(locked)))
            self._problems.report(_SOURCE, "attempts cannot be started", error)
        read = {task.id: task for task in await tasks.live_by_id(self._sql, batch.unsent)}
        batch.has_put_off = any(one.debounce_key and one.run_at > batch.claim.now_ms for one in read.values())
        chosen, chosen_bytes = list[Task](), 0
        for task in [read[task_id] for task_id in batch.unsent if task_id in read]:
            if not task.is_waiting or task.id in batch.not_before:
                continue
            if task.id in locked:
                batch.postpone(task.id, _WAIT_FOR_A_LOCK_MS)
            elif self._set_aside.has_no_room_for(task, batch.queues):
                batch.postpone(task.id, _WAIT_AFTER_FAILURE_MS)
            elif not self._memory.allows(task, batch.workspace_of(task)):
                self._wait_for_memory(batch, task)
            elif task.size > largest_tried and (chosen_bytes < _BYTES_AT_ONCE or task.size <= SMALL_BYTES):
                chosen.append(task)
                chosen_bytes += task.size
                self._memory.take(task, batch.workspace_of(task))  # The next is judged with this one counted.
        for task in chosen:  # The deliverer takes it again for those that do start.
            self._memory.give_back(task, batch.workspace_of(task))
        return [task.id for task in chosen]

    def _wait_for_memory(self, batch: _Batch, task: Task) -> None:
        batch.postpone(task.id, self._memory.wait_ms(task, batch.claim.now_ms, batch.workspace_of(task)))
        if self._memory.is_stuck(task, batch.workspace_of(task)):
            queue = batch.queues.get(task.queue_id)
            name = name_in_log(queue) if queue else task.queue_id
            error = NoProgress(f"Requests in flight have used up the share of {name}.")
            self._problems.report("memory", "large requests wait for memory", error)

    def _check_progress(self, batch: _Batch) -> None:
        """Redis may hand out a few stale tasks. If that is all that it ever hands out, the two disagree."""
        if batch.not_before or batch.has_put_off or len(batch.unsent) < len(batch.claim.leases):
            self._claims_with_no_start = 0
            return
        self._claims_with_no_start += 1
        if self._claims_with_no_start > 100:
            error = NoProgress(
                f"The database refuses every task that Redis hands out, as {min(batch.unsent)}."
            )
            self._problems.report(_SOURCE, "attempts cannot be started", error)


def _leave_out(batch: _Batch, queue_ids: Collection[int]) -> None:
    """The tasks of these queues wait, and spend no attempt."""
    batch.queues = {id: queue for id, queue in batch.queues.items() if id not in queue_ids}
    for task_id, lease in batch.unsent.items():
        if lane_key_of(lease)[0] in queue_ids:
            batch.postpone(task_id, _WAIT_AFTER_FAILURE_MS)
