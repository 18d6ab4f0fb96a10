"""Reading request bodies, within limits that slow or greedy clients cannot get around."""

import asyncio

from aiohttp import web

from workly.api.whole_requests import AnyRequest, WholeRequest
from workly.domain.errors import Invalid, Overloaded, TooLarge

ROOM_BESIDE_THE_PAYLOAD = 256 * 1024
READ_SECONDS = 30
_BYTES_BEING_READ = 64 << 20


class BodyReader:
    def __init__(self, max_payload_bytes: int) -> None:
        self._limit = max_payload_bytes + ROOM_BESIDE_THE_PAYLOAD
        self._limit_with_base64 = self._limit + max_payload_bytes // 3
        self._room = _BYTES_BEING_READ + self._limit_with_base64

    async def read(self, request: AnyRequest) -> bytes:
        if isinstance(request, WholeRequest):  # Its body is smaller than any limit.
            return request.body
        content = request.content
        body = content.read_nowait() if content.is_eof() else await self._wait_for(request)
        self._check_size(len(body), may_be_base64=len(body) > self._limit and b"body_base64" in body)
        return body

    def _check_size(self, size: int, *, may_be_base64: bool = True) -> None:
        if size > (self._limit_with_base64 if may_be_base64 else self._limit):
            raise TooLarge(f"A request may have at most {self._limit} bytes.")

    async def _wait_for(self, request: web.BaseRequest) -> bytes:
        self._check_size(request.content_length or 0)
        if request.headers.get("Expect", "").lower() == "100-continue" and request.transport:
            request.transport.write(b"HTTP/1.1 100 Continue\r\n\r\n")
        body = bytearray()
        try:
            async with asyncio.timeout(READ_SECONDS):
                async for chunk in request.content.iter_any():
                    body += chunk
                    self._room -= len(chunk)
                    self._check_size(len(body))
                    if self._room < 0:
                        raise Overloaded("Too many large requests are arriving at once. Try again shortly.")
        except TimeoutError:
            raise Invalid(f"The request's body did not arrive within {READ_SECONDS} seconds.") from None
        except (ConnectionError, web.RequestPayloadError, RuntimeError) as error:
            # aiohttp raises a RuntimeError if the connection was lost before the handler began.
            if isinstance(error, RuntimeError) and request.transport:
                raise
            raise Invalid("The request's body is cut short or malformed.") from None
        finally:
            self._room += len(body)
        return bytes(body)
