"""How long quiet connections are kept."""

import socket

import pytest

from tests.delivery.peers import OK, SILENCE, response, until
from workly.delivery import pool
from workly.delivery.keep_alive import SWEEP_SECONDS, idle_limit_seconds


@pytest.mark.parametrize(
    ("header", "last_use_seconds"),
    [
        pytest.param(b"", 1.5, id="gunicorn says nothing"),
        pytest.param(b"timeout=5", 3.75, id="Node"),
        pytest.param(b"timeout=5, max=100", 3.75, id="Apache"),
        (b'max=9, Timeout = "1"', 0.75),
        (b"timeout=3600", 30),
        (b"timeout=soon", 1.5),
        (b"timeout=-1", 1.5),
    ],
)
def test_the_last_use_leaves_time_for_a_round_trip(header, last_use_seconds):
    assert idle_limit_seconds(header) + SWEEP_SECONDS == last_use_seconds


async def test_each_connection_is_closed_before_its_own_endpoint_would(client, serve, tls, monkeypatch):
    monkeypatch.setattr(pool, "monotonic", lambda: 0)
    peers = {
        5: await serve(response("200 OK", "Keep-Alive: timeout=5, max=100"), tls=tls),
        2: await serve(OK, tls=tls),
        1: await serve(response("200 OK", "keep-alive: timeout=1"), tls=tls),
    }
    for peer in [*peers.values()] * 2:
        assert (await client.call(peer.url)).response_headers is None
    assert [peer.accepted for peer in peers.values()] == [1, 1, 1]

    for timeout in sorted(peers):
        closing = peers.pop(timeout)
        monkeypatch.setattr(pool, "monotonic", lambda now=timeout - 0.5: now)
        await until(lambda peer=closing: not peer.open)
        assert all(peer.open for peer in peers.values())


async def test_a_timeout_of_zero_means_no_second_request(client, serve):
    peer = await serve(response("200 OK", "Keep-Alive: timeout=0"))
    for _ in range(2):
        await client.call(peer.url)
    assert peer.accepted == 2


@pytest.mark.skipif(not hasattr(socket, "TCP_QUICKACK"), reason="only Linux has the option")
async def test_the_first_part_of_a_response_is_acknowledged_at_once(client, serve, tls):
    peer = await serve(*[OK] * 20, b"HTTP/1.1 200 OK\r\n", tls=tls)
    for _ in range(20):  # By then Linux delays its acknowledgements, to send them with the next request.
        await client.call(peer.url)
    exchange = client.send("POST", peer.url, "", b"", 60_000, pytest.fail)
    await until(lambda: exchange.carrier._reader.has_begun)
    ours = exchange.carrier._tcp.get_extra_info("socket")
    is_quick = ours.getsockopt(socket.IPPROTO_TCP, socket.TCP_QUICKACK)
    exchange.abort()
    assert is_quick


async def test_a_long_attempt_is_probed_within_a_minute(client, serve, tls):
    peer = await serve(SILENCE, tls=tls)
    exchange = client.send("POST", peer.url, "", b"", 1_800_000, pytest.fail)
    await until(lambda: peer.requests)
    ours = exchange.carrier._tcp.get_extra_info("socket")
    first_probe = getattr(socket, "TCP_KEEPIDLE", None) or socket.TCP_KEEPALIVE
    is_on = ours.getsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE)
    waits = [ours.getsockopt(socket.IPPROTO_TCP, option) for option in (first_probe, socket.TCP_KEEPINTVL)]
    exchange.abort()
    assert is_on
    assert max(waits) < 60
