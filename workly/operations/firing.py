"""Making the runs of schedules."""

from workly.domain import ids
from workly.domain.schedules import Schedule
from workly.domain.tasks import Draft, Task, Trigger
from workly.operations.engine.change import Change
from workly.store import schedules, tasks


async def fire_due(change: Change, locked: list[Schedule]) -> list[Draft]:
    """Make a run of the newest elapsed slot of each of these schedules that is due."""
    due = [one for one in locked if one.next_run_at is not None and one.next_run_at <= change.now]
    if not due:
        return []
    await change.hold_queues(one.queue_id for one in due)
    busy = await tasks.with_pending(change.sql, [one.queue_id for one in due])
    runs = []
    for schedule in due:
        timetable = schedule.timetable
        slot = timetable.latest_at_or_before(change.now)
        schedule.next_run_at = timetable.next_after(change.now)
        runs.append(_run(change, schedule, "schedule", slot))
        run = runs[-1].task
        # The row lock fires a slot once. The key also holds against clocks that step back.
        run.idempotency_key = f"slot {slot}"
        if reason := schedule.skip_reason(slot, change.now, busy=schedule.queue_id in busy):
            run.state, run.skip_reason, run.finished_at = "skipped", reason, change.now
    return await _store(change, due, runs)


async def trigger(change: Change, locked: Schedule) -> Draft:
    await change.hold_queues([locked.queue_id])
    return (await _store(change, [locked], [_run(change, locked, "manual", change.now)]))[0]


def _run(change: Change, schedule: Schedule, trigger: Trigger, scheduled_for: int) -> Draft:
    run = Task(
        change.context.ids.one(ids.RUN, change.now),
        schedule.queue_id,
        created_at=change.now,
        run_at=change.now,
        has_callback=True,  # Its schedule may have one by the time it ends.
        run_trigger=trigger,
        scheduled_for=scheduled_for,
        size=schedule.request.size,
    )
    return Draft(run, schedule.request, change.queues[schedule.queue_id])


async def _store(change: Change, fired: list[Schedule], runs: list[Draft]) -> list[Draft]:
    stored = await change.add(runs)
    for schedule, run in zip(fired, runs, strict=True):
        if run.task.id in stored:
            schedule.last_run_id = run.task.id
    await schedules.save_progress(change.sql, fired)
    return [run for run in runs if run.task.id in stored]
