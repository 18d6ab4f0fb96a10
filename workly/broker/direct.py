"""Connections that redis-py opens and we read, for the scripts and the signals of the hot path.

Going through its pool, streams and timeouts would be a fifth of the Python for a task at a low rate.
"""

import asyncio
from collections import deque
from collections.abc import Callable
from typing import Any, Self

import hiredis
from redis import exceptions
from redis._parsers import BaseParser
from redis.asyncio import ConnectionPool

from workly.domain.time_limit import TimeLimit

_INCOMPLETE = object()


class DirectConnection(asyncio.Protocol):
    """It stays in use in its pool until `release`, so closing the client closes it too."""

    def __init__(self, pool: ConnectionPool) -> None:
        self._pool = pool
        self._reader = hiredis.Reader(
            exceptions.InvalidResponse, BaseParser.parse_error, "utf-8", notEnoughData=_INCOMPLETE
        )
        self.failure: asyncio.Future[Exception] = asyncio.get_running_loop().create_future()

    async def open(self) -> Self:
        self._connection = await self._pool.get_connection()  # type: ignore[no-untyped-call]
        self._transport = self._connection._writer.transport
        if not self.is_usable:
            await self.release()
            raise self.failure.result()
        self._streams = self._transport.get_protocol()
        self._transport.set_protocol(self)
        return self

    @property
    def is_usable(self) -> bool:
        return not (self.failure.done() or self._transport.is_closing())

    async def release(self) -> None:
        self.fail(exceptions.ConnectionError("The connection was closed."))
        await self._connection.disconnect(nowait=True)
        await self._pool.release(self._connection)

    def send(self, words: tuple[Any, ...]) -> None:
        self._transport.write(hiredis.pack_command(words))

    def fail(self, error: Exception) -> None:
        self._transport.abort()
        if not self.failure.done():
            self.failure.set_result(error)

    def reply_received(self, reply: Any) -> None:
        raise NotImplementedError

    def data_received(self, data: bytes) -> None:
        self._reader.feed(data)
        while (reply := self._reader.gets()) is not _INCOMPLETE:
            self.reply_received(reply)

    def connection_lost(self, exc: Exception | None) -> None:
        self._streams.connection_lost(None)  # redis-py waits for this when it closes the connection.
        self.fail(exceptions.ConnectionError(str(exc or "Connection closed by server.")))


class Pipeline(DirectConnection):
    """Any number of callers share it. If one has no reply in time, it fails for them all."""

    def __init__(self, pool: ConnectionPool, timeout_seconds: float) -> None:
        super().__init__(pool)
        self._loop = asyncio.get_running_loop()
        self._unanswered = deque[asyncio.Future[Any]]()
        self._limit = TimeLimit[object](timeout_seconds, lambda _: self.fail(timed_out(timeout_seconds)))

    def call(self, words: tuple[Any, ...]) -> asyncio.Future[Any]:
        self.send(words)
        self._unanswered.append(answer := self._loop.create_future())
        self._limit.begin(answer)
        return answer

    def reply_received(self, reply: Any) -> None:
        if isinstance(reply, hiredis.PushNotification):
            return
        if not self._unanswered:
            self.fail(exceptions.ConnectionError(f"Redis spoke out of turn: {reply}"))
        elif (answer := self._take_oldest()).cancelled():
            return
        elif isinstance(reply, Exception):
            answer.set_exception(reply)
        else:
            answer.set_result(reply)

    def fail(self, error: Exception) -> None:
        super().fail(error)
        while self._unanswered:
            if not (answer := self._take_oldest()).cancelled():
                answer.set_exception(type(error)(*error.args))

    def _take_oldest(self) -> asyncio.Future[Any]:
        self._limit.end(answer := self._unanswered.popleft())
        return answer


class Subscription(DirectConnection):
    """`on_message` gets a kind, such as `subscribe` or `message`, a channel and a value."""

    def __init__(self, pool: ConnectionPool, on_message: Callable[[str, str, Any], None]) -> None:
        super().__init__(pool)
        self._on_message = on_message

    def reply_received(self, reply: Any) -> None:
        if isinstance(reply, Exception):
            self.fail(reply)
        elif reply[0] in ("subscribe", "message"):
            self._on_message(*reply)


def timed_out(seconds: float) -> exceptions.TimeoutError:
    return exceptions.TimeoutError(f"Timeout: no answer within {seconds} seconds.")
