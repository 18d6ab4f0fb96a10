"""As much of Workly as functions use, in memory and with a clock of its own."""

import copy
import json
import threading
from collections.abc import Callable
from datetime import UTC, datetime, timedelta
from typing import TYPE_CHECKING, Any

from workly.sdk import encoding
from workly.sdk.errors import (
    BadRequestError,
    ConflictError,
    NotFoundError,
    PayloadTooLargeError,
    TaskFailed,
    WaitTimeoutError,
)
from workly.sdk.functions.backend import Attempt, Call, GroupState, Member, Saved, failure
from workly.sdk.functions.dumping import to_bytes
from workly.sdk.functions.envelope import MAX_RESULT_BYTES
from workly.sdk.functions.outcomes import ResultNotKept, StaleAttempt
from workly.sdk.functions.testing.task import EnqueuedCall, Task

if TYPE_CHECKING:
    from workly.sdk.functions.testing.run import TestRun

MAX_CHECKPOINTS = 1000
MAX_SAVED_BYTES = 16 * 1024 * 1024
_ROUND_STEP = timedelta(milliseconds=10)


class MemoryServer:
    """A Backend. `run` is the TestRun, which it asks to drain when a result is waited for."""

    def __init__(self, run: "TestRun") -> None:
        self._run = run
        self.time = datetime.now(UTC).replace(microsecond=0)
        self._began_at = self.time
        self.lead = timedelta()  # How far the real clock was ahead of ours when a call last went by it.
        self.tasks: dict[str, Task] = {}
        self._by_key: dict[tuple[str, str], Task] = {}
        self._groups: dict[str, list[Task]] = {}
        self._open_groups: set[str] = set()
        self._lock = threading.Lock()
        # By the id of an outbox's row, a function that enqueues it if it has been committed.
        self.unsent: dict[str, Callable[[], None]] = {}

    def sweep(self) -> None:
        for send_if_committed in list(self.unsent.values()):
            send_if_committed()

    def now(self) -> datetime:
        return self.time

    def enqueue(self, call: Call) -> str:
        encoding.body(call.fields)  # It refuses what the client would.
        options = dict(call.fields)
        body = to_bytes(options.pop("payload"))
        if len(body) > MAX_RESULT_BYTES:
            raise PayloadTooLargeError(413, "payload_too_large", "The arguments are over 1 MiB.")
        function, arguments = self._run._read(body)
        run_at = self._time_given(options, "run_at", "delay_seconds") or self.time
        if is_by_real_clock := "run_at" in options and self._is_by_real_clock(run_at):
            self.lead = max(self.lead, datetime.now(UTC) - self._began_at)
        expires_at = self._time_given(options, "expires_at", "expires_in_seconds")
        if expires_at and expires_at < run_at:
            raise BadRequestError(400, "invalid_request", "The task would expire before it is due.")
        with self._lock:
            key = options.get("idempotency_key")
            if key and (first := self._by_key.get((call.queue, key))):
                return first.call.id
            task_id = self._debounced(call.queue, options) or f"task_{len(self.tasks) + 1}"
            shown = EnqueuedCall(task_id, function, arguments, call.queue, run_at, options)
            task = self.tasks[task_id] = Task(shown, body, expires_at, is_by_real_clock)
            if key:
                self._by_key[call.queue, key] = task
            self._groups.get(options.get("group_id", ""), []).append(task)
        return task_id

    def _is_by_real_clock(self, run_at: datetime) -> bool:
        """Only its odd fraction of a second tells."""
        return all((run_at - ours) % _ROUND_STEP for ours in (self.time, self._began_at))

    def _time_given(self, options: dict[str, Any], at: str, in_seconds: str) -> datetime | None:
        if in_seconds in options:
            return self.time + timedelta(seconds=options[in_seconds])
        return options.get(at)

    def _debounced(self, queue: str, options: dict[str, Any]) -> str | None:
        if not options.get("debounce_key"):
            return None
        for call in (task.call for task in self.tasks.values()):
            same = all(call.options.get(name) == options.get(name) for name in ("debounce_key", "lane"))
            if same and call.queue == queue and call.state == "pending" and not call.attempt_count:
                return call.id
        return None

    def find(self, idempotency_key: str, queue: str) -> str | None:
        self.sweep()
        found = {place: task.call.id for (place, key), task in self._by_key.items() if key == idempotency_key}
        return found.get(queue) or next(reversed(found.values()), None)

    def result(self, task_id: str, timeout_seconds: float | None) -> Any:
        if not self._task(task_id).has_ended and timeout_seconds != 0:
            self._run.drain()
        return self._result(self._task(task_id))

    async def aresult(self, task_id: str, timeout_seconds: float | None) -> Any:
        if not self._task(task_id).has_ended and timeout_seconds != 0:
            await self._run.adrain()
        return self._result(self._task(task_id))

    def _result(self, task: Task) -> Any:
        call = task.call
        if not task.has_ended:
            raise WaitTimeoutError(f"{call.id} is still {call.state}. Signal it, or call run.advance().")
        if call.state != "succeeded" or len(task.result) > MAX_RESULT_BYTES:
            raise failure(call.id, call.state, call.last_error) from call.exception
        return json.loads(task.result)

    def cancel(self, task_id: str) -> None:
        call = self._task(task_id).call
        if call.state in ("succeeded", "failed"):
            raise ConflictError(409, "invalid_state", f"{task_id} has {call.state} already.")
        call.state, call.waiting_for = "cancelled", None

    def signal(self, task_id: str, name: str, value: Any) -> None:
        task = self._task(task_id)
        if task.has_ended and name not in task.saved.signals:
            raise ConflictError(409, "invalid_state", f"{task_id} has ended.")
        task.saved.signals.setdefault(name, json.loads(to_bytes(value)))
        task.saved.signalled_at.setdefault(name, self.now())

    def saved(self, attempt: Attempt) -> Saved:
        return copy.deepcopy(self._task(attempt.task_id).saved)

    def save(self, attempt: Attempt, name: str, value: Any) -> Any:
        task, text = self._open(attempt), to_bytes(value)
        saved = task.saved
        if len(text) > MAX_RESULT_BYTES or len(saved.checkpoints) + len(saved.signals) >= MAX_CHECKPOINTS:
            raise ResultNotKept(f"{name}: a task holds {MAX_CHECKPOINTS:,} checkpoints, of 1 MiB each.")
        if task.saved_bytes + len(text) > MAX_SAVED_BYTES:
            raise ResultNotKept(f"{name}: a task's checkpoints hold 16 MiB together.")
        task.saved_bytes += len(text)
        return copy.deepcopy(saved.checkpoints.setdefault(name, json.loads(text)))

    def progress(self, attempt: Attempt, fraction: float, message: str | None) -> None:
        call = self._open(attempt).call
        call.progress, call.progress_message = fraction, message or call.progress_message

    def create_group(self, name: str) -> str:
        with self._lock:
            group_id = f"grp_{len(self._groups) + 1}"
            self._groups[group_id] = []
        self._open_groups.add(group_id)
        return group_id

    def group(self, group_id: str) -> GroupState:
        tasks = self._groups[group_id]
        if group_id in self._open_groups:
            return GroupState("open", len(tasks))
        return GroupState("ended" if all(task.has_ended for task in tasks) else "running", len(tasks))

    def fill_group(self, group_id: str, calls: list[Call]) -> None:
        for call in calls:
            self.enqueue(call)
        self._open_groups.remove(group_id)

    def members(self, group_id: str) -> list[Member]:
        return [self._member(task) for task in self._groups[group_id]]

    def _member(self, task: Task) -> Member:
        key = task.call.options["idempotency_key"]
        try:
            return Member(key, self._result(task), None)
        except TaskFailed as error:
            return Member(key, None, error)

    def _task(self, task_id: str) -> Task:
        if task_id not in self.tasks:
            raise NotFoundError(404, "task_not_found", f"There is no task {task_id}.")
        return self.tasks[task_id]

    def _open(self, attempt: Attempt) -> Task:
        task = self._task(attempt.task_id)
        if (task.call.state, task.call.attempt_count) != ("running", attempt.number):
            raise StaleAttempt
        return task
