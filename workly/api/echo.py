"""An endpoint to try deliveries against, in development."""

import asyncio
import math
import random

from aiohttp import web

from workly.api.replies import json_response
from workly.sdk.errors import SignatureVerificationError
from workly.sdk.signing import verify_signature

_LONGEST_DELAY_MS = 3_600_000


async def echo(request: web.BaseRequest, body: bytes, secret: str) -> web.Response:
    """`?status=` sets the answer, `?fail_rate=` the chance of a 500, and `?delay_ms=` a wait before it."""
    asked = _number(request, "status")
    status = (
        500 if random.random() < _number(request, "fail_rate") else int(asked) if 200 <= asked <= 599 else 200
    )
    await asyncio.sleep(min(_number(request, "delay_ms"), _LONGEST_DELAY_MS) / 1000)
    headers = {name.decode().title(): value.decode(errors="replace") for name, value in request.raw_headers}
    reply = {
        "status": status,
        "method": request.method,
        "headers": headers,
        "body": body.decode(errors="replace"),
    }
    return json_response(reply | {"signature": _verdict(body, headers, secret)}, status)


def _number(request: web.BaseRequest, name: str) -> float:
    try:
        number = float(request.query.get(name, 0))
    except ValueError:
        return 0
    return number if math.isfinite(number) else 0


def _verdict(body: bytes, headers: dict[str, str], secret: str) -> str:
    if "Workly-Signature" not in headers:
        return "missing"
    try:
        verify_signature(body, headers, secret)
    except SignatureVerificationError as error:
        return f"invalid: {error}"
    return "valid"
