"""Making the runs of schedules. Every dispatcher does, and they share the work by skipping locked rows.

A schedule owns a hidden queue, and each of its runs is a task in that queue.
"""

import time
from functools import partial

from workly.domain import ids, transitions
from workly.domain.clock import MINUTE, SECOND, Clock
from workly.domain.errors import LockTimeout
from workly.domain.schedules import Schedule
from workly.domain.tasks import FullTask, Task, Trigger
from workly.engine.locks import QUEUE
from workly.engine.recover.clock_steps import ClockSteps
from workly.engine.recover.zone_rules import follow_zone_rules
from workly.engine.reporting import name_in_log
from workly.engine.runtime.problems import Problems, Unreadable
from workly.engine.runtime.splitting import run_in_parts
from workly.engine.transaction import Transaction, Transactions
from workly.metrics import Meter
from workly.store import schedules, tasks, workflow_runs
from workly.store.sql import Database

_FIRED_AT_ONCE, _BYTES_AT_ONCE = 500, 8 << 20
# A schedule that could not be fired stays due, and is left out for this long so that the others get their
# turn.
_SKIP_LOCKED_SECONDS, _SKIP_FAILED_SECONDS = 1.0, 5.0
_SOURCE = "schedules"


class Scheduler:
    def __init__(
        self, db: Database, transactions: Transactions, clock: Clock, meter: Meter, problems: Problems
    ) -> None:
        self._db, self._transactions, self._clock = db, transactions, clock
        self._meter, self._problems = meter, problems
        self._skipped_until: dict[int, float] = {}  # By the id of the schedule's queue.
        self._were_locked: set[int] = set()
        self._has_followed_zones = False
        self._clock_steps = ClockSteps(db.slow, clock)

    async def fire_schedules(self) -> float:
        if not self._has_followed_zones:
            await follow_zone_rules(self._db.slow)
            self._has_followed_zones = True
        await self._clock_steps.follow()
        now = self._clock.now_ms()
        self._skipped_until = {
            id: until for id, until in self._skipped_until.items() if until > time.monotonic()
        }
        queue_ids, size = list[int](), 0
        for queue_id, body_size in await schedules.due(self._db, now, self._skipped_until, _FIRED_AT_ONCE):
            if size < _BYTES_AT_ONCE:
                queue_ids.append(queue_id)
                size += body_size
        if queue_ids:
            for queue_id, error in await run_in_parts(queue_ids, self._fire_some, key=int):
                self._skip(queue_id, error, _SKIP_FAILED_SECONDS)
            return 0
        self._were_locked &= self._skipped_until.keys()
        # Slots fall on whole minutes. Looking more often catches those that a dead dispatcher had locked.
        next_minute = now - now % MINUTE + MINUTE
        return min(max(next_minute - self._clock.now_ms(), 1), SECOND) / 1000

    async def _fire_some(self, queue_ids: list[int]) -> None:
        runs, unfired = await self._transactions.run(partial(_fire_unless_locked, queue_ids))
        for run in runs:
            self._meter.fired(run.queue.full_name, run.task.created_at - (run.task.scheduled_for or 0))
        for queue_id, error in unfired.items():
            if not isinstance(error, LockTimeout):
                self._skip(queue_id, error, _SKIP_FAILED_SECONDS)
            elif queue_id in self._were_locked:
                self._skip(queue_id, error, _SKIP_LOCKED_SECONDS)
            else:  # Most likely another dispatcher is firing it right now, which is no problem.
                self._were_locked.add(queue_id)
                self._skipped_until[queue_id] = time.monotonic() + _SKIP_LOCKED_SECONDS

    def _skip(self, queue_id: int, error: Exception, seconds: float) -> None:
        self._skipped_until[queue_id] = time.monotonic() + seconds
        self._problems.report(
            _SOURCE,
            "a schedule cannot be fired",
            error,
            lasts_seconds=2 * seconds + 1,
            at_once=isinstance(error, Unreadable),
        )


async def _fire_unless_locked(
    queue_ids: list[int], transaction: Transaction
) -> tuple[list[FullTask], dict[int, Exception]]:
    """Return the runs that were made, and why each of the schedules that made none could not."""
    found = await schedules.lock_unless_locked(transaction.sql, queue_ids)
    blocked = await transaction.find_blocked([[(QUEUE, one.queue_id)] for one in found])
    locked = [one for index, one in enumerate(found) if index not in blocked]
    await transaction.lock((QUEUE, one.queue_id) for one in locked)
    unfired: dict[int, Exception] = {
        queue_id: LockTimeout(f"Another transaction keeps the lock of the schedule of queue {queue_id}.")
        for queue_id in set(queue_ids) - {one.queue_id for one in locked}
    }
    for one in locked:
        queue = transaction.queues.get(one.queue_id)
        if error := one.timetable_error if queue else "it has no queue":
            name = name_in_log(queue) if queue else one.queue_id
            unfired[one.queue_id] = Unreadable(f"Schedule {name}: {error}")
    return await fire_due(transaction, [one for one in locked if one.queue_id not in unfired]), unfired


async def fire_due(transaction: Transaction, locked: list[Schedule]) -> list[FullTask]:
    """For each of these schedules that is due, make a run of its newest slot that has passed."""
    now = transaction.now
    due = [one for one in locked if one.next_run_at is not None and one.next_run_at <= now]
    due = [one for one in due if not one.timetable_error]
    if not due:
        return []
    await transaction.lock((QUEUE, one.queue_id) for one in due)
    queue_ids = [one.queue_id for one in due]
    busy = await tasks.with_pending(transaction.sql, queue_ids)
    busy |= await workflow_runs.busy_schedules(transaction.sql, queue_ids)
    runs = []
    for schedule in due:
        slot = schedule.timetable.latest_at_or_before(now)
        schedule.next_run_at = schedule.timetable.next_after(now)
        run = _run(transaction, schedule, "schedule", slot)
        # The row lock fires a slot once. The key also guards against clocks that step back.
        run.task.idempotency_key = f"slot {slot}"
        if reason := schedule.skip_reason(slot, now, busy=schedule.queue_id in busy):
            run.task = transitions.end(run.task, "skipped", now).task
            run.task.skip_reason = reason
        runs.append(run)
    return await _store(transaction, due, runs)


async def trigger_run(transaction: Transaction, locked: Schedule) -> FullTask:
    await transaction.lock([(QUEUE, locked.queue_id)])
    return (await _store(transaction, [locked], [_run(transaction, locked, "manual", transaction.now)]))[0]


def _run(transaction: Transaction, schedule: Schedule, trigger: Trigger, scheduled_for: int) -> FullTask:
    run = Task(
        transaction.new_id(ids.RUN),
        schedule.queue_id,
        created_at=transaction.now,
        run_at=transaction.now,
        has_callback=True,  # Its schedule may have one by the time that it ends.
        run_trigger=trigger,
        scheduled_for=scheduled_for,
        size=schedule.request.size,
        target=transaction.queues[schedule.queue_id].settings.target or None,
    )
    return FullTask(run, schedule.request, transaction.queues[schedule.queue_id])


async def _store(transaction: Transaction, fired: list[Schedule], runs: list[FullTask]) -> list[FullTask]:
    stored_ids = await transaction.create(runs)
    for schedule, run in zip(fired, runs, strict=True):
        if run.task.id in stored_ids:
            schedule.last_run_id = run.task.id
    await schedules.save_progress(transaction.sql, fired)
    return [run for run in runs if run.task.id in stored_ids]
