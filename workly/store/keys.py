"""Idempotency keys. They have a table of their own, since no index can be unique over a task's places.

The keys of tasks that are still in format 1 are not in it. Nothing enters that place, and a task that leaves
it takes its key here in the same commit, so a look at both finds every key.
"""

from collections.abc import Collection

from workly.store.planner import among, unindexed_number
from workly.store.sql import Sql, Statement

_SAME_KEY = "taken.idempotency_key = {0}.idempotency_key AND taken.queue_id = {0}.queue_id"
_IN_FORMAT_1 = f"""(
    SELECT taken.id FROM format_1_tasks AS taken WHERE taken.idempotency_key = {{0}}.idempotency_key
        AND {unindexed_number("taken.queue_id")} = {{0}}.queue_id LIMIT 1)"""
_TASK_IDS = Statement(
    f"""SELECT COALESCE(
            (SELECT task_id FROM idempotency_keys AS taken WHERE {_SAME_KEY.format("batch")}),
            {_IN_FORMAT_1.format("batch")}
        ) FROM batch""",
    batch={"queue_id": "bigint", "idempotency_key": "text"},
)
_STRAYS = f"""
    SELECT (
        SELECT ctid FROM idempotency_keys AS taken WHERE {_SAME_KEY.format("batch")}
            AND (SELECT id FROM live_tasks WHERE id = task_id LIMIT 1) IS NULL
            AND (SELECT id FROM history WHERE id = task_id LIMIT 1) IS NULL
    ) FROM batch"""
_FORGET_STRAYS = Statement(f"DELETE FROM idempotency_keys WHERE {among('ctid', _STRAYS)}", _TASK_IDS.batch)


def taking(rows: str, condition: str) -> str:
    """A step that takes the free keys of the tasks in `rows`, and returns the ids of those tasks.

    Writers that take keys in the same order cannot deadlock. Of two equal keys, the first task's is taken.
    """
    return f"""
        INSERT INTO idempotency_keys (queue_id, idempotency_key, task_id)
        SELECT queue_id, idempotency_key, id FROM {rows} WHERE idempotency_key IS NOT NULL AND {condition}
        ORDER BY idempotency_key, id ON CONFLICT DO NOTHING RETURNING task_id"""


def is_not_in_format_1(rows: str) -> str:
    return f"{_IN_FORMAT_1.format(rows)} IS NULL"


def freeing(rows: str) -> str:
    """A step that frees the keys of the tasks in `rows`."""
    theirs = f"""
        SELECT (SELECT ctid FROM idempotency_keys AS taken WHERE {_SAME_KEY.format(rows)} AND task_id = id)
        FROM {rows} WHERE idempotency_key IS NOT NULL"""
    return f"DELETE FROM idempotency_keys WHERE {among('ctid', theirs)}"


async def task_ids(sql: Sql, keys: Collection[tuple[int, str]]) -> list[str]:
    """Each key is a queue's id and a text."""
    return [id for (id,) in await sql.fetch(_TASK_IDS, list(keys)) if id]


async def forget_strays(sql: Sql, keys: Collection[tuple[int, str]]) -> None:
    """Free those of these keys whose task someone has deleted by hand."""
    await sql.fetch(_FORGET_STRAYS, list(keys))
