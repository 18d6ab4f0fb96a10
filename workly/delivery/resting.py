"""Connections that have just carried a 500, and that their endpoint may be about to close.

After a handler's exception, uvicorn answers 500, logs, and closes without having said that it would. A
request that was written meanwhile would spend another task's attempt. Closing every such connection ourselves
would use up the local ports when all tasks fail, so each only rests.
"""

import asyncio
from collections.abc import Callable
from time import monotonic

from workly.delivery.connection import Connection
from workly.delivery.urls import Origin

REST_SECONDS = 0.25
# Each of an endpoint's workers has about one that it has yet to close. With more, they are staying open.
MOST_RESTING = 16


class Resting:
    def __init__(self, release: Callable[[Connection, float], None]) -> None:
        """`release` gets each connection that has outlived its rest, and the time when that began."""
        self._release = release
        self._by_origin: dict[Origin, dict[Connection, tuple[float, asyncio.TimerHandle]]] = {}

    def add(self, connection: Connection) -> None:
        resting = self._by_origin.setdefault(connection.origin, {})
        timer = asyncio.get_running_loop().call_later(REST_SECONDS, self._end_rest, connection)
        resting[connection] = monotonic(), timer
        if len(resting) > MOST_RESTING:
            self._end_rest(next(iter(resting)))

    def discard(self, connection: Connection) -> None:
        if connection in (resting := self._by_origin.get(connection.origin, {})):
            _, timer = resting.pop(connection)
            timer.cancel()
            if not resting:
                del self._by_origin[connection.origin]

    def connections(self) -> list[Connection]:
        return [connection for resting in self._by_origin.values() for connection in resting]

    def _end_rest(self, connection: Connection) -> None:
        since, _ = self._by_origin[connection.origin][connection]
        self.discard(connection)
        self._release(connection, since)
