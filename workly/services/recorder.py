"""Writing results, and then ending their leases: the second half of the hot path."""

import asyncio
import logging
from collections import Counter, defaultdict
from collections.abc import Collection, Mapping
from functools import partial
from operator import attrgetter
from typing import NamedTuple

from workly.broker.broker import BrokerDown
from workly.broker.encoding import Lease, lease_of, place_of, task_id_of
from workly.domain import ids
from workly.domain.errors import Unavailable
from workly.domain.gates import WHOLE_QUEUE
from workly.domain.queues import Queue
from workly.domain.tasks import EndedAttempt, Entry
from workly.operations.engine.change import apply
from workly.operations.engine.context import Context
from workly.operations.engine.link import Bell
from workly.operations.recording import has_consequences, record_with_consequences
from workly.services.leases import Leases
from workly.store import attempts, tasks

log = logging.getLogger(__name__)
attempt_log = logging.getLogger("workly.attempts")

RECORDED_AT_ONCE, MOST_WAITING = 2500, 5000
# Nobody waits for a plain result, so a few wait for company, which makes each much cheaper to write.
_LINGER_SECONDS, _ENOUGH_COMPANY = 0.04, 500
_IDLE_SECONDS = 60.0


class _Waiting(NamedTuple):
    lease: Lease
    queue: Queue
    ended: EndedAttempt


class Recorder:
    def __init__(self, context: Context, leases: Leases) -> None:
        self._context, self._leases = context, leases
        self._waiting: list[_Waiting] = []
        self.has_results = Bell()

    @property
    def is_backed_up(self) -> bool:
        return len(self._waiting) >= MOST_WAITING

    def add(self, lease: Lease, queue: Queue, ended: EndedAttempt) -> None:
        if not self._waiting:
            self.has_results.ring()
        self._waiting.append(_Waiting(lease, queue, ended))

    async def record(self) -> float:
        if not self._waiting:
            return _IDLE_SECONDS
        first = self._waiting[0]
        if len(self._waiting) < _ENOUGH_COMPANY and not (first.queue.lanes.ordered or first.queue.auto_pause):
            await asyncio.sleep(_LINGER_SECONDS)
        if self.is_backed_up:
            self._context.link.work.ring()
        # By number, so that of two results for one task the current attempt's comes later.
        batch = sorted(self._waiting[:RECORDED_AT_ONCE], key=attrgetter("ended.attempt.number"))
        # They stay in line until this has worked. Their tokens make a repeat harmless.
        await self._record(batch)
        del self._waiting[: len(batch)]
        return 0

    async def _record(self, batch: list[_Waiting]) -> None:
        try:
            states = await self._write(batch)
        except Unavailable:
            raise
        except Exception:
            if len(batch) == 1:
                log.exception(
                    "a result could not be recorded", extra={"task": batch[0].ended.attempt.task_id}
                )
                self._leases.abandon([batch[0].lease])
                return
            for one in batch:  # One of them is to blame, and must not hold up the others.
                await self._record([one])
        else:
            await self._conclude(batch, states)

    async def _write(self, batch: list[_Waiting]) -> dict[str, str]:
        context, now = self._context, self._context.clock.now_ms()
        # A task is here twice if this process lost its lease and then claimed it again. The later counts.
        ended = list({one.ended.attempt.task_id: one.ended for one in batch}.values())
        attempt_ids = context.ids.many(ids.ATTEMPT, now, len(ended))
        queues = {one.queue.id: one.queue for one in batch}
        if has_consequences(ended, queues.values()):
            return await apply(context, partial(record_with_consequences, ended, attempt_ids, queues))
        return await attempts.record(context.db, ended, attempt_ids, now)

    async def _conclude(self, batch: list[_Waiting], states: dict[str, str]) -> None:
        context, broker = self._context, self._context.link.broker
        over, retrying, refused = list[Lease](), list[Lease](), list[Lease]()
        retries: dict[Queue, list[Entry]] = defaultdict(list)
        completed, logs_successes = Counter[tuple[Queue, str]](), attempt_log.isEnabledFor(logging.DEBUG)
        for lease, queue, ended in reversed(batch):
            attempt, outcome = ended.attempt, ended.result.outcome
            state = states.pop(attempt.task_id, None)
            if state is None:
                refused.append(lease)
                continue
            if state == "pending":
                retrying.append(lease)
                retries[queue].append(
                    Entry(attempt.task_id, queue.id, attempt.lane, attempt.priority, ended.retry_at or 0)
                )
            else:
                over.append(lease)
                completed[queue, state] += 1
            duration_ms = None if outcome == "lost" else ended.finished_at - attempt.started_at
            context.meter.attempted(queue.kind == "schedule", queue.name, outcome, duration_ms)
            if logs_successes or outcome != "success":
                _log(queue, ended, state)
        for (queue, state), count in completed.items():
            if state != "cancelled":
                context.meter.completed(queue.kind == "schedule", queue.name, state, count)
        context.link.has_news = True

        self._leases.end(over, broker)
        try:
            await broker.offer(retries, insist=True)
        except BrokerDown:
            self._leases.abandon(retrying)
        else:
            self._leases.end(retrying, broker)
            if retrying:
                context.link.offered()
        await self.settle(refused)

    async def settle(self, leases: Collection[Lease], not_before: Mapping[str, int] | None = None) -> None:
        """End leases whose tasks were not as expected, by having Redis mirror what is there instead."""
        if not leases:
            return
        context, broker, places = self._context, self._context.link.broker, set(map(place_of, leases))
        try:
            queues = await context.mirror.queues(broker, {queue_id for queue_id, _ in places})
            gates = places | {(queue_id, WHOLE_QUEUE) for queue_id in queues}
            await context.mirror.gates(broker, [place for place in gates if place[0] in queues and place[1]])
            read = await tasks.by_id(context.db, map(task_id_of, leases))
            for task in read:
                task.run_at = max(task.run_at, (not_before or {}).get(task.id, task.run_at))
            await context.mirror.tasks(broker, read, queues, insist=True)
            open_now = {
                lease_of(task.id, task.token, task.queue_id, task.lane) for task in read if task.token
            }
            # One that has expired is not offered, but a dispatcher that froze with a claim on it may yet
            # start it. So it keeps a lease until housekeeping has failed it.
            now = context.clock.now_ms()
            expired = {task.id for task in read if task.is_waiting and task.has_expired(now)}
            over = [lease for lease in set(leases) - open_now if task_id_of(lease) not in expired]
            self._leases.end(over, broker)
            context.link.offered()
        except Unavailable:
            pass
        finally:
            self._leases.abandon(leases)


def _log(queue: Queue, ended: EndedAttempt, state: str) -> None:
    attempt, result = ended.attempt, ended.result
    fields = {
        queue.kind: queue.name,
        "task" if queue.kind == "queue" else "run": attempt.task_id,
        "attempt": attempt.number,
        "outcome": result.outcome,
        "status": result.status,
        "error": result.error,
        "duration_ms": ended.duration_ms,
        "state": state,
    }
    level, text = (
        (logging.DEBUG, "delivered") if result.outcome == "success" else (logging.INFO, "attempt failed")
    )
    attempt_log.log(level, text, extra={name: value for name, value in fields.items() if value is not None})
