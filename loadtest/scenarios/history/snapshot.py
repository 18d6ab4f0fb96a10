"""Another connection holds a snapshot, as `pg_dump` does, so that vacuum can remove nothing.

There is one hold, in which the workloads take turns at full rate. Each keeps its queue, lanes and keys from
turn to turn, so it meets all the dead rows that it has left.
"""

import statistics
import time
import uuid
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

import asyncpg

from loadtest.queues import Queue, call, drain_rate, end_to_end_rate
from loadtest.report import at_least, at_most
from loadtest.rig import Rig
from loadtest.scenarios.distance import groups_rate, ordered_rate
from loadtest.traffic import Endpoint
from tests.harness import Postgres, Server

HOLD_SECONDS, RECOVERY_SECONDS = 600, 120
RECOVERED_PERCENT = 80
HOT_KEYS = 10

Turn = dict[str, float]


@asynccontextmanager
async def snapshot_held(postgres: Postgres) -> AsyncIterator[None]:
    connection = await asyncpg.connect(postgres.url)
    try:
        async with connection.transaction(isolation="repeatable_read", readonly=True):
            tables = "SELECT string_agg(tablename, ', ') FROM pg_tables WHERE schemaname = current_schema()"
            await connection.execute(f"LOCK {await connection.fetchval(tables)} IN ACCESS SHARE MODE")
            yield
    finally:
        await connection.close()


async def plain_rate(server: Server, name: str, count: int) -> float:
    return await end_to_end_rate(server, name, count, batched=True)


async def large_group_rate(server: Server, name: str, count: int) -> float:
    """The group's key gives every turn the same group."""
    group_id = (await call(server, "POST", "/v1/groups", {"idempotency_key": name}))["id"]
    start = time.monotonic()
    await drain_rate(
        server, name, count, fields=lambda _: {"group_id": group_id, "idempotency_key": str(uuid.uuid4())}
    )
    return count / (time.monotonic() - start)


async def debounce_rate(server: Server, name: str, count: int) -> float:
    """A sliding key's task is put off again and again. A firing key's is sent, and a new one made."""
    queue, delay = await Queue.create(server, name), 3600 if name == "debounce-sliding" else 0
    async with Endpoint() as endpoint:
        start = time.monotonic()
        await queue.enqueue_singly(
            endpoint.task(n, debounce_key=f"key-{n % HOT_KEYS}", delay_seconds=delay) for n in range(count)
        )
        return count / ((time.monotonic() if delay else await queue.finished(endpoint, 1)) - start)


# Each has the tasks for a turn of a second or two.
WORKLOADS = {
    "plain": (plain_rate, 15_000),
    "ordered-lanes": (ordered_rate(10), 3_000),
    "large-group": (large_group_rate, 8_000),
    "small-groups": (groups_rate, 2_000),
    "debounce-sliding": (debounce_rate, 6_000),
    "debounce-firing": (debounce_rate, 4_000),
}


async def take_turns(rig: Rig, server: Server) -> Turn:
    return {
        name: await rate(server, name, max(2, rig.size(size))) for name, (rate, size) in WORKLOADS.items()
    }


async def stats_ms(server: Server) -> float:
    """Of the slowest queue."""

    async def read(name: str) -> float:
        start = time.monotonic()
        await call(server, "GET", f"/v1/queues/{name}")
        return (time.monotonic() - start) * 1000

    return max([statistics.median([await read(name) for _ in range(9)]) for name in WORKLOADS])


def typical(turns: list[Turn]) -> Turn:
    return {name: statistics.median(turn[name] for turn in turns) for name in WORKLOADS}


async def held_snapshot(rig: Rig) -> None:
    report = rig.report
    async with rig.stack() as stack:
        server = stack.server
        await take_turns(rig, server)  # To warm up.
        top = typical([await take_turns(rig, server) for _ in range(rig.rounds)])
        stats_before = await stats_ms(server)
        report.figure("a queue's stats, before", stats_before, "ms")

        async with snapshot_held(stack.postgres):
            held, start = list[Turn](), time.monotonic()
            while time.monotonic() - start < rig.seconds(HOLD_SECONDS):
                held.append(await take_turns(rig, server))
                shares = " ".join(f"{100 * held[-1][name] / top[name]:4.0f}%" for name in WORKLOADS)
                report.note(f"after {time.monotonic() - start:3.0f} s: {shares}")
            report.figure("a queue's stats, at the end", await stats_ms(server), "ms", at_most(100))
        for name, rate in typical(held[-rig.rounds :]).items():
            report.figure(f"{name}, before", top[name], "tasks/s")
            runs = [turn[name] for turn in held]
            report.figure("    at the end of the hold", 100 * rate / top[name], "%", at_least(50), runs=runs)

        best, start = dict.fromkeys(WORKLOADS, 0.0), time.monotonic()
        while min(best.values()) < RECOVERED_PERCENT and time.monotonic() - start < rig.seconds(
            RECOVERY_SECONDS
        ):
            for name, rate in (await take_turns(rig, server)).items():
                best[name] = max(best[name], 100 * rate / top[name])
        report.figure("watched after the hold", time.monotonic() - start, "s")
        for name, share in best.items():
            report.figure(f"{name}, best turn after the hold", share, "%", at_least(RECOVERED_PERCENT))
