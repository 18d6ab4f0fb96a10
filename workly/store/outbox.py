"""What Redis has yet to hear of. A note names a queue, tasks and gates, and never their values."""

from collections.abc import Collection
from typing import NamedTuple

from workly.store.sql import Sql, Statement

_ADD = Statement(
    "INSERT INTO outbox SELECT id, queue_id, :now::bigint, task_ids, lanes FROM batch",
    batch={"id": "text", "queue_id": "bigint", "task_ids": "text", "lanes": "text"},
)


class Note(NamedTuple):
    id: str
    queue_id: int
    task_ids: list[str]
    lanes: list[str]


async def add(sql: Sql, notes: Collection[Note], now: int) -> None:
    if notes:
        rows = [(note.id, note.queue_id, " ".join(note.task_ids), "\n".join(note.lanes)) for note in notes]
        await sql.fetch(_ADD, rows, now=now)


async def remove(sql: Sql, ids: Collection[str], installation: str, epoch: str) -> None:
    """Only if the epoch that heard of them is still the current one."""
    query = """DELETE FROM outbox
               WHERE id = ANY(:ids) AND (SELECT epoch FROM installation WHERE id = :installation) = :epoch"""
    await sql.fetch(query, ids=list(ids), installation=installation, epoch=epoch)


async def left_behind(
    sql: Sql, after: str, until: str, skipped_queues: Collection[int], limit: int
) -> list[Note]:
    query = """
        SELECT id, queue_id, task_ids, lanes FROM outbox
        WHERE id > :after AND id < :until AND NOT (queue_id = ANY(:skipped) AND task_ids <> '')
        ORDER BY id LIMIT :limit"""
    rows = await sql.fetch(query, after=after, until=until, skipped=list(skipped_queues), limit=limit)
    return [
        Note(id, queue_id, ids.split(), lanes.split("\n") if lanes else [])
        for id, queue_id, ids, lanes in rows
    ]


async def oldest(sql: Sql) -> int | None:
    rows = await sql.fetch("SELECT written_at FROM outbox ORDER BY id LIMIT 1")
    return int(rows[0][0]) if rows else None
