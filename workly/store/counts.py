"""Figures that are counted from the tasks themselves, through their indexes."""

from collections import Counter
from collections.abc import Collection
from typing import NamedTuple

from workly.domain.tasks import LaneKey
from workly.store import floors
from workly.store.planner import ANY_ID, UNFINISHED, unindexed_number
from workly.store.sql import Sql, Statement
from workly.store.starts import RUNNING

UNCAPPED = 2**31 - 1


class Backlog(NamedTuple):
    """Unfinished tasks on either side of now. `due` includes those in flight."""

    due: int
    scheduled: int
    oldest_due_at: int | None


class Failures(NamedTuple):
    error: str
    tasks: int
    last_failed_at: int
    latest_task_id: str


def _count(rows: str) -> str:
    return f"(SELECT count(*) FROM (SELECT 1 {rows} LIMIT :cap) AS counted)"


def _backlog(where: str, *, counts_scheduled: bool = True) -> str:
    pending = f"FROM live_tasks WHERE {where} AND state = 'pending' AND run_at >= lowest AND run_at"
    due, scheduled = _count(f"{pending} <= :now ORDER BY run_at"), _count(f"{pending} > :now ORDER BY run_at")
    scheduled = scheduled if counts_scheduled else ":cap::bigint"
    return f"{due}, {scheduled}, (SELECT run_at {pending} <= :now AND token IS NULL ORDER BY run_at LIMIT 1)"


# No floor helps with the future, where a debounce leaves its dead versions. So under an old snapshot that
# side is said to be at the cap, and the caller works it out from the total.
_QUEUE_BACKLOGS = {
    is_held: Statement(
        f"SELECT of_queue, {_backlog('queue_id = of_queue', counts_scheduled=not is_held)} FROM batch",
        batch={"of_queue": "bigint", "lowest": "bigint"},
    )
    for is_held in (False, True)
}


async def queue_backlogs(sql: Sql, queue_ids: list[int], now: int, cap: int) -> dict[int, Backlog]:
    batch = list((await floors.of_due_times(sql, queue_ids)).items())
    rows = await sql.fetch(_QUEUE_BACKLOGS[sql.hints.is_snapshot_held], batch, now=now, cap=cap)
    return {id: Backlog(*rest) for id, *rest in rows}


async def scheduled(sql: Sql, queue_id: int, now: int) -> int:
    query = "SELECT count(*) FROM live_tasks WHERE queue_id = :id AND state = 'pending' AND run_at > :now"
    return int((await sql.fetch(query, id=queue_id, now=now))[0][0])


_IN_LANE = "queue_id = :queue_id AND lane = name AND lane <> ''"
_LANE_COUNTS = Statement(
    f"SELECT name, {_count(f'''FROM history WHERE {_IN_LANE} AND state = 'failed' ''')}, "
    f"{_backlog(_IN_LANE)} FROM batch",
    batch={"name": "text", "lowest": "bigint"},
)


async def lane_counts(
    sql: Sql, queue_id: int, names: Collection[str], now: int, cap: int = UNCAPPED
) -> dict[str, tuple[int, Backlog]]:
    """For each lane, how many have failed, and its backlog."""
    lowest = (await floors.of_due_times(sql, [queue_id]))[queue_id]
    rows = await sql.fetch(
        _LANE_COUNTS, [(name, lowest) for name in names], queue_id=queue_id, now=now, cap=cap
    )
    return {name: (failed, Backlog(*rest)) for name, failed, *rest in rows}


async def running(sql: Sql, queue_ids: list[int], *, only_detached: bool = False) -> Counter[LaneKey]:
    queue_id, detached = unindexed_number("queue_id"), "AND lease_ms IS NOT NULL" * only_detached
    query = f"""SELECT queue_id, lane, count(*) FROM live_tasks
                WHERE {RUNNING} AND {UNFINISHED} AND {queue_id} = ANY(:ids) {detached}
                GROUP BY {queue_id}, 1, 2"""
    rows = await sql.fetch(query, ids=queue_ids, **sql.hints.floors)
    return Counter({(id, lane): count for id, lane, count in rows})


_ENDED_SINCE = "WHERE queue_id = :queue_id AND state = :state AND finished_at >= :since"
_ENDED = f"FROM history {_ENDED_SINCE}"


async def ended_since(sql: Sql, queue_id: int, state: str, since: int) -> int:
    """A task that was cancelled in flight has ended, and is still live."""
    query = (
        f"SELECT (SELECT count(*) {_ENDED}) + (SELECT count(*) FROM live_tasks {_ENDED_SINCE} AND {ANY_ID})"
    )
    return int((await sql.fetch(query, queue_id=queue_id, state=state, since=since))[0][0])


async def latest_durations(sql: Sql, queue_id: int, state: str, since: int, limit: int) -> list[int]:
    query = f"SELECT last_duration_ms {_ENDED} ORDER BY finished_at DESC LIMIT :limit"
    rows = await sql.fetch(query, queue_id=queue_id, state=state, since=since, limit=limit)
    return [duration for (duration,) in rows if duration is not None]


async def failures(sql: Sql, queue_id: int, since: int, until: int, lane: str = "") -> list[Failures]:
    """Failed tasks by their error: the biggest group first, then the newest."""
    in_lane = "AND lane = :lane AND lane <> ''" if lane else ""
    query = f"""
        SELECT COALESCE(last_error, ''), count(*), max(finished_at), max(finished_at || ' ' || id)
        {_ENDED} AND finished_at < :until {in_lane} GROUP BY last_error ORDER BY 2 DESC, 3 DESC"""
    rows = await sql.fetch(query, queue_id=queue_id, state="failed", since=since, until=until, lane=lane)
    return [
        Failures(error, count, last_at, latest.partition(" ")[2]) for error, count, last_at, latest in rows
    ]
