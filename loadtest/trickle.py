"""A light, steady producer that shows what a bystander feels while something else goes on."""

import asyncio
import math
import time
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from typing import Self

import aiohttp

from loadtest.queues import Queue
from loadtest.traffic import Endpoint, until

PER_SECOND = 25
PATIENCE = 60  # Seconds after which an accepted task that has not arrived counts as lost.


def percentile(values: Iterable[float], percent: int) -> float:
    ordered = sorted(values)
    return ordered[math.ceil(len(ordered) * percent / 100) - 1]


@dataclass
class Enqueue:
    number: int
    sent: float
    answered: float = math.inf
    status: int = 0  # No answer.

    @property
    def accepted(self) -> bool:
        return self.status == 201


class Trickle:
    """Enqueues at a fixed pace, however the server answers. Leaving the block waits for the arrivals."""

    def __init__(self, queue: Queue, per_second: int = PER_SECOND, **fields: object) -> None:
        self.url = f"{queue.server.url}{queue.path}/tasks"
        self.per_second, self.fields = per_second, fields
        self.endpoint = Endpoint()
        self.enqueues: list[Enqueue] = []
        self._stopping = False

    async def __aenter__(self) -> Self:
        await self.endpoint.__aenter__()
        self._producer = asyncio.create_task(self._produce())
        await asyncio.sleep(0)  # The first request is on its way before the block begins.
        return self

    async def __aexit__(self, failure: type[BaseException] | None, *_: object) -> None:
        self._stopping = True
        await self._producer
        if not failure:
            await until(lambda: not self.lost, PATIENCE)
        await self.endpoint.__aexit__()

    async def _produce(self) -> None:
        session = aiohttp.ClientSession(
            connector=aiohttp.TCPConnector(limit=0), timeout=aiohttp.ClientTimeout(total=PATIENCE)
        )
        async with session, asyncio.TaskGroup() as requests:
            while not self._stopping:
                self.enqueues.append(Enqueue(len(self.enqueues), time.monotonic()))
                requests.create_task(self._send(session, self.enqueues[-1]))
                await asyncio.sleep(1 / self.per_second)

    async def _send(self, session: aiohttp.ClientSession, enqueue: Enqueue) -> None:
        with suppress(aiohttp.ClientError, TimeoutError):
            body = self.endpoint.task(enqueue.number, **self.fields)
            async with session.post(
                self.url, data=body, headers={"Content-Type": "application/json"}
            ) as response:
                await response.read()
                enqueue.status = response.status
        enqueue.answered = time.monotonic()

    @property
    def refused(self) -> list[Enqueue]:
        return [enqueue for enqueue in self.enqueues if not enqueue.accepted]

    @property
    def lost(self) -> list[Enqueue]:
        return [each for each in self.enqueues if each.accepted and each.number not in self.endpoint.arrived]

    def wait_ms(self, percent: int = 95) -> float:
        """A percentile of the time from sending an enqueue to its task's arrival."""
        if self.refused or self.lost:
            raise RuntimeError(f"{len(self.refused)} enqueues were refused and {len(self.lost)} tasks lost")
        waits = (self.endpoint.arrived[enqueue.number] - enqueue.sent for enqueue in self.enqueues)
        return percentile(waits, percent) * 1000
