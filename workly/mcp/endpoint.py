"""From a POST to a response. Nothing is kept between requests, so any process can answer any of them."""

import asyncio
import importlib
from collections.abc import Callable

from aiohttp import web

from workly.domain.access import Caller
from workly.mcp.tool import Call
from workly.mcp.tools import offered_to
from workly.operations.context import Context


class McpEndpoint:
    def __init__(self, context: Context, is_stopping: Callable[[], bool], *, read_only: bool) -> None:
        self._context, self._is_stopping, self._read_only = context, is_stopping, read_only

    async def respond(self, request: web.BaseRequest, caller: Caller, body: bytes) -> web.Response:
        if request.method != "POST":
            return web.Response(status=405, headers={"Allow": "POST"})

        def is_abandoned() -> bool:
            return self._is_stopping() or request.transport is None or request.transport.is_closing()

        # The package takes most of a second to import, which would delay every start, or here every delivery.
        await asyncio.to_thread(importlib.import_module, "workly.mcp.protocol")
        from workly.mcp import protocol

        tools = offered_to(caller, read_only=self._read_only)
        return await protocol.exchange(
            request, body, tools, Call(self._context.for_caller(caller), is_abandoned)
        )
