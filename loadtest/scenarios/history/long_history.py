"""Ten million finished tasks: whether delivering slows down, and how long each read takes."""

import math
import statistics
import time
from datetime import UTC, datetime, timedelta
from itertools import product

from loadtest.copies import Copy, copies_since, now_ms
from loadtest.lifelike import SCHEDULE, lifelike_rate, write_mixed_history
from loadtest.queues import call
from loadtest.refill import filling, insert_copies
from loadtest.report import at_least, at_most
from loadtest.rig import Rig, Stack
from loadtest.scenarios.growth import DRAIN
from loadtest.usage import MB, database_bytes
from tests.harness import Server

TASKS, SEED = 10_000_000, 20_000
QUEUE = "app-0"
LIMIT_MS = 100
STATES = ("pending", "running", "succeeded", "failed", "cancelled")
SORTS = ("created_at", "run_at", "last_attempt_at", "attempt_count")
PARTS = 7  # As many as six days take, with a retention of seven.
IN_PARTS, UNDIVIDED = ("history", "history_attempts", "history_labels"), ("idempotency_keys", "task_groups")
# The server folds these into its totals and charts.
COUNT_COPIES = """
    INSERT INTO transitions (queue_id, happened_at, new_state, tasks)
    SELECT queue_id, ended_at - shift, state, tasks FROM unnest(ARRAY{shifts}) AS shift, (
        SELECT queue_id, state, max(finished_at) AS ended_at, count(*) AS tasks
        FROM seed_history GROUP BY queue_id, state
    ) AS counts"""


def fill(stack: Stack, copies: list[Copy]) -> None:
    """The current part, which has the seed, gets the newest copies. The others are sealed."""
    postgres, size = stack.postgres, math.ceil(len(copies) / PARTS)
    newest_first = [copies[max(0, end - size) : end] for end in range(len(copies), 0, -size)]
    by_part = dict(enumerate(newest_first, start=1))
    tables = [*IN_PARTS, *UNDIVIDED]
    with filling(stack) as at_once:
        at_once(f"CREATE TABLE seed_{table} AS SELECT * FROM {table}" for table in tables)
        targets = [
            (f"{table}_{number}", table, some) for table in IN_PARTS for number, some in by_part.items()
        ]
        targets += [(table, table, copies) for table in UNDIVIDED]
        at_once(insert_copies(postgres, into, f"seed_{table}", some) for into, table, some in targets)
        for number, some in by_part.items():
            opened_at = some[0].since_ms - some[0].earlier_by_ms
            postgres.sql(
                f"UPDATE history_parts SET opened_at = {opened_at} WHERE number = {number} AND NOT is_current"
            )
        postgres.sql(COUNT_COPIES.format(shifts=[copy.earlier_by_ms for copy in copies]))
        postgres.sql(f"DROP TABLE {', '.join(f'seed_{table}' for table in tables)}")


async def reads(server: Server) -> dict[str, list[str]]:
    """By their kind. What they look for is old or absent, so that a scan from the newest would be slow."""
    oldest = (await call(server, "GET", f"/v1/tasks?queue={QUEUE}&order=asc&limit=100"))["tasks"]
    task_id = oldest[0]["id"]
    key, group_id, lane = (
        next(task[name] for task in oldest if name in task)
        for name in ("idempotency_key", "group_id", "lane")
    )
    error = (await call(server, "GET", "/v1/tasks?state=failed&limit=1"))["tasks"][0]["last_error"]
    long_ago = f"{datetime.now(UTC) - timedelta(days=5):%Y-%m-%dT%H:%M:%SZ}"

    def lists(*queries: str) -> list[str]:
        return [f"/v1/tasks?{queue}{query}" for query in queries for queue in ("", f"queue={QUEUE}&")]

    orders = [f"sort={sort}&order={order}" for sort, order in product(SORTS, ("asc", "desc"))]
    return {
        "lookup": [
            *(f"/v1/tasks/{task_id}{part}" for part in ("", "/attempts")),
            *lists(f"idempotency_key={key}", "idempotency_key=none"),
        ],
        "filtered list": lists(
            *(f"state={state}" for state in STATES),
            *(f"lane={lane}", "lane=none", f"group_id={group_id}"),
            *(f"last_error={error}", "last_error=none", "last_status=400", "last_status=418"),
            *(f"created_before={long_ago}", f"created_after={long_ago}&order=asc"),
        ),
        "sorted list": lists(*orders, *(f"state=failed&sort={sort}" for sort in SORTS)),
        "list of attempts or runs": [
            *("/v1/attempts", f"/v1/attempts?queue={QUEUE}"),
            *("/v1/runs", "/v1/runs?state=succeeded", f"/v1/schedules/{SCHEDULE}/runs"),
        ],
        # The last pair is of two common labels that no task has together.
        "search by label": lists(
            *("label=order:0", "label=order:none", "label=plan:free", "label=plan:free&label=order:0"),
            *("label=plan:free&label=region:eu", "label=plan:free&label=region:us"),
        ),
        "read of the overview": [
            *("/v1/queues", "/v1/schedules"),
            *(f"/v1/activity?range={span}" for span in ("1h", "24h", "7d")),
        ],
    }


async def time_read(rig: Rig, server: Server, path: str) -> float:
    times: list[float] = []
    while len(times) < 3 and sum(times) < 3000:
        start = time.monotonic()
        await call(server, "GET", path)
        times.append((time.monotonic() - start) * 1000)
    rig.report.figure(f"GET {path}", statistics.median(times), "ms", runs=times)
    return statistics.median(times)


async def require_labelled_copies(server: Server) -> None:
    """A search that found nothing, or that was ignored, would be quick too."""
    found = (await call(server, "GET", "/v1/tasks?label=order:0"))["tasks"]
    if len(found) < 2 or any(task.get("labels", {}).get("order") != "0" for task in found):
        raise RuntimeError("a search by label does not find the tasks that have it")


async def time_reads(rig: Rig, server: Server) -> None:
    with rig.report.step("labels"):
        await require_labelled_copies(server)
    for kind, paths in (await reads(server)).items():
        times = {}
        for path in paths:
            with rig.report.step(path):
                times[path] = await time_read(rig, server, path)
        if times:
            slowest = max(times, key=times.__getitem__)
            rig.report.figure(f"the slowest {kind}", times[slowest], "ms", at_most(LIMIT_MS), path=slowest)


async def compare_rates(rig: Rig, long: Server, fresh: Server) -> None:
    """The two servers take turns, so that a change in the machine's speed meets both."""
    workloads = {
        "drain": lambda server: DRAIN.run(server, rig),
        "lifelike": lambda server: lifelike_rate(server, rig.size(15_000)),
    }
    for name, rate in workloads.items():
        pairs = [(await rate(fresh), await rate(long)) for _ in range(1 + rig.rounds)][1:]  # One warms up.
        for which, runs in zip(("no history", "the long history"), zip(*pairs, strict=True), strict=True):
            rig.report.figure(f"{name}, with {which}", statistics.median(runs), "tasks/s", runs=runs)
        share = statistics.median(100 * with_history / without for without, with_history in pairs)
        rig.report.figure("    of its rate with no history", share, "%", at_least(90))


async def long_history(rig: Rig) -> None:
    seed = min(SEED, max(2000, rig.size(TASKS) // 20))
    async with rig.stack(warm=False) as stack:
        since, start = now_ms(), time.monotonic()
        await write_mixed_history(stack.server, seed, labelled=True)
        fill(stack, copies_since(since, max(1, rig.size(TASKS) // seed - 1)))
        rig.report.figure("filling", time.monotonic() - start, "s")
        rig.report.figure("finished tasks", int(stack.postgres.sql("SELECT count(*) FROM history")))
        rig.report.figure("database", database_bytes(stack.postgres) / MB, "MB")
        await time_reads(rig, stack.server)
        async with rig.stack() as fresh:
            await compare_rates(rig, stack.server, fresh.server)
