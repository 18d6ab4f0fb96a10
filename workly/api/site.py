"""From a request to a response: who is calling, which route or page it is for, and what went wrong."""

import functools
import logging
import re
import time
from collections.abc import Awaitable, Callable
from typing import Any
from urllib.parse import quote, urlsplit

import msgspec
from aiohttp import web

from workly.api import router
from workly.api.bodies import BodyReader
from workly.api.events import EventStream
from workly.api.guards import Guards
from workly.api.long_replies import long_list_response
from workly.api.quick_enqueue import LeftOut, QuickEnqueues
from workly.api.replies import (
    as_bytes,
    error_response,
    json_response,
    quick_json_response,
    result_response,
    secured,
)
from workly.api.route import Route
from workly.api.whole_requests import AnyRequest, WholeRequest, traceparent_in
from workly.domain.access import Caller
from workly.domain.checkpoints import MAX_VALUE_BYTES
from workly.domain.errors import Invalid, NotFound, Unavailable, WorklyError
from workly.domain.results import TaskResult
from workly.engine.runtime.admission import Admission, weight_of
from workly.engine.runtime.pacing import paced
from workly.operations.access import identify
from workly.operations.context import Context
from workly.operations.destinations import show_urls
from workly.operations.enqueue import enqueue
from workly.store.sql import reading_workspace_id
from workly.wire.decoding import decode
from workly.wire.redaction import hide_secrets_in, parts_of
from workly.wire.values import OptionalPaging

log = logging.getLogger(__name__)

# Answers one path outside /v1, with any method.
Page = Callable[[web.BaseRequest], Awaitable[web.StreamResponse]]
# Answers a GET of any other path, which it is given without the base path.
Fallback = Callable[[web.BaseRequest, str], web.Response]

# Programs ask for these, and would take the dashboard's page for an answer. An MCP client that was refused
# looks for OAuth under `.well-known`, both before and after the server's path.
_FOR_PROGRAMS = re.compile(r"/+(v1|metrics|mcp|\.well-known)(/|$)")
_MOST_IGNORED_SHOWN = 20


class Site:
    """With no `fallback` there is no API either, but only the pages."""

    def __init__(self, context: Context, *, loopback_only: bool = False) -> None:
        self._context, self._loopback_only = context, loopback_only
        self.guards = Guards(context.policy.public_url)
        self.read_body = BodyReader(context.policy.max_payload_bytes).read
        self._read_value = BodyReader(MAX_VALUE_BYTES).read
        self.base_path = urlsplit(context.policy.public_url or "").path
        self.pages: dict[str, Page] = {}
        self.fallback: Fallback | None = None
        self.is_stopping = False
        self._admission = Admission()
        self.quick_enqueues = QuickEnqueues()
        self.context_of = functools.lru_cache(maxsize=4096)(context.for_caller)

    def stop_streams(self) -> None:
        self.is_stopping = True
        self._context.signals.wake_watchers()
        self._context.endings.stop()

    async def handle(self, request: web.BaseRequest) -> web.StreamResponse:
        path, query = self._path_and_query(request.raw_path)
        try:
            if self._loopback_only:
                self.guards.check_host(request)
            if self.fallback and path.startswith("/v1/"):
                return await self._call(request, path, query)
            if page := self.pages.get(path):
                return secured(await page(request))
            if self.fallback and request.method in ("GET", "HEAD") and not _FOR_PROGRAMS.match(path):
                return secured(self.fallback(request, path))
            raise NotFound("There is nothing at this path.")
        except Exception as error:
            return self._failure(error, request.method, path)

    def can_answer_whole(self, method: str, raw_path: str) -> bool:
        if method == "GET" or not self.fallback:
            return False
        try:
            route, _ = router.find(method, self._path_and_query(raw_path)[0])
        except NotFound:
            return False
        return route.is_json_both_ways

    async def answer_whole(self, request: WholeRequest) -> bytes:
        path, query = self._path_and_query(request.raw_path)
        try:
            if self._loopback_only:
                self.guards.check_host(request)
            return as_bytes(await self._call(request, path, query))
        except Exception as error:
            return as_bytes(self._failure(error, request.method, path))

    async def finish_enqueue(self, enqueue: LeftOut) -> bytes:
        try:
            return await enqueue.finish()
        except Exception as error:
            return as_bytes(self._failure(error, "POST", f"/v1/queues/{enqueue.new.queue.name}/tasks"))

    def _path_and_query(self, raw_path: str) -> tuple[str, str]:
        path, _, query = raw_path.partition("?")
        if self.base_path and (path + "/").startswith(self.base_path + "/"):  # A proxy may have left it on.
            path = path.removeprefix(self.base_path) or "/"
        return path, query

    def _failure(self, error: Exception, method: str, path: str) -> web.Response:
        if not isinstance(error, WorklyError):
            log.error("a request failed", exc_info=error, extra={"method": method, "path": path})
            return error_response(WorklyError("Something went wrong. The server's log has the cause."))
        if isinstance(error, Unavailable):  # The client is not told the cause, so the log must be.
            self._context.problems.report("requests", "requests are answered with 503", error, at_once=True)
        return error_response(error)

    async def identify(self, request: AnyRequest) -> Caller:
        if self._context.policy.api_key is None and request.method != "GET":
            self.guards.check_origin(request)
        scheme, _, key = request.headers.get("Authorization", "").partition(" ")
        caller = await identify(
            self._context,
            key.strip() if scheme.lower() == "bearer" else None,
            request.headers.get("Workly-Workspace", ""),
        )
        reading_workspace_id.set(caller.workspace_id)
        return caller

    async def _call(self, request: AnyRequest, path: str, query: str) -> web.StreamResponse:
        judged_at, caller = time.monotonic(), await self.identify(request)
        route, from_path = router.find(request.method, path)
        if not route.allows(caller):
            raise caller.refusal(needs_root=route.root_only)

        arguments: dict[str, Any] = dict(from_path)
        ignored: list[str] = []
        if route.query:
            arguments["query"] = router.read_query(query, route.query, ignored)
        elif route.strict and query:
            raise Invalid("This route takes no query parameters: everything goes in the body.")
        elif query:
            ignored += router.names_in(query)
        if not route.body and request.body_exists:
            ignored.append("body")
        if "traceparent" in route.parameters:
            arguments["traceparent"] = traceparent_in(request.headers)

        read = self._read_value if route.takes_value else self.read_body
        body = await read(request) if route.body else b""
        weight = weight_of(body, route.most_tasks) if route.most_tasks else 0
        context = self.context_of(caller)
        queue = context.scope.full_name(from_path["queue"]) if weight else ""
        if weight and not self._admission.try_enter(queue, weight):
            await self._admission.wait_to_enter(queue, weight, len(body))
        try:
            if route.body:
                arguments["body"] = _decode(route, body, ignored)
            reply, status = await route.operation(context, **arguments), 200
        finally:
            if weight:
                self._admission.leave(queue, weight)

        if route.operation is enqueue and isinstance(request, WholeRequest) and not query:
            self.quick_enqueues.permit(request.head, context, queue, judged_at)
        if route.may_create:
            reply, status = reply.reply, 201 if reply.created else 200
        elif isinstance(reply, EventStream) and isinstance(request, web.BaseRequest):
            return await reply.respond(request, lambda: self._may_go_on(request))
        elif isinstance(reply, TaskResult):
            return _naming(ignored, result_response(reply))
        if route.shows_urls:
            await show_urls(context, reply)
        if caller.is_redacted:
            async for part in paced(parts_of(reply)):
                hide_secrets_in(part)
        if route.query is OptionalPaging:
            return _naming(ignored, await long_list_response(reply))
        if reply is not None and not ignored:
            return quick_json_response(request, reply, status)
        response = secured(web.Response(status=204)) if reply is None else json_response(reply, status)
        return _naming(ignored, response)

    async def _may_go_on(self, request: AnyRequest) -> bool:
        return not self.is_stopping and bool(await self.identify(request))


def _naming(ignored: list[str], response: web.StreamResponse) -> web.StreamResponse:
    if ignored:
        names = list(dict.fromkeys(ignored))[:_MOST_IGNORED_SHOWN]
        response.headers["Workly-Ignored"] = ", ".join(quote(name[:80], safe="") for name in names)
    return response


def _decode(route: Route, body: bytes, ignored: list[str]) -> Any:
    if route.took_any_body and body and b"{" not in body:
        ignored.append("body")
        body = b""
    is_lenient = not route.strict and isinstance(route.body, msgspec.StructMeta)
    return decode(body if body or route.needs_body else b"{}", route.body, ignored if is_lenient else None)
