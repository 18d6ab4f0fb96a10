"""Work that is more like an application's than the race's identical tasks."""

import asyncio
import json
import time
import uuid

from loadtest.queues import Queue, call
from loadtest.traffic import Endpoint, send_all
from tests.harness import NO_BACKOFF, Server, distant_cron

QUEUES, LANES = 16, 1000
SCHEDULE = "nightly"


def lifelike_endpoint() -> Endpoint:
    return Endpoint(status=200, body=b'{"ok":true}', fails_one_in=50)


async def make_queues(server: Server) -> list[Queue]:
    return [await Queue.create(server, f"app-{n}", max_concurrency=100, **NO_BACKOFF) for n in range(QUEUES)]


async def lifelike_rate(server: Server, count: int, batched: bool = False) -> float:
    """Tasks a second over 16 queues, with 1 KB payloads, random keys, 1,000 lanes and 2% of retries."""
    queues = await make_queues(server)
    async with lifelike_endpoint() as endpoint:

        def task(number: int) -> str:
            key, lane = str(uuid.uuid4()), f"customer-{number % LANES}"
            payload = {"n": number, "text": key * 28}
            return json.dumps({"url": endpoint.url, "payload": payload, "idempotency_key": key, "lane": lane})

        tasks = list(map(task, range(count)))
        start = time.monotonic()
        if batched:
            shares = (queue.enqueue_batches(tasks[n::QUEUES], 1) for n, queue in enumerate(queues))
            await asyncio.gather(*shares)
        else:
            requests = ((0.0, f"{queues[n % QUEUES].path}/tasks", one) for n, one in enumerate(tasks))
            await send_all(server.port, requests, 64)
        ends = [await queue.finished(endpoint, count) for queue in queues]
        return count / (ends[-1] - start)


def _mixed_fields(number: int, group_id: str, labelled: bool) -> dict[str, object]:
    """The divisors have no factor in common with the number of queues, so each queue gets every kind."""
    fields: dict[str, object] = {}
    if number % 5 == 0:
        fields["idempotency_key"] = str(uuid.uuid4())
    if number % 3 == 0:
        fields["lane"] = f"customer-{number // 3 % LANES}"
    if number % 101 == 0:
        fields["group_id"] = group_id
    if number % 9 == 0 and labelled:
        plan, region = [("free", "eu"), ("paid", "us")][number // 9 // QUEUES % 2]
        fields["labels"] = {"order": str(number), "plan": plan, "region": region}
    if number % 499 == 1:
        fields["delay_seconds"] = 3600  # These are cancelled.
    return fields


async def write_mixed_history(server: Server, count: int, *, labelled: bool) -> None:
    """Finish this many tasks and runs: some failed, cancelled, retried, keyed, laned, grouped or labelled."""
    queues, runs = await make_queues(server), max(1, count // 200)
    group_id = (await call(server, "POST", "/v1/groups", {}))["id"]
    async with lifelike_endpoint() as usual, Endpoint(status=400, body=b"no such order") as refusing:
        await call(
            server,
            "PUT",
            f"/v1/schedules/{SCHEDULE}",
            {"url": refusing.url, "cron": distant_cron(), "overlap": "allow"},
        )
        await send_all(server.port, iter([(0.0, f"/v1/schedules/{SCHEDULE}/trigger", "")] * runs), 4)

        tasks, delayed = [], 0
        for number in range(count - runs):
            fields = _mixed_fields(number, group_id, labelled)
            delayed += "delay_seconds" in fields
            tasks.append((refusing if number % 97 == 0 else usual).task(number, **fields))
        await asyncio.gather(*(queue.enqueue_batches(tasks[n::QUEUES], 1) for n, queue in enumerate(queues)))
        async with asyncio.timeout(120):
            while len(usual.arrived) + refusing.requests < count - delayed:
                await asyncio.sleep(0.05)
        for queue in queues:
            await queue.act("cancel-pending")
            await queue.finished(usual, 0)
    await call(server, "POST", f"/v1/groups/{group_id}/close")
