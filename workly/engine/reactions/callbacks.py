"""When a task or a run with `on_complete` ends, a new task reports that to the callback's URL."""

import logging
from collections.abc import Sequence
from typing import Any

import msgspec

from workly.domain import ids
from workly.domain.callbacks import StoredCallback, read_callback
from workly.domain.clock import show_time_if
from workly.domain.queues import CALLBACKS, Queue
from workly.domain.tasks import FullTask, Request, Task
from workly.domain.transitions import Transition
from workly.domain.workspaces import full_name
from workly.engine.reaction import Reaction
from workly.engine.target_lanes import assign_target_lanes, in_lane_of_host
from workly.engine.transaction import Transaction
from workly.store import schedules, tasks
from workly.store.sql import Sql

log = logging.getLogger(__name__)

_REPORTED = ("attempt_count", "last_status", "last_outcome", "last_error")


class Callbacks(Reaction):
    task_field = "has_callback"
    on_change = True

    async def before_write(self, transaction: Transaction, transitions: Sequence[Transition]) -> None:
        ended = [one.task for one in transitions if one.is_ending and one.task.has_callback]
        ended = [task for task in ended if task.queue_id in transaction.queues]
        callbacks = await _callbacks_of(transaction.sql, ended)
        if not callbacks:
            return
        names = {id: full_name(queue.workspace.id, CALLBACKS) for id, queue in transaction.queues.items()}
        queues = (
            await transaction.lock_or_create_queues({names[task.queue_id] for task, _ in callbacks})
        ).found
        new = []
        for task, callback in callbacks:
            if names[task.queue_id] not in queues:  # Its workspace has been deleted.
                continue
            report = _report(task, transaction.queues[task.queue_id])
            new.append(callback_task(transaction, queues[names[task.queue_id]], callback, report))
            new[-1].task.labels = task.labels
            if task.callback_task_id:  # Erasing the task must find them all.
                task.earlier_callback_ids = (
                    f"{task.earlier_callback_ids or ''} {task.callback_task_id}".lstrip()
                )
            task.callback_task_id = new[-1].task.id
        await assign_target_lanes(transaction.sql, new)
        await transaction.create(new)


def callback_task(
    transaction: Transaction, queue: Queue, callback: StoredCallback, report: dict[str, Any]
) -> FullTask:
    """Make the task that posts a report. A member of the report that is None is left out."""
    has_type = any(name.lower() == "content-type" for name in callback.headers)
    headers = callback.headers if has_type else callback.headers | {"Content-Type": "application/json"}
    request = Request(
        "POST",
        callback.path if callback.target else callback.url,
        msgspec.json.encode(headers).decode(),
        msgspec.json.encode({name: value for name, value in report.items() if value is not None}),
        "json",
    )
    now = transaction.now
    task = Task(transaction.new_id(ids.TASK), queue.id, created_at=now, run_at=now, size=request.size)
    task.target = callback.target
    return in_lane_of_host(FullTask(task, request, queue))


async def _callbacks_of(sql: Sql, ended: list[Task]) -> list[tuple[Task, StoredCallback]]:
    task_ids = [task.id for task in ended if not task.run_trigger]
    of_task = await tasks.callbacks(sql, task_ids) if task_ids else {}
    # A run calls back where its schedule says now, and not where it said when the run was made.
    schedule_ids = {task.queue_id for task in ended if task.run_trigger}
    of_schedule = await schedules.callbacks(sql, schedule_ids) if schedule_ids else {}
    found = []
    for task in ended:
        stored = of_schedule.get(task.queue_id) if task.run_trigger else of_task.get(task.id)
        if callback := readable(stored, task.id):
            found.append((task, callback))
    return found


def readable(stored: str | None, owner_id: str) -> StoredCallback | None:
    """A damaged callback must not keep its task or its group from ending."""
    callback = read_callback(stored)
    if stored and not callback:
        log.warning("a stored callback cannot be read, and is not sent", extra={"of": owner_id})
    return callback


def _report(task: Task, queue: Queue) -> dict[str, Any]:
    if queue.kind == "queue":
        identity: dict[str, Any] = {"task_id": task.id, "queue": queue.name, "state": task.state}
        origin = {"idempotency_key": task.idempotency_key, "group_id": task.group_id}
    else:
        identity = {"run_id": task.id, "schedule": queue.name, "state": task.state}
        identity |= {"trigger": task.run_trigger, "scheduled_for": show_time_if(task.scheduled_for)}
        origin = {}
    last = {name: getattr(task, name) for name in _REPORTED}
    return identity | last | origin | {"finished_at": show_time_if(task.finished_at)}


REACTION = Callbacks()
