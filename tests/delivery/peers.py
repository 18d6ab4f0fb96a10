"""Loopback servers whose every byte the test chooses. They run in the test's own loop."""

import asyncio
import re
import socket
from contextlib import suppress
from dataclasses import dataclass

from tests.harness import DEADLINE


def response(status="200 OK", *headers, body=b""):
    lines = [f"HTTP/1.1 {status}", *headers, f"Content-Length: {len(body)}", "", ""]
    return "\r\n".join(lines).encode() + body


OK = response()


async def until(condition):
    """`eventually`, for tests that must keep their loop turning."""
    async with asyncio.timeout(DEADLINE):
        while not condition():
            await asyncio.sleep(0.002)


@dataclass
class Received:
    head: str
    body: bytes

    @property
    def line(self):
        return self.head.partition("\r\n")[0]

    @property
    def headers(self):
        pairs = [line.split(": ", 1) for line in self.head.split("\r\n")[1:] if line]
        assert len({name.lower() for name, _ in pairs}) == len(pairs), f"a header is repeated: {pairs}"
        return dict(pairs)


class Peer:
    """Gives each request the next reply, and the last one for good.

    A reply is bytes, or a coroutine function that is handed the connection's reader and writer.
    """

    def __init__(self, replies, tls, reads_bodies):
        self.requests = []
        self.accepted = 0
        self.open = set()
        self.most_open = 0
        self._replies = replies or (OK,)
        self._tls = tls
        self._reads_bodies = reads_bodies
        self._handlers = set()

    async def start(self, host, port):
        self._server = await asyncio.start_server(self._serve, host, port, ssl=self._tls)
        self.port = self._server.sockets[0].getsockname()[1]
        self.endpoint = f"{host}:{self.port}"
        self.url = self.url_as(host)
        return self

    def url_as(self, host):
        return f"{'https' if self._tls else 'http'}://{host}:{self.port}"

    def hang_up_now(self):
        """Close behind the loop's back, so that only the kernel knows."""
        for writer in self.open:
            with socket.fromfd(
                writer.get_extra_info("socket").fileno(), socket.AF_INET, socket.SOCK_STREAM
            ) as raw:
                raw.shutdown(socket.SHUT_RDWR)

    async def close(self):
        self._server.close()
        for writer in self.open:
            writer.transport.abort()
        for handler in self._handlers:
            handler.cancel()
        await asyncio.gather(*self._handlers)

    async def _serve(self, reader, writer):
        self._handlers.add(asyncio.current_task())
        self.accepted += 1
        self.open.add(writer)
        self.most_open = max(self.most_open, len(self.open))
        with suppress(OSError, asyncio.IncompleteReadError, asyncio.CancelledError):
            while not writer.is_closing():
                await self._answer_one(reader, writer)
        self.open.remove(writer)
        writer.close()

    async def _answer_one(self, reader, writer):
        head = (await reader.readuntil(b"\r\n\r\n")).decode()
        length = re.search(r"\nContent-Length: (\d+)", head)
        body = await reader.readexactly(int(length[1])) if length and self._reads_bodies else b""
        reply = self._replies[min(len(self.requests), len(self._replies) - 1)]
        self.requests.append(Received(head, body))
        if callable(reply):
            await reply(reader, writer)
        elif not writer.is_closing():
            writer.write(reply)


SILENCE = b""


def then_close(data=b""):
    async def reply(reader, writer):
        writer.write(data)
        writer.close()

    return reply


async def reset(reader, writer):
    lingers_for_no_time = (1).to_bytes(4, "little") + bytes(4)
    writer.get_extra_info("socket").setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, lingers_for_no_time)
    writer.transport.abort()


def in_pieces(pieces, pause=0.001):
    """Send each piece by itself, for as long as the client listens."""

    async def reply(reader, writer):
        for piece in pieces:
            if writer.is_closing() or reader.at_eof():
                return
            writer.write(piece)
            await writer.drain()
            await asyncio.sleep(pause)

    return reply


def tunnel_to(peer):
    """A proxy's answer to CONNECT. It relays to this peer, whichever host was asked for."""

    async def copy(source, sink):
        with suppress(OSError):
            while (data := await source.read(65536)) and not sink.is_closing():
                sink.write(data)
        sink.close()

    async def reply(reader, writer):
        far_reader, far_writer = await asyncio.open_connection("127.0.0.1", peer.port)
        writer.write(b"HTTP/1.1 200 Connection established\r\n\r\n")
        try:
            await asyncio.gather(copy(reader, far_writer), copy(far_reader, writer))
        finally:
            far_writer.close()

    return reply
