"""Many tasks that go at once: finished ones by retention, and waiting ones by their expiry."""

import asyncio
import math
import time
from datetime import UTC, datetime

from loadtest.queues import Queue, call, end_to_end_rate
from loadtest.report import at_least, at_most
from loadtest.rig import Rig
from loadtest.traffic import Endpoint
from loadtest.trickle import Trickle
from loadtest.usage import MB, database_bytes, wal_bytes
from tests.harness import Server

GIVEN_BACK_PERCENT = 80  # The live tables keep their pages, for the next tasks.
DEFAULT_CONCURRENCY = 3


async def retention(rig: Rig) -> None:
    count, report = rig.size(1_000_000), rig.report
    async with rig.stack() as stack:
        server, postgres = stack.server, stack.postgres
        empty, wal_at_start = database_bytes(postgres), wal_bytes(postgres)
        await end_to_end_rate(server, "old", count, batched=True)
        full, written = database_bytes(postgres), wal_bytes(postgres) - wal_at_start
        report.figure(f"WAL of writing {count:,} tasks", written / MB, "MB")
        # Tasks are usually days old when they go, so the first change of each page logs all of it.
        postgres.sql("CHECKPOINT")

        async def percent_given_back() -> float:
            return 100 * (full - await asyncio.to_thread(database_bytes, postgres)) / (full - empty)

        async with Trickle(await Queue.create(server, "quiet")) as quiet:
            wal_before, start = wal_bytes(postgres), time.monotonic()
            await call(server, "PATCH", "/v1/queues/old", {"retention": {"succeeded_seconds": 1}})
            async with asyncio.timeout(300):
                while (await call(server, "GET", "/v1/queues/old/tasks?limit=1"))["tasks"]:
                    await asyncio.sleep(0.5)
            gone = time.monotonic()
            while await percent_given_back() < GIVEN_BACK_PERCENT and time.monotonic() < gone + rig.seconds(
                70
            ):
                await asyncio.sleep(1)  # Rows that were deleted wait for autovacuum, whose WAL counts too.
        share = 100 * (wal_bytes(postgres) - wal_before) / written
        report.figure("until all had gone", gone - start, "s")
        report.figure("WAL of expiring them, of that of writing them", share, "%", at_most(10))
        report.figure("disk given back", await percent_given_back(), "%", at_least(GIVEN_BACK_PERCENT))
        report.figure("another queue's longest wait", quiet.wait_ms(100), "ms", at_most(1000))


async def seconds_to_enqueue(server: Server, count: int) -> float:
    """An estimate, from a sample."""
    queue, sample = await Queue.create(server, "sample", paused=True), math.ceil(count / 30)
    async with Endpoint() as endpoint:
        start = time.monotonic()
        await queue.enqueue_batches(endpoint.task(n, expires_in_seconds=3600) for n in range(sample))
        return (time.monotonic() - start) * count / sample


async def expire_together(rig: Rig, name: str) -> None:
    count, is_paused = rig.size(300_000), name == "paused"
    async with rig.stack() as stack, Endpoint() as endpoint:
        expiry = time.time() + 1.5 * await seconds_to_enqueue(stack.server, count) + 2
        fields = ["expires_at"] if is_paused else ["expires_at", "run_at"]
        times = dict.fromkeys(fields, datetime.fromtimestamp(expiry, UTC).isoformat())
        queue = await Queue.create(stack.server, name, is_paused, max_concurrency=DEFAULT_CONCURRENCY)
        await queue.enqueue_batches(endpoint.task(n, **times) for n in range(count))
        if time.time() > expiry:
            raise TimeoutError("the tasks expired before all were in place")
        await asyncio.sleep(expiry + 0.01 - time.time())
        if is_paused:
            await queue.act("resume")

        async with Trickle(queue) as fresh, asyncio.timeout(300):
            # A delayed task can still be sent in the millisecond in which it is due.
            while (await call(stack.server, "GET", queue.path))["stats"][
                "failed"
            ] + endpoint.requests < count:
                await asyncio.sleep(1)
            seconds = time.time() - expiry
        rig.report.figure(
            f"{count:,} {name}: a fresh task's longest wait", fresh.wait_ms(100) / 1000, "s", at_most(2)
        )
        rig.report.figure(f"{count:,} {name}: until all had failed", seconds, "s")


async def mass_expiry(rig: Rig) -> None:
    for name in ("paused", "delayed"):
        with rig.report.step(name):
            await expire_together(rig, name)
