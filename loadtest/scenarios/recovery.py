"""How long delivery takes to recover from each fault."""

import asyncio
import signal
import time
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager

import psutil

from loadtest.queues import Queue
from loadtest.report import Target, at_most
from loadtest.rig import Rig
from loadtest.traffic import HANG, Endpoint, until
from loadtest.trickle import PATIENCE, Trickle
from tests.harness import Redis, Server, eventually, free_port

INTERRUPTED = 50  # Attempts in flight when a process dies.
LATE = 0.5  # Seconds of waiting that show that a task was held up by the fault.
OUTAGE = 3  # Seconds.
AFTERMATH = 3  # Seconds of enqueues after a fault, since the server may take a moment to notice it.

# Faults of Workly's own processes


@asynccontextmanager
async def attempts_in_flight(server: Server) -> AsyncIterator[Endpoint]:
    """Their timeout is the longest there is, so that it cannot be what brings them back."""
    queue = await Queue.create(server, f"interrupted-{time.monotonic_ns()}", timeout_seconds=1800)
    async with Endpoint(HANG) as endpoint:
        await queue.enqueue_batches(map(endpoint.task, range(INTERRUPTED)))
        await endpoint.wait_for(INTERRUPTED)
        endpoint.delay = 0
        yield endpoint


async def time_resending(rig: Rig, fault: str, endpoint: Endpoint, cause: Callable[[], object]) -> None:
    with rig.report.step(fault):
        start = time.monotonic()
        await asyncio.to_thread(cause)
        if not await until(lambda: len(endpoint.arrived_again) == INTERRUPTED, PATIENCE):
            raise TimeoutError(f"{len(endpoint.arrived_again)} of {INTERRUPTED} attempts were sent again")
        seconds = max(endpoint.arrived_again.values()) - start
        rig.report.figure(f"{fault}: interrupted attempts sent again", seconds, "s", at_most(20))


async def crashes(rig: Rig) -> None:
    with Server("dev", binary=rig.ours) as dev:
        async with attempts_in_flight(dev) as endpoint:
            await time_resending(rig, "kill -9 of dev, and a restart", endpoint, dev.restart)

    async with rig.stack(warm=False, WORKLY_SHUTDOWN_TIMEOUT="2s") as stack:
        first = stack.server

        def kill_dispatchers() -> None:
            for pid in first.role_pids("dispatcher"):
                psutil.Process(pid).kill()

        async with attempts_in_flight(first) as endpoint:
            await time_resending(rig, "kill -9 of a child", endpoint, kill_dispatchers)

        # Each replica starts after the other has taken the attempts, so that the fault hits them all.
        async with attempts_in_flight(first) as endpoint:
            with stack.replica() as second:
                await time_resending(rig, "kill -9 of a replica", endpoint, first.kill)
                async with attempts_in_flight(second) as frozen:
                    await asyncio.to_thread(first.start)
                    await time_resending(
                        rig, "SIGSTOP of a replica", frozen, lambda: second.signal_all(signal.SIGSTOP)
                    )

        async with attempts_in_flight(first):
            start = time.monotonic()
            await asyncio.to_thread(first.stop)
            seconds = time.monotonic() - start
            rig.report.figure(
                "SIGTERM, hung attempts, a 2 s shutdown timeout: exit", seconds, "s", at_most(7)
            )


# Faults of the stores


async def live_through(
    rig: Rig, server: Server, fault: str, cause: Callable[[], object], target: Target | None
) -> tuple[Trickle, float]:
    """Run `cause` under a trickle of tasks. Return the trickle, and the time at which the fault was over."""
    async with Trickle(await Queue.create(server, "trickle")) as trickle:
        await trickle.endpoint.wait_for(5)
        await asyncio.to_thread(cause)
        over = time.monotonic()
        await asyncio.sleep(AFTERMATH)
        if not await until(lambda: any(e.accepted and e.sent > over for e in trickle.enqueues), PATIENCE):
            raise TimeoutError("enqueue did not resume")

    sent = {enqueue.number: enqueue.sent for enqueue in trickle.enqueues}
    late = [arrival for number, arrival in trickle.endpoint.arrived.items() if arrival - sent[number] > LATE]
    first_afresh = min(arrival for number, arrival in trickle.endpoint.arrived.items() if sent[number] > over)
    rig.report.figure(f"{fault}: delivery caught up", max([first_afresh, *late]) - over, "s", target)
    harmed = len(trickle.lost) + len(trickle.endpoint.arrived_again)
    rig.report.figure(f"{fault}: lost or doubled", harmed, "tasks", at_most(0), lost=len(trickle.lost))
    return trickle, over


def outage(begin: Callable[[], object], end: Callable[[], object], seconds: float = OUTAGE) -> Callable:
    def cause() -> None:
        begin()
        time.sleep(seconds)
        end()

    return cause


async def live_through_redis_fault(
    rig: Rig, server: Server, fault: str, cause: Callable[[], object], target: Target | None = None
) -> None:
    with rig.report.step(fault):
        trickle, _ = await live_through(rig, server, fault, cause, target)
        rig.report.figure(f"{fault}: enqueues refused", len(trickle.refused), "", at_most(0))


async def redis_faults(rig: Rig) -> None:
    async with rig.stack(warm=False) as stack:
        redis = stack.redis

        def command(text: str) -> Callable[[], object]:
            return lambda: redis.call(*text.split())

        faults = [
            ("FLUSHALL", command("FLUSHALL"), at_most(10)),
            ("SCRIPT FLUSH", command("SCRIPT FLUSH"), at_most(10)),
            ("down, then back empty", outage(redis.kill, redis.start), at_most(10)),
            ("read-only", outage(command(f"REPLICAOF 127.0.0.1 {free_port()}"), command("REPLICAOF NO ONE"))),
            ("full", outage(command("CONFIG SET maxmemory 1"), command("CONFIG SET maxmemory 0"))),
            ("back from an old snapshot", outage(command("SAVE"), redis.restart)),
        ]
        for fault in faults:
            await live_through_redis_fault(rig, stack.server, *fault)


async def failover(rig: Rig) -> None:
    with Redis("--repl-diskless-sync-delay", 0) as master, Redis("--replicaof", "127.0.0.1", master.port):
        eventually(lambda: master.call("INFO").get("slave0", {}).get("state") == "online")
        watch = f"sentinel monitor main 127.0.0.1 {master.port} 1\nsentinel down-after-milliseconds main 1000"
        with Redis("--sentinel", config=watch) as sentinel:
            url = f"redis+sentinel://127.0.0.1:{sentinel.port}/main/0"
            async with rig.stack(warm=False, WORKLY_REDIS_URL=url) as stack:
                await live_through_redis_fault(rig, stack.server, "Sentinel's master killed", master.kill)


async def postgres_faults(rig: Rig) -> None:
    async with rig.stack(warm=False) as stack:
        postgres = stack.postgres
        freeze = outage(
            lambda: postgres.signal_all(signal.SIGSTOP), lambda: postgres.signal_all(signal.SIGCONT), 11
        )
        faults = [("crashed", outage(postgres.kill, postgres.start), 2), ("frozen", freeze, 10)]
        for fault, cause, answer_within in faults:
            with rig.report.step(fault):
                trickle, over = await live_through(rig, stack.server, fault, cause, at_most(15))
                slowest = max(enqueue.answered - enqueue.sent for enqueue in trickle.enqueues)
                rig.report.figure(f"{fault}: slowest answer to enqueue", slowest, "s", at_most(answer_within))
                odd = sum(enqueue.status != 503 for enqueue in trickle.refused)
                rig.report.figure(f"{fault}: answers other than 201 and 503", odd, "", at_most(0))
                last_refused = max((enqueue.sent for enqueue in trickle.refused), default=over)
                resumed = min(e.answered for e in trickle.enqueues if e.sent > max(over, last_refused))
                rig.report.figure(f"{fault}: enqueue resumed", resumed - over, "s", at_most(5))
