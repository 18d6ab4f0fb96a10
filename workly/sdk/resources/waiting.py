"""Polling a task, or a run of a schedule or a workflow, until it ends."""

import math
import time
from collections.abc import Callable
from typing import TypeVar

from workly.sdk.errors import WaitTimeoutError, WorklyError, is_outage
from workly.sdk.results import Run, Task
from workly.sdk.transport import Steps
from workly.sdk.workflow_types import WorkflowRun

T = TypeVar("T")
Work = TypeVar("Work", Task, Run, WorkflowRun)

FIRST_POLL_SECONDS = 0.02
SLOWEST_POLL_SECONDS = 1.0


def until_ended(fetch: Callable[[], Steps[Work]], timeout_seconds: float | None) -> Steps[Work]:
    deadline = math.inf if timeout_seconds is None else time.monotonic() + timeout_seconds
    poll_seconds = FIRST_POLL_SECONDS
    work = yield from fetch()
    while _state(work) in ("pending", "running"):
        left_seconds = deadline - time.monotonic()
        if left_seconds <= 0:
            error = None if isinstance(work, WorkflowRun) else work.last_error
            cause = f" Its last error was: {error}" if error else ""
            raise WaitTimeoutError(f"{work.id} is still {_state(work)} after {timeout_seconds:g} s.{cause}")
        yield min(poll_seconds, left_seconds)
        poll_seconds = min(poll_seconds * 1.5, SLOWEST_POLL_SECONDS)
        work = yield from despite_outages(fetch, deadline)
    return work


def despite_outages(fetch: Callable[[], Steps[T]], deadline: float) -> Steps[T]:
    """A restart of the server must not end a wait. A wrong URL should, so this is not for its first call."""
    while True:
        try:
            return (yield from fetch())
        except WorklyError as error:
            if (left_seconds := deadline - time.monotonic()) <= 0 or not is_outage(error):
                raise
        yield min(SLOWEST_POLL_SECONDS, left_seconds)


def _state(work: Task | Run | WorkflowRun) -> str:
    return work.status if isinstance(work, WorkflowRun) else work.state
