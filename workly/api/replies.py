"""JSON responses, and the status that each kind of error gets."""

import msgspec
from aiohttp import web

from workly.domain import errors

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
_JSON_HEADERS = {"Content-Type": "application/json", "Server": "Workly", **SECURITY_HEADERS}
_encode = msgspec.json.Encoder().encode


def json_response(value: object, status: int = 200) -> web.Response:
    return web.Response(body=_encode(value) + b"\n", status=status, headers=_JSON_HEADERS)


def error_response(error: errors.WorklyError) -> web.Response:
    status = next(STATUSES[kind] for kind in type(error).__mro__ if kind in STATUSES)
    # The cause of an outage names hosts and users, which is for the log and not for clients.
    message = "The database is unavailable. Try again shortly." if status == 503 else str(error)
    response = json_response({"error": {"code": error.code, "message": message}}, status)
    if status in (429, 503):
        response.headers["Retry-After"] = "1"
    return response


def secured(response: web.Response) -> web.Response:
    for name, value in {"Server": "Workly", **SECURITY_HEADERS}.items():
        response.headers.setdefault(name, value)
    return response
