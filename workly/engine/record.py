"""Step 6, Record: write the results of attempts, and then end their leases.

Results wait in four buffers, each with a loop of its own, so that none is written behind another kind:

    plain      no reaction is about them, so a batch is one statement, or two if first successes go apart
    reactions  a batch is a transaction, unless its reaction has steps for the plain statement
    urgent     the same, but a task or a handler waits for each, so they are written at once
    large      each has a long body to store, so a batch is limited in bytes

A batch that fails, other than by an outage, is handed to `set_aside.py`, and its buffer goes on.
"""

import time
from bisect import bisect
from collections import Counter
from collections.abc import Collection
from itertools import accumulate
from typing import NamedTuple

from workly.broker.encoding import Lease
from workly.domain.errors import Outage, Refused
from workly.domain.queues import Queue
from workly.domain.results import SHOWN_BYTES
from workly.domain.tasks import EndedAttempt
from workly.engine import reaction
from workly.engine.recycling import PageRecycler
from workly.engine.results import PendingResult, ResultWriter
from workly.engine.runtime.loop import UNTIL_WOKEN
from workly.engine.runtime.wakeup import Wakeup
from workly.engine.set_aside import SetAside
from workly.engine.sharing import above_average

LARGEST_BATCH, _BYTES_IN_A_BATCH = 2500, 4 << 20
# With this many results waiting, the queues that they are from get no more attempts.
# With half as many again, nor do their workspaces. With twice as many, no queue does.
MOST_WAITING = 5000
# Batches are 40 ms apart, since a statement costs about the same for 1 row as for 100.
BATCHING_SECONDS, _ENOUGH_FOR_A_BATCH = 0.04, 500
_LULL_SECONDS = 0.005
# A steady trickle of successes would make that many tiny batches, so there they are 60 ms apart.
# That leaves time for a caller who waits for one of those results to hear of it within 100 ms.
_WORTH_A_STATEMENT, _SLOWER_FOR_A_TRICKLE = 16, 1.5


class Backlog(NamedTuple):
    """Who must wait for results to be written before they get more attempts."""

    queues: Collection[int] = ()
    workspaces: Collection[int] = ()
    is_full: bool = False  # Everyone must.


_NO_BACKLOG = Backlog()


class _Buffer:
    def __init__(self) -> None:
        self.results: list[PendingResult] = []
        self.has_results = Wakeup()
        self.written_at, self.last_count = 0.0, 0  # Of the last batch.

    def add(self, result: PendingResult) -> None:
        self.results.append(result)
        if len(self.results) in (1, _ENOUGH_FOR_A_BATCH):
            self.has_results.set()

    @property
    def is_a_trickle(self) -> bool:
        """Somebody may be waiting for a lone result, a retry or a function's value, so those do not count."""
        results = self.results
        is_thin = len(results) > 1 and max(len(results), self.last_count) < _WORTH_A_STATEMENT
        return is_thin and all(
            one.attempt.result.outcome == "success" and not one.attempt.result.directives for one in results
        )

    async def let_fill(self, seconds_between_batches: float) -> None:
        """After a full batch, a lull means that a backlog has ended, so that no more are coming."""
        until = self.written_at + seconds_between_batches
        lull_seconds = _LULL_SECONDS if self.last_count >= _ENOUGH_FOR_A_BATCH else seconds_between_batches
        while (seconds := until - time.monotonic()) > 0 and len(self.results) < _ENOUGH_FOR_A_BATCH:
            count = len(self.results)
            self.has_results.clear()
            await self.has_results.wait(min(seconds, lull_seconds))
            if len(self.results) == count or seconds <= lull_seconds:
                return


class Recorder:
    def __init__(
        self, writer: ResultWriter, set_aside: SetAside, has_work: Wakeup, recycler: PageRecycler
    ) -> None:
        self._writer, self._set_aside, self._has_work, self._recycler = writer, set_aside, has_work, recycler
        self._reactions = reaction.on_change()
        self.plain, self.with_reactions, self.urgent, self.large = self._buffers = [
            _Buffer() for _ in range(4)
        ]
        self._every_list = [buffer.results for buffer in self._buffers]

    def add(self, lease: Lease, queue: Queue, attempt: EndedAttempt, address: str = "") -> None:
        reactions = self._reactions.about(attempt.task, queue)
        result = PendingResult(lease, queue, attempt, reactions, address)
        if queue.id in self._set_aside.troubled_queues:
            self._set_aside.add(result)
        elif attempt.result.directives and attempt.needs_transaction:
            self.urgent.add(result)
        elif attempt.result.exact_body and result.size > SHOWN_BYTES:
            self.large.add(result)
        elif not reactions:
            self.plain.add(result)
        elif any(one.is_urgent for one in reactions):
            self.urgent.add(result)
        else:
            self.with_reactions.add(result)

    @property
    def _waiting(self) -> int:
        return sum(map(len, self._every_list))

    @property
    def is_full(self) -> bool:
        return self._waiting >= 2 * MOST_WAITING

    @property
    def has_backlog(self) -> bool:
        return self._waiting >= MOST_WAITING

    def backlog(self, *, is_shared: bool) -> Backlog:
        """`is_shared` says whether there may be several workspaces."""
        if not self.has_backlog:
            return _NO_BACKLOG
        buffers, waiting = self._buffers, self._waiting
        counts = Counter([result.queue for buffer in buffers for result in buffer.results])
        by_workspace, by_queue = Counter[int](), Counter[int]()
        for queue, count in counts.items():
            by_workspace[queue.workspace.id] += count
        causes = set(above_average(by_workspace))
        for queue, count in counts.items():
            if queue.workspace.id in causes:
                by_queue[queue.id] += count
        if not is_shared or waiting < 1.5 * MOST_WAITING:
            return Backlog(above_average(by_queue), is_full=self.is_full)
        # The largest is stopped, but its attempts in flight may end all at once. That must stop no other.
        return Backlog((), causes, is_full=waiting - max(by_workspace.values()) >= 2 * MOST_WAITING)

    async def record_plain(self) -> float:
        return await self._record(self.plain, BATCHING_SECONDS)

    async def record_with_reactions(self) -> float:
        return await self._record(self.with_reactions, BATCHING_SECONDS)

    async def record_urgent(self) -> float:
        return await self._record(self.urgent, 0)

    async def record_large(self) -> float:
        return await self._record(self.large, 0)

    async def _record(self, buffer: _Buffer, batching_seconds: float) -> float:
        if not buffer.results:
            return UNTIL_WOKEN
        await buffer.let_fill(batching_seconds)
        if buffer is self.plain and buffer.is_a_trickle:
            await buffer.let_fill(batching_seconds * _SLOWER_FOR_A_TRICKLE)
        batch, buffer.written_at = buffer.results[:LARGEST_BATCH], time.monotonic()
        buffer.last_count = len(batch)
        if buffer is self.large:
            del batch[bisect(list(accumulate(result.size for result in batch)), _BYTES_IN_A_BATCH) :]
        try:
            if buffer is self.plain:
                # A task that has changed in flight, as by a cancel, has to be read again under its locks.
                for result in await self._writer.write_plain(batch):
                    self.with_reactions.add(result)
            else:
                await self._writer.write_with_reactions(batch)
        except (Outage, Refused):
            raise  # The batch stays in its buffer. Its tokens make it harmless to write it twice.
        except Exception as error:
            self._set_aside.add_failed(batch, error)
        self._recycler.note_recorded(batch)
        if self.has_backlog:
            self._has_work.set()
        del buffer.results[: len(batch)]
        return 0 if buffer.results else UNTIL_WOKEN
