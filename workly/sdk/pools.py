"""Which httpx client a call uses. A kept-alive connection serves only its own process and event loop.

Forked workers that shared one would read each other's replies.
"""

import os
from collections.abc import Callable
from typing import TYPE_CHECKING, Generic, TypeVar

import httpx

if TYPE_CHECKING:
    from asyncio import AbstractEventLoop

Http = TypeVar("Http", bound=httpx.Client | httpx.AsyncClient, covariant=True)

MOST_IDLE = 100
# With a limit on connections, callers that wait for results could take those that heartbeats need.
LIMITS = httpx.Limits(max_connections=None, max_keepalive_connections=MOST_IDLE)


class Pools(Generic[Http]):
    """Makes a client for each process and, if it is an async one, for each event loop."""

    is_ours = True

    def __init__(self, make: Callable[[], Http]) -> None:
        self._make = make
        self._unused = [make()]  # So that a bad proxy or CA in the environment shows at once.
        self._is_async = isinstance(self._unused[0], httpx.AsyncClient)
        self._by_owner: dict[tuple[int, AbstractEventLoop | None], Http] = {}

    def current(self) -> Http:
        owner = os.getpid(), _running_loop() if self._is_async else None
        return self._by_owner.get(owner) or self._by_owner.setdefault(owner, self._another())

    def _another(self) -> Http:
        for pid, loop in list(self._by_owner):
            if loop and loop.is_closed():
                self._by_owner.pop((pid, loop), None)
        try:
            return self._unused.pop()
        except IndexError:
            return self._make()


class GivenPool(Generic[Http]):
    """The application's own client, which we can neither copy nor close."""

    is_ours = False

    def __init__(self, http: Http) -> None:
        self._http = http

    def current(self) -> Http:
        return self._http


def own_pools(kind: Callable[..., Http], timeout_seconds: float) -> Pools[Http]:
    certificates = httpx.create_ssl_context()  # Loading them takes tens of milliseconds.
    return Pools(lambda: kind(timeout=timeout_seconds, limits=LIMITS, verify=certificates))


def _running_loop() -> "AbstractEventLoop | None":
    import asyncio  # Not above, since a blocking client has no use for it.

    try:
        return asyncio.get_running_loop()
    except RuntimeError:  # Under Trio.
        return None
