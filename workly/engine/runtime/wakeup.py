"""A way to cut a rest short."""

import asyncio
import math
from time import monotonic


class Wakeup:
    """Wakes one waiter. If it is set while nobody waits, the next wait returns at once."""

    def __init__(self, parent: "Wakeup | None" = None) -> None:
        self.is_set, self._parent = False, parent  # Setting this one sets its parent too.
        self._waiter: asyncio.Future[None] | None = None
        self._timer: asyncio.TimerHandle | None = None
        self._gives_up_at = self._rings_at = math.inf

    def set(self) -> None:
        if not self.is_set:
            self.is_set = True
            self._wake()
        if self._parent:
            self._parent.set()

    def clear(self) -> None:
        self.is_set = False

    def _wake(self) -> None:
        if self._waiter is not None and not self._waiter.done():
            self._waiter.set_result(None)

    async def wait(self, at_most_seconds: float) -> bool:
        """Return whether it was set, and clear it."""
        if not self.is_set:
            self._waiter = asyncio.get_running_loop().create_future()
            self._gives_up_at = monotonic() + at_most_seconds
            # Most waits are cut short. So a timer is left running, and serves any wait that ends after it.
            if self._gives_up_at < self._rings_at:
                self._set_timer()
            await self._waiter
        was_set, self.is_set = self.is_set, False
        return was_set

    def _set_timer(self) -> None:
        if self._timer:
            self._timer.cancel()
        self._rings_at = self._gives_up_at
        self._timer = asyncio.get_running_loop().call_later(self._rings_at - monotonic(), self._ring)

    def _ring(self) -> None:
        is_due, self._timer, self._rings_at = self._gives_up_at <= self._rings_at, None, math.inf
        if is_due:
            self._wake()
        elif self._waiter and not self._waiter.done():
            self._set_timer()
