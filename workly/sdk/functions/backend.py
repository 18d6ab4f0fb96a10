"""All that functions ask of Workly. A server answers in remote.py, and `app.testing()` in testing/."""

from dataclasses import dataclass
from datetime import datetime
from typing import Any, NamedTuple, Protocol

from workly.sdk.errors import TaskFailed


@dataclass(frozen=True, slots=True)
class Call:
    """A call that is ready to enqueue: `fields` are the API's, with the envelope as `payload`."""

    queue: str
    fields: dict[str, Any]


class Attempt(NamedTuple):
    """One delivery of a task, or of a schedule's run."""

    task_id: str
    number: int
    of_run: bool = False


class Saved(NamedTuple):
    """A task's values by name."""

    checkpoints: dict[str, Any]
    signals: dict[str, Any]
    signalled_at: dict[str, datetime]


class Member(NamedTuple):
    """A task of a group that has ended."""

    idempotency_key: str | None
    result: Any
    failure: TaskFailed | None


class GroupState(NamedTuple):
    status: str
    total: int


class Backend(Protocol):
    """Each method blocks. Those that take an Attempt raise StaleAttempt once it is no longer open."""

    def now(self) -> datetime: ...

    def enqueue(self, call: Call) -> str: ...

    def find(self, idempotency_key: str, queue: str) -> str | None:
        """The task with that key in that queue, or else in any other."""

    def result(self, task_id: str, timeout_seconds: float | None) -> Any:
        """Raises TaskFailed or WaitTimeoutError."""

    async def aresult(self, task_id: str, timeout_seconds: float | None) -> Any: ...

    def cancel(self, task_id: str) -> None: ...

    def signal(self, task_id: str, name: str, value: Any) -> None: ...

    def saved(self, attempt: Attempt) -> Saved: ...

    def save(self, attempt: Attempt, name: str, value: Any) -> Any:
        """Return the value that counts, which is the first that was saved under the name."""

    def progress(self, attempt: Attempt, fraction: float, message: str | None) -> None: ...

    def create_group(self, name: str) -> str: ...

    def group(self, group_id: str) -> GroupState | None: ...

    def fill_group(self, group_id: str, calls: list[Call]) -> None:
        """Enqueue the calls, which name the group and one queue, and close it."""

    def members(self, group_id: str) -> list[Member]: ...


def failure(task_id: str, state: str, last_error: str | None) -> TaskFailed:
    """Why a task that has ended has no result."""
    if state == "succeeded":
        return TaskFailed(f"{task_id} succeeded, but its result was cut: 1 MiB is kept.", task_id, state)
    if state == "cancelled":
        return TaskFailed(f"{task_id} was cancelled.", task_id, state, last_error)
    return TaskFailed(f"{task_id} failed: {last_error}", task_id, state, last_error)
