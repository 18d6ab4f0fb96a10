"""A request that has arrived whole and has nothing unusual about it, so that it needs little of a server.

`server/connection.py` answers those that write without aiohttp, whose objects cost as much as an enqueue.
"""

import functools
import re
from collections.abc import Mapping

import httptools
import msgspec
from aiohttp import HttpVersion11, web

_MOST_HEAD_BYTES, _MOST_BODY_BYTES, _MOST_HEADERS = 4096, 64 << 10, 64
_MAX_TRACEPARENT_LENGTH = 512
_REQUEST_LINE = re.compile(rb"(GET|POST|PUT|PATCH|DELETE) (/[\w./:%?=&+,~-]*) HTTP/1\.1\r\n")
# Each of these changes how a request is read, or is one that aiohttp refuses.
_UNUSUAL_HEADERS = (
    "Transfer-Encoding",
    "Content-Encoding",
    "Expect",
    "Upgrade",
    "Proxy-Connection",
    "Sec-Websocket-Key1",
)
_DECIDING_HEADERS = "Authorization", "Workly-Workspace", "Host", "Origin"


class Head(msgspec.Struct, frozen=True):
    method: str
    raw_path: str
    headers: dict[str, str]  # Each name is in title case.
    body_begins_at: int
    body_ends_at: int
    access: str  # All that decides whether its request is let in, and as whom.
    traceparent: str | None


class WholeRequest(msgspec.Struct, gc=False):
    """It has those attributes of aiohttp's request that a call of the API reads."""

    head: Head
    body: bytes

    keep_alive = True
    version = HttpVersion11

    @property
    def method(self) -> str:
        return self.head.method

    @property
    def raw_path(self) -> str:
        return self.head.raw_path

    @property
    def headers(self) -> dict[str, str]:
        return self.head.headers

    @property
    def body_exists(self) -> bool:
        return bool(self.body)


AnyRequest = web.BaseRequest | WholeRequest


def usual_head(received: bytes) -> Head | None:
    """The head with which these bytes begin. None leaves them to aiohttp, whether they are valid or not."""
    return _usual_head(received[: received.find(b"\r\n\r\n", 0, _MOST_HEAD_BYTES) + 4])


@functools.lru_cache(maxsize=1024)
def _usual_head(source: bytes) -> Head | None:
    line = _REQUEST_LINE.match(source)
    if not line or not (usual := _usual_headers(source[line.end() :])):
        return None
    method, path, (headers, body_bytes) = line[1].decode(), line[2].decode(), usual
    access = repr((method, path, *map(headers.get, _DECIDING_HEADERS)))
    return Head(method, path, headers, len(source), len(source) + body_bytes, access, traceparent_in(headers))


def traceparent_in(headers: Mapping[str, str]) -> str | None:
    trace = headers.get("Traceparent")
    return trace if trace and trace.isprintable() and len(trace) <= _MAX_TRACEPARENT_LENGTH else None


class _Headers(dict[str, str]):
    def on_header(self, name: bytes, value: bytes) -> None:
        self[name.decode().title()] = value.decode().strip(" \t")


@functools.lru_cache(maxsize=1024)  # A client sends the same headers again and again, whatever its paths.
def _usual_headers(source: bytes) -> tuple[dict[str, str], int] | None:
    """Return them with the length of the body."""
    if not source.isascii():
        return None
    try:
        httptools.HttpRequestParser(headers := _Headers()).feed_data(b"POST / HTTP/1.1\r\n" + source)
    except (httptools.HttpParserError, httptools.HttpParserUpgrade):
        return None
    body_bytes = headers.get("Content-Length", "0")
    if (
        source.count(b"\n") == len(headers) + 1  # No header is repeated or folded.
        and len(headers) <= _MOST_HEADERS
        and "Host" in headers
        and headers.get("Connection", "keep-alive").lower() == "keep-alive"
        and headers.keys().isdisjoint(_UNUSUAL_HEADERS)
        and body_bytes.isdecimal()
        and int(body_bytes) <= _MOST_BODY_BYTES
    ):
        return headers, int(body_bytes)
    return None
