"""What a light load costs, and none at all, beside the first release. That is how most servers live."""

import asyncio
import statistics
import time
from contextlib import AsyncExitStack
from pathlib import Path
from typing import NamedTuple

from loadtest.queues import Queue
from loadtest.report import at_most
from loadtest.rig import Rig, Stack, first_release
from loadtest.traffic import Endpoint
from loadtest.usage import cpu_seconds, proportional_memory_mb

RATE, TASKS_IN_A_TURN, TURNS_IN_A_ROUND = 100, 300, 4


class Turn(NamedTuple):
    cpu_us: float
    median_ms: float  # From when an enqueue was due to be sent to its arrival.


async def take_turn(stack: Stack, queue: Queue, count: int) -> Turn:
    programs = stack.server, stack.postgres, stack.redis
    async with Endpoint() as endpoint:
        before, start = sum(map(cpu_seconds, programs)), time.monotonic() + 0.01
        await queue.enqueue_on_time((start + number / RATE, endpoint.task(number)) for number in range(count))
        await endpoint.wait_for(count)
        spent = sum(map(cpu_seconds, programs)) - before
        waits = [arrival - start - number / RATE for number, arrival in endpoint.arrived.items()]
    return Turn(spent / count * 1e6, statistics.median(waits) * 1000)


async def light(rig: Rig) -> None:
    """The machine's speed drifts, so both servers stay up and take short turns."""
    count = rig.size(TASKS_IN_A_TURN)
    with first_release() as release:
        async with AsyncExitStack() as running:
            stacks = [await running.enter_async_context(rig.stack(binary)) for binary in (rig.ours, release)]
            sides = [(stack, await Queue.create(stack.server, "light")) for stack in stacks]
            pairs = [
                [await take_turn(stack, queue, count) for stack, queue in sides]
                for _ in range(TURNS_IN_A_ROUND * rig.rounds)
            ]
    for index, (name, unit, most) in enumerate([("CPU", "µs/task", 60), ("median latency", "ms", 100)]):
        rig.report.figure(name, statistics.median(ours[index] for ours, _ in pairs), unit)
        shares = [100 * ours[index] / theirs[index] for ours, theirs in pairs]
        rig.report.figure(
            f"{name}, of the release's", statistics.median(shares), "%", at_most(most), runs=shares
        )


async def idle_megabytes(rig: Rig, binary: Path) -> list[float]:
    """After a start that migrates, which loads Alembic and SQLAlchemy, and after one that does not."""
    sizes = []
    async with rig.stack(binary, warm=False) as stack:
        for is_first in (True, False):
            if not is_first:
                stack.server.restart()
            await asyncio.sleep(rig.seconds(5))  # For each loop to have run.
            sizes.append(proportional_memory_mb(stack.server))
    return sizes


async def idle_memory(rig: Rig) -> None:
    with first_release() as release:
        ours, theirs = [await idle_megabytes(rig, binary) for binary in (rig.ours, release)]
    for name, size, released in zip(("first start", "later start"), ours, theirs, strict=True):
        rig.report.figure(name, size, "MB")
        rig.report.figure(f"{name}, of the release's", 100 * size / released, "%", at_most(100))
