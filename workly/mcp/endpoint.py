"""From a POST to a response. Nothing is kept between requests, so any process can answer any of them."""

import asyncio
import importlib
from collections.abc import Callable

from aiohttp import web

from workly.domain.access import Caller
from workly.operations.context import Context


class McpEndpoint:
    def __init__(self, context: Context, is_stopping: Callable[[], bool], *, read_only: bool) -> None:
        self._context, self._is_stopping, self._read_only = context, is_stopping, read_only

    async def respond(self, request: web.BaseRequest, caller: Caller, body: bytes) -> web.Response:
        if request.method != "POST":
            return web.Response(status=405, headers={"Allow": "POST"})

        def is_abandoned() -> bool:
            return self._is_stopping() or request.transport is None or request.transport.is_closing()

        # These take memory and most of a second, which would delay every start, or here every delivery.
        for module in ("workly.mcp.protocol", "workly.mcp.tools"):
            await asyncio.to_thread(importlib.import_module, module)
        from workly.mcp import protocol, tool, tools

        offered = tools.offered_to(caller, read_only=self._read_only)
        return await protocol.exchange(
            request, body, offered, tool.Call(self._context.for_caller(caller), is_abandoned)
        )
