"""One open HTTP/1.1 connection, carrying one exchange at a time."""

import asyncio
import select
from collections.abc import Callable
from functools import partial
from typing import Protocol

from msgspec.structs import replace

from workly.delivery.exchange import Exchange
from workly.delivery.failures import cause_of, network_error
from workly.delivery.keep_alive import acknowledge_now
from workly.delivery.long_body import LongBody
from workly.delivery.opening import Opening
from workly.delivery.repeats import KnownResponses
from workly.delivery.response import SURELY_READ_BYTES, BadResponse, ResponseReader
from workly.delivery.urls import Origin
from workly.domain.outcomes import Result

_LOOK_AT_UNSENT_SECONDS = 0.01


class Owner(Protocol):
    known_responses: KnownResponses
    doubted: set[Origin]

    def release(self, connection: "Connection") -> None:
        """The connection can take another request."""

    def rest(self, connection: "Connection") -> None:
        """The same, unless its endpoint closes it in the next moment."""

    def doubt(self, origin: Origin) -> None:
        """That endpoint has closed a connection as a request was on its way."""

    def forget(self, connection: "Connection") -> None:
        """The connection takes no more requests."""

    def socket_closed(self) -> None:
        """Its descriptor is free, which is a turn of the loop later."""


class Connection(asyncio.Protocol):
    __slots__ = (
        "_answer",
        "_closed",
        "_exchange",
        "_is_reused",
        "_keep_session",
        "_owner",
        "_poll",
        "_reader",
        "_tcp",
        "_transport",
        "origin",
    )

    def __init__(self, owner: Owner, origin: Origin, opening: Opening) -> None:
        self.origin = origin
        self._owner = owner
        self._tcp, self._transport = opening.tcp, opening.transport
        self._reader = ResponseReader()
        self._exchange: Exchange | None = None
        self._answer: Result | None = None  # Between the end of a response and that of its exchange.
        self._closed = self._is_reused = False
        self._keep_session = opening.keep_session
        self._poll = select.poll()
        self._poll.register(self._tcp.get_extra_info("socket").fileno(), select.POLLIN)
        self._transport.set_protocol(self)

    @property
    def idle_limit_seconds(self) -> float:
        return self._reader.idle_limit_seconds

    def try_start(self, exchange: Exchange, request: bytes) -> bool:
        """Send on a used connection, unless the peer has closed it or spoken out of turn.

        The kernel knows before the loop tells us. Afterwards is too late: a request that was
        written may have been acted on, so it is never sent again.
        """
        if self._poll.poll(0) or self._transport.is_closing():
            self.close()
            return False
        self._is_reused = True
        self.start(exchange, request)
        return True

    def start(self, exchange: Exchange, request: bytes) -> None:
        self._exchange, self._reader.request_bytes = exchange, len(request)
        exchange.carrier = self
        self._transport.write(request)

    def abandon(self, exchange: Exchange) -> Result | None:
        self._exchange = None
        self.close()
        return self._answer or self._reader.take_result()

    def close(self) -> None:
        if not self._closed:
            self._closed = True
            self._owner.forget(self)
            # A graceful close waits on the peer, for unsent bytes and for TLS's farewell.
            self._transport.abort()

    def data_received(self, data: bytes) -> None:
        exchange, reader = self._exchange, self._reader
        if exchange is None or self._answer:
            self.close()  # These bytes must not pass for the next request's answer.
            return
        if self._keep_session is not None:
            self._keep_session()
            self._keep_session = None
        is_first_piece = not reader.has_begun
        if is_first_piece and (known := self._owner.known_responses.find(data, exchange.reading)):
            reader.idle_limit_seconds = known.idle_limit_seconds or reader.idle_limit_seconds
            self._take_answer(exchange, replace(known.result), reusable=True)
            return
        reader.reading = exchange.reading
        try:
            has_ended = reader.feed(data)
        except BadResponse as error:
            self._end(str(error))
            return
        if reader.long_body and self._waits_for_room(exchange, reader.long_body, has_ended):
            return
        if has_ended:
            self._finish(exchange, data if is_first_piece and not reader.long_body else None)
        elif is_first_piece:
            acknowledge_now(self._tcp)

    def _waits_for_room(self, exchange: Exchange, body: LongBody, has_ended: bool) -> bool:
        """If there is no memory for a long result, leave the rest of it in the socket until there is."""
        size, memory = body.room_needed(has_ended=has_ended), exchange.reading.memory
        if not size or memory is None:
            return False
        body.has_room = True

        def go_on() -> None:
            if self._exchange is exchange:
                start_clock()
                self._transport.resume_reading()
                if has_ended:
                    self._finish(exchange)

        if exchange.ask_for_room(memory, size, partial(_soon, go_on)):
            return False
        start_clock = exchange.stop_clock()
        self._transport.pause_reading()
        return True

    def _finish(self, exchange: Exchange, whole_response: bytes | None = None) -> None:
        reusable, result = self._reader.reusable, self._reader.take_result()
        assert result is not None
        if whole_response and reusable and not result.directives:
            self._owner.known_responses.add(whole_response, exchange.reading, result, self.idle_limit_seconds)
        self._take_answer(exchange, result, reusable=reusable)

    def _take_answer(self, exchange: Exchange, result: Result, *, reusable: bool) -> None:
        self._answer = result
        if self.origin.tls:
            # A `close_notify` that came with the response is reported only after this call.
            asyncio.get_running_loop().call_soon(self._hand_over, exchange, reusable)
        else:
            self._hand_over(exchange, reusable)

    def _hand_over(self, exchange: Exchange, reusable: bool) -> None:
        if self._exchange is not exchange or not (result := self._answer):
            return
        has_unsent = not self._closed and self._tcp.get_write_buffer_size()
        if has_unsent and reusable and 200 <= (result.status or 0) < 300:
            # The endpoint may answer first and read afterwards, and a success is never sent again.
            asyncio.get_running_loop().call_later(
                _LOOK_AT_UNSENT_SECONDS, self._hand_over, exchange, reusable
            )
            return
        self._exchange = self._answer = None
        # First, so that a request sent from the callback finds this connection free. But after an early
        # refusal, the next request would be stuck behind a body that nobody reads.
        if has_unsent or self._closed or not reusable:
            self.close()
        elif (
            (result.status or 0) >= 400
            or self._reader.request_bytes > SURELY_READ_BYTES
            or self.origin in self._owner.doubted
        ):
            self._owner.rest(self)
        else:
            self._owner.release(self)
        exchange.finish(result)

    def eof_received(self) -> None:
        self._reader.feed_eof()
        self._end(cause_of(None))

    def connection_lost(self, exc: Exception | None) -> None:
        self._end(cause_of(exc))
        self._reader.close()
        self._owner.socket_closed()

    def _end(self, cause: str) -> None:
        self.close()
        if self._exchange is not None:
            if self._is_reused and not (self._answer or self._reader.has_begun):
                self._owner.doubt(self.origin)
            self._exchange.cut_short(network_error(cause, self.origin.endpoint))


def _soon(callback: Callable[[], None]) -> None:
    asyncio.get_running_loop().call_soon(callback)
