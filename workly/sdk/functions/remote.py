"""The Backend that is a Workly server."""

import asyncio
import math
import time
from collections.abc import Callable
from datetime import UTC, datetime
from typing import Any, TypeVar, cast

from workly.sdk.errors import (
    ConflictError,
    NotFoundError,
    PayloadTooLargeError,
    StaleAttemptError,
    TaskFailed,
    WaitTimeoutError,
    WorklyError,
    is_outage,
)
from workly.sdk.functions.backend import Attempt, Call, GroupState, Member, Saved, failure
from workly.sdk.functions.clients import Clients
from workly.sdk.functions.outcomes import ResultNotKept, StaleAttempt, log
from workly.sdk.functions.threads import in_thread
from workly.sdk.inputs import TaskSpec
from workly.sdk.resources.runs import Runs
from workly.sdk.resources.tasks import Tasks
from workly.sdk.resources.waiting import FIRST_POLL_SECONDS, SLOWEST_POLL_SECONDS
from workly.sdk.results import Task
from workly.sdk.task_results import TaskResult

T = TypeVar("T")

OUTAGE_POLL_SECONDS = 2.0


class Remote:
    """A `patient` one waits out an outage of Workly, which a function with no request to answer can do."""

    def __init__(self, clients: Clients, *, patient: bool = False) -> None:
        self._clients, self._patient = clients, patient

    def now(self) -> datetime:
        return datetime.now(UTC)

    def enqueue(self, call: Call) -> str:
        return self._clients.get().tasks.enqueue(call.queue, **checked_destination(call.fields)).id

    def find(self, idempotency_key: str, queue: str) -> str | None:
        tasks = self._clients.get().tasks
        found = tasks.list_page(idempotency_key=idempotency_key, queue=queue).tasks
        found = found or tasks.list_page(idempotency_key=idempotency_key).tasks
        return found[0].id if found else None

    def result(self, task_id: str, timeout_seconds: float | None) -> Any:
        tasks = self._clients.get().tasks
        while True:
            try:
                return _value_in(tasks.result(task_id, wait=timeout_seconds), task_id)
            except ConflictError as refusal:
                _raise_unless_just_succeeded(tasks.get(task_id), refusal)

    async def aresult(self, task_id: str, timeout_seconds: float | None) -> Any:
        if not self._clients.can_lend:
            return await self._poll_result(task_id, timeout_seconds)
        async with self._clients.for_one_wait() as client:
            while True:
                try:
                    return _value_in(await client.tasks.result(task_id, wait=timeout_seconds), task_id)
                except ConflictError as refusal:
                    _raise_unless_just_succeeded(await client.tasks.get(task_id), refusal)

    async def _poll_result(self, task_id: str, timeout_seconds: float | None) -> Any:
        """On a blocking client, a call that the server holds would take a thread for each waiting caller."""
        deadline = time.monotonic() + (math.inf if timeout_seconds is None else timeout_seconds)
        poll_seconds, has_answered = FIRST_POLL_SECONDS, False
        while True:
            try:
                return await in_thread(self.result, task_id, 0)
            except WorklyError as error:
                may_go_on = isinstance(error, WaitTimeoutError) or (has_answered and is_outage(error))
                if (left_seconds := deadline - time.monotonic()) <= 0 or not may_go_on:
                    raise
            has_answered = True
            await asyncio.sleep(min(poll_seconds, left_seconds))
            poll_seconds = min(poll_seconds * 1.5, SLOWEST_POLL_SECONDS)

    def cancel(self, task_id: str) -> None:
        self._clients.get().tasks.cancel(task_id)

    def signal(self, task_id: str, name: str, value: Any) -> None:
        self._clients.get().tasks.signal(task_id, name, value=value)

    def saved(self, attempt: Attempt) -> Saved:
        saved = self.ask(lambda: self.routes(attempt).checkpoints(attempt.task_id))
        return Saved(
            checkpoints={each.name: each.value for each in saved.checkpoints},
            signals={each.name: each.value for each in saved.signals},
            signalled_at={each.name: each.created_at for each in saved.signals},
        )

    def save(self, attempt: Attempt, name: str, value: Any) -> Any:
        save = self.routes(attempt).save_checkpoint
        try:
            return self.ask(lambda: save(attempt.task_id, name, attempt.number, value=value)).value
        except PayloadTooLargeError as error:
            raise ResultNotKept(f"{name}: {error.message}") from None

    def progress(self, attempt: Attempt, fraction: float, message: str | None) -> None:
        try:
            self.heartbeat(attempt, progress=fraction, message=message)
        except WorklyError as error:
            if not is_outage(error):
                raise
            log.warning("The progress of %s was not saved: %s", attempt.task_id, error)

    def heartbeat(self, attempt: Attempt, **fields: Any) -> None:
        _once(lambda: self.routes(attempt).heartbeat(attempt.task_id, attempt.number, **fields))

    def create_group(self, name: str) -> str:
        return self.ask(lambda: self._clients.get().groups.create(name=name)).id

    def group(self, group_id: str) -> GroupState | None:
        try:
            group = self.ask(lambda: self._clients.get().groups.get(group_id))
        except NotFoundError:
            return None
        return GroupState(group.status, group.total)

    def fill_group(self, group_id: str, calls: list[Call]) -> None:
        client = self._clients.get()
        if tasks := [cast(TaskSpec, checked_destination(call.fields)) for call in calls]:
            self.ask(lambda: client.tasks.enqueue_many(calls[0].queue, tasks))
        self.ask(lambda: client.groups.close(group_id))

    def members(self, group_id: str) -> list[Member]:
        members = []
        for task in self.ask(lambda: list(self._clients.get().groups.results(group_id))):
            is_whole = task.state == "succeeded" and not task.result_truncated
            why_not = None if is_whole else failure(task.task_id, task.state, task.last_error)
            members.append(Member(task.idempotency_key, task.result, why_not))
        return members

    def routes(self, attempt: Attempt) -> Tasks | Runs:
        client = self._clients.get()
        return client.runs if attempt.of_run else client.tasks

    def ask(self, request: Callable[[], T]) -> T:
        while True:
            try:
                return _once(request)
            except WorklyError as error:
                if not (self._patient and is_outage(error)):
                    raise
            time.sleep(OUTAGE_POLL_SECONDS)


def _value_in(result: TaskResult, task_id: str) -> Any:
    try:
        return result.json()
    except ValueError:
        problem = (
            f"{task_id} got a 2xx that is not the app's, as from a proxy. Its function may not have run."
        )
        raise TaskFailed(problem, task_id, "succeeded") from None


def _raise_unless_just_succeeded(task: Task, refusal: ConflictError) -> None:
    if task.state in ("pending", "running"):
        raise WaitTimeoutError(f"{task.id} is still {task.state}.") from None
    if task.state != "succeeded" or refusal.code == "result_truncated":
        raise failure(task.id, task.state, task.last_error) from None


def _once(request: Callable[[], T]) -> T:
    try:
        return request()
    except StaleAttemptError:
        raise StaleAttempt from None


def checked_destination(fields: dict[str, Any]) -> dict[str, Any]:
    """An app may lack one until now, as where it only serves, or in tests."""
    if "url" not in fields and "target" not in fields:
        raise ValueError("The app has no url or target at which Workly could call it.")
    return fields
