"""Lanes: their locks, their gates, and the order within ordered ones."""

import zlib
from collections.abc import Collection, Iterable, Sequence

from msgspec.structs import astuple

from workly.domain.gates import WHOLE_QUEUE, Gate
from workly.domain.tasks import Entry, LaneKey
from workly.store.planner import among, as_filter, joining_first
from workly.store.shapes import column_types
from workly.store.sql import Row, Sql, Statement, columns, upsert
from workly.store.tasks import ENTRY
from workly.store.transitions import Shortcut

_LANE_KEYS = {"of_queue": "bigint", "of_lane": "text"}
_HERE = "queue_id = of_queue AND lane = of_lane"
_GATE_TYPES = column_types(Gate)
_GATE = columns(_GATE_TYPES)
# Lanes share a fixed set of locks, since Postgres has room for only so many.
_LOCK_STRIPES, _FIRST_LOCK = 256, 0x776B6C61 << 32

_LOCK = Statement("SELECT pg_advisory_xact_lock(stripe) FROM batch", batch={"stripe": "bigint"})
_TRY_LOCK = Statement(
    "SELECT stripe FROM batch WHERE NOT pg_try_advisory_xact_lock(stripe)", batch={"stripe": "bigint"}
)
_READ_GATES = Statement(f"SELECT {_GATE} FROM batch CROSS JOIN gates WHERE {_HERE}", batch=_LANE_KEYS)
_SAVE_GATES = upsert(
    "gates", _GATE_TYPES | {"closed_until": "bigint", "forget_at": "bigint"}, ("queue_id", "lane")
)
# An old snapshot keeps the index entries of the tasks that have left a lane, so scans begin at its floor.
# That is raised under the lane's lock, and no task joins below it, so it hides none.
_FLOOR = f"COALESCE((SELECT position FROM lane_floors WHERE {_HERE} ORDER BY position DESC LIMIT 1), 0)"
_FLOORED = f"SELECT of_queue, of_lane, {_FLOOR} AS lowest FROM batch LIMIT {2**31}"
_FLOOR_STEP = 1000
_IN_ORDER = f"WHERE {_HERE} AND position >= lowest ORDER BY position"
_TAILS = Statement(
    f"""SELECT of_queue, of_lane, COALESCE((SELECT position FROM live_tasks {_IN_ORDER} DESC LIMIT 1), lowest)
        FROM floored""",
    batch=_LANE_KEYS,
    steps={"floored": _FLOORED},
)
_RELEASE_HEADS = Statement(
    batch=_LANE_KEYS,
    steps={
        "floored": _FLOORED,
        "heads": f"""SELECT of_queue, of_lane, lowest, found.id AS head_id, found.position AS head_position
                     FROM floored {joining_first("live_tasks", _IN_ORDER)}""",
        "raised": f"""INSERT INTO lane_floors SELECT of_queue, of_lane, head_position FROM heads
                      WHERE :is_snapshot_held::boolean AND head_position > lowest + {_FLOOR_STEP}""",
    },
    final=f"""UPDATE live_tasks SET behind = FALSE WHERE {among("id", "SELECT head_id FROM heads")} AND behind
              RETURNING {ENTRY}""",
)

_IF_FREE = "FOR NO KEY UPDATE SKIP LOCKED"
_NEXT_OF_SAVED = f"SELECT next_id FROM heads WHERE {as_filter('head_id IN (SELECT id FROM saved)')}"
# Saving the result of a lane's head can release the next task by itself, if that task's row can be locked.
# The lane needs no lock then: a new task joins behind that one, and whoever ends that one must wait for its
# row. A task that was replayed may have moved to the back since we looked, so it is left to a transaction.
# The statement waits for no lock, and so need not take its locks in the usual order.
RELEASING_THE_NEXT = Shortcut(
    columns=("lane", "position"),
    earlier_steps={
        "results_locked": f"SELECT id FROM live_tasks WHERE {among('id', 'SELECT id FROM batch')} {_IF_FREE}",
        "heads": """
            SELECT id AS head_id, (
                SELECT live_tasks.id FROM live_tasks
                WHERE live_tasks.queue_id = batch.queue_id AND live_tasks.lane = batch.lane
                    AND live_tasks.position > old_position
                ORDER BY live_tasks.position LIMIT 1
            ) AS next_id FROM batch WHERE position IS NULL""",
        "next_locked": f"""
            SELECT id FROM live_tasks WHERE {among("id", "SELECT next_id FROM heads")}
                AND behind AND NOT replayed {_IF_FREE}""",
    },
    # A task that will be retried keeps its position, and releases nothing.
    condition=f"""batch.id IN (SELECT id FROM results_locked) AND (batch.position IS NOT NULL OR batch.id IN (
        SELECT head_id FROM heads WHERE {as_filter("next_id IN (SELECT id FROM next_locked)")}))""",
    released=f"""
        UPDATE live_tasks SET behind = FALSE
        WHERE {among("id", _NEXT_OF_SAVED)}
        RETURNING {ENTRY}""",
)


def _stripe(key: LaneKey) -> int:
    return _FIRST_LOCK + zlib.crc32(f"{key[0]} {key[1]}".encode()) % _LOCK_STRIPES


async def lock(sql: Sql, keys: Collection[LaneKey]) -> None:
    """A lane has no row to lock, and so costs nothing when it is idle."""
    await sql.fetch(_LOCK, [(stripe,) for stripe in sorted(set(map(_stripe, keys)))])


async def try_lock(sql: Sql, keys: Collection[LaneKey]) -> set[LaneKey]:
    """Lock those of these lanes that are free, and return the others."""
    rows = await sql.fetch(_TRY_LOCK, [(stripe,) for stripe in set(map(_stripe, keys))])
    taken = {stripe for (stripe,) in rows}
    return {key for key in keys if _stripe(key) in taken}


def _gates(rows: Sequence[Row]) -> list[Gate]:
    return [Gate(queue_id, lane, bool(paused), *rest) for queue_id, lane, paused, *rest in rows]


async def gates_at(sql: Sql, keys: Collection[LaneKey]) -> dict[LaneKey, Gate]:
    """A lane that has no gate gets one that is open, with no limits."""
    stored = _gates(await sql.fetch(_READ_GATES, list(keys))) if keys else []
    return {key: Gate(*key) for key in keys} | {(gate.queue_id, gate.lane): gate for gate in stored}


async def gates_after(sql: Sql, after: LaneKey, limit: int) -> list[Gate]:
    query = f"""SELECT {_GATE} FROM gates WHERE (queue_id, lane) > (:id, :lane)
                ORDER BY queue_id, lane LIMIT :limit"""
    return _gates(await sql.fetch(query, id=after[0], lane=after[1], limit=limit))


async def auto_pauses(sql: Sql, queue_ids: Iterable[int]) -> dict[int, Gate]:
    """The gates of those of these queues that are auto-paused as a whole."""
    query = f"""SELECT {_GATE} FROM gates
                WHERE queue_id = ANY(:ids) AND lane = '{WHOLE_QUEUE}' AND auto_paused_since IS NOT NULL"""
    return {gate.queue_id: gate for gate in _gates(await sql.fetch(query, ids=list(queue_ids)))}


async def failing_gates(sql: Sql, queue_id: int) -> list[LaneKey]:
    query = "SELECT queue_id, lane FROM gates WHERE queue_id = :id AND (streak > 0 OR closed_until > 0)"
    return [(id, lane) for id, lane in await sql.fetch(query, id=queue_id)]


async def save_gates(sql: Sql, gates: Collection[Gate]) -> None:
    await sql.fetch(_SAVE_GATES, [(*astuple(gate), gate.closed_until, gate.forget_at) for gate in gates])


async def any_gate_to_forget(sql: Sql, now: int) -> bool:
    return bool(await sql.fetch("SELECT 1 FROM gates WHERE forget_at <= :now LIMIT 1", now=now))


async def forget_gates(sql: Sql, now: int, limit: int) -> list[LaneKey]:
    query = """
        DELETE FROM gates WHERE ctid = ANY(ARRAY(
            SELECT ctid FROM gates WHERE forget_at <= :now LIMIT :limit FOR UPDATE SKIP LOCKED
        )) RETURNING queue_id, lane"""
    return [(id, lane) for id, lane in await sql.fetch(query, now=now, limit=limit)]


async def last_positions(sql: Sql, locked: Collection[LaneKey]) -> dict[LaneKey, int]:
    return {(id, lane): last for id, lane, last in await sql.fetch(_TAILS, list(locked))}


async def release_heads(sql: Sql, locked: Collection[LaneKey]) -> list[Entry]:
    """Let the first task of each lane go, and return those that had been behind."""
    if not locked:
        return []
    rows = await sql.fetch(_RELEASE_HEADS, list(locked), is_snapshot_held=sql.hints.is_snapshot_held)
    return [Entry(*row) for row in rows]


async def forget_floors(sql: Sql) -> None:
    if not sql.hints.is_snapshot_held and await sql.fetch("SELECT 1 FROM lane_floors LIMIT 1"):
        await sql.fetch("DELETE FROM lane_floors")


# Each step of the recursion jumps to the next lane in the index, however many tasks lie between.
_BUSY_LANES = """
    WITH RECURSIVE busy (name) AS (
        SELECT (SELECT lane {next} AND lane > :after ORDER BY lane LIMIT 1)
        UNION ALL SELECT (SELECT lane {next} AND lane > name ORDER BY lane LIMIT 1)
        FROM busy WHERE name IS NOT NULL
    )""".format(next="FROM live_tasks WHERE queue_id = :queue_id AND state = 'pending' AND lane <> ''")


def _holds_search(column: str) -> str:
    sought = 'lower(:search::text COLLATE "C")'  # As the column is: only ASCII letters have a case there.
    return f"(:search = '' OR replace(lower({column}), {sought}, '') <> lower({column}))"


async def busy_names(sql: Sql, queue_id: int, after: str, limit: int, search: str = "") -> list[str]:
    query = (
        f"{_BUSY_LANES} SELECT name FROM busy WHERE name IS NOT NULL AND {_holds_search('name')} LIMIT :limit"
    )
    rows = await sql.fetch(query, queue_id=queue_id, after=after, limit=limit, search=search)
    return [name for (name,) in rows]


async def gated_names(sql: Sql, queue_id: int, after: str, limit: int, search: str = "") -> list[str]:
    query = f"""SELECT lane FROM gates WHERE queue_id = :queue_id AND lane > :after AND forget_at IS NULL
                AND lane <> '{WHOLE_QUEUE}' AND {_holds_search("lane")} ORDER BY lane LIMIT :limit"""
    rows = await sql.fetch(query, queue_id=queue_id, after=after, limit=limit, search=search)
    return [name for (name,) in rows]


_SOONEST = Statement(
    f"""SELECT {ENTRY} FROM live_tasks WHERE NOT behind AND id = ANY(ARRAY(SELECT (
            SELECT id FROM live_tasks WHERE {_HERE} AND state = 'pending' AND lane <> ''
            ORDER BY run_at LIMIT 1
        ) FROM batch))""",
    batch=_LANE_KEYS,
)


async def soonest_of_each(sql: Sql, keys: Collection[LaneKey]) -> list[Entry]:
    return [Entry(*row) for row in await sql.fetch(_SOONEST, list(keys))]
