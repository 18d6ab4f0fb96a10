"""The rate and the memory hold when there is ten times the work, no statistics, or much in flight."""

import asyncio
import statistics

from loadtest.queues import Queue, drain_rate
from loadtest.report import at_least, at_most
from loadtest.rig import Rig
from loadtest.scenarios.race import WORKLOADS
from loadtest.traffic import HANG, Endpoint, until
from loadtest.usage import memory_mb
from tests.harness import Server

DRAIN, SLOW = WORKLOADS["drain"], WORKLOADS["slow"]


async def typical_drain_rate(rig: Rig, server: Server) -> float:
    return statistics.median([await DRAIN.run(server, rig) for _ in range(rig.rounds)])


async def tenfold(rig: Rig) -> None:
    async with rig.stack() as stack:
        usual = await typical_drain_rate(rig, stack.server)
        rig.report.figure("drain", usual, "tasks/s")
        memory_before = memory_mb(stack.server)

        drain = await drain_rate(stack.server, "tenfold", rig.size(10 * DRAIN.tasks))
        rig.report.figure("drain at ten times the size", drain, "tasks/s")
        rig.report.figure("rate at ten times the size, of the usual", 100 * drain / usual, "%", at_least(80))
        memory = memory_mb(stack.server)
        rig.report.figure("memory after it (20% above before)", memory, "MB", at_most(1.2 * memory_before))

        slow = await SLOW.measure(stack.server, "slow", rig.size(10 * SLOW.tasks))
        rig.report.figure("slow at ten times the size", slow, "tasks/s", at_least(min(0.7 * drain, 12_000)))
        rig.report.figure("slow, of drain at that size", 100 * slow / drain, "%")


async def unanalysed(rig: Rig) -> None:
    analysed_rates, unanalysed_rates = [], []
    async with rig.stack() as usual, rig.stack(warm=False, postgres_settings={"autovacuum": "off"}) as new:
        await rig.warm_up(new.server, 10_000)
        for _ in range(rig.rounds):
            for stack, rates in [(usual, analysed_rates), (new, unanalysed_rates)]:
                rates.append(await WORKLOADS["batch"].run(stack.server, rig))
    analysed, never = statistics.median(analysed_rates), statistics.median(unanalysed_rates)
    rig.report.figure("batch, analysed", analysed, "tasks/s", runs=analysed_rates)
    rig.report.figure("batch, never analysed", never, "tasks/s", runs=unanalysed_rates)
    rig.report.figure("rate never analysed, of the rate analysed", 100 * never / analysed, "%", at_least(90))


async def in_flight(rig: Rig) -> None:
    count = rig.size(10_000)
    # A dispatcher holds some of its limit back for other queues, so the limit is above what is measured.
    async with rig.stack(WORKLY_MAX_IN_FLIGHT="15000") as stack, Endpoint(HANG) as endpoint:
        queue = await Queue.create(stack.server, "held", max_concurrency=10_000, timeout_seconds=1800)
        await queue.enqueue_batches(map(endpoint.task, range(count)))
        await until(lambda: len(endpoint.waiting) == count, 30)
        await asyncio.sleep(rig.seconds(7))  # Longer than a lease, so that renewals are part of it.
        rig.report.figure("attempts in flight", len(endpoint.waiting), "", at_least(count))
        rig.report.figure("sent twice", len(endpoint.arrived_again), "tasks", at_most(0))
        rig.report.figure("memory of all the server's processes", memory_mb(stack.server), "MB", at_most(600))
