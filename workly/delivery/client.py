"""The HTTP/1.1 client that calls endpoints.

It is our own because a general client's work per request was the largest cost of a delivery.
On an open connection a request is one write and a few callbacks, with no task, future or timer:

    client      builds the request's bytes (urls, proxy)
    exchange    the caller's handle, and its deadline
    pool        picks an idle connection, or has the dialer open one (resolver, guard, connector, tls)
    resting     holds a connection back for a moment, if its endpoint may be about to close it
    resumption  keeps TLS sessions for the dialer
    connection  writes the request and feeds the answer to the response reader (reading, long_body, repeats)
    failures    words whatever went wrong

`loadtest/client_cost.py` compares it with aiohttp's.
"""

import asyncio
from collections.abc import Callable
from functools import lru_cache, partial
from typing import NamedTuple, Protocol

from workly.delivery.dialer import Dialer
from workly.delivery.exchange import Deadlines, Exchange
from workly.delivery.failures import unsendable
from workly.delivery.guard import Guard
from workly.delivery.pool import Pool
from workly.delivery.proxy import Proxies
from workly.delivery.urls import Origin, Profile, parse_url
from workly.domain.outcomes import INTERRUPTED, Result

__all__ = ["Client", "Exchange", "Sender"]

METHODS_WITH_BODY = frozenset({"POST", "PUT", "PATCH"})


class _Route(NamedTuple):
    origin: Origin
    after_method: str  # The rest of the request line, and the headers that follow from the URL alone.
    credentials: str | None


class Together:
    """A context in which requests are only built. At its end they are written one after another.

    Taking turns between the two would have Python and the kernel push each other out of the CPU's caches.
    """

    def __init__(self, pool: Pool) -> None:
        self._pool, self.is_open = pool, False
        self.held: list[tuple[Exchange, Origin, bytes]] = []

    def __enter__(self) -> None:
        self.is_open = True

    def __exit__(self, *_: object) -> None:
        self.is_open, held, self.held = False, self.held, []
        for exchange, origin, request in held:
            self._pool.send(exchange, origin, request)


class Sender(Protocol):
    """What the engine needs of a `Client`, so that it can be given one that is wrapped."""

    together: Together

    def send(
        self,
        method: str,
        url: str,
        headers: str,
        body: bytes,
        timeout_ms: int,
        done: Callable[[Result], None],
        denied: str = "",
        profile: Profile | None = None,
    ) -> Exchange: ...

    def close(self) -> None: ...


class Client:
    """Make it inside the running loop. A bad proxy or certificate variable raises StartupError."""

    def __init__(self, guard: Guard, *, max_connections: int, proxy_loopback: bool = True) -> None:
        proxies = Proxies(proxy_loopback=proxy_loopback)
        self._loop = asyncio.get_running_loop()
        self._route = lru_cache(maxsize=4096)(partial(_route, proxies))
        self._pool = Pool(Dialer(guard, proxies), max_connections)
        self.together = Together(self._pool)
        self._deadlines = Deadlines()
        self._closed = False

    def send(
        self,
        method: str,
        url: str,
        headers: str,
        body: bytes,
        timeout_ms: int,
        done: Callable[[Result], None],
        denied: str = "",
        profile: Profile | None = None,
    ) -> Exchange:
        """Start a request; `headers` is lines that each end in CRLF.

        `denied` is a comma list of networks that it may not reach, whatever the guard allows.

        Never raises. Calls `done` exactly once and never from within this call, unless the
        exchange is aborted first. A wait for a free socket counts toward the timeout.
        """
        exchange = Exchange(self._deadlines, timeout_ms, done)
        if self._closed:
            self._loop.call_soon(exchange.finish, INTERRUPTED)
            return exchange
        try:
            origin, after_method, credentials = self._route(url, denied, profile)
            if credentials and "\nauthorization:" not in f"\n{headers.lower()}":
                headers = f"{headers}Authorization: {credentials}\r\n"
            if body or method in METHODS_WITH_BODY:
                head = f"{method}{after_method}{headers}Content-Length: {len(body)}\r\n\r\n".encode()
            else:
                head = f"{method}{after_method}{headers}\r\n".encode()
        except ValueError as error:
            cause = (
                "its URL or headers are not valid Unicode" if isinstance(error, UnicodeError) else str(error)
            )
            self._loop.call_soon(exchange.finish, unsendable(cause))
        else:
            if self.together.is_open:
                self.together.held.append((exchange, origin, head + body))
            else:
                self._pool.send(exchange, origin, head + body)
        return exchange

    async def fetch(
        self, method: str, url: str, headers: str, body: bytes, timeout_ms: int, denied: str = ""
    ) -> Result:
        answer: asyncio.Future[Result] = self._loop.create_future()

        def done(result: Result) -> None:
            if not answer.cancelled():
                answer.set_result(result)

        exchange = self.send(method, url, headers, body, timeout_ms, done, denied)
        try:
            return await answer
        finally:
            exchange.abort()

    def close(self) -> None:
        """Close every socket. Requests with no status yet end as `lost`, before this returns."""
        self._closed = True
        for exchange in self._deadlines.unfinished():
            exchange.cut_short(INTERRUPTED)
        self._pool.close()


def _route(proxies: Proxies, url: str, denied: str, profile: Profile | None) -> _Route:
    origin, path, credentials = parse_url(url)
    lines = f"Host: {origin.host_header}\r\n"
    # With TLS the proxy only relays bytes, and its credentials must not reach the endpoint.
    if not origin.tls and (proxy := proxies.choose(origin)):
        path = f"http://{origin.host_header}{path}"
        lines += proxy.authorization_line
    return _Route(
        origin._replace(denied=denied, profile=profile), f" {path} HTTP/1.1\r\n{lines}", credentials
    )
