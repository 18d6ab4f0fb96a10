"""Finds each request a connection, within a limit on open sockets."""

import asyncio
import logging
from collections import OrderedDict
from functools import partial
from itertools import chain
from time import monotonic

from workly.delivery.connection import Connection
from workly.delivery.dialer import Dialer
from workly.delivery.exchange import Exchange
from workly.delivery.failures import Blocked, OutOfDescriptors, Unreachable, blocked, cause_of, network_error
from workly.delivery.keep_alive import SWEEP_SECONDS
from workly.delivery.repeats import KnownResponses
from workly.delivery.resting import Resting
from workly.delivery.urls import Origin

log = logging.getLogger(__name__)

_SHORTAGE_SECONDS = 0.25
_DOUBT_SECONDS = 600


class Pool:
    def __init__(self, dialer: Dialer, max_connections: int) -> None:
        self._loop = asyncio.get_running_loop()
        self._dialer, self.known_responses = dialer, KnownResponses()
        # Sockets that are opening or closing count as open.
        self._free_sockets = max_connections
        # Both hold the same connections, oldest first.
        self._idle_since: OrderedDict[Connection, float] = OrderedDict()
        self._idle_to: dict[Origin, dict[Connection, None]] = {}
        self._resting = Resting(self.release)
        self.doubted: set[Origin] = set()  # Every connection to one of these rests, whatever it has carried.
        self._sweeping = False
        self._waiting: OrderedDict[Exchange, tuple[Origin, bytes]] = OrderedDict()
        self._dialing: dict[Exchange, asyncio.Task[None]] = {}

    def send(self, exchange: Exchange, origin: Origin, request: bytes) -> None:
        while idle := self._idle_to.get(origin):
            # The newest, so that those left over from a burst expire.
            connection, _ = idle.popitem()
            del self._idle_since[connection]
            if not idle:
                del self._idle_to[origin]
            if connection.try_start(exchange, request):
                return
        exchange.carrier = self
        if self._free_sockets:
            self._dial(exchange, origin, request)
        else:
            self._wait_for_socket(exchange, origin, request)

    def abandon(self, exchange: Exchange) -> None:
        self._waiting.pop(exchange, None)
        if task := self._dialing.pop(exchange, None):
            task.cancel()

    def release(self, connection: Connection, idle_since: float | None = None) -> None:
        if self._waiting:
            exchange, (origin, request) = next(iter(self._waiting.items()))
            if origin != connection.origin:
                connection.close()
            elif connection.try_start(exchange, request):
                del self._waiting[exchange]
            return
        self._idle_since[connection] = idle_since or monotonic()
        self._idle_to.setdefault(connection.origin, {})[connection] = None
        if not self._sweeping:
            self._sweep()

    def rest(self, connection: Connection) -> None:
        if self._waiting:  # Its socket is needed now.
            connection.close()
        else:
            self._resting.add(connection)

    def doubt(self, origin: Origin) -> None:
        if origin not in self.doubted:
            self.doubted.add(origin)
            self._loop.call_later(_DOUBT_SECONDS, self.doubted.remove, origin)

    def forget(self, connection: Connection) -> None:
        self._resting.discard(connection)
        if self._idle_since.pop(connection, None) is not None:
            idle = self._idle_to[connection.origin]
            del idle[connection]
            if not idle:
                del self._idle_to[connection.origin]

    def socket_closed(self) -> None:
        self._free_sockets += 1
        if self._waiting:
            exchange, (origin, request) = self._waiting.popitem(last=False)
            self._dial(exchange, origin, request)

    def close(self) -> None:
        for connection in [*self._idle_since, *self._resting]:
            connection.close()
        self._dialer.close()

    def _wait_for_socket(self, exchange: Exchange, origin: Origin, request: bytes) -> None:
        self._waiting[exchange] = origin, request
        if unused := next(chain(self._idle_since, self._resting), None):
            unused.close()

    def _dial(self, exchange: Exchange, origin: Origin, request: bytes) -> None:
        self._free_sockets -= 1
        task = self._dialing[exchange] = self._loop.create_task(self._open(exchange, origin, request))
        # A callback, because a task cancelled before its first step runs none of its code.
        task.add_done_callback(partial(self._dial_ended, exchange, origin, request))

    async def _open(self, exchange: Exchange, origin: Origin, request: bytes) -> None:
        opening = await self._dialer.dial(origin, exchange.deadline)
        connection = Connection(self, origin, opening)
        del self._dialing[exchange]
        connection.start(exchange, request)
        if opening.received:
            connection.data_received(opening.received)

    def _dial_ended(
        self, exchange: Exchange, origin: Origin, request: bytes, task: asyncio.Task[None]
    ) -> None:
        error = asyncio.CancelledError() if task.cancelled() else task.exception()
        if error is None:
            return
        still_wanted = self._dialing.pop(exchange, None) is not None
        if still_wanted and isinstance(error, OutOfDescriptors):
            # The rest of the process holds more than was left for it, so do with one fewer for a while.
            self._loop.call_later(_SHORTAGE_SECONDS, self.socket_closed)
            self._wait_for_socket(exchange, origin, request)
            return
        self.socket_closed()
        if not still_wanted or task.cancelled():
            return
        match error:
            case Blocked():
                exchange.finish(blocked(origin.endpoint))
            case Unreachable():
                exchange.finish(network_error(str(error), origin.endpoint))
            case _:
                log.error("Connecting to %s failed unexpectedly", origin.endpoint, exc_info=error)
                exchange.finish(network_error(cause_of(error), origin.endpoint))

    def _sweep(self) -> None:
        now = monotonic()
        for stale in [
            one for one, since in self._idle_since.items() if now - since >= one.idle_limit_seconds
        ]:
            stale.close()
        self._sweeping = bool(self._idle_since)
        if self._sweeping:
            self._loop.call_later(SWEEP_SECONDS, self._sweep)
