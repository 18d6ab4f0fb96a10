"""Fetching the result of a task or a run, and waiting for it."""

import math
import time

import httpx

from workly.sdk.errors import ConflictError, WaitTimeoutError
from workly.sdk.resources.waiting import despite_outages
from workly.sdk.task_results import TaskResult
from workly.sdk.transport import Steps, Transport

# The server would hold a call for 30 s, which is when many proxies give up.
LONGEST_HOLD_SECONDS = 25.0
_PAUSE_SECONDS = 0.1


def fetch_result(transport: Transport, location: str, wait_seconds: float | None) -> Steps[TaskResult]:
    """`location` is the path of the task or the run."""
    whole_seconds = math.inf if wait_seconds is None else wait_seconds
    deadline, may_wait = time.monotonic() + whole_seconds, whole_seconds > 0
    # A call must be answered before the HTTP client gives up on it.
    longest = min(LONGEST_HOLD_SECONDS, (transport.http.timeout.read or math.inf) / 2)

    def ask(left_seconds: float) -> Steps[httpx.Response]:
        hold = round(max(0, min(left_seconds, longest)), 3)
        return transport.call(
            httpx.Response,
            "GET",
            f"{location}/result",
            query={"wait_seconds": hold or None},
            is_held=hold > 0,
        )

    asking = ask(whole_seconds)
    while True:
        try:
            reply = yield from asking
            return TaskResult(reply.content, reply.headers.get("content-type", ""))
        except ConflictError as error:
            if error.code != "invalid_state" or not may_wait:
                raise
            work = yield from despite_outages(lambda: transport.call(dict, "GET", location), deadline)
            asking = despite_outages(lambda: ask(deadline - time.monotonic()), deadline)
            if work["state"] == "succeeded":
                continue
            if work["state"] not in ("pending", "running"):
                raise
        if time.monotonic() >= deadline:
            raise WaitTimeoutError(f"{work['id']} is still {work['state']} after {wait_seconds:g} s.")
        yield _PAUSE_SECONDS  # A server that is stopping answers at once.
