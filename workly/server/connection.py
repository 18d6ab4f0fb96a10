"""One client's connection. A usual write, such as an enqueue, is answered here, and the rest by aiohttp.

That needs us to know where a request begins. So we follow a connection only while its requests come whole
and one at a time. At the first that does not, aiohttp gets what is unanswered and keeps the connection.
"""

import asyncio
import contextlib
from collections.abc import Awaitable, Callable
from typing import Any, TypeVar

from aiohttp import StreamReader, web

from workly.api.quick_enqueue import LeftOut
from workly.api.site import Site
from workly.api.whole_requests import Head, WholeRequest, usual_head

# Many clients write a body apart from its head. One that takes longer than this is a slow client.
_WAIT_FOR_THE_BODY_SECONDS = 0.25
_SHUTDOWN_POLL_SECONDS = 0.02

T = TypeVar("T")


class Connection(web.RequestHandler):
    def __init__(
        self, server: web.Server, site: Site, on_request: Callable[["Connection"], None], **options: Any
    ) -> None:
        super().__init__(server, **options)
        self._site, self._on_request = site, on_request
        self.unanswered_bytes = 0
        self._is_followed = True
        self._is_lent = False  # aiohttp is answering one whole request.
        self._held = b""
        self.is_answering = False
        self._answering: asyncio.Task[None] | None = None  # A quick enqueue needs none.
        self._waiting_for_body: asyncio.TimerHandle | None = None
        self._last_body: StreamReader | None = None  # Of the requests that aiohttp has yet to answer.
        self._is_stopping = False

    def data_received(self, data: bytes) -> None:
        self.unanswered_bytes += len(data)
        if not self._is_followed or not data:  # aiohttp passes no bytes to make its parser go on.
            self._pass_on(data)
            return
        self._held += data
        if self._is_lent:
            self._stop_following()
        elif not self.is_answering:
            self._take_request()
        elif self.transport:
            self.transport.pause_reading()  # The client pipelines, and replies must keep their order.

    def _take_request(self) -> None:
        head = usual_head(self._held)
        if head is None or len(self._held) > head.body_ends_at:
            self._stop_following()
        elif len(self._held) < head.body_ends_at:
            if not self._waiting_for_body:
                self._waiting_for_body = self._loop.call_later(
                    _WAIT_FOR_THE_BODY_SECONDS, self._stop_following
                )
        elif permit := self._site.quick_enqueues.permit_for(head):
            self._site.quick_enqueues.add(permit, (self, head, self._begin_answering(head)))
        elif self._site.can_answer_whole(head.method, head.raw_path):
            self.answer_the_ordinary_way(head, self._begin_answering(head))
        else:
            self._is_lent = True
            self._pass_on(self._take_held())

    def _begin_answering(self, head: Head) -> bytes:
        """Return the body."""
        self.is_answering = True
        self._on_request(self)
        # Or aiohttp, which sees none of these requests, would close the connection as idle.
        self._next_keepalive_close_time = self._loop.time() + self.keepalive_timeout
        return self._take_held()[head.body_begins_at :]

    def _take_held(self) -> bytes:
        if self._waiting_for_body:
            self._waiting_for_body.cancel()
        held, self._held, self._waiting_for_body = self._held, b"", None
        return held

    def _stop_following(self) -> None:
        self._is_followed = False
        self._pass_on(self._take_held())

    def _pass_on(self, data: bytes) -> None:
        super().data_received(data)
        if self._messages:
            _, self._last_body = self._messages[-1]

    @property
    def _is_body_arriving(self) -> bool:
        return bool(self.transport and self._last_body and not self._last_body.is_eof())

    def answer_the_ordinary_way(self, head: Head, body: bytes) -> None:
        request = WholeRequest(head, body)
        self._answering = self._loop.create_task(self._answer(self._site.answer_whole, request))

    def answer_left_out(self, task: LeftOut) -> None:
        self._answering = self._loop.create_task(self._answer(self._site.finish_enqueue, task))

    async def _answer(self, reply_to: Callable[[T], Awaitable[bytes]], request: T) -> None:
        self.write_reply(await reply_to(request))

    def write_reply(self, reply: bytes) -> None:
        self.is_answering, self._answering, self.unanswered_bytes = False, None, len(self._held)
        if self.transport and not self.transport.is_closing():
            self.transport.write(reply)
            if self._held:
                self.transport.resume_reading()
                self._stop_following()

    async def finish_response(
        self, request: web.BaseRequest, resp: web.StreamResponse, start_time: float | None
    ) -> tuple[web.StreamResponse, bool]:
        if self._is_stopping:
            resp.force_close()
        if not self._messages:
            self._last_body = None
        response, was_reset = await super().finish_response(request, resp, start_time)
        self._is_lent = was_reset or not response.keep_alive
        return response, was_reset

    def close(self) -> None:
        self._is_followed = False  # aiohttp now drops whatever arrives.
        super().close()

    def close_after_request(self) -> None:
        self._is_stopping = True
        if self._waiting_for_body:
            self._stop_following()
        if not self._is_body_arriving:
            self.close()

    async def shutdown(self, timeout: float | None = 15.0) -> None:
        """This takes at most twice the timeout, as aiohttp's own does."""
        self.close_after_request()
        ends_at = self._loop.time() + 2 * (timeout or 0)
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(timeout and 2 * timeout):
                while self.is_answering or self._is_body_arriving:
                    await asyncio.sleep(_SHUTDOWN_POLL_SECONDS)
        if self._answering:
            self._answering.cancel()
        self.close()
        await super().shutdown(timeout and max(_SHUTDOWN_POLL_SECONDS, (ends_at - self._loop.time()) / 2))
