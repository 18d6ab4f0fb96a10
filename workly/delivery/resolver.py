"""Host names to addresses, with one lookup per name at a time and a short memory."""

import asyncio
import socket
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from ipaddress import ip_address
from itertools import chain, zip_longest

from workly.delivery.failures import why_unconnected

_KEEP_ANSWER_SECONDS = 10
_KEEP_FAILURE_SECONDS = 1
# A lookup that nobody awaits stays in line this long, so that a retry need not start at the back.
_KEEP_PLACE_SECONDS = 10
# A slow name holds one thread. The loop's own resolver has so few that a handful would stop all others.
_THREADS = 64

_Answer = list[str] | OSError


@dataclass
class _Lookup:
    work: Future[_Answer]
    answer: asyncio.Future[_Answer]
    waiters: int = 0
    dropping: asyncio.TimerHandle | None = None


class Resolver:
    def __init__(self) -> None:
        self._loop = asyncio.get_running_loop()
        self._threads = ThreadPoolExecutor(_THREADS, thread_name_prefix="workly-dns")
        self._lookups: dict[str, _Lookup] = {}

    async def addresses(self, host: str) -> list[str]:
        """The addresses to try, in order. Callers share the list, and may reorder it for one another."""
        lookup = self._lookups.get(host)
        if lookup is None:
            with suppress(ValueError):
                return [str(ip_address(host))]
            work = self._threads.submit(_look_up, host)
            lookup = self._lookups[host] = _Lookup(work, asyncio.wrap_future(work))
            lookup.answer.add_done_callback(partial(self._forget_later, host))
        if lookup.dropping:
            lookup.dropping.cancel()
        lookup.waiters += 1
        try:
            answer = await asyncio.shield(lookup.answer)
        finally:
            lookup.waiters -= 1
            if not lookup.waiters and not lookup.work.done():
                lookup.dropping = self._loop.call_later(_KEEP_PLACE_SECONDS, self._drop, host, lookup)
        if isinstance(answer, OSError):
            raise why_unconnected(answer)
        return answer

    def close(self) -> None:
        self._threads.shutdown(wait=False, cancel_futures=True)

    def _drop(self, host: str, lookup: _Lookup) -> None:
        """One that has yet to get a thread would keep others from it, long after its tasks had gone."""
        if lookup.work.cancel():
            del self._lookups[host]

    def _forget_later(self, host: str, answer: asyncio.Future[_Answer]) -> None:
        if not answer.cancelled():
            seconds = _KEEP_ANSWER_SECONDS if isinstance(answer.result(), list) else _KEEP_FAILURE_SECONDS
            self._loop.call_later(seconds, self._lookups.pop, host)


def _look_up(host: str) -> _Answer:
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
