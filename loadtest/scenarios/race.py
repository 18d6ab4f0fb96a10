"""Our server and the reference on the same work, in turn, each time on a fresh Postgres and Redis."""

import statistics
import time
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from loadtest.queues import Queue, drain_rate, end_to_end_rate
from loadtest.report import Target, at_least
from loadtest.rig import Rig
from loadtest.traffic import Endpoint
from tests.harness import Server


async def latency(server: Server, name: str, count: int) -> float:
    """p99 milliseconds from when an enqueue was due to be sent to its arrival, at 1,000 a second."""
    queue = await Queue.create(server, name)
    async with Endpoint() as endpoint:
        start = time.monotonic() + 0.1
        await queue.enqueue_on_time((start + number / 1000, endpoint.task(number)) for number in range(count))
        await queue.finished(endpoint, count)
        waits = [arrival - start - number / 1000 for number, arrival in endpoint.arrived.items()]
        return statistics.quantiles(waits, n=100)[98] * 1000


@dataclass(frozen=True)
class Workload:
    measure: Callable[[Server, str, int], Awaitable[float]]
    tasks: int
    target: Target | None  # How many times better than the reference.
    unit: str = "tasks/s"

    async def run(self, server: Server, rig: Rig) -> float:
        return await self.measure(server, "race", rig.size(self.tasks))

    def advantage(self, ours: float, reference: float) -> float:
        return ours / reference if self.unit == "tasks/s" else reference / ours


WORKLOADS = {
    "single": Workload(end_to_end_rate, 20_000, at_least(4)),
    "batch": Workload(partial(end_to_end_rate, batched=True), 20_000, at_least(2)),
    "drain": Workload(drain_rate, 20_000, at_least(2)),
    "narrow": Workload(partial(drain_rate, max_concurrency=3), 3_000, at_least(2.5)),
    # The reference holds only 100 attempts in flight, so this one's target is in `growth`, against our drain.
    "slow": Workload(partial(drain_rate, delay=0.25, max_concurrency=5_000), 10_000, None),
    "latency": Workload(latency, 5_000, at_least(3), unit="ms p99"),
    "dev": Workload(end_to_end_rate, 5_000, at_least(1)),
}


async def measure(name: str, rig: Rig, binary: Path) -> float:
    env = {"WORKLY_MAX_IN_FLIGHT": "10000"}  # Our default, which later versions of the reference honour.
    if name == "dev":
        with Server("dev", binary=binary, **env) as server:
            await rig.warm_up(server, 1_000)
            return await WORKLOADS[name].run(server, rig)
    async with rig.stack(binary, **env) as stack:
        return await WORKLOADS[name].run(stack.server, rig)


async def race(name: str, rig: Rig) -> None:
    workload = WORKLOADS[name]
    ours, reference = [], []
    for _ in range(rig.rounds):
        ours.append(await measure(name, rig, rig.ours))
        reference.append(await measure(name, rig, rig.reference))
    rig.report.figure("ours", statistics.median(ours), workload.unit, runs=ours)
    rig.report.figure("reference", statistics.median(reference), workload.unit, runs=reference)
    advantage = statistics.median(map(workload.advantage, ours, reference))
    rig.report.figure("advantage", advantage, "times", workload.target)
