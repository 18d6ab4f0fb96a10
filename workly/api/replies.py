"""JSON responses, and the status that each kind of error gets."""

import functools
import math
import time
from email.utils import formatdate
from http import HTTPStatus

import msgspec
from aiohttp import HttpVersion11, web

from workly.api.whole_requests import AnyRequest
from workly.domain import errors
from workly.domain.results import TaskResult
from workly.wire.requests import is_header_value

SECURITY_HEADERS = {
    "X-Content-Type-Options": "nosniff",
    "X-Frame-Options": "DENY",
    "Referrer-Policy": "same-origin",
    "Content-Security-Policy": "frame-ancestors 'none'",
}
STATUSES: dict[type, int] = {
    errors.Invalid: 400,
    errors.Unauthorized: 401,
    errors.Forbidden: 403,
    errors.NotFound: 404,
    errors.Conflict: 409,
    errors.TooLarge: 413,
    errors.Overloaded: 429,
    errors.WorklyError: 500,
    errors.AlertFailed: 502,
    errors.Unavailable: 503,
}
JSON_HEADERS = {"Content-Type": "application/json", "Server": "Workly", **SECURITY_HEADERS}
_encode = msgspec.json.Encoder().encode


def json_response(value: object, status: int = 200) -> web.Response:
    return web.Response(body=_encode(value) + b"\n", status=status, headers=JSON_HEADERS)


def quick_json_response(request: AnyRequest, value: object, status: int) -> web.StreamResponse:
    """The same, for a reply that gets no more headers."""
    if request.keep_alive and request.version == HttpVersion11:
        return _Written(json_bytes(value, status))
    return json_response(value, status)


def json_bytes(value: object, status: int) -> bytes:
    """The same as HTTP/1.1 spells it, on a connection that stays open."""
    body = _encode(value)
    return b"%b%d\r\n\r\n%b\n" % (_head(status, int(time.time())), len(body) + 1, body)


def as_bytes(response: web.StreamResponse) -> bytes:
    """A JSON response as HTTP/1.1 spells it, on a connection that stays open."""
    if isinstance(response, _Written):
        return response.message
    assert isinstance(response, web.Response) and isinstance(response.body, bytes)
    head = _head(response.status, int(time.time()), tuple(response.headers.items()))
    return b"%b%d\r\n\r\n%b" % (head, len(response.body), response.body)


@functools.lru_cache(maxsize=8)
def _head(status: int, second: int, own_headers: tuple[tuple[str, str], ...] = ()) -> bytes:
    headers = (dict(own_headers) or JSON_HEADERS) | {"Date": formatdate(second, usegmt=True)}
    lines = "".join(f"{name}: {value}\r\n" for name, value in headers.items())
    return f"HTTP/1.1 {status} {HTTPStatus(status).phrase}\r\n{lines}Content-Length: ".encode()


class _Written(web.StreamResponse):
    """A response that is bytes already. aiohttp's work on the headers would be a tenth of an enqueue."""

    keep_alive = True

    def __init__(self, message: bytes) -> None:
        self.message = message

    async def prepare(self, request: web.BaseRequest) -> None:
        await request.writer.write(self.message)

    async def write_eof(self, data: bytes = b"") -> None:
        pass


def result_response(result: TaskResult) -> web.StreamResponse:
    """An endpoint chose these bytes and their type, so a browser must not run them as a page of ours."""
    content_type = result.content_type or ""
    if not (content_type and content_type.isascii() and is_header_value(content_type)):
        content_type = "application/octet-stream"
    headers = {
        "Content-Type": content_type,
        "Content-Security-Policy": "sandbox",
        "Cache-Control": "no-store",
    }
    return secured(web.Response(body=result.body, headers=headers))


def error_response(error: errors.WorklyError) -> web.Response:
    status = next(STATUSES[kind] for kind in type(error).__mro__ if kind in STATUSES)
    message = error.for_clients if isinstance(error, errors.Unavailable) else str(error)
    response = json_response({"error": {"code": error.code, "message": message}}, status)
    if status in (429, 503):
        wait_seconds = error.wait_seconds if isinstance(error, errors.RateExceeded) else 1
        response.headers["Retry-After"] = str(max(1, math.ceil(wait_seconds)))
    if status == 401:
        response.headers["WWW-Authenticate"] = 'Bearer realm="Workly"'
    return response


def secured(response: web.StreamResponse) -> web.StreamResponse:
    for name, value in {"Server": "Workly", **SECURITY_HEADERS}.items():
        response.headers.setdefault(name, value)
    return response
