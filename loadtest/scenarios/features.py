"""Schedules and groups in large numbers."""

import asyncio
import math
import statistics
import time

from loadtest.queues import call, drain_rate
from loadtest.report import at_least, at_most
from loadtest.rig import Rig
from loadtest.traffic import Endpoint, send_all
from tests.harness import distant_cron


async def schedules(rig: Rig) -> None:
    count = rig.size(10_000)
    async with rig.stack() as stack, Endpoint() as endpoint:

        async def put_schedules(how_many: int, cron: str) -> None:
            requests = ((0.0, f"/v1/schedules/s-{n}", endpoint.task(n, cron=cron)) for n in range(how_many))
            await send_all(stack.server.port, requests, 16, "PUT")

        # Time a sample, to choose the first minute by which all of them can be in place.
        start = time.monotonic()
        await put_schedules(math.ceil(count / 20), distant_cron())
        needed = 20 * (time.monotonic() - start)
        slot = math.ceil((time.time() + 1.3 * needed + 3) / 60) * 60
        await put_schedules(count, f"{time.gmtime(slot).tm_min} * * * *")
        if time.time() > slot:
            raise TimeoutError("the minute began before every schedule was in place")

        due = time.monotonic() + slot - time.time()
        await asyncio.sleep(due - time.monotonic())
        await endpoint.wait_for(count)
        await asyncio.sleep(1)  # For a doubled run to show.
        delays = [arrival - due for arrival in endpoint.arrived.values()]
        rig.report.figure(f"{count:,} due in one minute: first arrived", min(delays), "s", at_least(0))
        rig.report.figure(f"{count:,} due in one minute: last arrived", max(delays), "s", at_most(10))
        rig.report.figure("fired twice", len(endpoint.arrived_again), "runs", at_most(0))


async def group_rate(rig: Rig, count: int) -> float:
    async with rig.stack() as stack:
        group_id = (await call(stack.server, "POST", "/v1/groups", {}))["id"]
        rate = await drain_rate(stack.server, "grouped", count, fields=lambda _: {"group_id": group_id})
        closed = await call(stack.server, "POST", f"/v1/groups/{group_id}/close")
        if (closed["status"], closed["succeeded"]) != ("succeeded", count):
            raise RuntimeError(f"the group ended as {closed}")
    return rate


async def group(rig: Rig) -> None:
    count, alone, grouped = rig.size(100_000), [], []
    for _ in range(rig.rounds):
        async with rig.stack() as stack:
            alone.append(await drain_rate(stack.server, "alone", count))
        grouped.append(await group_rate(rig, count))
    rig.report.figure(f"{count:,} tasks with no group", statistics.median(alone), "tasks/s", runs=alone)
    rig.report.figure(f"{count:,} tasks in one group", statistics.median(grouped), "tasks/s", runs=grouped)
    share = statistics.median(100 * b / a for a, b in zip(alone, grouped, strict=True))
    rig.report.figure("rate in a group, of the rate with none", share, "%", at_least(80))
