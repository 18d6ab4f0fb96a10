"""Upgrading from format 1, with a million finished tasks and a producer that never stops."""

import asyncio
import sqlite3
import time
from collections.abc import Iterable
from contextlib import closing
from itertools import pairwise
from pathlib import Path

from loadtest.copies import Copy, copies_since, now_ms
from loadtest.lifelike import write_mixed_history
from loadtest.queues import Queue
from loadtest.refill import filling, insert_copies
from loadtest.report import at_most
from loadtest.rig import Rig, first_release
from loadtest.trickle import Trickle
from tests.harness import Server

TASKS, SEED = 1_000_000, 10_000
TABLES = ("tasks", "requests", "attempts", "task_groups")
PER_SECOND = 200
WATCHED_SECONDS = 3  # Before the upgrade, and after it.
KEPT = "SELECT count(*) FROM history WHERE queue_id <> (SELECT id FROM queues WHERE name = 'busy')"


async def write_seed(rig: Rig, server: Server) -> list[Copy]:
    """Return the copies that are needed of it."""
    seed, start = min(SEED, max(200, rig.size(TASKS) // 10)), now_ms()
    await write_mixed_history(server, seed, labelled=False)
    return copies_since(start, max(1, rig.size(TASKS) // seed - 1))


def longest_gap(moments: Iterable[float], end: float) -> float:
    return max(late - early for early, late in pairwise(sorted([*moments, end])))


def report_pauses(rig: Rig, trickles: list[Trickle], end: float) -> None:
    accepted = [(trickle, one) for trickle in trickles for one in trickle.enqueues if one.accepted]
    enqueues = longest_gap((one.answered for _, one in accepted), end)
    deliveries = longest_gap((at for trickle in trickles for at in trickle.endpoint.arrived.values()), end)
    wait = max(trickle.endpoint.arrived.get(one.number, 0) - one.sent for trickle, one in accepted)
    rig.report.figure("longest pause of enqueues", enqueues, "s", at_most(10))
    rig.report.figure("longest pause of deliveries", deliveries, "s", at_most(10))
    rig.report.figure("longest wait of one task", wait, "s")
    rig.report.figure("accepted and lost", sum(len(each.lost) for each in trickles), "tasks", at_most(0))


async def on_postgres(rig: Rig) -> None:
    with first_release() as release:
        async with rig.stack(release, warm=False) as stack:
            old, postgres = stack.server, stack.postgres
            copies = await write_seed(rig, old)
            with filling(stack) as at_once:
                for table in TABLES:
                    postgres.sql(f"CREATE TABLE seed_{table} AS SELECT * FROM {table}")
                at_once(insert_copies(postgres, table, f"seed_{table}", copies) for table in TABLES)
                postgres.sql(f"DROP TABLE {', '.join(f'seed_{table}' for table in TABLES)}")
            finished = int(postgres.sql("SELECT count(*) FROM tasks"))
            rig.report.figure("finished tasks in format 1", finished)

            new, queue = Server("serve", binary=rig.ours, **old.storage), await Queue.create(old, "busy")
            try:
                # Both are asked all the time, as by a load balancer that uses whichever answers.
                async with (
                    Trickle(queue, PER_SECOND) as to_old,
                    Trickle(Queue(new, "busy"), PER_SECOND) as to_new,
                ):
                    await asyncio.sleep(WATCHED_SECONDS)
                    start = time.monotonic()
                    await asyncio.to_thread(new.start)
                    ready = time.monotonic()
                    rig.report.figure("until the new server was ready", ready - start, "s")
                    await asyncio.to_thread(old.stop)
                    async with asyncio.timeout(900):
                        while "history moved" not in new.log():
                            await asyncio.sleep(0.5)
                    rig.report.figure("moving the history, in the background", time.monotonic() - ready, "s")
                    await asyncio.sleep(WATCHED_SECONDS)
                    end = time.monotonic()
                report_pauses(rig, [to_old, to_new], end)
            finally:
                new.close()
            kept = int(postgres.sql(KEPT))
            rig.report.figure("finished tasks that went missing", abs(finished - kept), "", at_most(0))


def count_in_sqlite(path: Path, query: str) -> int:
    with closing(sqlite3.connect(path)) as connection:
        return connection.execute(query).fetchone()[0]


def copy_in_sqlite(path: Path, copies: list[Copy]) -> None:
    with closing(sqlite3.connect(path)) as connection, connection:
        connection.execute("PRAGMA cache_size = -1000000")
        for table in TABLES:
            columns = [row[1] for row in connection.execute(f"PRAGMA table_info({table})")]
            connection.execute(f"CREATE TEMP TABLE seed_{table} AS SELECT * FROM {table}")
            for copy in copies:
                connection.execute(f"INSERT INTO {table} {copy.select(columns, f'seed_{table}')}")


async def on_sqlite(rig: Rig) -> None:
    """One process owns the file, so the pause includes stopping the old server and starting the new one."""
    with first_release() as release, Server("dev", binary=release) as server:
        copies = await write_seed(rig, server)
        server.stop()
        (path,) = server.folder.rglob("*.sqlite3")
        copy_in_sqlite(path, copies)
        finished = count_in_sqlite(path, "SELECT count(*) FROM tasks")
        rig.report.figure("finished tasks in format 1", finished)
        server.start()

        async with Trickle(await Queue.create(server, "busy"), PER_SECOND) as trickle:
            await asyncio.sleep(WATCHED_SECONDS)
            await asyncio.to_thread(server.stop)
            server.binary = rig.ours.absolute()
            await asyncio.to_thread(server.start)
            await asyncio.sleep(WATCHED_SECONDS)
            end = time.monotonic()
        report_pauses(rig, [trickle], end)
        kept = count_in_sqlite(path, KEPT)
        rig.report.figure("finished tasks that went missing", abs(finished - kept), "", at_most(0))
