"""A stream that says when something in a workspace has changed, and not what: the client reads again."""

import asyncio
import contextlib
import time
from collections.abc import Awaitable, Callable

from aiohttp import web

from workly.api.replies import SECURITY_HEADERS
from workly.domain.errors import WorklyError
from workly.engine.runtime.signals import Signals
from workly.operations.context import Context

_HEADERS = {"Content-Type": "text/event-stream", "Cache-Control": "no-store", "X-Accel-Buffering": "no"}
_HEARTBEAT_SECONDS, _GAP_SECONDS, _CHECK_SECONDS = 15, 0.5, 2


class EventStream:
    def __init__(self, signals: Signals) -> None:
        self._signals = signals

    async def respond(
        self, request: web.BaseRequest, may_go_on: Callable[[], Awaitable[bool]]
    ) -> web.StreamResponse:
        """Until the client leaves, its key is revoked, or the server stops."""
        response = web.StreamResponse(headers=_HEADERS | SECURITY_HEADERS)
        with self._signals.watching() as wakeup, contextlib.suppress(ConnectionError, WorklyError):
            await response.prepare(request)
            await response.write(b"retry: 2000\nevent: ready\ndata: {}\n\n")
            beat_at = time.monotonic()
            while request.transport and not request.transport.is_closing():
                has_changed = await wakeup.wait(_CHECK_SECONDS)
                if not await may_go_on():
                    break
                if has_changed:
                    await response.write(b"event: change\ndata: {}\n\n")
                    await asyncio.sleep(_GAP_SECONDS)
                if time.monotonic() - beat_at >= _HEARTBEAT_SECONDS - 1:
                    await response.write(b": heartbeat\n\n")
                    beat_at = time.monotonic()
        return response


async def watch(context: Context) -> EventStream:
    """Follow a stream of server-sent events: `ready` at once, and `change` whenever something has changed."""
    return EventStream(context.signals)
