"""Keeping scans short while someone holds an old snapshot, as `pg_dump` does.

Postgres must then keep every row that we delete, and a scan for the first live row walks all the dead ones.
A *floor* is a value below which an index has only dead entries, so that the scan can begin there. With no
such snapshot there are no floors.

A row can still arrive below a floor: a task that is enqueued as due long ago, or a commit that was very slow.
So a floor lapses, after a hundred times what the whole scan took. Ordered lanes cannot bear such a delay, and
keep their floors in a table: see `lanes.py`.
"""

import time
from collections.abc import Callable, Collection, Hashable
from functools import partial
from typing import Any, NamedTuple

from workly.domain import ids
from workly.store.hints import BOTTOM, NO_FLOORS, Hints
from workly.store.planner import UNFINISHED
from workly.store.sql import Sql, Statement

HELD_FOR_TRANSACTIONS = 1000
_SETTLING_MS = 2000
_LAPSES_AFTER_SCANS, _AFTER_A_FAILED_SCAN_SECONDS = 100, 600
_MOST_KEY_FLOORS = 100_000
# Autovacuum's workers, which have no user, hold nothing back. A standby's feedback has no database.
_OLDEST_SNAPSHOT = """
    SELECT GREATEST(
        (SELECT max(age(backend_xmin)) FROM pg_stat_get_activity(NULL) WHERE usesysid IS NOT NULL
            AND (datid IS NULL OR datid = (SELECT oid FROM pg_database WHERE datname = current_database()))),
        (SELECT max(age(xmin)) FROM pg_get_replication_slots()), 0)"""


class _Scan(NamedTuple):
    first: Statement  # It gives each `of_queue` with its first live value from `lowest` to `ceiling`.
    value_at: Callable[[int], Any]  # The lowest value that a row which is written at this time has.


def _scan(column: str, rows: str, value_at: Callable[[int], Any] = int) -> _Scan:
    first = f"SELECT {column} {rows} {column} >= lowest AND {column} < :ceiling ORDER BY 1 LIMIT 1"
    query = f"SELECT of_queue, COALESCE(({first}), :ceiling) FROM batch"
    kind = "bigint" if value_at is int else "text"
    return _Scan(Statement(query, batch={"of_queue": "bigint", "lowest": kind}), value_at)


_DUE = _scan("run_at", "FROM live_tasks WHERE queue_id = of_queue AND state = 'pending' AND")
_OF_TABLES = {
    "outbox_floor": _scan("id", "FROM outbox WHERE", partial(ids.first_id_at, "")),
    "transitions_floor": _scan("happened_at", "FROM transitions WHERE"),
    "starts_floor": _scan("started_at", "FROM starts WHERE"),
    "expiry_floor": _scan("expires_at", f"FROM live_tasks WHERE {UNFINISHED} AND"),
}


async def watch(sql: Sql, now: int) -> None:
    """Find out whether a snapshot is held, and raise the floors of whole tables if one is."""
    hints = sql.hints
    [(age,)] = await sql.fetch(_OLDEST_SNAPSHOT)
    hints.is_snapshot_held, hints.settled_at = age > HELD_FOR_TRANSACTIONS, now - _SETTLING_MS
    if not hints.is_snapshot_held:
        hints.floors, hints.key_floors, hints.scan_floors = NO_FLOORS.copy(), {}, {}
        return
    for name, scan in _OF_TABLES.items():
        hints.floors[name] = (await _raise(sql, scan, [0]))[0]


async def of_due_times(sql: Sql, queue_ids: Collection[int]) -> dict[int, int]:
    """For each queue, a time before which none of its unfinished tasks is due."""
    if not sql.hints.is_snapshot_held:
        return dict.fromkeys(queue_ids, BOTTOM)
    return await _raise(sql, _DUE, queue_ids)


async def _raise(sql: Sql, scan: _Scan, queue_ids: Collection[int]) -> dict[int, Any]:
    known, began = sql.hints.scan_floors, time.monotonic()
    bottom, ceiling = scan.value_at(BOTTOM), scan.value_at(sql.hints.settled_at)
    rows, lapses = [], {}
    for queue_id in queue_ids:
        floor, lapses_at = known.get((scan, queue_id), (bottom, 0.0))
        if lapses_at > began:
            lapses[queue_id] = lapses_at
        else:  # The whole scan may time out. Then the old floor must go on serving.
            known[scan, queue_id], floor = (floor, began + _AFTER_A_FAILED_SCAN_SECONDS), bottom
        rows.append((queue_id, floor))
    floors = {row[0]: row[1] for row in await sql.fetch(scan.first, rows, ceiling=ceiling)}
    lapses_at = began + _LAPSES_AFTER_SCANS * (time.monotonic() - began)
    known.update({(scan, id): (floor, lapses.get(id, lapses_at)) for id, floor in floors.items()})
    return floors


def note_free_key(hints: Hints, key: Hashable, now: int) -> None:
    """Call this under the lock of a debounce key that no task has. Its next task has a later revision."""
    if hints.is_snapshot_held:
        if len(hints.key_floors) >= _MOST_KEY_FLOORS:
            hints.key_floors.clear()
        hints.key_floors[key] = now - _SETTLING_MS
