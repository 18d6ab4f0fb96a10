"""Finding, sharing and giving up connections."""

import asyncio
import random
import socket
import sys
import time

import psutil
import pytest

from tests.delivery.peers import OK, SILENCE, in_pieces, reset, response, then_close, until
from workly.delivery import connector, resting
from workly.domain.outcomes import INTERRUPTED, Result


async def test_a_refused_connection(client, refusing_endpoint):
    result = await client.call(f"http://ann:secret@{refusing_endpoint}/path?token=1")
    assert result == Result("network_error", error=f"connection refused ({refusing_endpoint})")


async def test_an_unknown_host(client):
    assert await client.call("https://nowhere.test/") == Result(
        "network_error", error="no such host (nowhere.test:443)"
    )


async def test_a_burst_shares_one_lookup(client, serve, names):
    names["shop.test"], peer = ["127.0.0.1"], await serve()
    results = await asyncio.gather(*(client.call(peer.url_as("shop.test")) for _ in range(20)))
    assert {result.outcome for result in results} == {"success"}
    assert names.asked == ["shop.test"]
    assert peer.requests[0].headers["Host"] == f"shop.test:{peer.port}"


class Address:
    """Another loopback address on a peer's port. It refuses connections until it is jammed."""

    def __init__(self, stack, host, port):
        self._stack = stack
        self.socket = stack.enter_context(socket.socket())
        self.socket.bind((host, port))

    def jam(self):
        """Fill the backlog, so that the kernel ignores further callers."""
        self.socket.listen(0)
        for _ in range(3):
            caller = self._stack.enter_context(socket.socket())
            caller.setblocking(False)
            caller.connect_ex(self.socket.getsockname())


@pytest.mark.parametrize("others", ["refuse", "are silent", "are silent, with no socket to spare"])
async def test_the_next_address_is_tried(client, serve, names, exit_stack, monkeypatch, others):
    monkeypatch.setattr(connector, "_HEAD_START_SECONDS", 0.02)
    if "no socket" in others:
        monkeypatch.setattr(connector, "_SPARE_SOCKETS", 0)
    monkeypatch.setattr(connector, "_PATIENCE_SECONDS", 0.1 if "no socket" in others else 3600)
    names["shop.test"], peer = ["127.0.0.2", "127.0.0.3", "127.0.0.1"], await serve()
    for host in names["shop.test"][:2]:
        other = Address(exit_stack, host, peer.port)
        if others != "refuse":
            other.jam()
    unanswered = connecting_to(peer.port)
    assert (await client.call(peer.url_as("shop.test"))).outcome == "success"
    await until(lambda: connecting_to(peer.port) == unanswered)


def connecting_to(port):
    """How many sockets of this process wait for an answer from that port."""
    sockets = psutil.Process().net_connections("tcp4")
    return sum(one.status == psutil.CONN_SYN_SENT and one.raddr.port == port for one in sockets)


async def test_a_silent_host_holds_only_so_many_spare_sockets(client, names, exit_stack, monkeypatch):
    monkeypatch.setattr(connector, "_HEAD_START_SECONDS", 0.005)
    monkeypatch.setattr(connector, "_PATIENCE_SECONDS", 3600)
    monkeypatch.setattr(connector, "_SPARE_SOCKETS", 3)
    names["shop.test"], port = ["127.0.0.1", "127.0.0.2", "127.0.0.3"], 0
    for host in names["shop.test"]:
        silent = Address(exit_stack, host, port)
        silent.jam()
        port = silent.socket.getsockname()[1]
    url, before = f"http://shop.test:{port}", connecting_to(port)
    for _ in range(10):
        client.send("POST", url, "", b"", 60_000, lambda result: None)
    await until(lambda: connecting_to(port) >= before + 13)
    assert (await client.call(url, timeout_ms=100)).outcome == "timeout"  # Many head starts pass meanwhile.
    await until(lambda: connecting_to(port) == before + 13)
    client.close()
    await until(lambda: connecting_to(port) == before)


async def test_addresses_that_answer_together_leave_one_connection(client, serve, names, monkeypatch):
    monkeypatch.setattr(connector, "_HEAD_START_SECONDS", 0)
    names["shop.test"], first = ["127.0.0.1", "127.0.0.2"], await serve()
    second = await serve(host="127.0.0.2", port=first.port)
    results = await asyncio.gather(*(client.call(first.url_as("shop.test")) for _ in range(20)))
    assert {result.outcome for result in results} == {"success"}
    assert len(first.requests) + len(second.requests) == 20
    client.close()
    await until(lambda: not first.open and not second.open)


async def test_a_host_whose_addresses_all_refuse(client, names, exit_stack):
    names["shop.test"] = ["127.0.0.1", "127.0.0.2"]
    port = Address(exit_stack, "127.0.0.1", 0).socket.getsockname()[1]
    Address(exit_stack, "127.0.0.2", port)
    assert (await client.call(f"http://shop.test:{port}")).error == f"connection refused (shop.test:{port})"


async def test_a_busy_address_gets_the_whole_timeout_if_the_others_refuse(client, names, exit_stack):
    names["shop.test"] = ["127.0.0.1", "127.0.0.2"]
    busy = Address(exit_stack, "127.0.0.1", 0)
    port = busy.socket.getsockname()[1]
    Address(exit_stack, "127.0.0.2", port)
    busy.jam()
    result = await client.call(f"http://shop.test:{port}", timeout_ms=400)
    assert result == Result("timeout", error="no response within 400ms")


@pytest.mark.parametrize("loop_has_noticed", [False, True])
async def test_a_socket_that_is_already_closed_costs_no_attempt(client, serve, tls, loop_has_noticed):
    peer = await serve(tls=tls)
    for _ in range(5):
        assert (await client.call(peer.url)).outcome == "success"
        peer.hang_up_now()
        if loop_has_noticed:
            await until(lambda: not peer.open)
    assert len(peer.requests) == peer.accepted == 5


async def test_a_close_notify_that_comes_with_a_response_costs_the_next_nothing(client, serve, certified):
    def send_next(result):
        results.append(result.error or result.outcome)
        if len(results) < 5:
            client.send("POST", peer.url, "", b"", 8000, send_next)

    peer, results = await serve(then_close(OK), tls=certified("127.0.0.1")), []
    client.send("POST", peer.url, "", b"", 8000, send_next)
    await until(lambda: len(results) == 5)
    assert results == ["success"] * 5


def closing_unannounced(status):
    """The close crosses the next request on that connection, if there is one."""

    async def reply(reader, writer):
        writer.write(response(status))
        await reader.read(1)
        writer.close()

    return reply


@pytest.mark.parametrize(("status", "body_bytes"), [("500 Oops", 0), ("400 Oops", 0), ("200 OK", 100_000)])
async def test_a_close_after_an_error_or_a_large_request_costs_the_next_nothing(
    client, serve, tls, monkeypatch, status, body_bytes
):
    monkeypatch.setattr(resting, "REST_SECONDS", 60)
    peer = await serve(closing_unannounced(status), OK, tls=tls)
    assert (await client.call(peer.url, body=bytes(body_bytes))).status == int(status[:3])
    assert (await client.call(peer.url)).outcome == "success"


async def test_an_endpoint_that_closes_after_its_successes_costs_only_one_attempt(client, serve, monkeypatch):
    monkeypatch.setattr(resting, "REST_SECONDS", 60)
    peer, healthy = await serve(closing_unannounced("200 OK")), await serve()
    assert [(await client.call(peer.url)).status for _ in range(10)] == [200, None, *[200] * 8]
    assert [(await client.call(healthy.url)).status for _ in range(2)] == [200, 200]
    assert healthy.accepted == 1


async def test_an_endpoint_that_always_fails_gets_only_so_many_connections(make_client, serve, monkeypatch):
    monkeypatch.setattr(resting, "REST_SECONDS", 60)
    client, peer = make_client(max_connections=1000), await serve(response("500 Oops"))
    assert {(await client.call(peer.url)).status for _ in range(300)} == {500}
    assert peer.accepted == resting.MOST_RESTING + 1
    client.close()
    await until(lambda: not peer.open)


async def test_a_connection_that_outlives_its_rest_is_used_again(client, serve):
    peer = await serve(response("500 Oops"), OK)
    assert (await client.call(peer.url)).status == 500
    await client.until_rested()
    assert ((await client.call(peer.url)).status, peer.accepted) == (200, 1)


async def test_no_request_waits_for_a_socket_that_rests(make_client, serve, monkeypatch):
    monkeypatch.setattr(resting, "REST_SECONDS", 60)
    client, peer = make_client(max_connections=1), await serve(response("500 Oops"))
    for _ in range(2):
        results = await asyncio.gather(*(client.call(peer.url) for _ in range(3)))
        assert [result.status for result in results] == [500] * 3


@pytest.mark.parametrize(
    ("header", "connections"),
    [("Content-Length: 4", 2), ("Transfer-Encoding: chunked", 2), ("Content-Length: 0", 1), ("Server: x", 1)],
)
async def test_a_204_that_announces_a_body_is_its_connections_last(client, serve, header, connections):
    peer = await serve(f"HTTP/1.1 204 No Content\r\n{header}\r\n\r\n".encode())
    assert [(await client.call(peer.url)).status for _ in range(2)] == [204, 204]
    assert peer.accepted == connections


async def test_bytes_sent_out_of_turn_do_not_answer_the_next_request(client, serve, tls):
    peer = await serve(tls=tls)
    await client.call(peer.url)
    [writer] = peer.open
    writer.write(response("408 Request Timeout"))
    await until(lambda: not peer.open)
    assert (await client.call(peer.url)).status == 200


@pytest.mark.parametrize("method", ["GET", "POST", "PUT", "PATCH", "DELETE"])
@pytest.mark.parametrize("hang_up", [then_close(), reset], ids=["closed", "reset"])
@pytest.mark.parametrize("earlier", [(), (OK,)], ids=["new connection", "used connection"])
async def test_a_request_is_never_sent_again(client, serve, method, hang_up, earlier):
    peer = await serve(*earlier, hang_up, OK)
    for _ in earlier:
        await client.call(peer.url, method)
    assert (await client.call(f"{peer.url}/once", method)).outcome == "network_error"
    assert (await client.call(peer.url, method)).outcome == "success"
    assert sum("/once" in request.line for request in peer.requests) == 1


async def test_an_answer_that_came_in_time_counts_though_this_process_stalled(client):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        listener.setblocking(False)
        loop = asyncio.get_running_loop()
        call = asyncio.ensure_future(
            client.call(f"http://127.0.0.1:{listener.getsockname()[1]}", timeout_ms=1000)
        )
        connection, _ = await loop.sock_accept(listener)
        with connection:
            await loop.sock_recv(connection, 4096)
            stalled = loop.create_future()

            def answer_and_stall():
                loop.remove_writer(connection)
                connection.send(OK)
                time.sleep(1.1)
                stalled.set_result(None)

            loop.add_writer(connection, answer_and_stall)  # While handling I/O, which is when servers stall.
            await stalled
            assert (await call).outcome == "success"


async def test_a_timeout_is_never_early(client, serve):
    peer = await serve(SILENCE)

    async def time_left_ms(timeout_ms):
        started = time.monotonic()
        assert (await client.call(peer.url, timeout_ms=timeout_ms)).outcome == "timeout"
        return timeout_ms - (time.monotonic() - started) * 1000

    assert max(await asyncio.gather(*map(time_left_ms, range(0, 150, 7)))) <= 0


async def test_requests_wait_their_turn_for_a_socket(make_client, serve):
    client, peer = make_client(max_connections=2), await serve()
    results = await asyncio.gather(*(client.call(peer.url) for _ in range(30)))
    assert {result.outcome for result in results} == {"success"}
    assert peer.accepted == 2


async def test_a_request_that_times_out_while_waiting_is_not_sent(make_client, serve):
    client, peer = make_client(max_connections=1), await serve(SILENCE, OK)
    holder = client.send("POST", f"{peer.url}/holder", "", b"", 60_000, pytest.fail)
    await until(lambda: peer.requests)
    assert (await client.call(f"{peer.url}/waiter", timeout_ms=50)).outcome == "timeout"
    holder.abort()
    await client.call(f"{peer.url}/last")
    assert [request.line.split()[1] for request in peer.requests] == ["/holder", "/last"]


@pytest.mark.parametrize(
    ("reply", "expected"),
    [
        (SILENCE, INTERRUPTED),
        (b"HTTP/1.1 200 OK\r\n\r\nso far", Result("success", 200, response_body="so far", is_truncated=True)),
    ],
    ids=["no status yet", "the status is in"],
)
@pytest.mark.parametrize("how", ["cut short", "client closed"])
async def test_ending_early(client, serve, reply, expected, how):
    peer, marker, results = await serve(reply), await serve(), []
    exchange = client.send("POST", peer.url, "", b"", 60_000, results.append)
    await until(lambda: peer.requests)
    await client.call(marker.url)  # By the end of a later round trip, the reply has been read.
    exchange.cut_short(INTERRUPTED) if how == "cut short" else client.close()
    assert results == [expected]
    await until(lambda: not peer.open)
    assert results == [expected]


async def test_closing_ends_requests_that_have_no_connection_yet(make_client, serve):
    client, peer, results = make_client(max_connections=1), await serve(), []
    for _ in range(3):
        client.send("POST", peer.url, "", b"", 60_000, results.append)
    client.close()
    assert results == [INTERRUPTED] * 3
    assert await client.call(peer.url) == INTERRUPTED
    assert peer.accepted == 0


async def test_the_callback_never_runs_within_send(client):
    results = []
    client.send("POST", "not a URL", "", b"", 1000, results.append)
    assert results == []
    await until(lambda: results)


async def test_a_failing_callback_is_logged_and_harms_no_other_request(client, serve, caplog):
    peer, results = await serve(), []

    def send_another_and_fail(result):
        client.send("POST", peer.url, "", b"", 8000, results.append)
        raise RuntimeError("a bug")

    client.send("POST", peer.url, "", b"", 8000, send_another_and_fail)
    await until(lambda: results)
    assert (results[0].outcome, peer.accepted) == ("success", 1)
    assert "a bug" in caplog.text
    caplog.clear()


async def test_no_mix_of_endings_loses_a_socket_or_crosses_answers(
    make_client, serve, tls, refusing_endpoint
):
    chance, client, limit = random.Random(1), make_client(max_connections=8), 8

    async def misbehave(reader, writer):
        echo = response(body=peer.requests[-1].body)
        choices = [in_pieces([echo], 0)] * 5 + [
            then_close(echo),
            then_close(),
            reset,
            in_pieces([b"junk"], 0),
            in_pieces([SILENCE], 0),
        ]
        await chance.choice(choices)(reader, writer)

    async def caller(number):
        for turn in range(25):
            body, results = f"{number}.{turn}", []
            url = chance.choice([peer.url] * 6 + [peer.url_as("localhost"), f"http://{refusing_endpoint}"])
            exchange = client.send("POST", url, "", body.encode(), chance.choice([1, 60, 60]), results.append)
            if chance.random() < 0.3:
                for _ in range(chance.randrange(8)):  # Catch it at every step of connecting.
                    await asyncio.sleep(0)
                exchange.abort()
            else:
                await until(results.__len__)
            endings.append((body, results, len(results)))

    peer, endings = await serve(misbehave, tls=tls), []
    descriptors = psutil.Process().num_fds()
    await asyncio.gather(*map(caller, range(20)))
    for body, results, count_at_the_end in endings:
        assert len(results) == count_at_the_end <= 1
        assert all(result.response_body == body for result in results if result.outcome == "success")

    holder = await serve(SILENCE)
    for _ in range(limit + 1):
        client.send("POST", holder.url, "", b"", 60_000, endings.append)
    await until(lambda: len(holder.requests) == limit)
    client.close()
    await until(lambda: psutil.Process().num_fds() <= descriptors + 1)
    assert holder.accepted == limit


CALL_EVERY_URL = """
import asyncio, resource, sys, uvloop
from workly.delivery.client import Client
from workly.delivery.guard import Guard

async def main(max_connections, *urls):
    client = Client(Guard.parse("", ""), max_connections=int(max_connections))
    resource.setrlimit(resource.RLIMIT_NOFILE, (64, 64))
    results = await asyncio.gather(*(client.fetch("POST", url, "", b"", 30_000) for url in urls))
    print(*{result.error or result.outcome for result in results})

uvloop.run(main(*sys.argv[1:]))
"""


@pytest.mark.parametrize("max_connections", [32, 1000], ids=["the pool fits the limit", "it does not"])
async def test_more_endpoints_than_descriptors(serve, max_connections):
    peers = [await serve() for _ in range(150)]
    arguments = ["-c", CALL_EVERY_URL, str(max_connections), *(peer.url for peer in peers)]
    process = await asyncio.create_subprocess_exec(sys.executable, *arguments, stdout=asyncio.subprocess.PIPE)
    assert (await process.communicate())[0] == b"success\n"
    assert {len(peer.requests) for peer in peers} == {1}
