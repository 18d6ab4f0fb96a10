"""Django's TaskResult, from what Workly or `app.testing()` knows of a task."""

import json
import traceback
from dataclasses import fields as fields_of
from datetime import datetime
from typing import Any

from django.conf import settings
from django.tasks import TaskResult, TaskResultStatus
from django.tasks.base import TaskError
from django.tasks.exceptions import TaskResultDoesNotExist
from django.utils import timezone

from workly.django.finding import find_task
from workly.sdk.client import Workly
from workly.sdk.errors import TaskFailed
from workly.sdk.functions.backend import Backend, failure
from workly.sdk.functions.testing.server import MemoryServer
from workly.sdk.results import Attempt, Task

# Workly does not learn which process took a request.
WORKER = "workly"
STATUS = {
    "pending": TaskResultStatus.READY,
    "running": TaskResultStatus.RUNNING,
    "succeeded": TaskResultStatus.SUCCESSFUL,
}
# Workly keeps 4,096 bytes of a reply, and the end of a traceback says the most.
MAX_TRACEBACK_BYTES = 3700
_MARK = "Raised "


def make(alias: str, task: Any, call: dict[str, Any], **state: Any) -> Any:
    """`call` is the input of the function that runs the task."""
    using = dict(call["using"])
    run_after = using.pop("run_after") and local(datetime.fromisoformat(call["using"]["run_after"]))
    ready = {"status": TaskResultStatus.READY, "errors": [], "worker_ids": []}
    return TaskResult(
        task=_as_enqueued(task, backend=alias, run_after=run_after, **using),
        id=call["id"],
        args=call["args"],
        kwargs=call["kwargs"],
        backend=alias,
        enqueued_at=local(datetime.fromisoformat(call["enqueued_at"])),
        **ready | dict.fromkeys(("started_at", "last_attempted_at", "finished_at")) | state,
    )


def _as_enqueued(task: Any, **using: Any) -> Any:
    """Django's own copy would be validated again, and fail if its queue had left `QUEUES` since."""
    own = {field.name: getattr(task, field.name) for field in fields_of(task)}
    return change(object.__new__(type(task)), **own | using)


def change(result: Any, **fields: Any) -> Any:
    for name, value in fields.items():
        object.__setattr__(result, name, value)  # It is frozen, and Django's own backends do the same.
    return result


def from_payload(alias: str, payload: dict[str, Any], **state: Any) -> Any:
    if (task := find_task(payload["function"])) is None:
        raise TaskResultDoesNotExist(f"{payload['function']} is no longer a task.")
    return make(alias, task, payload["input"], **state)


def from_server(alias: str, client: Workly, backend: Backend, task: Task) -> Any:
    attempts = client.tasks.attempts(task.id) if task.attempt_count else []
    failed = [each for each in attempts if each.outcome not in ("success", "suspended")]
    result = from_payload(
        alias,
        task.payload,
        started_at=local(attempts[0].started_at if attempts else task.started_at),
        last_attempted_at=local(task.started_at or (attempts[-1].started_at if attempts else None)),
        finished_at=local(task.finished_at),
        errors=[_error_of_attempt(each) for each in failed],
        worker_ids=[WORKER] * task.attempt_count,
    )
    return _with_outcome(result, backend, task.id, task.state, task.last_error)


def from_memory(alias: str, server: MemoryServer, task_id: str) -> Any:
    task = server.tasks[task_id]
    call, now = task.call, local(server.now())
    result = from_payload(
        alias,
        json.loads(task.body),
        started_at=now if call.attempt_count else None,
        last_attempted_at=now if call.attempt_count else None,
        finished_at=now if task.has_ended else None,
        errors=[error_of(call.exception)] if call.exception else [],
        worker_ids=[WORKER] * call.attempt_count,
    )
    return _with_outcome(result, server, task_id, call.state, call.last_error)


def error_of(error: BaseException) -> Any:
    path = f"{type(error).__module__}.{type(error).__qualname__}"
    return TaskError(exception_class_path=path, traceback="".join(traceback.format_exception(error)))


def as_reply(error: Any) -> str:
    end = error.traceback.encode(errors="backslashreplace")[-MAX_TRACEBACK_BYTES:].decode(errors="ignore")
    return f"{_MARK}{error.exception_class_path}\n{end}"


def local(moment: datetime | None) -> Any:
    """As `timezone.now()` would give it."""
    if moment is None or settings.USE_TZ:
        return moment
    return timezone.make_naive(moment, timezone.get_default_timezone())


def _with_outcome(result: Any, backend: Backend, task_id: str, state: str, last_error: str | None) -> Any:
    status = STATUS.get(state, TaskResultStatus.FAILED)
    if state == "succeeded":
        try:
            change(result, _return_value=backend.result(task_id, 0))
        except TaskFailed as cut:
            status = TaskResultStatus.FAILED
            result.errors.append(_not_raised(str(cut)))
    elif state == "cancelled" or (state == "failed" and (last_error == "expired" or not result.errors)):
        result.errors.append(_not_raised(str(failure(task_id, state, last_error))))
    return change(result, status=status)


def _error_of_attempt(attempt: Attempt) -> Any:
    first, _, rest = (attempt.response_body or "").partition("\n")
    if first.startswith(_MARK):
        return TaskError(exception_class_path=first.removeprefix(_MARK), traceback=rest)
    return _not_raised(attempt.error or f"HTTP {attempt.status_code}")


def _not_raised(reason: str) -> Any:
    return TaskError(exception_class_path="workly.TaskFailed", traceback=reason)
