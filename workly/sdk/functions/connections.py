"""The HTTP client that an `App` makes for itself: httpx, at less CPU for each call.

httpx's own transport parses in pure Python, and looks at every pooled connection twice in each call. Together
with its search for cookies, that is a third of the cost of an enqueue.
"""

import http.client
import selectors
import ssl
import time
import urllib.request
from collections import defaultdict, deque
from contextlib import suppress
from functools import cache, cached_property

import httpx

from workly.sdk.pools import MOST_IDLE, UNLIMITED

# Well before a server or a proxy would close it, which could cross a request that cannot be repeated.
IDLE_SECONDS = 5.0

Origin = tuple[str, str, int | None]
_Selector = getattr(selectors, "PollSelector", selectors.SelectSelector)  # Neither opens a file.


def make_http_client(timeout_seconds: float) -> httpx.Client:
    """With a limit on connections, callers that wait for results could take those that heartbeats need."""
    if urllib.request.getproxies().keys() & {"http", "https", "all"}:
        return _Client(timeout=timeout_seconds, limits=UNLIMITED)
    return _Client(timeout=timeout_seconds, transport=Connections(timeout_seconds))


@cache
def tls_context() -> ssl.SSLContext:
    """Loading the certificates takes tens of milliseconds."""
    return httpx.create_ssl_context()


class _Cookies(httpx.Cookies):
    def extract_cookies(self, response: httpx.Response) -> None:
        if "set-cookie" in response.headers:
            super().extract_cookies(response)


class _Client(httpx.Client):
    @cached_property
    def cookies(self) -> httpx.Cookies:
        return _Cookies()


class Connections(httpx.BaseTransport):
    """Kept-alive connections of the standard library's. Any number of threads may share them."""

    def __init__(self, timeout_seconds: float) -> None:
        self._timeout_seconds = timeout_seconds
        # With the time of its last use, the latest at the right.
        self._idle: dict[Origin, deque[tuple[http.client.HTTPConnection, float]]] = defaultdict(deque)

    def handle_request(self, request: httpx.Request) -> httpx.Response:
        origin = request.url.scheme, request.url.raw_host.decode(), request.url.port
        connection = self._reuse(origin) or self._connect(origin)
        try:
            response = _exchange(connection, request)
        except BaseException:
            connection.close()
            raise
        if connection.sock and len(self._idle[origin]) < MOST_IDLE:
            self._idle[origin].append((connection, time.monotonic()))
        else:
            connection.close()
        return response

    def close(self) -> None:
        for idle in list(self._idle.values()):
            with suppress(IndexError):
                while True:
                    idle.pop()[0].close()

    def _reuse(self, origin: Origin) -> http.client.HTTPConnection | None:
        with suppress(IndexError):  # Another thread may take the last one at any moment.
            while True:
                connection, used_at = self._idle[origin].pop()
                if time.monotonic() - used_at < IDLE_SECONDS and not _has_hung_up(connection):
                    return connection
                connection.close()
        return None

    def _connect(self, origin: Origin) -> http.client.HTTPConnection:
        scheme, host, port = origin
        connection: http.client.HTTPConnection
        if scheme == "http":
            connection = http.client.HTTPConnection(host, port or 80, self._timeout_seconds)
        elif scheme == "https":
            connection = http.client.HTTPSConnection(
                host, port or 443, timeout=self._timeout_seconds, context=tls_context()
            )
        else:
            raise httpx.UnsupportedProtocol("The URL must begin with http:// or https://.")
        try:
            connection.connect()
        except OSError as error:
            connection.close()
            kind = httpx.ConnectTimeout if isinstance(error, TimeoutError) else httpx.ConnectError
            raise kind(str(error)) from error
        return connection


def _has_hung_up(connection: http.client.HTTPConnection) -> bool:
    """An idle connection has nothing to read, unless the other side has closed it."""
    with _Selector() as selector:
        selector.register(connection.sock, selectors.EVENT_READ)
        return bool(selector.select(0))


def _exchange(connection: http.client.HTTPConnection, request: httpx.Request) -> httpx.Response:
    try:
        target = request.url.raw_path.decode()
        connection.putrequest(request.method, target, skip_host=True, skip_accept_encoding=True)
        for name, value in request.headers.raw:
            connection.putheader(name, value)
    except (ValueError, http.client.HTTPException) as error:
        raise httpx.LocalProtocolError("The request has an invalid header or path.") from error
    try:
        # A server that refuses a large body may answer, and close, before it has all been sent.
        with suppress(BrokenPipeError, ConnectionResetError, ssl.SSLEOFError):
            connection.endheaders(request.content or None)
        reply = connection.getresponse()
        body = reply.read()
    except TimeoutError as error:
        raise httpx.ReadTimeout(str(error)) from error
    except (OSError, http.client.HTTPException) as error:
        raise httpx.ReadError(str(error)) from error
    headers = [(name.encode("latin-1"), value.encode("latin-1")) for name, value in reply.getheaders()]
    return httpx.Response(reply.status, headers=headers, stream=httpx.ByteStream(body))
