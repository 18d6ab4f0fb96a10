"""`asyncio.timeout` for many short calls that have the same limit.

That sets and cancels a timer for each call, which shows at a low rate, where each task has statements of
its own. These share one timer.
"""

import asyncio
from time import monotonic


class Timeouts:
    def __init__(self, seconds: float) -> None:
        self._seconds = seconds
        self.began_at: dict[Timeout, float] = {}  # The oldest is first.
        self.is_watching = False

    def watch(self) -> None:
        self.is_watching = False
        for timeout, began_at in list(self.began_at.items()):
            if (seconds_left := began_at + self._seconds - monotonic()) > 0:
                asyncio.get_running_loop().call_later(seconds_left, self.watch)
                self.is_watching = True
                return
            del self.began_at[timeout]
            timeout.task.cancel()


class Timeout:
    """A context in which the task is cancelled at the limit. It then raises TimeoutError."""

    __slots__ = ("_earlier_cancels", "_timeouts", "task")

    def __init__(self, timeouts: Timeouts) -> None:
        task = asyncio.current_task()
        assert task
        self._timeouts, self.task, self._earlier_cancels = timeouts, task, task.cancelling()

    def __enter__(self) -> None:
        self._timeouts.began_at[self] = monotonic()
        if not self._timeouts.is_watching:
            self._timeouts.watch()

    def __exit__(self, kind: type[BaseException] | None, error: BaseException | None, _: object) -> None:
        has_expired = self._timeouts.began_at.pop(self, None) is None
        if has_expired and self.task.uncancel() <= self._earlier_cancels and kind is asyncio.CancelledError:
            raise TimeoutError from error
