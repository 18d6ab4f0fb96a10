"""The connection that answers enqueues without aiohttp, against aiohttp alone.

After a change, fuzz it for longer: CONNECTION_SEEDS=20000 .venv/bin/pytest tests/server/test_connection.py
"""

import asyncio
import json
import os
import random
import re
import socket
from contextlib import asynccontextmanager

import pytest
from aiohttp import web

from tests.delivery.peers import until
from tests.harness import DEADLINE
from workly.api.quick_enqueue import QuickEnqueues
from workly.api.replies import as_bytes, json_response
from workly.api.whole_requests import usual_head
from workly.server import clients
from workly.server.clients import ClientLimits, LimitedServer

SEEDS = int(os.environ.get("CONNECTION_SEEDS", 400))
ENQUEUE = b"POST /enqueue HTTP/1.1\r\nHost: a\r\nContent-Length: 2\r\n\r\n{}"
ODD_LINES = [
    *(b"Connection: close", b"connection: Keep-Alive", b"Connection: upgrade\r\nUpgrade: h2c"),
    *(b"Expect: 100-continue", b"Transfer-Encoding: chunked", b"Content-Encoding: gzip", b"Host: b"),
    *(b"Content-Length: 2", b"content-length: +2", b"X-A: 1\r\nx-a: 2", b"X-A:  1 \t", b"X-A:", b"X-A : 1"),
    *(b"X-A: 1\r\n 2", b"X-A: 1\nX-B: 2", b"X-A: \xc3\xa9", b"X-A: \x00", b"X-A: \x7f", b"X-A: 1\r2", b": 1"),
    *(b"Sec-WebSocket-Key1: 1", b"Proxy-Connection: close", b"X-A: " + b"a" * 9000, b"TRACEPARENT: 00"),
    b"\r\n".join(b"X-%d: 1" % number for number in range(130)),
]


class Echo:
    """A site that replies with the request as it understood it."""

    def __init__(self):
        self.whole_requests, self.may_answer = 0, asyncio.Event()
        self.may_answer.set()
        self.quick_enqueues = QuickEnqueues()

    def can_answer_whole(self, method, raw_path):
        return method == "POST" and raw_path.startswith("/enqueue")

    async def answer_whole(self, request):
        self.whole_requests += 1
        await self.may_answer.wait()
        return as_bytes(self.echo(request, request.body))

    async def handle(self, request):
        return self.echo(request, await request.read())

    def echo(self, request, body):
        headers = {name.title(): ascii(value) for name, value in request.headers.items()}
        return json_response([request.method, ascii(request.raw_path), headers, body.hex()])


@asynccontextmanager
async def serving(server):
    runner, listener = web.ServerRunner(server, shutdown_timeout=5), socket.create_server(("127.0.0.1", 0))
    await runner.setup()
    await web.SockSite(runner, listener).start()
    try:
        yield runner, listener.getsockname()
    finally:
        await runner.cleanup()


def ours(site):
    return serving(LimitedServer(site, ClientLimits(100, 100 << 20)))


async def read_reply(reader):
    head = await reader.readuntil(b"\r\n\r\n")
    body = await reader.readexactly(int(re.search(rb"Content-Length: (\d+)", head)[1]))
    return json.loads(body) if head[9:12] == b"200" else int(head[9:12])


def head_of(chance, *lines):
    start = chance.choice([b"POST /enqueue", b"POST /enqueue", b"POST /enqueue?a=%20", b"PUT /other"])
    return b"\r\n".join([start + b" HTTP/1.1", b"Host: a", *lines, b"authorization: Bearer key", b"", b""])


def valid_request(chance):
    body = chance.choice([b"", b"{}", b"{}", b"a" * 70_000, ENQUEUE, b"0\r\n\r\n", chance.randbytes(300)])
    if body and chance.random() < 0.1:
        return head_of(chance, b"Transfer-Encoding: chunked") + b"%x\r\n%b\r\n0\r\n\r\n" % (len(body), body)
    return head_of(chance, b"Content-Length: %d" % len(body)) + body


def damaged_head(chance):
    head = bytearray(head_of(chance, b"Content-Length: 12", *chance.sample(ODD_LINES, chance.randrange(2))))
    for _ in range(chance.randrange(3)):
        place = chance.randrange(len(head))
        head[place : place + chance.randrange(3)] = chance.choice(
            [b"", b" ", b"\r", b"\n", b"\r\n", b"\t", b"0", b":", b"/", b"%", b"[", chance.randbytes(1)]
        )
    return bytes(head[: head.find(b"\r\n\r\n") + 4])


async def converse(address, requests, chance):
    """Send them in random pieces, with or without waiting for replies, and return every reply."""
    reader, writer = await asyncio.open_connection(*address)
    replies = []
    for sent, request in enumerate(requests, 1):
        anywhere = sorted(chance.sample(range(len(request)), 2))
        cuts = chance.choice([[], [], [request.index(b"\r\n\r\n") + 4], anywhere])
        for start, end in zip([0, *cuts], [*cuts, None], strict=True):
            writer.write(request[start:end])
            for _ in range(chance.randrange(6)):
                await asyncio.sleep(0)
        if sent == len(requests) or chance.random() < 0.7:
            replies += [await read_reply(reader) for _ in range(sent - len(replies))]
    writer.transport.abort()
    return replies


def aiohttp_alone():
    return serving(web.Server(Echo().handle, auto_decompress=False))


async def test_requests_that_are_cut_up_or_pipelined_get_aiohttp_s_replies_in_order():
    async with ours(site := Echo()) as (_, us), aiohttp_alone() as (_, them):
        for seed in range(SEEDS):
            chance = random.Random(seed)
            requests = [valid_request(chance) for _ in range(chance.randint(1, 5))]
            assert await converse(us, requests, chance) == await converse(them, requests, chance), seed
    assert site.whole_requests > SEEDS / 4


async def test_a_head_that_we_take_for_usual_means_the_same_to_aiohttp():
    taken = set()
    async with aiohttp_alone() as (_, address):
        reader, writer = await asyncio.open_connection(*address)  # None of them may close it.
        for seed in range(20 * SEEDS):
            source = damaged_head(random.Random(seed))
            if source not in taken and (head := usual_head(source)):
                taken.add(source)
                writer.write(source + (body := bytes(head.body_ends_at - len(source))))
                ours = Echo().echo(head, body).body
                assert await read_reply(reader) == json.loads(ours), source
        writer.close()
    assert len(taken) > SEEDS


async def test_another_request_between_enqueues_does_not_slow_the_connection():
    async with ours(site := Echo()) as (_, address):
        reader, writer = await asyncio.open_connection(*address)
        for request in (ENQUEUE, b"GET /other HTTP/1.1\r\nHost: a\r\n\r\n", ENQUEUE):
            writer.write(request)
            await read_reply(reader)
        writer.close()
    assert site.whole_requests == 2


async def test_a_body_that_is_late_is_left_to_aiohttp_and_its_limits():
    site, began = Echo(), asyncio.Event()

    async def handle(request):
        began.set()
        return await Echo().handle(request)

    site.handle = handle
    async with ours(site) as (_, address):
        reader, writer = await asyncio.open_connection(*address)
        writer.write(ENQUEUE[:-1])
        await began.wait()
        writer.write(ENQUEUE[-1:])
        assert (await read_reply(reader))[-1] == b"{}".hex()
        writer.close()


@asynccontextmanager
async def answering_an_enqueue(site):
    """The answer waits for `site.may_answer`."""
    site.may_answer.clear()
    async with ours(site) as (runner, address):
        reader, writer = await asyncio.open_connection(*address)
        writer.write(ENQUEUE)
        await until(lambda: site.whole_requests)
        yield runner, reader, writer


async def begin_to_stop(runner):
    stopping = asyncio.create_task(runner.cleanup())
    await until(lambda: not runner.sites)
    for _ in range(20):
        await asyncio.sleep(0)
    return stopping


@pytest.mark.parametrize("size", [20, 200_000])
async def test_a_stop_waits_for_a_body_that_is_on_its_way(size):
    async with ours(Echo()) as (runner, address):
        reader, writer = await asyncio.open_connection(*address)
        writer.write(b"POST /enqueue HTTP/1.1\r\nHost: a\r\nContent-Length: %d\r\n\r\nx" % size)
        await until(lambda: any(one.unanswered_bytes for one in runner.server.connections))
        stopping = await begin_to_stop(runner)

        writer.write(b"x" * (size - 1))

        head, _, body = (await reader.read()).partition(b"\r\n\r\n")
        assert (json.loads(body)[-1], b"Connection: close" in head) == ((b"x" * size).hex(), True)
        await stopping
        writer.close()


async def test_a_client_that_is_refused_before_its_body_ends_is_closed(monkeypatch):
    async def refuse(request):
        request.protocol._lingering_time = 0.01
        return web.Response(status=404)

    site = Echo()
    monkeypatch.setattr(site, "handle", refuse)
    async with ours(site) as (_, address):
        reader, writer = await asyncio.open_connection(*address)
        writer.write(b"POST /other HTTP/1.1\r\nHost: a\r\nContent-Length: 200000\r\n\r\nx")
        assert await read_reply(reader) == 404
        assert await asyncio.wait_for(reader.read(), DEADLINE) == b""
        writer.close()


async def test_a_stop_waits_for_a_request_whose_client_has_gone():
    site = Echo()
    async with answering_an_enqueue(site) as (runner, _, writer):
        [connection] = runner.server.connections
        writer.close()
        await until(lambda: not runner.server.connections)
        stopping = await begin_to_stop(runner)
        assert not stopping.done()

        site.may_answer.set()

        await stopping
        assert not connection.is_answering


async def test_a_stop_waits_for_an_enqueue_s_reply():
    site = Echo()
    async with answering_an_enqueue(site) as (runner, reader, writer):
        stopping = await begin_to_stop(runner)

        site.may_answer.set()

        assert (await read_reply(reader))[0] == "POST"
        assert await reader.read() == b""
        await stopping
        writer.close()


async def test_a_connection_that_only_enqueues_is_not_idle(monkeypatch):
    monkeypatch.setattr(clients, "IDLE_SECONDS", 1)
    async with ours(Echo()) as (_, address):
        reader, writer = await asyncio.open_connection(*address)
        idle_reader, idle_writer = await asyncio.open_connection(*address)
        idle_is_closed = asyncio.create_task(idle_reader.read())
        while True:
            was_closed = idle_is_closed.done()
            writer.write(ENQUEUE)
            await read_reply(reader)
            if was_closed:
                break
        assert await reader.read() == b""
        writer.close()
        idle_writer.close()
