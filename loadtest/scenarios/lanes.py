"""One greedy or dead lane delays no other, and lanes cost little however many there are."""

import asyncio
import statistics
import time
from urllib.parse import quote

from loadtest.queues import WIDE, Queue, call, drain_rate
from loadtest.report import at_least, at_most
from loadtest.rig import Rig, Stack
from loadtest.traffic import HANG, Endpoint, send_all, until
from loadtest.trickle import Trickle
from loadtest.usage import redis_entries, redis_scripts
from tests.harness import Server

WIDE_LANES = {"max_concurrency": WIDE}  # Or one lane would get only half of the queue's slots.


async def fairness(rig: Rig) -> None:
    async with rig.stack() as stack, Endpoint(HANG) as hanging, Endpoint() as healthy:
        queue = await Queue.create(stack.server, "default", max_concurrency=3, timeout_seconds=1800)
        await queue.enqueue_batches(hanging.task(n, lane="hung") for n in range(rig.size(10_000)))
        await hanging.wait_for(1)
        async with Trickle(queue, lane="other") as other:
            await asyncio.sleep(rig.seconds(4))
        rig.report.figure("beside a hung lane, no lanes setting: p95", other.wait_ms(), "ms", at_most(100))

        count = rig.size(100_000)
        queue = await Queue.create(stack.server, "greedy", paused=True)
        await queue.enqueue_batches(healthy.task(n, lane="greedy") for n in range(count))
        await queue.act("resume")
        async with Trickle(queue, lane="other") as other:
            await until(lambda: len(healthy.arrived) > count / 2, 8)  # Only while most of it is left.
        rig.report.figure(f"beside a lane draining {count:,} tasks: p95", other.wait_ms(), "ms", at_most(100))


async def healthy_lanes_rate(server: Server, tasks_per_lane: int, delay_of_some: float) -> float:
    """The rate of 950 lanes whose endpoint is quick, beside 50 whose endpoint takes this long."""
    queue = await Queue.create(server, "customers", paused=True, lanes={"max_concurrency": 2})
    async with Endpoint() as healthy, Endpoint(delay_of_some) as some:
        await queue.enqueue_batches(
            (healthy if n % 20 else some).task(n, lane=f"customer-{n % 1000}")
            for n in range(1000 * tasks_per_lane)
        )
        start = time.monotonic()
        await queue.act("resume")
        seconds = await healthy.wait_for(950 * tasks_per_lane) - start
        await queue.delete()
    return len(healthy.arrived) / seconds


async def hanging(rig: Rig) -> None:
    none, fifty = [], []
    async with rig.stack() as stack:
        for _ in range(rig.rounds):
            none.append(await healthy_lanes_rate(stack.server, rig.size(20), 0))
            fifty.append(await healthy_lanes_rate(stack.server, rig.size(20), HANG))
    rig.report.figure("950 of 1,000 lanes, none hanging", statistics.median(none), "tasks/s", runs=none)
    rig.report.figure("950 of 1,000 lanes, 50 hanging", statistics.median(fifty), "tasks/s", runs=fifty)
    share = statistics.median(100 * b / a for a, b in zip(none, fifty, strict=True))
    rig.report.figure("rate with 50 hanging, of the rate with none", share, "%", at_least(80))


async def one_lane_rate(rig: Rig, count: int) -> float:
    async with rig.stack() as stack:
        return await drain_rate(
            stack.server, "one", count, fields=lambda _: {"lane": "one"}, lanes=WIDE_LANES
        )


async def many_lanes_rate(rig: Rig, count: int) -> tuple[float, int]:
    """Also return how many entries the lanes have left in Redis."""
    async with rig.stack() as stack:
        await drain_rate(stack.server, "many", 1, lanes=WIDE_LANES)
        await asyncio.sleep(1)  # For that task's lease to end.
        before = redis_entries(stack.redis)
        rate = await drain_rate(
            stack.server, "many", count, fields=lambda n: {"lane": f"lane-{n}"}, lanes=WIDE_LANES
        )
        await until(lambda: redis_entries(stack.redis) <= before, 10)
        return rate, redis_entries(stack.redis) - before


async def many(rig: Rig) -> None:
    count, one, each, most_left = rig.size(100_000), [], [], 0
    for _ in range(rig.rounds):
        one.append(await one_lane_rate(rig, count))
        rate, left = await many_lanes_rate(rig, count)
        each.append(rate)
        most_left = max(most_left, left)
    rig.report.figure(f"one lane with {count:,} tasks", statistics.median(one), "tasks/s", runs=one)
    rig.report.figure(f"{count:,} lanes with one task each", statistics.median(each), "tasks/s", runs=each)
    share = statistics.median(100 * b / a for a, b in zip(one, each, strict=True))
    rig.report.figure("rate of many lanes, of the rate of one", share, "%", at_least(70))
    rig.report.figure("left in Redis", most_left, "entries", at_most(0))


async def script_microseconds_per_task(rig: Rig, stack: Stack, queue: Queue) -> float:
    count = rig.size(10_000)
    costs = []
    for _ in range(1 + rig.rounds):
        await queue.act("pause")
        async with Endpoint() as endpoint:
            await queue.enqueue_batches(endpoint.task(n, lane="busy") for n in range(count))
            before = redis_scripts(stack.redis, "usec")
            await queue.act("resume")
            await endpoint.wait_for(count)
            costs.append((redis_scripts(stack.redis, "usec") - before) / count)
    return statistics.median(costs[1:])  # The first pays for the one visit that parks each new lane.


async def crowd(rig: Rig) -> None:
    """The cost of claiming one busy lane's tasks, alone and among lanes that cannot send."""
    idle, limited, paused = rig.size(10_000), rig.size(10_000), rig.size(2_000)
    async with rig.stack() as stack, Endpoint() as endpoint:
        # At this rate a lane sends its first task and no other during the run.
        queue = await Queue.create(stack.server, "crowd", lanes={"rate_per_second": 0.001})
        await call(stack.server, "PUT", f"{queue.path}/lanes/busy", {"rate_per_second": 10_000})
        alone = await script_microseconds_per_task(rig, stack, queue)
        rig.report.figure("script time to deliver, no other lanes", alone, "µs/task")

        paused_lanes = [f"paused-{n}" for n in range(paused)]
        pauses = ((0.0, f"{queue.path}/lanes/{quote(lane)}/pause", "") for lane in paused_lanes)
        await send_all(stack.server.port, pauses, 8)
        lanes = [f"idle-{n}" for n in range(idle)] + [f"limited-{n}" for n in range(limited)] * 2
        await queue.enqueue_batches(
            endpoint.task(n, lane=lane) for n, lane in enumerate(lanes + paused_lanes)
        )
        await endpoint.wait_for(idle + limited)
        crowded = await script_microseconds_per_task(rig, stack, queue)
        rig.report.figure(
            f"with {idle:,} idle, {limited:,} limited and {paused:,} paused", crowded, "µs/task"
        )
        rig.report.figure("cost in the crowd, of the cost alone", 100 * crowded / alone, "%", at_most(120))
