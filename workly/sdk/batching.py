"""Enqueuing any number of tasks through an API that takes a limited batch."""

import re
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

from workly.sdk import encoding
from workly.sdk.errors import APIError, PayloadTooLargeError, WorklyError
from workly.sdk.inputs import TaskSpec
from workly.sdk.results import EnqueueResult
from workly.sdk.transport import Steps, Transport

MAX_BATCH_TASKS = 100
# What a server takes by default. One that is set lower says so with a 413, and gets smaller batches.
MAX_BATCH_BYTES = (1024 + 256) * 1024

_ENVELOPE = b'{"tasks":[%b]}'
BLAMED_TASK = re.compile(r"^tasks\[(\d+)\]")


class EncodedTask(NamedTuple):
    json: bytes
    has_key: bool


def encode_all(tasks: Iterable[TaskSpec]) -> list[EncodedTask]:
    """Done before anything is sent, so that a bad argument leaves nothing half enqueued."""
    encoded: list[EncodedTask] = []
    for task in tasks:
        try:
            if not isinstance(task, Mapping):
                raise TypeError(f"Expected a list of tasks, each a dict, and found a {type(task).__name__}.")
            encoded.append(EncodedTask(encoding.body(task), bool(task.get("idempotency_key"))))
        except (ValueError, TypeError) as error:
            error.add_note(f"In tasks[{len(encoded)}]. Nothing was enqueued.")
            raise
    return encoded


def enqueue_all(
    transport: Transport, queue: str, tasks: Sequence[EncodedTask], traceparent: str | None = None
) -> Steps[list[EnqueueResult]]:
    results: list[EnqueueResult] = []
    max_bytes = MAX_BATCH_BYTES
    while batch := _first_that_fit(tasks[len(results) : len(results) + MAX_BATCH_TASKS], max_bytes):
        body = _ENVELOPE % b",".join(task.json for task in batch)
        try:
            results += yield from transport.call(
                list[EnqueueResult],
                "POST",
                encoding.path("/queues/{}/tasks:batch", queue),
                body=body,
                traceparent=traceparent,
                repeatable=all(task.has_key for task in batch),
                under="results",
            )
        except WorklyError as error:
            if (
                isinstance(error, PayloadTooLargeError)
                and len(batch) > 1
                and not BLAMED_TASK.match(error.message)
            ):
                max_bytes = len(body) // 2
                continue
            raise _with_progress(error, results).with_traceback(error.__traceback__) from error.__cause__
    return results


def _first_that_fit(tasks: Sequence[EncodedTask], max_bytes: int) -> Sequence[EncodedTask]:
    """Always at least one: whether a single task is too large is for the server to say."""
    size = len(_ENVELOPE % b"") - 1
    for count, task in enumerate(tasks):
        size += len(task.json) + 1
        if count and size > max_bytes:
            return tasks[:count]
    return tasks


def _with_progress(error: WorklyError, done: list[EnqueueResult]) -> WorklyError:
    if isinstance(error, APIError):
        # The server counts from the start of its batch; the caller, from the start of the list.
        message = BLAMED_TASK.sub(lambda found: f"tasks[{int(found[1]) + len(done)}]", error.message)
        renumbered = type(error)(error.status, error.code, message)
        renumbered.retry_after_seconds = error.retry_after_seconds
        error = renumbered
    if done:
        error.add_note(f"The first {len(done)} tasks were enqueued; see this error's `enqueued`.")
    error.enqueued = done
    return error
