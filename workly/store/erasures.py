"""Erasures that wait for a task to end. They are rows, so that a crash forgets none."""

from collections.abc import Collection
from typing import Literal, NamedTuple

from workly.store.sql import Sql, Statement

# To erase a task, or only to scrub it, as the callback of one that was erased.
Action = Literal["erase", "scrub"]

_ADD = Statement(
    """INSERT INTO erasures (task_id, action) SELECT task_id, action FROM batch WHERE TRUE
       ON CONFLICT (task_id) DO UPDATE SET action = excluded.action WHERE excluded.action = 'erase'""",
    batch={"task_id": "text", "action": "text"},
)


class Erasure(NamedTuple):
    task_id: str
    has_ended: bool  # Also true if the task is gone.


async def add(sql: Sql, locked_ids: Collection[str], action: Action) -> None:
    """An erasure replaces a scrub, and never the other way round."""
    if locked_ids:
        await sql.fetch(_ADD, [(id, action) for id in sorted(locked_ids)])


async def remove(sql: Sql, task_ids: Collection[str]) -> None:
    if task_ids:
        await sql.fetch("DELETE FROM erasures WHERE task_id = ANY(:ids)", ids=list(task_ids))


async def actions(sql: Sql, task_ids: Collection[str]) -> dict[str, Action]:
    query = "SELECT task_id, action FROM erasures WHERE task_id = ANY(:ids)"
    return {row[0]: row[1] for row in await sql.fetch(query, ids=list(task_ids))}


async def page(sql: Sql, after_id: str, limit: int) -> list[Erasure]:
    query = """SELECT task_id, (SELECT id FROM live_tasks WHERE id = erasures.task_id) FROM erasures
               WHERE task_id > :after ORDER BY task_id LIMIT :limit"""
    rows = await sql.fetch(query, after=after_id, limit=limit)
    return [Erasure(task_id, has_ended=live_id is None) for task_id, live_id in rows]
