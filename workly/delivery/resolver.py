"""Host names to addresses, with one lookup per name at a time and a short memory."""

import asyncio
import socket
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from ipaddress import ip_address
from itertools import chain, zip_longest

from workly.delivery.failures import why_unconnected

_KEEP_ANSWER_SECONDS = 10
_KEEP_FAILURE_SECONDS = 1
# A slow name holds one thread. The loop's own resolver has so few that a handful would stop all others.
_THREADS = 64


class Resolver:
    def __init__(self) -> None:
        self._loop = asyncio.get_running_loop()
        self._threads = ThreadPoolExecutor(_THREADS, thread_name_prefix="workly-dns")
        self._lookups: dict[str, asyncio.Future[list[str] | OSError]] = {}

    async def addresses(self, host: str) -> list[str]:
        """The addresses to try, in order. Callers share the list, and may reorder it for one another."""
        lookup = self._lookups.get(host)
        if lookup is None:
            with suppress(ValueError):
                return [str(ip_address(host))]
            lookup = self._lookups[host] = self._loop.run_in_executor(self._threads, _look_up, host)
            lookup.add_done_callback(lambda _: self._forget_later(host))
        answer = await asyncio.shield(lookup)
        if isinstance(answer, OSError):
            raise why_unconnected(answer)
        return answer

    def close(self) -> None:
        self._threads.shutdown(wait=False, cancel_futures=True)

    def _forget_later(self, host: str) -> None:
        lookup = self._lookups[host]
        found = not lookup.cancelled() and isinstance(lookup.result(), list)
        self._loop.call_later(
            _KEEP_ANSWER_SECONDS if found else _KEEP_FAILURE_SECONDS, self._lookups.pop, host
        )


def _look_up(host: str) -> list[str] | OSError:
    """The addresses, or why there are none: one exception raised in many waiters piles up tracebacks."""
    try:
        records = socket.getaddrinfo(host.encode(), None, type=socket.SOCK_STREAM)
    except OSError as error:
        return error
    by_family: dict[int, list[str]] = {}
    for family, _, _, _, address in records:
        by_family.setdefault(family, []).append(str(address[0]))
    # Families take turns, so that broken IPv6 costs one try and not one per address.
    return list(dict.fromkeys(filter(None, chain.from_iterable(zip_longest(*by_family.values())))))
