"""The broker as it is now, and the signals that pass through it."""

import asyncio

from workly.broker.broker import Broker


class Bell:
    """Wakes one waiter early. A ring while nobody waits is kept for the next wait."""

    def __init__(self) -> None:
        self._rung = False
        self._waiter: asyncio.Future[None] | None = None

    def ring(self) -> None:
        self._rung = True
        self._wake()

    def clear(self) -> None:
        self._rung = False

    def _wake(self) -> None:
        if self._waiter is not None and not self._waiter.done():
            self._waiter.set_result(None)

    async def wait(self, at_most_seconds: float) -> bool:
        """Return whether it was rung."""
        if not self._rung:
            loop = asyncio.get_running_loop()
            self._waiter = loop.create_future()
            timer = loop.call_later(at_most_seconds, self._wake)
            try:
                await self._waiter
            finally:
                timer.cancel()
        was_rung, self._rung = self._rung, False
        return was_rung


class Link:
    def __init__(self, broker: Broker, *, embedded: bool) -> None:
        # Replaced whenever the epoch changes. Keep the one that you began with for all of a piece of work.
        self.broker = broker
        self.embedded = embedded
        self.work = Bell()
        # Whether this process has changed something that a dashboard shows, and has not said so yet.
        self.has_news = False
        self.watchers: set[Bell] = set()

    def offered(self) -> None:
        """A real Redis wakes every dispatcher by itself."""
        if self.embedded:
            self.work.ring()

    def wake_watchers(self) -> None:
        for watcher in self.watchers:
            watcher.ring()
