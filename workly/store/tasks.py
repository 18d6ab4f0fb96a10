"""Reading and changing tasks that are known by id or by key.

Two indexes can serve `state = 'pending'`, and look empty to the planner until it hears of a backlog. A query
that goes by something else says `finished_at IS NULL`, which means the same but cannot tempt it onto them.
"""

from collections.abc import Iterable, Sequence

from msgspec.structs import astuple

from workly.domain.tasks import Entry, Request, Task
from workly.store.shapes import column_types
from workly.store.sql import Row, Sql, Statement, assignments, columns

TASK_TYPES, REQUEST_TYPES = column_types(Task), column_types(Request)
TASK, REQUEST, ENTRY = columns(TASK_TYPES), columns(REQUEST_TYPES), columns(Entry.__struct_fields__)
RUNNING = "id = ANY(ARRAY(SELECT task_id FROM open_attempts))"

_SAVE = Statement(
    f"UPDATE tasks SET {assignments(list(TASK_TYPES)[2:], 'batch')} FROM batch WHERE tasks.id = batch.id",
    batch=TASK_TYPES,
)
_SAVE_REQUESTS = Statement(
    f"UPDATE requests SET {assignments(REQUEST_TYPES, 'batch')} FROM batch WHERE task_id = batch.id",
    batch={"id": "text", **REQUEST_TYPES},
)


def as_tasks(rows: Sequence[Row]) -> list[Task]:
    return [Task(*row) for row in rows]


async def by_id(sql: Sql, ids: Iterable[str], *, lock: bool = False) -> list[Task]:
    query = f"SELECT {TASK} FROM tasks WHERE id = ANY(:ids) ORDER BY id {'FOR NO KEY UPDATE' * lock}"
    return as_tasks(await sql.fetch(query, ids=list(ids)))


async def by_key(sql: Sql, queue_id: int, keys: Iterable[str]) -> list[Task]:
    query = f"SELECT {TASK} FROM tasks WHERE idempotency_key = ANY(:keys) AND queue_id + 0 = :queue_id"
    return as_tasks(await sql.fetch(query, queue_id=queue_id, keys=list(keys)))


async def lock_debounced(sql: Sql, queue_id: int, keys: Iterable[str]) -> list[Task]:
    """Those with one of these debounce keys whose request may still be replaced."""
    query = f"""
        SELECT {TASK} FROM tasks
        WHERE debounce_key = ANY(:keys) AND queue_id + 0 = :queue_id AND finished_at IS NULL
            AND attempt_count = 0 AND NOT replayed
        ORDER BY created_at FOR NO KEY UPDATE"""
    return as_tasks(await sql.fetch(query, queue_id=queue_id, keys=list(keys)))


async def requests(sql: Sql, ids: Iterable[str]) -> dict[str, Request]:
    rows = await sql.fetch(
        f"SELECT task_id, {REQUEST} FROM requests WHERE task_id = ANY(:ids)", ids=list(ids)
    )
    return {task_id: Request(*fields) for task_id, *fields in rows}


async def save(sql: Sql, locked: Sequence[Task]) -> None:
    if locked:
        await sql.fetch(_SAVE, [astuple(task) for task in locked])


async def save_requests(sql: Sql, by_task_id: dict[str, Request]) -> None:
    if by_task_id:
        await sql.fetch(_SAVE_REQUESTS, [(id, *astuple(request)) for id, request in by_task_id.items()])


async def with_pending(sql: Sql, queue_ids: Iterable[int]) -> set[int]:
    """Those of these queues that have unfinished tasks."""
    query = """
        SELECT id FROM queues WHERE id = ANY(:ids) AND (
            SELECT run_at FROM tasks WHERE queue_id = queues.id AND state = 'pending' ORDER BY run_at LIMIT 1
        ) IS NOT NULL"""
    return {id for (id,) in await sql.fetch(query, ids=list(queue_ids))}


async def in_flight(sql: Sql) -> list[Task]:
    return as_tasks(await sql.fetch(f"SELECT {TASK} FROM tasks WHERE {RUNNING}"))


async def expired_ids(sql: Sql, now: int, limit: int) -> list[str]:
    query = """SELECT id FROM tasks WHERE expires_at < :now AND finished_at IS NULL AND token IS NULL
               ORDER BY expires_at LIMIT :limit"""
    return [id for (id,) in await sql.fetch(query, now=now, limit=limit)]


async def pending_page(sql: Sql, queue_id: int, after: Entry | None, limit: int) -> list[Entry]:
    """Unfinished tasks that are not held back in an ordered lane, soonest first."""
    query = f"""
        SELECT {ENTRY} FROM tasks
        WHERE queue_id = :queue_id AND state = 'pending' AND (run_at, id) > (:run_at, :id) AND NOT behind
        ORDER BY run_at, id LIMIT :limit"""
    run_at, id = (after.run_at, after.id) if after else (-(2**62), "")
    return [
        Entry(*row) for row in await sql.fetch(query, queue_id=queue_id, run_at=run_at, id=id, limit=limit)
    ]
