"""Keeping a connection for further requests: for how long, and the TCP options that this calls for."""

import asyncio
import re
import socket
from collections.abc import Iterator
from contextlib import contextmanager
from functools import lru_cache

# How often the pool looks for connections that have been idle for too long.
SWEEP_SECONDS = 0.25

# Gunicorn hangs up after 2 s and does not say so. That is the shortest default of the common servers.
_UNSTATED_TIMEOUT_SECONDS = 2
_LONGEST_IDLE_SECONDS = 30
_TIMEOUT = re.compile(rb'\btimeout\s*=\s*"?([0-9]+)', re.IGNORECASE)

_PROBE_SECONDS = 30
# macOS has another name for the time before the first probe.
_PROBE_OPTIONS = [
    getattr(socket, name)
    for name in ("TCP_KEEPIDLE", "TCP_KEEPALIVE", "TCP_KEEPINTVL")
    if hasattr(socket, name)
]


@lru_cache(maxsize=1024)
def idle_limit_seconds(keep_alive_header: bytes) -> float:
    """Return the idle time after which the next sweep closes a connection. At 0 or less it is not kept.

    A request that crosses the endpoint's own close on the wire costs an attempt, so the last quarter of the
    endpoint's timeout is left for the round trip.
    """
    stated = _TIMEOUT.search(keep_alive_header)
    timeout = float(stated[1]) if stated else _UNSTATED_TIMEOUT_SECONDS
    return min(timeout * 0.75, _LONGEST_IDLE_SECONDS) - SWEEP_SECONDS


def probe_when_silent(tcp: asyncio.BaseTransport) -> None:
    """Turn on TCP keepalive. Without it a NAT forgets a long attempt, and the answer never arrives."""
    with _socket_of(tcp) as borrowed:
        borrowed.setsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1)
        for option in _PROBE_OPTIONS:
            borrowed.setsockopt(socket.IPPROTO_TCP, option, _PROBE_SECONDS)


def acknowledge_now(tcp: asyncio.BaseTransport) -> None:
    """A server with Nagle's algorithm, as Django's own, holds back the rest of its response until we have.

    On a connection that is kept alive, Linux would wait 40 ms.
    """
    if hasattr(socket, "TCP_QUICKACK") and not tcp.is_closing():
        with _socket_of(tcp) as borrowed:
            borrowed.setsockopt(socket.IPPROTO_TCP, socket.TCP_QUICKACK, 1)


@contextmanager
def _socket_of(tcp: asyncio.BaseTransport) -> Iterator[socket.socket]:
    """uvloop's stand-in for the socket would duplicate the descriptor for each option."""
    opened = tcp.get_extra_info("socket")
    borrowed = socket.socket(opened.family, opened.type, opened.proto, opened.fileno())
    try:
        yield borrowed
    finally:
        borrowed.detach()
