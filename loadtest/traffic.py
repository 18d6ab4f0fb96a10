"""A producer and an endpoint cheap enough to leave the CPU to the server under test."""

import asyncio
import json
import math
import re
import time
from collections.abc import Callable, Iterator
from typing import Self

CONTENT_LENGTH = re.compile(rb"(?i)\r\ncontent-length: *(\d+)")
NUMBER = re.compile(rb'"n": ?(\d+)')
FILLER = "x" * 200
HANG = math.inf
BROKEN = b"HTTP/1.1 500 Internal Server Error\r\nContent-Length: 4\r\n\r\noops"


async def until(check: Callable[[], object], seconds: float) -> bool:
    """Wait for a condition, and return whether it came in time."""
    deadline = time.monotonic() + seconds
    while not check():
        if time.monotonic() > deadline:
            return False
        await asyncio.sleep(0.005)
    return True


class Endpoint:
    """Answers with `status` after `delay` seconds, and notes when each task number arrived.

    With `fails_one_in`, that share of the tasks gets a 500 at first, which does not count as an arrival.
    """

    def __init__(self, delay: float = 0, status: int = 204, body: bytes = b"", fails_one_in: int = 0) -> None:
        self.delay, self.fails_one_in = delay, fails_one_in
        self.reply = b"HTTP/1.1 204 No Content\r\n\r\n"
        if status != 204:
            self.reply = b"HTTP/1.1 %d Status\r\nContent-Length: %d\r\n\r\n%b" % (status, len(body), body)
        self.requests = 0
        self.failed_once: set[int] = set()
        self.arrived: dict[int, float] = {}
        self.arrived_again: dict[int, float] = {}
        self.waiting: set[Connection] = set()
        self.most_waiting = 0

    async def __aenter__(self) -> Self:
        loop = asyncio.get_running_loop()
        self.server = await loop.create_server(lambda: Connection(self), "127.0.0.1", 0, backlog=4096)
        self.url = f"http://127.0.0.1:{self.server.sockets[0].getsockname()[1]}/hook"
        return self

    async def __aexit__(self, *_: object) -> None:
        self.server.close()
        for connection in list(self.waiting):
            connection.answer()

    def task(self, number: int, **fields: object) -> str:
        """The body of an enqueue request."""
        more = f",{json.dumps(fields)[1:-1]}" if fields else ""
        return f'{{"url":"{self.url}","payload":{{"n":{number},"text":"{FILLER}"}}{more}}}'

    async def wait_for(self, count: int) -> float:
        """Return the time at which this many tasks had arrived."""
        if not await until(lambda: len(self.arrived) >= count, 60 + count / 500):
            raise TimeoutError(f"{len(self.arrived)} of {count} tasks arrived")
        return time.monotonic()


class Connection(asyncio.Protocol):
    def __init__(self, endpoint: Endpoint) -> None:
        self.endpoint = endpoint
        self.buffer = b""

    def connection_made(self, transport: asyncio.Transport) -> None:
        self.transport = transport

    def connection_lost(self, _: Exception | None) -> None:
        self.endpoint.waiting.discard(self)

    def data_received(self, data: bytes) -> None:
        self.buffer += data
        head, blank_line, body = self.buffer.partition(b"\r\n\r\n")
        if not blank_line or len(body) < int(CONTENT_LENGTH.findall(head)[0]):
            return
        self.buffer = b""
        endpoint = self.endpoint
        numbers = NUMBER.findall(body)
        number = int(numbers[0]) if numbers else hash(body)  # A callback's report has no number.
        endpoint.requests += 1
        if (
            endpoint.fails_one_in
            and number % endpoint.fails_one_in == 0
            and number not in endpoint.failed_once
        ):
            endpoint.failed_once.add(number)
            self.transport.write(BROKEN)
            return
        arrivals = endpoint.arrived_again if number in endpoint.arrived else endpoint.arrived
        arrivals[number] = time.monotonic()
        if not endpoint.delay:
            self.answer()
            return
        endpoint.waiting.add(self)
        endpoint.most_waiting = max(endpoint.most_waiting, len(endpoint.waiting))
        if endpoint.delay != HANG:
            asyncio.get_running_loop().call_later(endpoint.delay, self.answer_if_waiting)

    def answer_if_waiting(self) -> None:
        if self in self.endpoint.waiting:
            self.answer()

    def answer(self) -> None:
        self.endpoint.waiting.discard(self)
        if not self.transport.is_closing():
            self.transport.write(self.endpoint.reply)


def request_bytes(port: int, method: str, path: str, body: str) -> bytes:
    return (
        f"{method} {path} HTTP/1.1\r\nHost: 127.0.0.1:{port}\r\nContent-Type: application/json\r\n"
        f"Content-Length: {len(body)}\r\n\r\n{body}"
    ).encode()


async def read_reply(reader: asyncio.StreamReader) -> tuple[bytes, bytes]:
    head = await reader.readuntil(b"\r\n\r\n")
    length = CONTENT_LENGTH.search(head)
    return head, await (reader.readexactly(int(length[1])) if length else reader.readuntil(b"\r\n0\r\n\r\n"))


async def send_all(
    port: int,
    requests: Iterator[tuple[float, str, str]],
    connections: int,
    method: str = "POST",
    *,
    keep: bool = False,
) -> list[bytes]:
    """Send each (monotonic time, path, body) no earlier than its time. Any answer but 2xx is an error.

    With `keep`, return the bodies of the replies.
    """
    replies = []

    async def work() -> None:
        reader, writer = await asyncio.open_connection("127.0.0.1", port, limit=2**24)
        for due, path, body in requests:
            if due > time.monotonic():
                await asyncio.sleep(due - time.monotonic())
            writer.write(request_bytes(port, method, path, body))
            head, reply = await read_reply(reader)
            if keep:
                replies.append(reply)
            if head[9:10] != b"2":
                raise RuntimeError(f"{method} {path} was refused: {head[9:12].decode()} {reply[:200]!r}")
        writer.close()

    workers = [asyncio.create_task(work()) for _ in range(connections)]
    try:
        await asyncio.gather(*workers)
    finally:  # After an error, the others must not go on loading the next measurement.
        for worker in workers:
            worker.cancel()
    return replies
