"""`asyncio.timeout` for statements, with no timer of its own for each."""

import asyncio

from workly.domain.time_limit import TimeLimit


def timeouts_of(seconds: float) -> TimeLimit["Timeout"]:
    return TimeLimit(seconds, lambda timeout: timeout.task.cancel())


class Timeout:
    """A context in which the task is cancelled at the limit. It then raises TimeoutError."""

    __slots__ = ("_earlier_cancels", "_limit", "task")

    def __init__(self, limit: TimeLimit["Timeout"]) -> None:
        task = asyncio.current_task()
        assert task
        self._limit, self.task, self._earlier_cancels = limit, task, task.cancelling()

    def __enter__(self) -> None:
        self._limit.begin(self)

    def __exit__(self, kind: type[BaseException] | None, error: BaseException | None, _: object) -> None:
        has_expired = not self._limit.end(self)
        if has_expired and self.task.uncancel() <= self._earlier_cancels and kind is asyncio.CancelledError:
            raise TimeoutError from error
