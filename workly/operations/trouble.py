"""What is going wrong that no count of a queue shows."""

from typing import get_args

from workly.domain.clock import show_time
from workly.operations.alerts import show_channel
from workly.operations.context import Context
from workly.store import alerts, tasks, trouble, workflow_runs
from workly.store.filters import Filter
from workly.store.trouble import MOST_LISTED
from workly.wire import trouble as wire

LANE_STATES = get_args(wire.LaneState)  # Gravest first.


async def list_trouble(context: Context, query: wire.TroubleQuery) -> wire.Trouble:
    """List retrying tasks, and the lanes, schedules, workflows, targets and alert channels in trouble."""
    queue_id = (await context.scope.queue(context.db, query.queue)).id if query.queue else None
    which = context.scope.filter(queue_id=queue_id, lane=query.lane or None)
    retrying, lanes = await _retrying_tasks(context, which), await troubled_lanes(context, which)
    if query.queue or query.lane:
        lanes = [lane for lane in lanes if query.lane in ("", lane.name)]
        return wire.Trouble(
            retrying=retrying, lanes=lanes, schedules=[], workflows=[], targets=[], channels=[]
        )
    channels = await alerts.channels(context.db, which.workspace_id)
    return wire.Trouble(
        retrying=retrying,
        lanes=lanes,
        schedules=await _failing_schedules(context),
        workflows=await _failing_workflows(context),
        targets=[
            wire.TroubledTarget(name=name, state=state, since=show_time(since), reason=reason)
            for name, state, since, reason in await trouble.targets(context.db.slow, which.workspace_id)
        ],
        channels=[show_channel(channel) for channel in channels if channel.failed_at],
    )


async def _retrying_tasks(context: Context, which: Filter) -> list[wire.RetryingTasks]:
    groups = await trouble.retrying_tasks(context.db.slow, which)
    owners = await context.queue_cache.read({group.queue_id for group in groups})
    return [
        wire.RetryingTasks(
            queue=owners[group.queue_id].name,
            error=group.error,
            count=group.tasks,
            partial=group.is_partial,
            last_failed_at=show_time(group.last_failed_at),
            latest_task_id=group.latest_task_id,
        )
        for group in groups
        if group.queue_id in owners
    ]


async def troubled_lanes(context: Context, which: Filter) -> list[wire.TroubledLane]:
    """Gravest first. Lanes that have only failed tasks are looked for within one queue alone."""
    sql = context.db.slow
    found = [] if which.queue_id is None else await trouble.lanes_with_failed_tasks(sql, which.queue_id)
    found += await trouble.retrying_lanes(sql, which)
    found += await trouble.stopped_lanes(sql, which, context.clock.now_ms())
    # A lane may have been found several times. It gets the state found last, and likewise the error.
    states = {(lane.queue_id, lane.name): lane.state for lane in found}
    errors = {(lane.queue_id, lane.name): lane.error for lane in found if lane.error}
    owners = await context.queue_cache.read({lane.queue_id for lane in found})
    shown = [
        wire.TroubledLane(queue=owners[id].name, name=name, state=state, last_error=errors.get((id, name)))
        for (id, name), state in states.items()
        if id in owners
    ]
    return sorted(shown, key=lambda lane: LANE_STATES.index(lane.state))[:MOST_LISTED]


async def _failing_schedules(context: Context) -> list[wire.FailingSchedule]:
    sql = context.db.slow
    retrying = await trouble.retrying_tasks(sql, context.scope.filter(kind="schedule"))
    ids = await trouble.failed_last_runs(sql, context.scope.workspace_id)
    runs = await tasks.by_id(context.db, ids + [one.latest_task_id for one in retrying])
    latest = {run.queue_id: run for run in sorted(runs, key=lambda run: run.id)}
    owners = await context.queue_cache.read(set(latest))
    return [
        wire.FailingSchedule(
            name=owners[queue_id].name,
            error=run.last_error or "",
            last_failed_at=show_time(run.last_attempt_at or run.finished_at or run.created_at),
            run_id=run.id,
        )
        for queue_id, run in latest.items()
        if queue_id in owners
    ][:MOST_LISTED]


async def _failing_workflows(context: Context) -> list[wire.FailingWorkflow]:
    runs = await workflow_runs.page(
        context.db.slow, context.scope.workspace_id, "", "failed", "", MOST_LISTED
    )
    found: dict[str, wire.FailingWorkflow] = {}
    for run in runs:
        if run.workflow not in found:
            found[run.workflow] = wire.FailingWorkflow(
                name=run.workflow,
                count=0,
                partial=len(runs) == MOST_LISTED,
                error=run.error or "",
                last_failed_at=show_time(run.finished_at or run.created_at),
                run_id=run.id,
            )
        found[run.workflow].count += 1
    return list(found.values())
