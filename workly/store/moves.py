"""Moving tasks, each with all that belongs to it, from one place to another."""

import functools
from collections.abc import Collection

from workly.store import keys, labels
from workly.store.places import (
    ATTEMPT,
    ATTEMPT_FROM_TASK,
    FORMAT_1,
    HISTORY,
    LAST_ATTEMPT_TYPES,
    LIVE,
    NO_PART,
    REQUEST,
    TASK,
    Place,
    part,
    request_in,
)
from workly.store.planner import among
from workly.store.sql import Sql, Statement, columns


def is_current(number: int) -> str:
    """Every write to a part has this condition, so nothing enters one that has been sealed."""
    return f"(SELECT is_current FROM history_parts WHERE number = {number})" if number else "TRUE"


async def has_part_changed(sql: Sql, tried: int) -> bool:
    """Call this after a write to a part has written nothing. It corrects the hint."""
    if tried == NO_PART:
        return False
    [(current,)] = await sql.fetch("SELECT number FROM history_parts WHERE is_current")
    sql.hints.part = current
    return bool(current != tried)


def carrying_attempts(task_ids: str, source: Place, target: Place) -> dict[str, str]:
    return {
        "carried": f"DELETE FROM {source.attempts} WHERE {among('task_id', task_ids)} RETURNING {ATTEMPT}",
        "attempts_placed": f"INSERT INTO {target.attempts} ({ATTEMPT}) SELECT {ATTEMPT} FROM carried",
    }


def carrying_labels(rows: str, source: Place, target: Place) -> dict[str, str]:
    return {"labels_taken": labels.removing(rows, source), "labels_placed": labels.adding(rows, target)}


@functools.cache
def _statement(source: Place, target: Place, condition: str) -> Statement:
    last_attempt = "" if source == LIVE else f", {columns(LAST_ATTEMPT_TYPES)}"
    placed = f"{TASK}, {REQUEST}{'' if target == LIVE else last_attempt}"
    steps = {
        "moved": f"""DELETE FROM {source.tasks} WHERE id = ANY(:ids) AND {condition}
                     RETURNING {TASK}, {request_in(source)}{last_attempt}""",
        "placed": f"INSERT INTO {target.tasks} ({placed}) SELECT {placed} FROM moved",
        **carrying_attempts("SELECT id FROM moved WHERE attempt_count > 0", source, target),
        **carrying_labels("moved", source, target),
    }
    if source != LIVE:
        steps["keyed"] = keys.taking("moved", "TRUE")
    if source in (HISTORY, FORMAT_1):
        steps["joined"] = f"DELETE FROM format_1_requests WHERE {among('task_id', 'SELECT id FROM moved')}"
    if target == LIVE:
        steps["unfolded"] = f"""
            INSERT INTO {LIVE.attempts} ({ATTEMPT})
            SELECT {columns(ATTEMPT_FROM_TASK.values())} FROM moved WHERE attempt_id IS NOT NULL"""
    return Statement("SELECT count(*) FROM moved", steps=steps)


async def take_back(sql: Sql, locked_ids: Collection[str]) -> None:
    """Make finished tasks live again, as they are. The same transaction must then change them."""
    await sql.fetch(_statement(HISTORY, LIVE, "TRUE"), ids=list(locked_ids))


async def to_current_part(sql: Sql, ids: Collection[str], source: Place) -> None:
    while True:
        number = sql.hints.part
        [(count,)] = await sql.fetch(_statement(source, part(number), is_current(number)), ids=list(ids))
        if count or not await has_part_changed(sql, number):
            return


async def out_of_part(sql: Sql, ids: Collection[str], number: int) -> None:
    await sql.fetch(_statement(part(number), HISTORY, "TRUE"), ids=list(ids))
