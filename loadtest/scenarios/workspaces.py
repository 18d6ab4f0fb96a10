"""What one workspace feels of another's flood, and what workspaces and their quotas cost."""

import asyncio
import json
import statistics
import time
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import count
from typing import Any, Self

from loadtest.queues import BATCH_SIZE, WIDE, Queue
from loadtest.report import Target, at_least, at_most
from loadtest.rig import Rig, Stack
from loadtest.traffic import HANG, Endpoint, read_reply, request_bytes
from loadtest.trickle import Trickle, percentile
from loadtest.usage import cpu_seconds
from tests.harness import Server

ROOT_KEY = "the-root-key-of-the-benchmarks"
QUEUES_EACH = 10
# They are all checked, and none is reached.
QUOTAS = {"max_queues": 1000, "max_unfinished_tasks": 10_000_000, "max_enqueues_per_second": 100_000}
_LATER = json.dumps({"url": "http://127.0.0.1/never-sent", "delay_seconds": 86_400})
_numbers = count()


@dataclass(frozen=True)
class Client:
    server: Server
    key: str = ROOT_KEY
    workspace: str = ""  # For the root key.

    def request(self, method: str, path: str, body: str = "") -> bytes:
        headers = f"Authorization: Bearer {self.key}\r\nWorkly-Workspace: {self.workspace}\r\n"
        plain = request_bytes(self.server.port, method, f"/v1{path}", body)
        return plain.replace(b"\r\n", f"\r\n{headers}".encode(), 1)

    async def send_all(self, requests: Iterable[bytes], connections: int) -> bytes:
        """Any answer but 2xx is an error. Return the last reply."""
        remaining, last = iter(requests), b""

        async def work() -> None:
            nonlocal last
            reader, writer = await asyncio.open_connection("127.0.0.1", self.server.port, limit=2**24)
            for request in remaining:
                writer.write(request)
                head, last = await read_reply(reader)
                if head[9:10] != b"2":
                    raise RuntimeError(f"{request[:60]!r} was refused: {last[:200]!r}")
            writer.close()

        async with asyncio.TaskGroup() as group:
            for _ in range(connections):
                group.create_task(work())
        return last

    async def call(self, method: str, path: str, body: object = None) -> Any:
        request = self.request(method, path, "" if body is None else json.dumps(body))
        return json.loads(await self.send_all([request], 1))

    @classmethod
    async def with_new_key(cls, server: Server, workspace: str) -> Self:
        made = await cls(server, workspace=workspace).call(
            "POST", "/api-keys", {"name": "a", "role": "admin"}
        )
        return cls(server, made["key"])

    async def single(self, tasks: int) -> float:
        """As `single` in the race: tasks per second, from the first enqueue until the last has finished."""
        path = f"/queues/single-{next(_numbers)}"
        await self.call("PUT", path, {"max_concurrency": WIDE})
        async with Endpoint() as endpoint:
            requests = [self.request("POST", f"{path}/tasks", endpoint.task(n)) for n in range(tasks)]
            start = time.monotonic()
            await self.send_all(requests, 64)
            await endpoint.wait_for(tasks)
            for state in ("pending", "running"):
                while (await self.call("GET", f"{path}/tasks?state={state}&limit=1"))["tasks"]:
                    await asyncio.sleep(0.02)
            return tasks / (time.monotonic() - start)


async def flood(rig: Rig) -> None:
    """Half of the queues hang, with more tasks than the server has slots. The others fail, and retry."""
    queues, seconds = rig.size(250), rig.seconds(20)
    settings = {"max_concurrency": BATCH_SIZE, "timeout_seconds": 10, "max_attempts": 1000}
    policy = json.dumps(settings | {"min_backoff_seconds": 2, "max_backoff_seconds": 2})
    async with rig.stack() as stack, Endpoint(HANG) as hanging, Endpoint(status=500) as failing:
        flooder = Client(stack.server, workspace="flooder")
        await Client(stack.server).call("PUT", "/workspaces/flooder", {})
        targets = {f"/queues/q{n}": (hanging, failing)[n % 2] for n in range(2 * queues)}
        await flooder.send_all((flooder.request("PUT", path, policy) for path in targets), 8)
        batches = [
            flooder.request(
                "POST", f"{path}/tasks:batch", f'{{"tasks":[{",".join(map(to.task, range(BATCH_SIZE)))}]}}'
            )
            for path, to in targets.items()
        ]
        async with Trickle(await Queue.create(stack.server, "bystander")) as bystander:
            await flooder.send_all(batches, 4)
            await asyncio.sleep(seconds)
    figure = rig.report.figure
    figure(f"beside {2 * queues} hung and failing queues: p95", bystander.wait_ms(), "ms", at_most(100))
    figure("    p50", bystander.wait_ms(50), "ms")
    answers_ms = [1000 * (one.answered - one.sent) for one in bystander.enqueues]
    figure("    p95 of the enqueue alone", percentile(answers_ms, 95), "ms")
    figure("    the most requests that hung at once", hanging.most_waiting, "")
    figure("    requests that failed", failing.requests, "")


async def _fill(stack: Stack, workspaces: int, queues: int) -> Client:
    """Every queue has a task that is due tomorrow. Return a client in the first workspace."""
    root = Client(stack.server)
    await root.send_all((root.request("PUT", f"/workspaces/w{n}", "{}") for n in range(workspaces)), 8)
    inside = [Client(stack.server, workspace=f"w{n}") for n in range(workspaces)]
    tasks = (
        inside[n * workspaces // queues].request("POST", f"/queues/q{n}/tasks", _LATER) for n in range(queues)
    )
    await root.send_all(tasks, 64)
    stack.analyse()
    return await Client.with_new_key(stack.server, "w0")


def _cpu_seconds(stack: Stack) -> float:
    return sum(map(cpu_seconds, (stack.server, stack.postgres, stack.redis)))


async def _seconds_to_start(client: Client) -> float:
    """Until it has delivered a task."""
    client.server.stop()
    start = time.monotonic()
    client.server.start()
    async with Endpoint() as endpoint:
        await client.send_all([client.request("POST", "/queues/q0/tasks", endpoint.task(0))], 1)
        return await endpoint.wait_for(1) - start


async def many(rig: Rig) -> None:
    workspaces, tasks, seconds = rig.size(1000), rig.size(15_000), rig.seconds(30)
    options: dict[str, Any] = {"warm": False, "WORKLY_API_KEY": ROOT_KEY}
    async with rig.stack(**options) as one, rig.stack(**options) as spread:
        queues, stacks = QUEUES_EACH * workspaces, (one, spread)
        clients = await _fill(one, 1, queues), await _fill(spread, workspaces, queues)
        await asyncio.sleep(rig.seconds(10))  # Until both have folded their counts, and are idle.
        before = [_cpu_seconds(stack) for stack in stacks]
        await asyncio.sleep(seconds)
        idle = [
            100 * (_cpu_seconds(stack) - used) / seconds for stack, used in zip(stacks, before, strict=True)
        ]
        for client in clients:
            await client.single(rig.size(3000))
        rates = [[await client.single(tasks) for client in clients] for _ in range(rig.rounds)]
        starts = [[await _seconds_to_start(client) for client in clients] for _ in range(rig.rounds)]
    for name, unit, pairs, target in (
        ("idle CPU of all three parts", "% core", [idle], at_most(120)),
        ("the time to start", "s", starts, at_most(120)),
        ("single", "tasks/s", rates, at_least(80)),
    ):
        _compare(
            rig, f"{name}, {queues:,} queues in one workspace", f"in {workspaces:,}", unit, pairs, target
        )


async def quotas(rig: Rig) -> None:
    tasks = rig.size(20_000)
    async with rig.stack(warm=False, WORKLY_API_KEY=ROOT_KEY) as stack:
        root = Client(stack.server)
        await root.call("PUT", "/workspaces/limited", QUOTAS)
        clients = root, await Client.with_new_key(stack.server, "limited")
        for client in clients:
            await client.single(rig.size(5000))
            stack.analyse()
        rates = [[await client.single(tasks) for client in clients] for _ in range(rig.rounds)]
    _compare(
        rig, "single with the root key", "with a workspace's key and quotas", "tasks/s", rates, at_least(90)
    )


def _compare(rig: Rig, first: str, second: str, unit: str, pairs: list[list[float]], target: Target) -> None:
    medians = []
    for name, runs in zip((first, f"    {second}"), zip(*pairs, strict=True), strict=True):
        medians.append(statistics.median(runs))
        rig.report.figure(name, medians[-1], unit, runs=list(runs))
    # A smoke run can be too short for any CPU time to be counted.
    rig.report.figure("    of the first", 100 * medians[1] / (medians[0] or 1e-9), "%", target)
