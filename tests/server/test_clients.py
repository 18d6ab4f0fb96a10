"""The limits on what clients can hold, made small. tests/production has the real ones on a real server."""

import asyncio
import socket
from contextlib import AsyncExitStack, suppress
from types import SimpleNamespace

import pytest
from aiohttp import web

from tests.delivery.peers import until
from tests.harness.logs import errors_logged
from workly.api.bodies import BodyReader
from workly.api.quick_enqueue import QuickEnqueues
from workly.domain.errors import Invalid
from workly.server import clients
from workly.server.clients import ClientLimits, LimitedServer

MIB = 1 << 20


async def answer(request):
    """Replies with as many bytes as the path says."""
    async for _ in request.content.iter_any():
        pass
    return web.Response(body=bytes(int(request.path[1:])))


class Client:
    def __init__(self, server, reader, writer):
        self.server, self.reader, self.writer = server, reader, writer

    @property
    def is_kept(self):
        mine = self.writer.get_extra_info("sockname")
        return any(one.transport and one.peername == mine for one in self.server.connections)

    def ask(self, reply_bytes=0, body=b""):
        self.writer.write(
            b"POST /%d HTTP/1.1\r\nHost: a\r\nContent-Length: %d\r\n\r\n" % (reply_bytes, len(body))
        )
        self.writer.write(body)

    async def call(self, body=b""):
        self.ask(body=body)
        assert b" 200 " in await self.reader.readuntil(b"\r\n\r\n")


@pytest.fixture
async def serve():
    """Start a server, and return a function that connects a client to it."""
    async with AsyncExitStack() as stack:

        async def start(connections=100, held_bytes=100 * MIB, handle=answer):
            site = SimpleNamespace(
                quick_enqueues=QuickEnqueues(), handle=handle, can_answer_whole=lambda method, path: False
            )
            server = LimitedServer(site, ClientLimits(connections, held_bytes))
            runner, listener = web.ServerRunner(server), socket.create_server(("127.0.0.1", 0))
            # So that the kernel takes little of a reply off the server's hands.
            listener.setsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF, 65536)
            await runner.setup()
            stack.push_async_callback(runner.cleanup)
            await web.SockSite(runner, listener).start()

            async def connect():
                client = Client(server, *await asyncio.open_connection(*listener.getsockname()))
                stack.callback(client.writer.transport.abort)
                await client.call()
                return client

            return connect

        yield start


async def test_a_new_client_displaces_the_one_that_has_asked_for_nothing_the_longest(serve, caplog):
    connect = await serve(connections=3)
    busy, dawdling, idle = [await connect() for _ in range(3)]
    await busy.call()
    dawdling.writer.write(b"POST /0 HTTP/1.1\r\nX-Slow")

    await connect()
    assert [one.is_kept for one in (busy, dawdling, idle)] == [True, False, True]
    await connect()
    assert [one.is_kept for one in (busy, dawdling, idle)] == [True, False, False]
    assert [record.cause for record in caplog.records if record.name == clients.log.name] == [
        "more than 3 connections"
    ]


async def test_unread_replies_are_dropped_largest_first_until_the_rest_fit(serve):
    connect = await serve(held_bytes=12 * MIB)
    modest, greedy = await connect(), await connect()

    modest.ask(4 * MIB)
    greedy.ask(11 * MIB)

    await until(lambda: not greedy.is_kept)
    await modest.reader.readuntil(b"\r\n\r\n")
    await modest.reader.readexactly(4 * MIB)


async def test_an_unfinished_head_counts_and_an_answered_request_does_not(serve):
    connect = await serve(held_bytes=500_000)
    steady, endless = await connect(), await connect()

    for _ in range(5):
        await steady.call(body=bytes(400_000))
    endless.writer.write(b"GET /0 HTTP/1.1\r\n" + b"X-Filler: %b\r\n" % (b"a" * 8000) * 100)

    await until(lambda: not endless.is_kept)
    await steady.call()


@pytest.mark.parametrize("turns", range(6))
@pytest.mark.parametrize("reads_the_body", [True, False])
async def test_a_client_that_is_dropped_at_any_moment_of_its_body_is_no_error(
    serve, caplog, reads_the_body, turns
):
    async def handle(request):
        with suppress(Invalid):
            if reads_the_body:
                await BodyReader(MIB).read(request)
        return web.Response()

    client = await (await serve(handle=handle))()
    [connection] = client.server.connections
    connection._lingering_time = 0.05  # For so long aiohttp awaits the rest of a body that was not read.

    # Handed over directly, since only so can the turns of the loop be counted from here.
    connection.data_received(b"POST /0 HTTP/1.1\r\nHost: a\r\nTransfer-Encoding: chunked\r\n\r\n")
    for _ in range(turns):
        await asyncio.sleep(0)
    connection.data_received(b"1\r\n{\r\n")
    connection.transport.abort()

    await until(lambda: not client.server.connections)  # aiohttp lists one until its handler has ended.
    assert not errors_logged(caplog)


async def test_a_head_that_never_ends_is_hung_up_on(serve, monkeypatch):
    monkeypatch.setattr(clients, "IDLE_SECONDS", 1)
    client = await (await serve())()

    def sends_more_in_vain():
        client.writer.write(b"X")
        return not client.is_kept

    client.writer.write(b"GET /")
    await until(sends_more_in_vain)


async def test_an_idle_connection_outlasts_that_of_google_s_load_balancer(serve):
    client = await (await serve())()

    [connection] = client.server.connections
    assert connection.keepalive_timeout > 600
