"""The requests that report the end of a task, a run or a group."""

from typing import Any

import msgspec

from workly.domain.groups import Group
from workly.domain.queues import Queue
from workly.domain.tasks import Request, Task
from workly.wire.requests import Callback, RequestFields
from workly.wire.values import show_time_if

_UNLIMITED = 2**31


def for_task(task: Task, queue: Queue, on_complete: str) -> Request:
    if queue.kind == "queue":
        identity: dict[str, Any] = {"task_id": task.id, "queue": queue.name, "state": task.state}
        origin = {"idempotency_key": task.idempotency_key, "group_id": task.group_id}
    else:
        identity = {"run_id": task.id, "schedule": queue.name, "state": task.state}
        identity |= {"trigger": task.run_trigger, "scheduled_for": show_time_if(task.scheduled_for)}
        origin = {}
    last = {
        name: getattr(task, name) for name in ("attempt_count", "last_status", "last_outcome", "last_error")
    }
    report = identity | last | origin | {"finished_at": show_time_if(task.finished_at)}
    return _request(msgspec.json.decode(on_complete, type=Callback), report)


def for_group(group: Group, callback: Callback) -> Request:
    shown = ("name", "status", "total", "succeeded", "failed", "cancelled")
    return _request(callback, {"group_id": group.id} | {name: getattr(group, name) for name in shown})


def _request(callback: Callback, report: dict[str, Any]) -> Request:
    body = msgspec.json.encode({name: value for name, value in report.items() if value is not None})
    fields = RequestFields(
        url=callback.url, headers=callback.headers, body=body.decode(), content_type="application/json"
    )
    return fields.to_request(_UNLIMITED)
