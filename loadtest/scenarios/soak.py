"""Half the top rate for a long time, with a short retention: everything should level off."""

import asyncio
import statistics
import time

from loadtest.queues import Queue
from loadtest.report import at_least, at_most, rounded
from loadtest.rig import Rig, Stack
from loadtest.scenarios.race import WORKLOADS
from loadtest.traffic import Endpoint
from loadtest.trickle import percentile
from loadtest.usage import MB, database_bytes, memory_mb, redis_bytes

WINDOWS = 20
RETENTION = "30s"

# Each reading, its unit, and what its last quarter may be in percent of the quarter before.
LEVELS = {
    "rate": ("tasks/s", at_least(95)),
    "p99": ("ms", at_most(150)),
    "process memory": ("MB", at_most(110)),
    "Redis memory": ("MB", at_most(110)),
    "database size": ("MB", at_most(110)),
}


def sizes(stack: Stack) -> dict[str, float]:
    return {
        "process memory": memory_mb(stack.server),
        "Redis memory": redis_bytes(stack.redis) / MB,
        "database size": database_bytes(stack.postgres) / MB,
    }


async def soak(rig: Rig) -> None:
    async with rig.stack(WORKLY_RETENTION=RETENTION) as stack, Endpoint() as endpoint:
        rate = await WORKLOADS["single"].run(stack.server, rig) / 2
        rig.report.figure(f"offered for {rig.soak_seconds / 60:g} minutes", rate, "tasks/s")
        queue = await Queue.create(stack.server, "soak")
        count, window_seconds = round(rate * rig.soak_seconds), rig.soak_seconds / WINDOWS
        start = time.monotonic()
        windows, delivered = [], 0

        async with asyncio.TaskGroup() as running:
            running.create_task(
                queue.enqueue_on_time((start + n / rate, endpoint.task(n)) for n in range(count))
            )
            for window in range(1, WINDOWS + 1):
                await asyncio.sleep(start + window * window_seconds - time.monotonic())
                arrived, endpoint.arrived = endpoint.arrived, {}  # Millions would slow the endpoint itself.
                delivered += len(arrived)
                waits = [arrival - start - n / rate for n, arrival in arrived.items()] or [window_seconds]
                readings = {"rate": len(arrived) / window_seconds, "p99": percentile(waits, 99) * 1000}
                windows.append(readings | await asyncio.to_thread(sizes, stack))
                summary = ", ".join(f"{name} {rounded(value)}" for name, value in windows[-1].items())
                print(f"  {window}/{WINDOWS}: {summary}", flush=True)
        await queue.finished(endpoint, count - delivered)
        rig.report.figure("sent twice", delivered + len(endpoint.arrived) - count, "tasks", at_most(0))

    quarter = WINDOWS // 4
    for name, (unit, target) in LEVELS.items():
        series = [window[name] for window in windows]
        earlier, last = (
            statistics.median(series[-2 * quarter : -quarter]),
            statistics.median(series[-quarter:]),
        )
        rig.report.figure(f"{name} in the last quarter", last, unit, series=series)
        rig.report.figure(f"{name}, of the quarter before", 100 * last / earlier, "%", target)
