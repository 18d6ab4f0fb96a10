"""Counts that are kept as tasks move, so that reading them never scans the tasks."""

from collections import Counter
from collections.abc import Iterator, Sequence
from operator import itemgetter
from typing import NamedTuple

from workly.domain.clock import HOUR, MINUTE
from workly.store.planner import among
from workly.store.sql import Row, Sql, Statement


class Scale(NamedTuple):
    width_ms: int
    buckets: int

    def starts(self, now: int) -> range:
        last = now - now % self.width_ms
        return range(last - (self.buckets - 1) * self.width_ms, last + 1, self.width_ms)


SCALES = {"1h": Scale(5 * MINUTE, 12), "24h": Scale(HOUR, 24), "7d": Scale(6 * HOUR, 28)}
TOTALS = 0
# The other measures are states, and the numbers of duration bins.
CREATED = "created"
# The digit hides it, during an upgrade, from a release that would fail on any new measure from "a" on.
REPLAYED = "0-replayed"

Key = tuple[int, int, str]  # A queue's id, a bucket and a measure.

_FINEST = SCALES["1h"].width_ms
_WIDTHS = TOTALS, *(scale.width_ms for scale in SCALES.values())
# Rows of many queues sum to nearly as many. Folding 20,000 in one step would stop deliveries for 150 ms.
_SUMS_IN_A_STATEMENT = 500
_SUMMED = f"""
    SELECT queue_id, happened_at / {_FINEST} * {_FINEST} AS bucket, old_state, new_state, duration_bin,
        sum(tasks)::bigint {{}}
    FROM {{}} GROUP BY queue_id, bucket, old_state, new_state, duration_bin"""
_NO_DURATIONS = f"AND (measure >= 'a' OR measure = '{REPLAYED}')"
_UNFOLDED = "transitions WHERE happened_at >= :transitions_floor"
_SOME_ROWS = among("ctid", f"SELECT ctid FROM {_UNFOLDED} LIMIT :limit FOR UPDATE SKIP LOCKED")
_TAKE = Statement(
    _SUMMED.format(", count(*)", "taken"),
    steps={"taken": f"DELETE FROM transitions WHERE {_SOME_ROWS} RETURNING *"},
)
_ADD = Statement(
    """INSERT INTO rollups SELECT * FROM batch WHERE TRUE
       ON CONFLICT (width, queue_id, bucket, measure) DO UPDATE SET tasks = rollups.tasks + excluded.tasks""",
    batch={"width": "bigint", "queue_id": "bigint", "bucket": "bigint", "measure": "text", "tasks": "bigint"},
)


def _measures(width: int, transition: Row) -> Iterator[tuple[Key, int]]:
    queue_id, at, old_state, new_state, duration_bin, count = transition
    if width == TOTALS:
        for state, step in ((old_state, -count), (new_state, count)):
            if state in ("pending", "failed"):
                yield (queue_id, 0, state), step
        return
    bucket = at - at % width
    if old_state is None:
        yield (queue_id, bucket, CREATED), count
    if new_state in ("succeeded", "failed"):
        yield (queue_id, bucket, new_state), count
    if (old_state, new_state) == ("failed", "pending"):
        yield (queue_id, bucket, REPLAYED), count
    if duration_bin is not None:
        yield (queue_id, bucket, str(duration_bin)), count


def _fold(width: int, transitions: Sequence[Row]) -> Counter[Key]:
    counts = Counter[Key]()
    for transition in transitions:
        for key, count in _measures(width, transition):
            counts[key] += count
    return counts


async def any_to_fold(sql: Sql) -> bool:
    return bool(
        await sql.fetch(f"SELECT 1 FROM {_UNFOLDED} ORDER BY happened_at LIMIT 1", **sql.hints.floors)
    )


async def fold_in(sql: Sql, limit: int) -> int:
    """In a transaction, move up to `limit` rows of `transitions` into the rollups, and return how many."""
    taken = [tuple(row) for row in await sql.fetch(_TAKE, limit=limit, **sql.hints.floors)]
    sums = sorted((row[:-1] for row in taken), key=itemgetter(0))
    for first in range(0, len(sums), _SUMS_IN_A_STATEMENT):
        some = sums[first : first + _SUMS_IN_A_STATEMENT]
        rows = [(width, *key, count) for width in _WIDTHS for key, count in _fold(width, some).items()]
        await sql.fetch(_ADD, sorted(rows))
    return sum(row[-1] for row in taken)


async def prune(sql: Sql, now: int) -> None:
    for scale in SCALES.values():
        query = "DELETE FROM rollups WHERE width = :width AND bucket < :first"
        await sql.fetch(query, width=scale.width_ms, first=scale.starts(now)[0])
    await sql.fetch(f"DELETE FROM rollups WHERE width = {TOTALS} AND queue_id NOT IN (SELECT id FROM queues)")


async def forget_removed_queues(sql: Sql) -> None:
    # In this order, so that what a fold is moving just now is not missed.
    for table in ("transitions", "rollups"):
        await sql.fetch(f"DELETE FROM {table} WHERE queue_id NOT IN (SELECT id FROM queues)")


async def unfinished_in(sql: Sql, workspace_id: int) -> int:
    """Count the unfinished tasks in all the queues of a workspace. Like `read`, it is one statement."""
    in_workspace = """queue_id IN (
        SELECT id FROM queues WHERE workspace_id = :id AND kind = 'queue' AND deleted_at IS NULL)"""
    query = f"""
        SELECT COALESCE(sum(tasks), 0)::bigint FROM rollups
        WHERE width = {TOTALS} AND measure = 'pending' AND {in_workspace}
        UNION ALL SELECT COALESCE(sum(
            CASE WHEN new_state = 'pending' THEN tasks ELSE 0 END
            - CASE WHEN old_state = 'pending' THEN tasks ELSE 0 END
        ), 0)::bigint FROM {_UNFOLDED} AND {in_workspace}"""
    return sum(count for (count,) in await sql.fetch(query, id=workspace_id, **sql.hints.floors))


async def read(
    sql: Sql, width: int, queue_ids: list[int], *, since: int = 0, durations: bool = False
) -> Counter[Key]:
    """One statement reads both tables, so that a fold in between cannot lose or double anything.

    `since` only spares reading old buckets: counts that are not folded yet come whatever their age.
    """
    rows = await sql.fetch(
        f"""{_SUMMED.format("", _UNFOLDED + " AND queue_id = ANY(:ids)")}
            UNION ALL SELECT queue_id, bucket, measure, NULL, -1, tasks FROM rollups
            WHERE width = :width AND queue_id = ANY(:ids) AND bucket >= :since
                {"" if durations else _NO_DURATIONS}""",
        width=width,
        ids=queue_ids,
        since=since,
        **sql.hints.floors,
    )
    counts, unfolded = Counter[Key](), []
    for row in rows:
        queue_id, bucket, measure, _, duration_bin, count = row
        if duration_bin == -1:
            counts[queue_id, bucket, measure] = count
        else:
            unfolded.append(row)
    counts.update(_fold(width, unfolded))
    return counts
