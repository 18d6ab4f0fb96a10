"""Read tools that are more than one operation. Their docstrings are what the model reads."""

import asyncio
import time
from collections.abc import Awaitable, Callable
from importlib import resources
from typing import Annotated, TypeVar

import msgspec
from msgspec import Meta

from workly.api.routes import ROUTE_OF
from workly.domain.errors import Missing
from workly.mcp.curl import curl_command
from workly.mcp.tool import Call
from workly.operations import figures, groups, listing, queues, schedules, tasks
from workly.operations.common import Operation
from workly.operations.context import Context
from workly.wire.groups import Group
from workly.wire.queues import FailureGroup, FailuresQuery, Queue, QueueActivity, SinceQuery
from workly.wire.requests import Delivery
from workly.wire.schedules import Schedule
from workly.wire.tasks import Attempt, Attempts, Run, RunsQuery, Task, TasksQuery
from workly.wire.values import Reply, parse_time

Work = TypeVar("Work", Task, Run)

_LAST_ATTEMPTS, _EXAMPLES = 20, 10
_LONGEST_WAIT_SECONDS, _POLL_SECONDS = 60, 0.2
Patience = Annotated[float, Meta(ge=0, description=f"More than {_LONGEST_WAIT_SECONDS} counts as that.")]


class QueueReport(Reply, kw_only=True):
    queue: Queue
    activity: QueueActivity
    failures: list[FailureGroup]


class GroupReport(Reply, kw_only=True):
    group: Group
    failed_tasks: list[Task] | None = None
    callback_task: Task | None = None


class ScheduleReport(Reply, kw_only=True):
    schedule: Schedule
    recent_runs: list[Run] | None = None


class WorkReport(Reply, kw_only=True):
    done: bool | None = None
    task: Task | None = None
    run: Run | None = None
    attempts: list[Attempt] | None = None
    latest_attempt: Attempt | None = None


class RunnableDelivery(Delivery, kw_only=True):
    curl: str


async def get_queue(context: Context, queue: str, query: SinceQuery) -> QueueReport:
    """Find out how a queue is doing, and why its tasks fail. Gives its settings and counts, how many tasks
    have ended since `since` (by default a week ago), and its failed tasks in the ten biggest groups by error,
    each with a task to look at and the start of the endpoint's answer. Tasks that are still being retried
    have not failed yet: list_attempts shows their errors. If nothing is delivered at all, look at `paused`
    and `auto_paused`, and at list_lanes."""
    return QueueReport(
        queue=await queues.get_queue(context, queue),
        activity=await figures.queue_activity(context, queue, query),
        failures=(await figures.failures(context, queue, FailuresQuery(limit=_EXAMPLES))).groups,
    )


async def get_task(context: Context, id: str) -> WorkReport:
    """Get a task with its request, and its last 20 attempts with what the endpoint answered, oldest first."""
    report = WorkReport(task=await tasks.get_task(context, id))
    if _may_add(context, tasks.task_attempts):
        report.attempts = (await tasks.task_attempts(context, id)).attempts[-_LAST_ATTEMPTS:]
    return report


async def get_run(context: Context, id: str) -> WorkReport:
    """Get a run of a schedule with its request, and its last 20 attempts, oldest first."""
    run, history = await tasks.get_run(context, id), await tasks.run_attempts(context, id)
    return WorkReport(run=run, attempts=history.attempts[-_LAST_ATTEMPTS:])


async def get_task_delivery(context: Context, id: str) -> RunnableDelivery:
    """Get a task's request as it would be sent now, and a curl command that sends it, to reproduce a failure.
    Nothing is sent. Receivers accept the signature for five minutes."""
    return _runnable(await tasks.task_delivery(context, id))


async def get_run_delivery(context: Context, id: str) -> RunnableDelivery:
    """Get a run's request as it would be sent now, and a curl command that sends it. Nothing is sent."""
    return _runnable(await tasks.run_delivery(context, id))


async def wait_for_task(call: Call, id: str, timeout_seconds: Patience = 30) -> WorkReport:
    """See how an enqueue_task or a retry_task turned out. `done` is true as soon as the task has had one
    attempt since then, or has ended, so it does not mean success: read the task's `state`. It is false if
    the time ran out."""
    done, task, latest = await _wait(call, id, timeout_seconds, tasks.get_task, tasks.task_attempts)
    return WorkReport(done=done, task=task, latest_attempt=latest)


async def wait_for_run(call: Call, id: str, timeout_seconds: Patience = 30) -> WorkReport:
    """See how a trigger_schedule or a retry_run turned out. `done` is true as soon as the run has had one
    attempt since then, or has ended, so it does not mean success: read the run's `state`."""
    done, run, latest = await _wait(call, id, timeout_seconds, tasks.get_run, tasks.run_attempts)
    return WorkReport(done=done, run=run, latest_attempt=latest)


async def get_group(context: Context, id: str) -> GroupReport:
    """Get a group of tasks with its counts, its ten newest failed tasks, and the task that delivers its
    callback. A group that is still `open` never completes."""
    group = await groups.get_group(context, id)
    if not _may_add(context, listing.list_queue_tasks):
        return GroupReport(group=group)
    failed = await listing.list_tasks(context, TasksQuery(group_id=id, state="failed", limit=_EXAMPLES))
    try:
        callback = await tasks.get_task(context, group.callback_task_id) if group.callback_task_id else None
    except Missing:  # It has been erased.
        callback = None
    return GroupReport(group=group, failed_tasks=failed.tasks, callback_task=callback)


async def get_schedule(context: Context, schedule: str) -> ScheduleReport:
    """Get a schedule with its request and next times, and its ten newest runs."""
    report = ScheduleReport(schedule=await schedules.get_schedule(context, schedule))
    if _may_add(context, listing.list_runs):
        query = RunsQuery(schedule=schedule, limit=_EXAMPLES)
        report.recent_runs = (await listing.list_runs(context, query)).runs
    return report


async def get_docs() -> str:
    """Read Workly's guide, in Markdown, before writing code that uses it: how to enqueue tasks, how to
    receive and verify them, what is retried, and what the common errors mean."""
    return resources.files("workly.mcp").joinpath("guide.md").read_text(encoding="utf-8")


def _may_add(context: Context, operation: Operation) -> bool:
    """A report leaves out the parts whose routes the caller may not call."""
    return ROUTE_OF[operation].allows(context.caller)


def _runnable(delivery: Delivery) -> RunnableDelivery:
    return RunnableDelivery(curl=curl_command(delivery), **msgspec.structs.asdict(delivery))


async def _wait(
    call: Call,
    id: str,
    seconds: float,
    get: Callable[[Context, str], Awaitable[Work]],
    history: Callable[[Context, str], Awaitable[Attempts]],
) -> tuple[bool, Work, Attempt | None]:
    deadline = time.monotonic() + min(seconds, _LONGEST_WAIT_SECONDS)
    while True:
        work = await get(call.context, id)
        done, left = _has_news(work), deadline - time.monotonic()
        if done or left <= 0 or call.is_abandoned():
            attempts = (await history(call.context, id)).attempts if _may_add(call.context, history) else []
            return done, work, attempts[-1] if attempts else None
        await asyncio.sleep(min(left, _POLL_SECONDS))


def _has_news(work: Task | Run) -> bool:
    """Whether it has ended, or has had an attempt since it was made or last retried by hand."""
    if work.finished_at or work.last_attempt_at is None:
        return work.finished_at is not None
    return not work.retried_at or parse_time("", work.last_attempt_at) > parse_time("", work.retried_at)
