"""What benchmarks do to a queue through the API."""

import asyncio
import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from itertools import islice
from typing import Any, Self

import aiohttp

from loadtest.traffic import Endpoint, send_all
from tests.harness import Server

BATCH_SIZE = 100
WIDE = 500  # A concurrency limit that does not hold a quick endpoint back.
PATIENT = aiohttp.ClientTimeout(total=900)  # A bulk action on a million tasks answers when it is done.


async def call(server: Server, method: str, path: str, body: object = None) -> Any:
    """Return the JSON reply. Any answer but 2xx is an error."""
    async with aiohttp.request(method, server.url + path, json=body, timeout=PATIENT) as response:
        if not response.ok:
            raise RuntimeError(f"{method} {path} was refused: {response.status} {await response.text()}")
        return await response.json(content_type=None)


@dataclass
class Queue:
    server: Server
    name: str

    @classmethod
    async def create(cls, server: Server, name: str, paused: bool = False, **settings: object) -> Self:
        queue = cls(server, name)
        await call(server, "PUT", queue.path, {"max_concurrency": WIDE, **settings})
        if paused:
            await queue.act("pause")
        return queue

    @property
    def path(self) -> str:
        return f"/v1/queues/{self.name}"

    async def act(self, action: str) -> Any:
        return await call(self.server, "POST", f"{self.path}/{action}")

    async def delete(self) -> None:
        await call(self.server, "DELETE", self.path)

    async def enqueue_singly(self, tasks: Iterable[str]) -> None:
        await self.enqueue_on_time((0.0, task) for task in tasks)

    async def enqueue_on_time(self, timed_tasks: Iterable[tuple[float, str]]) -> None:
        path = f"{self.path}/tasks"
        await send_all(self.server.port, ((due, path, task) for due, task in timed_tasks), 64)

    async def enqueue_batches(self, tasks: Iterable[str], connections: int = 4) -> None:
        remaining = iter(tasks)
        batches = iter(lambda: ",".join(islice(remaining, BATCH_SIZE)), "")
        requests = ((0.0, f"{self.path}/tasks:batch", f'{{"tasks":[{batch}]}}') for batch in batches)
        await send_all(self.server.port, requests, connections)

    async def finished(self, endpoint: Endpoint, count: int) -> float:
        """Return the time by which every task had arrived once and the API showed none unfinished."""
        await endpoint.wait_for(count)
        for state in ("pending", "running"):
            async with asyncio.timeout(60):
                while (await call(self.server, "GET", f"{self.path}/tasks?state={state}&limit=1"))["tasks"]:
                    await asyncio.sleep(0.02)
        if endpoint.arrived_again:
            raise RuntimeError(f"{len(endpoint.arrived_again)} tasks arrived twice")
        return time.monotonic()

    async def drain(self, endpoint: Endpoint, count: int) -> float:
        """Resume the queue, and return the tasks it finished per second."""
        start = time.monotonic()
        await self.act("resume")
        return count / (await self.finished(endpoint, count) - start)


async def make_idle_queues(server: Server, count: int) -> None:
    """Each is made by one task, which has been delivered."""
    async with Endpoint() as endpoint:
        first_tasks = ((0.0, f"/v1/queues/idle-{n}/tasks", endpoint.task(n)) for n in range(count))
        await send_all(server.port, first_tasks, 16)
        await endpoint.wait_for(count)


async def drain_rate(
    server: Server,
    name: str,
    count: int,
    delay: float = 0,
    fields: Callable[[int], dict[str, object]] = lambda number: {},
    **settings: object,
) -> float:
    """Fill a paused queue, and return the tasks it finishes per second once resumed."""
    queue = await Queue.create(server, name, paused=True, **settings)
    async with Endpoint(delay) as endpoint:
        await queue.enqueue_batches(endpoint.task(number, **fields(number)) for number in range(count))
        return await queue.drain(endpoint, count)


async def end_to_end_rate(server: Server, name: str, count: int, batched: bool = False) -> float:
    """Return the tasks per second from the first enqueue until the last has finished."""
    queue = await Queue.create(server, name)
    enqueue = queue.enqueue_batches if batched else queue.enqueue_singly
    async with Endpoint() as endpoint:
        start = time.monotonic()
        await enqueue(map(endpoint.task, range(count)))
        return count / (await queue.finished(endpoint, count) - start)
