"""Connections that their endpoint may be about to close, although its response did not say so.

uvicorn does that after a handler's exception, and gunicorn after a large body that the handler has not read.
A request that was written meanwhile would spend another task's attempt. Closing every such connection
ourselves would use up the local ports when all tasks fail, so each only rests.
"""

import asyncio
from collections.abc import Callable, Iterator
from itertools import chain
from time import monotonic

from workly.delivery.connection import Connection
from workly.delivery.urls import Origin

REST_SECONDS = 0.25
MOST_RESTING = 128  # For each endpoint. With more, the oldest is used again early.


class Resting:
    def __init__(self, release: Callable[[Connection, float], None]) -> None:
        """`release` gets each connection that has outlived its rest, and the time when that began."""
        self._loop, self._release = asyncio.get_running_loop(), release
        self._by_origin: dict[Origin, dict[Connection, tuple[float, asyncio.TimerHandle]]] = {}

    def add(self, connection: Connection) -> None:
        resting = self._by_origin.setdefault(connection.origin, {})
        resting[connection] = monotonic(), self._loop.call_later(REST_SECONDS, self._end_rest, connection)
        if len(resting) > MOST_RESTING:
            self._end_rest(next(iter(resting)))

    def discard(self, connection: Connection) -> None:
        if connection in (resting := self._by_origin.get(connection.origin, {})):
            _, timer = resting.pop(connection)
            timer.cancel()
            if not resting:
                del self._by_origin[connection.origin]

    def __iter__(self) -> Iterator[Connection]:
        return chain.from_iterable(self._by_origin.values())

    def _end_rest(self, connection: Connection) -> None:
        since, _ = self._by_origin[connection.origin][connection]
        self.discard(connection)
        self._release(connection, since)
