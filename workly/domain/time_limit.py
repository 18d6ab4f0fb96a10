"""One time limit for many short calls.

Setting and cancelling a timer for each call shows at a low rate, where each task has statements and scripts
of its own. These calls share one timer.
"""

import asyncio
from collections.abc import Callable
from time import monotonic
from typing import Generic, TypeVar

Call = TypeVar("Call")


class TimeLimit(Generic[Call]):
    def __init__(self, seconds: float, on_expiry: Callable[[Call], object]) -> None:
        self._seconds, self._on_expiry = seconds, on_expiry
        self.began_at: dict[Call, float] = {}  # The oldest is first.
        self._is_watching = False

    def begin(self, call: Call) -> None:
        self.began_at[call] = monotonic()
        if not self._is_watching:
            self.watch()

    def end(self, call: Call) -> bool:
        """Return whether it was in time."""
        return self.began_at.pop(call, None) is not None

    def watch(self) -> None:
        self._is_watching = False
        while self.began_at:
            call, began_at = next(iter(self.began_at.items()))
            if (seconds_left := began_at + self._seconds - monotonic()) > 0:
                asyncio.get_running_loop().call_later(seconds_left, self.watch)
                self._is_watching = True
                return
            del self.began_at[call]
            self._on_expiry(call)
