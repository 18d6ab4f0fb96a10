"""Schedules. Whoever changes one locks its row first, and then its hidden queue, as the scheduler does."""

from collections.abc import Callable
from functools import partial

from workly.domain.clock import show_time, show_time_if
from workly.domain.cron import Timetable
from workly.domain.errors import Invalid, Missing
from workly.domain.queues import Queue, check_name
from workly.domain.schedules import Schedule
from workly.domain.tasks import FullTask, Task
from workly.engine.runtime.pacing import paced
from workly.engine.schedule import fire_due, trigger_run
from workly.engine.transaction import Transaction
from workly.operations import audit
from workly.operations.common import MaybeCreated, Operation, time_bound
from workly.operations.context import Context
from workly.operations.queues import begin_purge
from workly.operations.tasks import add_workflow_runs, show_runs
from workly.store import queues, schedules, tasks
from workly.wire import schedules as wire
from workly.wire.requests import shown_request
from workly.wire.tasks import Run, naming_workflow
from workly.wire.values import OptionalPaging

_UPCOMING = 5


async def list_schedules(context: Context, query: OptionalPaging) -> wire.Schedules:
    """List the schedules by name."""
    shown, cursor = await context.scope.list_by_name(
        context.db.slow, "schedule", query, partial(_show, context)
    )
    return wire.Schedules(schedules=shown, next_cursor=cursor)


async def get_schedule(context: Context, schedule: str) -> wire.Schedule:
    """Get a schedule, with its next runs and its last."""
    for shown in await _show(context, [await context.scope.queue(context.db, schedule, "schedule")]):
        return shown
    raise Missing("schedule", schedule)


async def put_schedule(
    context: Context, schedule: str, body: wire.ScheduleSettings
) -> MaybeCreated[wire.Schedule]:
    """Create a schedule, or replace it. A field that is left out goes back to its default; a pause stays."""
    return await change_schedule(context, schedule, lambda _: body)


async def change_schedule(
    context: Context, name: str, settings_from: Callable[[wire.Schedule | None], wire.ScheduleSettings]
) -> MaybeCreated[wire.Schedule]:
    """`settings_from` is given the schedule while it is locked, or None if there is none yet."""
    check_name("schedule", name)

    async def save(
        transaction: Transaction,
        queue: Queue,
        old: Schedule | None,
        before: wire.Schedule | None,
        body: wire.ScheduleSettings,
    ) -> MaybeCreated[wire.Schedule]:
        try:
            request = body.to_request(context.policy.max_payload_bytes)
        except ValueError as error:
            raise Invalid(str(error)) from None
        for target in filter(None, body.target_names):
            await context.scope.target(transaction.sql, target)
        if body.workflow:
            await context.scope.workflow(transaction.sql, body.workflow)
        new = Schedule(queue.id, body.cron, body.timezone, body.overlap, body.missed, None, None, request)
        if old:
            new.paused_at, new.last_run_id = old.paused_at, old.last_run_id
        new.next_run_at = None if new.paused_at else new.timetable.next_after(transaction.now)
        await schedules.save(transaction.sql, new)
        last_runs = await tasks.by_id(transaction.sql, [new.last_run_id]) if new.last_run_id else []
        shown = _show_one(queue, new, next(iter(last_runs), None), transaction.now)
        await add_workflow_runs(transaction.sql, _last_runs_of_workflows([shown]))
        await audit.record(context, transaction, put_schedule, f"schedule/{name}", before, shown)
        return MaybeCreated(shown, created=old is None)

    async def change(transaction: Transaction) -> MaybeCreated[wire.Schedule]:
        now = transaction.now
        while True:
            try:
                queue, old = await _lock(context, transaction, name)
                break
            except Missing:
                body = settings_from(None)
            # This makes nothing if someone else has made the schedule just now.
            if made := await transaction.create_queue(
                context.scope.workspace_id, "schedule", name, body.queue_settings()
            ):
                return await save(transaction, made, None, None, body)
        before = _show_one(queue, old, None, now)
        body = settings_from(before)
        await fire_due(transaction, [old])  # An edit must not swallow a slot whose time has come.
        queue = await transaction.revise_queue(queue, body.queue_settings(), paused=False)
        return await save(transaction, queue, old, before, body)

    return await context.transactions.run(change)


async def pause_schedule(context: Context, schedule: str) -> wire.Schedule:
    """Fire no more slots. Runs that exist go on."""

    def pause(found: Schedule, now: int) -> None:
        found.paused_at, found.next_run_at = found.paused_at or now, None

    return await _edit(context, pause_schedule, schedule, pause)


async def resume_schedule(context: Context, schedule: str) -> wire.Schedule:
    """Go on from the next slot after now. Nothing is made up for."""

    def resume(found: Schedule, now: int) -> None:
        found.paused_at, found.next_run_at = None, found.next_run_at or found.timetable.next_after(now)

    return await _edit(context, resume_schedule, schedule, resume)


async def trigger_schedule(context: Context, schedule: str) -> MaybeCreated[Run]:
    """Start a run now, whether or not the schedule is paused or has a run under way."""

    async def trigger(transaction: Transaction) -> FullTask:
        _, found = await _lock(context, transaction, schedule)
        run = await trigger_run(transaction, found)
        await audit.record(context, transaction, trigger_schedule, f"schedule/{schedule}")
        return run

    return MaybeCreated(
        (await show_runs(context, [await context.transactions.run(trigger)]))[0], created=True
    )


async def delete_schedule(context: Context, schedule: str) -> None:
    """Delete a schedule and its runs."""

    async def delete(transaction: Transaction) -> int:
        queue, found = await _lock(context, transaction, schedule)
        before = _show_one(queue, found, None, transaction.now)
        await schedules.remove(transaction.sql, queue.id)
        await transaction.delete_queue(queue)
        await audit.record(context, transaction, delete_schedule, f"schedule/{schedule}", before, None)
        return queue.id

    await begin_purge(context, await context.transactions.run(delete))


async def preview_cron(context: Context, query: wire.PreviewQuery) -> wire.Preview:
    """Show when a cron expression would fire."""
    timetable, now = Timetable.parse(query.cron.strip(), query.timezone or "UTC"), context.clock.now_ms()
    start, until = time_bound("from", query.start), time_bound("until", query.until)
    preview = wire.Preview(
        next_runs=_upcoming(timetable, now), interval_seconds=timetable.smallest_gap_seconds(now)
    )
    if start is not None and until is not None:
        spans = timetable.spans(start, until)
        preview.spans = [
            wire.Span(start=show_time(at), every_seconds=gap, count=count) for at, gap, count in spans
        ]
    elif start is not None or until is not None:
        raise Invalid("from, until: give both or neither")
    return preview


async def _lock(context: Context, transaction: Transaction, name: str) -> tuple[Queue, Schedule]:
    seen = await context.scope.queue(transaction.sql, name, "schedule")
    for schedule in (await schedules.by_queue(transaction.sql, [seen.id], lock=True)).values():
        return await context.scope.lock_queue_for_change(transaction.sql, name, "schedule"), schedule
    raise Missing("schedule", name)


async def _edit(
    context: Context, operation: Operation, name: str, edit: Callable[[Schedule, int], None]
) -> wire.Schedule:
    async def apply_edit(transaction: Transaction) -> None:
        queue, schedule = await _lock(context, transaction, name)
        await fire_due(transaction, [schedule])
        was_paused = schedule.paused_at is not None
        edit(schedule, transaction.now)
        is_paused = schedule.paused_at is not None
        if is_paused != was_paused:
            await queues.set_paused_by(transaction.sql, queue, context.caller.key_name if is_paused else None)
        await schedules.save(transaction.sql, schedule)
        await transaction.revise_queue(queue, None, paused=False)
        before, after = {"paused": was_paused}, {"paused": is_paused}
        await audit.record(context, transaction, operation, f"schedule/{name}", before, after)

    await context.transactions.run(apply_edit)
    return await get_schedule(context, name)


def _upcoming(timetable: Timetable, now: int) -> list[str]:
    return [show_time(slot) for slot in timetable.upcoming(now, _UPCOMING)]


async def _show(context: Context, hidden_queues: list[Queue]) -> list[wire.Schedule]:
    found = await schedules.by_queue(context.db.slow, [queue.id for queue in hidden_queues])
    last_runs = await tasks.by_id(context.db, [one.last_run_id for one in found.values() if one.last_run_id])
    by_queue, now = {run.queue_id: run for run in last_runs}, context.clock.now_ms()
    shown = [
        _show_one(queue, found[queue.id], by_queue.get(queue.id), now)
        async for queue in paced(hidden_queues)
        if queue.id in found
    ]
    await add_workflow_runs(context.db, _last_runs_of_workflows(shown))
    return shown


def _last_runs_of_workflows(shown: list[wire.Schedule]) -> list[wire.LastRun]:
    return [schedule.last_run for schedule in shown if schedule.workflow and schedule.last_run]


def _show_one(queue: Queue, schedule: Schedule, last_run: Task | None, now: int) -> wire.Schedule:
    upcoming = [] if schedule.timetable_error else _upcoming(schedule.timetable, now)
    paused = schedule.paused_at is not None
    return wire.Schedule(
        name=queue.name,
        cron=schedule.cron,
        timezone=schedule.timezone,
        overlap=schedule.overlap,
        missed=schedule.missed,
        paused=paused,
        paused_at=show_time_if(schedule.paused_at),
        paused_by=queue.paused_by if paused else None,
        next_runs=upcoming,
        next_runs_if_resumed=upcoming if paused else None,
        next_run_at=show_time_if(schedule.next_run_at),
        created_at=show_time(queue.created_at),
        updated_at=show_time(queue.updated_at),
        last_run=wire.show_last_run(last_run) if last_run else None,
        **wire.policy_fields(queue.settings),
        **naming_workflow(shown_request(schedule.request, queue.settings.target or None)),
    )
