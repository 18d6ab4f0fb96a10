"""What `app.testing()` gives a test. It plays the dispatcher."""

import json
from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from typing import TYPE_CHECKING, Any
from urllib.parse import unquote

from workly.sdk.functions import running
from workly.sdk.functions.backend import Attempt
from workly.sdk.functions.handler import Job, resolve
from workly.sdk.functions.options import seconds
from workly.sdk.functions.outcomes import LONGEST_SNOOZE_SECONDS, Failed, Outcome, Succeeded, Suspended
from workly.sdk.functions.testing.server import MemoryServer
from workly.sdk.functions.testing.task import EnqueuedCall, Task

if TYPE_CHECKING:
    from workly.sdk.functions.app import App

MAX_SUSPENSIONS = 10_000
NEVER = datetime.max.replace(tzinfo=UTC)


class TestRun:
    """The calls of one `with app.testing()`. A retry is due at once, and no schedule fires."""

    __test__ = False  # Or pytest would collect it from a module that imports it.

    def __init__(self, app: "App") -> None:
        self._app = app
        self._server = MemoryServer(self)

    @property
    def enqueued(self) -> list[EnqueuedCall]:
        """Every call so far, oldest first, whether or not it has run."""
        self._server.sweep()
        return [task.call for task in self._server.tasks.values()]

    @property
    def now(self) -> datetime:
        """The time by which calls are due and sleeps end. Only `advance` moves it."""
        return self._server.time

    def drain(self) -> None:
        """Run the calls that are due, and those that they make due, until none is."""
        self.advance(0)

    def advance(self, duration: timedelta | float) -> None:
        """Move the clock, and drain at each moment on the way at which something is due."""
        for task, job in self._jobs(duration):
            self._record(task, running.run(job, self._server))

    async def adrain(self) -> None:
        """`drain`, with async functions on the caller's event loop."""
        await self.aadvance(0)

    async def aadvance(self, duration: timedelta | float) -> None:
        for task, job in self._jobs(duration):
            self._record(task, await running.arun(job, self._server))

    def _read(self, body: bytes) -> tuple[str, dict[str, Any]]:
        call = json.loads(body)
        return call["function"], self._app._definitions[call["function"]].parameters.load(call["input"])

    def _jobs(self, duration: timedelta | float) -> Iterator[tuple[Task, Job]]:
        server = self._server
        end = server.time + timedelta(seconds=seconds(duration))
        while waiting := self._waiting():
            due_at = {task: max(self._due_at(task), server.time) for task in waiting}
            if (soonest := min(due_at.values())) > end:
                break
            server.time = soonest
            due = [task for task in waiting if due_at[task] == soonest]
            for task in sorted(due, key=lambda task: -task.call.options.get("priority", 0)):
                if job := self._start(task):
                    yield task, job
        server.time = max(server.time, end)

    def _waiting(self) -> list[Task]:
        self._server.sweep()
        return [task for task in self._server.tasks.values() if task.call.state == "pending"]

    def _due_at(self, task: Task) -> datetime:
        kind, _, name = (task.call.waiting_for or "").partition("/")
        if kind == "signal" and unquote(name) in task.saved.signals:
            return self.now
        if kind == "group" and self._server.group(name).status == "ended":
            return self.now
        run_at = task.call.run_at
        if task.is_by_real_clock and not task.call.attempt_count:
            run_at -= self._server.lead
        return min(run_at, task.expires_at or NEVER)

    def _start(self, task: Task) -> Job | None:
        call = task.call
        if call.state != "pending":  # A call that ran before it has cancelled it, or drained.
            return None
        if task.expires_at and task.expires_at <= self.now:
            call.state, call.last_error, call.waiting_for = "failed", "expired", None
            return None
        call.state, call.waiting_for = "running", None
        call.attempt_count += 1
        job = resolve(self._app, json.loads(task.body), Attempt(call.id, call.attempt_count))
        if isinstance(job, Job):
            return job
        self._record(task, job)
        return None

    def _record(self, task: Task, outcome: Outcome) -> None:
        call = task.call
        if call.state == "cancelled":
            return
        if isinstance(outcome, Succeeded):
            call.state, call.last_error, task.result = "succeeded", None, outcome.result
        elif isinstance(outcome, Failed):
            task.failures += 1
            call.state = "pending" if outcome.retry and task.failures < task.max_attempts else "failed"
            call.last_error, call.exception, call.run_at = outcome.error, outcome.cause, self.now
        elif isinstance(outcome, Suspended) and task.suspensions < MAX_SUSPENSIONS:
            task.failures, task.suspensions = 0, task.suspensions + 1
            snooze = LONGEST_SNOOZE_SECONDS if outcome.snooze_seconds is None else outcome.snooze_seconds
            call.state, call.waiting_for = "pending", outcome.resume_on
            call.run_at = self.now + timedelta(seconds=snooze)
        else:
            call.state, call.last_error = "failed", f"suspended over {MAX_SUSPENSIONS:,} times"
