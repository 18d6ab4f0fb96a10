"""The HTTP server, with limits on the sockets and memory that its clients can hold.

aiohttp has neither: it accepts until no file is left, and keeps an unread reply for ever. Past a limit
an old or greedy connection is dropped, because refusing new ones would let a few slow clients shut out all.
"""

import asyncio
import logging
from collections import OrderedDict
from typing import NamedTuple, cast
from weakref import WeakSet

from aiohttp import web

from workly.api.site import Site
from workly.server.connection import Connection

log = logging.getLogger(__name__)

# Longer than load balancers keep theirs (Google's: 600 s), or a request that crosses our close becomes a 502.
# It also ends a connection whose request's head never arrives.
IDLE_SECONDS = 620
_SWEEP_SECONDS = 0.25
_WARNING_GAP_SECONDS = 60


class ClientLimits(NamedTuple):
    connections: int
    held_bytes: int  # Of unanswered requests and unread replies, over all connections.


class LimitedServer(web.Server):
    def __init__(self, site: Site, limits: ClientLimits) -> None:
        super().__init__(self._answer)
        self._site, self._limits = site, limits
        # By when each last began a request, or else connected.
        self._open: OrderedDict[Connection, asyncio.Transport] = OrderedDict()
        self._left_early = WeakSet[Connection]()  # Their clients have gone, but their requests go on.
        self._sweeping = False
        self._warn_at = 0.0

    def __call__(self) -> web.RequestHandler:
        return Connection(
            self,
            self._site,
            self._note_request,
            loop=self._loop,
            access_log=None,
            auto_decompress=False,
            keepalive_timeout=IDLE_SECONDS,
        )

    def connection_made(self, handler: web.RequestHandler, transport: asyncio.Transport) -> None:
        super().connection_made(handler, transport)
        self._open[cast(Connection, handler)] = transport
        if len(self._open) > self._limits.connections:
            self._drop(next(iter(self._open)), f"more than {self._limits.connections} connections")
        if not self._sweeping:
            self._sweep()

    def connection_lost(self, handler: web.RequestHandler, exc: BaseException | None = None) -> None:
        super().connection_lost(handler, exc)
        self._open.pop(connection := cast(Connection, handler), None)
        if connection.is_answering:
            self._left_early.add(connection)

    def pre_shutdown(self) -> None:
        for connection in self._open:
            connection.close_after_request()

    async def shutdown(self, timeout: float | None = None) -> None:
        await asyncio.gather(super().shutdown(timeout), *(one.shutdown(timeout) for one in self._left_early))

    def _note_request(self, connection: Connection) -> None:
        if connection in self._open:
            self._open.move_to_end(connection)

    async def _answer(self, request: web.BaseRequest) -> web.StreamResponse:
        connection: Connection = request.protocol  # type: ignore[assignment]
        self._note_request(connection)
        try:
            return await self._site.handle(request)
        finally:
            connection.unanswered_bytes = 0

    def _sweep(self) -> None:
        held = {one: one.unanswered_bytes + pipe.get_write_buffer_size() for one, pipe in self._open.items()}
        excess = sum(held.values()) - self._limits.held_bytes
        if excess > 0:
            for connection in sorted(held, key=held.__getitem__, reverse=True):
                self._drop(connection, f"more than {self._limits.held_bytes} bytes held for slow clients")
                if (excess := excess - held[connection]) <= 0:
                    break
        self._sweeping = bool(self._open)
        if self._sweeping:
            self._loop.call_later(_SWEEP_SECONDS, self._sweep)

    def _drop(self, connection: Connection, cause: str) -> None:
        self._open.pop(connection).abort()
        if self._loop.time() >= self._warn_at:
            self._warn_at = self._loop.time() + _WARNING_GAP_SECONDS
            log.warning("dropping connections", extra={"cause": cause})
