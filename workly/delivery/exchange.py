"""One request from `send` to its result, and the clock that ends those that take too long."""

import asyncio
import logging
from collections.abc import Callable
from time import monotonic
from typing import Protocol

from workly.delivery.failures import timed_out
from workly.domain.outcomes import Result

log = logging.getLogger(__name__)

_TICK_SECONDS = 0.02


class Carrier(Protocol):
    """Whoever has the exchange now: the pool until there is a connection, then that connection."""

    def abandon(self, exchange: "Exchange") -> Result | None:
        """Stop working on it. Return the response so far, if it has a status."""


class Exchange:
    __slots__ = ("_deadlines", "_done", "_tick", "_timeout_ms", "carrier")

    def __init__(self, deadlines: "Deadlines", timeout_ms: int, done: Callable[[Result], None]) -> None:
        self.carrier: Carrier | None = None
        self._done: Callable[[Result], None] | None = done
        self._timeout_ms = timeout_ms
        self._deadlines = deadlines
        self._tick = deadlines.add(self, timeout_ms)

    @property
    def deadline(self) -> float:
        """In seconds on the monotonic clock."""
        return self._tick * _TICK_SECONDS

    def abort(self) -> None:
        """Close the socket and never call back. Does nothing once the exchange has ended."""
        if self._done is not None:
            self._done = _ignore
            self.cut_short()

    def cut_short(self, otherwise: Result | None = None) -> None:
        """End now. Once the response's head is in, its status decides; by default it is a timeout."""
        so_far = self.carrier.abandon(self) if self.carrier is not None else None
        self.finish(so_far or otherwise or timed_out(self._timeout_ms))

    def finish(self, result: Result) -> None:
        done = self._done
        if done is None:
            return
        self._done = self.carrier = None
        self._deadlines.remove(self, self._tick)
        try:
            done(result)
        except Exception:
            # Let through, it would close a connection that may already carry another request.
            log.exception("Handling the result of a request failed")


def _ignore(result: Result) -> None:
    pass


class Deadlines:
    """Every unfinished exchange, filed under the first tick after its deadline.

    One timer serves them all, and runs only while there are any. A timeout is never early, and
    at most two ticks late.
    """

    def __init__(self) -> None:
        self._loop = asyncio.get_running_loop()
        self._due: dict[int, set[Exchange]] = {}
        self._next_tick = 0
        self._ticking = False

    def add(self, exchange: Exchange, timeout_ms: int) -> int:
        now = monotonic()  # Not the loop's clock, which uvloop reads once per turn.
        tick = int((now + timeout_ms / 1000) / _TICK_SECONDS) + 1
        peers = self._due.get(tick)
        if peers is not None:
            peers.add(exchange)
            return tick
        self._due[tick] = {exchange}
        if not self._ticking:
            self._next_tick = int(now / _TICK_SECONDS)
            self._tick_soon()
        return tick

    def remove(self, exchange: Exchange, tick: int) -> None:
        peers = self._due[tick]
        peers.remove(exchange)
        if not peers:
            del self._due[tick]

    def unfinished(self) -> list[Exchange]:
        return [exchange for peers in self._due.values() for exchange in peers]

    def _tick_soon(self) -> None:
        self._ticking = True
        self._loop.call_later(_TICK_SECONDS, self._expire, monotonic() + _TICK_SECONDS)

    def _expire(self, planned_for: float) -> None:
        # A late timer means that this process stalled. Answers that came in time may lie unread,
        # so the loop gets a turn at them before the deadlines that passed meanwhile count.
        now = min(planned_for, monotonic())
        first, self._next_tick = self._next_tick, int(now / _TICK_SECONDS) + 1
        for tick in range(first, self._next_tick):
            for exchange in list(self._due.get(tick, ())):
                exchange.cut_short()
        self._ticking = False
        if self._due:
            self._tick_soon()
