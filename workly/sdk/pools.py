"""Which httpx client a call uses. A kept-alive connection serves only its own process and event loop.

Forked workers that shared one would read each other's replies.
"""

import os
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import TYPE_CHECKING, Generic, TypeVar

import httpx

if TYPE_CHECKING:
    from asyncio import AbstractEventLoop

Http = TypeVar("Http", bound=httpx.Client | httpx.AsyncClient, covariant=True)

MOST_IDLE = 100
UNLIMITED = httpx.Limits(max_connections=None, max_keepalive_connections=MOST_IDLE)
# A burst of calls must not use up the application's files.
_LIMITED = httpx.Limits(max_connections=100, max_keepalive_connections=20)
_MOST_KEPT_FOR_IDLE_LOOPS = 8


class Pools(Generic[Http]):
    """Makes a client for each process and, if it is an async one, for each event loop.

    Calls that the server holds have another, or they could take every connection that a heartbeat might use.
    """

    def __init__(self, kind: Callable[..., Http], timeout_seconds: float) -> None:
        certificates = httpx.create_ssl_context()  # Loading them takes tens of milliseconds.
        self._make = partial(kind, timeout=timeout_seconds, verify=certificates)
        self._unused = [self._make(limits=_LIMITED)]  # So that a bad proxy in the environment shows at once.
        self._is_async = isinstance(self._unused[0], httpx.AsyncClient)
        self._by_owner: dict[tuple[int, AbstractEventLoop | None, bool], Http] = {}

    def current(self, *, is_held: bool = False) -> Http:
        owner = os.getpid(), _running_loop() if self._is_async else None, is_held
        return self._by_owner.get(owner) or self._by_owner.setdefault(owner, self._another(is_held))

    def to_close(self) -> list[Http]:
        return [self.current(), self.current(is_held=True)]

    def _another(self, is_held: bool) -> Http:
        has_many = len(self._by_owner) >= _MOST_KEPT_FOR_IDLE_LOOPS
        for owner in list(self._by_owner):
            if (loop := owner[1]) and (loop.is_closed() or (has_many and not loop.is_running())):
                self._by_owner.pop(owner, None)
        if not is_held:
            with suppress(IndexError):
                return self._unused.pop()
        return self._make(limits=UNLIMITED if is_held else _LIMITED)


class GivenPool(Generic[Http]):
    """The application's own client, which we can neither copy nor close."""

    def __init__(self, http: Http) -> None:
        self._http = http

    def current(self, *, is_held: bool = False) -> Http:
        return self._http

    def to_close(self) -> list[Http]:
        return []


def _running_loop() -> "AbstractEventLoop | None":
    import asyncio  # Not above, since a blocking client has no use for it.

    try:
        return asyncio.get_running_loop()
    except RuntimeError:  # Under Trio.
        return None
