"""Results that could not be written with their batch. They are tried again here, where no other queue waits.

A result that needs a lock which someone else keeps is tried again each second, and never waits for that lock.
A batch that times out, or meets an error, is split until the results that cause it stand alone.

Meanwhile these results keep their leases, so nothing is sent twice. New results of their queues come straight
here, or they would fail one ordinary batch after another.
"""

import time
from collections import Counter, deque
from collections.abc import Mapping
from dataclasses import dataclass

from msgspec.structs import replace

from workly.domain.errors import LockTimeout, Outage, Refused, Unavailable
from workly.domain.outcomes import Result
from workly.domain.queues import Queue
from workly.domain.tasks import Task
from workly.domain.timings import POLL_SECONDS
from workly.engine.locks import QUEUE, Lock, blocked_by
from workly.engine.results import PendingResult, ResultWriter
from workly.engine.runtime.loop import UNTIL_WOKEN
from workly.engine.runtime.problems import Problems
from workly.engine.runtime.splitting import halves
from workly.engine.runtime.wakeup import Wakeup
from workly.engine.transaction import locks_to_change

# Beyond this many results, tasks that would only add to them are not started.
MOST_SET_ASIDE = 10_000
# That spares a workspace which has less than this part of them, beside one that has more.
_SMALL_PART = 0.01
_LARGEST_BATCH = 2500
_FIRST_RETRY_SECONDS = 0.05
_SOURCE = "record"


@dataclass
class _Batch:
    results: list[PendingResult]
    due_at: float = 0
    waited_seconds: float = 0
    causes: frozenset[Lock] = frozenset()  # What it is known to wait for.


class SetAside:
    def __init__(self, writer: ResultWriter, problems: Problems) -> None:
        self._writer, self._problems = writer, problems
        self._new: list[PendingResult] = []
        self._batches: deque[_Batch] = deque()
        self._causes: set[Lock] = set()
        self._by_workspace = Counter[int]()
        self.troubled_queues: set[int] = set()
        self.has_results = Wakeup()

    def add(self, result: PendingResult) -> None:
        self._new.append(result)
        self.has_results.set()

    def add_failed(self, results: list[PendingResult], error: Exception) -> None:
        self._problems.report(_SOURCE, "results cannot be recorded", error)
        parts = [results] if isinstance(error, LockTimeout) or len(results) == 1 else _split(results)
        self._batches += map(_Batch, parts)
        self.has_results.set()

    @property
    def is_full(self) -> bool:
        return len(self._new) + sum(len(batch.results) for batch in self._batches) >= MOST_SET_ASIDE

    def has_no_room_for(self, task: Task, queues: Mapping[int, Queue]) -> bool:
        """Whether this task's result would have to wait here too, when too many do already."""
        if not self._causes or not self.is_full:
            return False
        queue, few = queues.get(task.queue_id), _SMALL_PART * MOST_SET_ASIDE
        if queue and self._by_workspace[queue.workspace.id] < few <= max(self._by_workspace.values()):
            return False
        return not self._causes.isdisjoint(locks_to_change(task, queues))

    async def record_set_aside(self) -> float:
        if self._new:
            self._batches.append(_Batch(self._new[:_LARGEST_BATCH]))
            del self._new[:_LARGEST_BATCH]
        now = time.monotonic()
        batch = next((batch for batch in self._batches if batch.due_at <= now), None)
        if batch is None:
            return min((batch.due_at - now for batch in self._batches), default=UNTIL_WOKEN)
        try:
            blocked = await self._writer.write_in_transaction(batch.results, skips_locked=True)
        except (Outage, Refused):
            raise
        except Exception as error:
            self._handle_failure(batch, error)
        else:
            if blocked:
                causes = frozenset(lock for _, lock in blocked)
                self._retry_later(batch, [result for result, _ in blocked], causes)
                self._problems.report(_SOURCE, "results cannot be recorded", blocked_by(blocked[0][1]))
        self._batches = deque(other for other in self._batches if other is not batch)
        waiting = [other for other in self._batches if other.causes]
        self._causes = {cause for other in waiting for cause in other.causes}
        self.troubled_queues = {result.queue.id for other in waiting for result in other.results}
        self._by_workspace = Counter([one.queue.workspace.id for other in waiting for one in other.results])
        return 0

    def _handle_failure(self, batch: _Batch, error: Exception) -> None:
        self._problems.report(_SOURCE, "results cannot be recorded", error)
        results, first = batch.results, batch.results[0]
        is_alike = len(set(map(_likeness, results))) == 1
        if isinstance(error, Unavailable) and (
            len(results) == 1 or (is_alike and isinstance(error, LockTimeout))
        ):
            self._retry_later(batch, results, frozenset([(QUEUE, first.queue.id)]))
        elif len(results) > 1:
            is_one_queue = len({result.queue.id for result in results}) == 1
            causes = frozenset([(QUEUE, first.queue.id)] if is_one_queue else [])
            self._batches += [_Batch(part, causes=causes) for part in _split(results)]
        elif (bare := _without_text(first.attempt.result)) != first.attempt.result:
            # It may be the endpoint's text that cannot be stored. The outcome matters more than that.
            self._batches.append(_Batch([replace(first, attempt=replace(first.attempt, result=bare))]))
        else:
            self._writer.give_up(first)  # A reaper records the attempt as lost.

    def _retry_later(self, batch: _Batch, results: list[PendingResult], causes: frozenset[Lock]) -> None:
        # Results that wait for the same locks are tried together, so that retries do not multiply.
        for other in self._batches:
            is_small = len(other.results) + len(results) <= _LARGEST_BATCH
            if other is not batch and other.waited_seconds and other.causes == causes and is_small:
                other.results += results
                return
        # Most locks are gone in a moment, so the first retries come soon.
        wait = min(max(2 * batch.waited_seconds, _FIRST_RETRY_SECONDS), POLL_SECONDS)
        self._batches.append(_Batch(results, time.monotonic() + wait, wait, causes))


def _split(results: list[PendingResult]) -> tuple[list[PendingResult], list[PendingResult]]:
    if len({result.queue.id for result in results}) > 1:
        return halves(results, lambda result: result.queue.id)
    return halves(results, _likeness)


def _likeness(result: PendingResult) -> tuple[object, ...]:
    """Results that agree in this have the same reactions, and so take the same locks."""
    locks = [one.lock_for(result.attempt.task, result.queue) for one in result.reactions]
    return result.queue.id, *result.reactions, *locks


def _without_text(result: Result) -> Result:
    error = result.error and result.error.encode("ascii", "replace").decode()
    is_truncated = result.is_truncated or bool(result.response_body or result.exact_body)
    bare = replace(result, response_body=None, response_headers=None, exact_body=None)
    return replace(bare, error=error, is_truncated=is_truncated)
