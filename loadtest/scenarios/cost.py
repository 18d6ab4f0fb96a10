"""What one task costs: CPU in each part, and round trips to the stores."""

import asyncio
import base64
import json
import random
import statistics
import time
from collections.abc import Awaitable
from contextlib import AsyncExitStack

from loadtest.queues import BATCH_SIZE, Queue, end_to_end_rate
from loadtest.report import at_most
from loadtest.rig import Rig, Stack
from loadtest.traffic import Endpoint
from loadtest.usage import cpu_seconds, redis_scripts

ALTERNATIONS = 5
BATCHES = 40  # At any scale: with fewer, the count is lost in what the server does anyway.
COUNT_STATEMENTS = {"shared_preload_libraries": "pg_stat_statements"}


async def microseconds_per_task(stack: Stack, count: int, work: Awaitable[object]) -> dict[str, float]:
    parts = {"Python": stack.server, "Postgres": stack.postgres, "Redis": stack.redis}
    before = {name: cpu_seconds(part) for name, part in parts.items()}
    await work
    return {name: (cpu_seconds(part) - before[name]) * 1e6 / count for name, part in parts.items()}


async def cpu(rig: Rig) -> None:
    count = rig.size(30_000)
    async with rig.stack() as stack, Endpoint() as endpoint:

        async def measure(phase: str, tasks: int, work: Awaitable[object]) -> None:
            for part, cost in (await microseconds_per_task(stack, tasks, work)).items():
                rig.report.figure(f"{phase}: {part}", cost, "µs/task")

        queue = await Queue.create(stack.server, "cost", paused=True)
        await measure("accept singly", count, queue.enqueue_singly(map(endpoint.task, range(count))))
        more = map(endpoint.task, range(count, 2 * count))
        await measure("accept in batches", count, queue.enqueue_batches(more))
        await measure("deliver and record", 2 * count, queue.drain(endpoint, 2 * count))


async def large_payloads(rig: Rig) -> None:
    """What compression costs Postgres and saves it, for payloads of 100 KB."""
    count, words = rig.size(2000), random.Random(0)
    records = [{"id": n, "name": f"user-{words.getrandbits(24):x}", "active": True} for n in range(2000)]
    payloads = {"JSON": records, "random text": base64.b64encode(words.randbytes(75_000)).decode()}
    async with rig.stack(warm=False) as stack:
        for name, payload in payloads.items():
            queue = await Queue.create(stack.server, name.split()[0].lower(), paused=True)
            task = json.dumps({"url": "http://127.0.0.1/never-sent", "payload": payload})
            size = "SELECT pg_total_relation_size('live_tasks')"
            before = int(stack.postgres.sql(size))
            costs = await microseconds_per_task(stack, count, queue.enqueue_singly([task] * count))
            rig.report.figure(f"{name}: Postgres, to accept", costs["Postgres"], "µs/task")
            stored = (int(stack.postgres.sql(size)) - before) / count
            rig.report.figure(f"{name}: disk, of the payload's size", 100 * stored / len(task), "%")


async def round_trips_per_batch(stack: Stack, batches: int) -> dict[str, float]:
    """Send batches one at a time from enqueue to record, and leave out what an idle server does meanwhile."""
    stack.postgres.sql("CREATE EXTENSION pg_stat_statements")
    statements = "SELECT coalesce(sum(calls), 0) FROM pg_stat_statements WHERE query NOT LIKE '%pg_stat_st%'"

    def totals() -> dict[str, int]:
        calls = redis_scripts(stack.redis, "calls")
        return {"statements": int(stack.postgres.sql(statements)), "script calls": calls}

    queue = await Queue.create(stack.server, "lock-step")
    async with Endpoint() as endpoint:
        before, start = totals(), time.monotonic()
        for first in range(0, batches * BATCH_SIZE, BATCH_SIZE):
            await queue.enqueue_batches(map(endpoint.task, range(first, first + BATCH_SIZE)), connections=1)
            await endpoint.wait_for(first + BATCH_SIZE)
            await asyncio.sleep(0.05)  # Asking the API whether they are recorded would add statements.
        busy = totals()
        await asyncio.sleep(time.monotonic() - start)
        idle = totals()
    return {name: ((busy[name] - before[name]) - (idle[name] - busy[name])) / batches for name in before}


async def plain_queue(rig: Rig) -> None:
    """A queue that uses no lanes, priority, expiry or debounce; against `--baseline` if that is given."""
    builds = {"ours": rig.ours} | ({"baseline": rig.baseline} if rig.baseline else {})
    count = rig.size(10_000)
    async with AsyncExitStack() as running:
        stacks = {
            name: await running.enter_async_context(rig.stack(binary, postgres_settings=COUNT_STATEMENTS))
            for name, binary in builds.items()
        }
        trips = {name: await round_trips_per_batch(stack, BATCHES) for name, stack in stacks.items()}
        costs = {name: [] for name in stacks}
        for _ in range(ALTERNATIONS):
            for name, stack in stacks.items():
                work = end_to_end_rate(stack.server, "plain", count, batched=True)
                costs[name].append(sum((await microseconds_per_task(stack, count, work)).values()))

    for kind, number in trips["ours"].items():
        target = at_most(trips["baseline"][kind]) if rig.baseline else None
        rig.report.figure(f"{kind} per batch of {BATCH_SIZE}, enqueue to record", number, "", target)
    target = at_most(1.1 * statistics.median(costs["baseline"])) if rig.baseline else None
    rig.report.figure(
        "CPU of all three parts", statistics.median(costs["ours"]), "µs/task", target, runs=costs
    )
