"""Loopback ports that stay ours while a server starts, crashes and restarts."""

import random
import socket

# Below the range that the kernel gives to outgoing connections, even after Redis Cluster adds
# 10,000 for its bus.
CANDIDATES = range(11_000, 21_000)

_reservations = []


def free_port():
    """A TCP port that no other call, in this process or another, gets until this process ends.

    The lock is the UDP port of the same number, which leaves the TCP port free for the server.
    """
    for port in random.SystemRandom().sample(CANDIDATES, 500):
        reservation = socket.socket(type=socket.SOCK_DGRAM)
        try:
            reservation.bind(("127.0.0.1", port))
            with socket.socket() as probe:
                probe.bind(("", port))
        except OSError:
            reservation.close()
        else:
            _reservations.append(reservation)
            return port
    raise RuntimeError(f"found no free port in {CANDIDATES}")


def listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0
