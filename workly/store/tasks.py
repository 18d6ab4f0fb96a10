"""Reading tasks that are known by id or by key, and those that the engine sweeps for."""

from collections.abc import Collection, Iterable, Mapping, Sequence

from workly.domain.tasks import Entry, Request, Task
from workly.store import keys, starts
from workly.store.hints import BOTTOM, NO_FLOORS
from workly.store.places import HISTORY, REQUEST, TASK, TASK_TYPES, request_in
from workly.store.planner import UNFINISHED, among, joining_first, looked_up
from workly.store.sql import Row, Sql, Statement, assignments, columns, try_lock_rows

ENTRY = columns(Entry.__struct_fields__)
FOUND_TASK = columns(TASK_TYPES, "found")
_LOCKING = "FOR NO KEY UPDATE"


def newest_versions(locking: str = "") -> str:
    """The live tasks whose ids are in the parameter `ids`, in that order, as the table `found`.

    `id = ANY` would read every version of a debounced task that an old snapshot keeps. This reads one.
    """
    newest = joining_first("live_tasks", "WHERE id = value ORDER BY revision DESC", locking)
    return f"FROM unnest(:ids::text[]) AS value {newest}"


_LIVE, _LOCK_LIVE = (f"SELECT {FOUND_TASK} {newest_versions(locking)}" for locking in ("", _LOCKING))
_NOT_LIVE = "SELECT value FROM unnest(:ids::text[]) AS value WHERE value NOT IN (SELECT id FROM live)"
# One statement reads both places, so a task that moves meanwhile is seen once.
_ANYWHERE = f"""WITH live AS ({_LIVE})
                SELECT {TASK} FROM live UNION ALL SELECT {TASK} FROM history WHERE {among("id", _NOT_LIVE)}"""
_LOCK_FINISHED = f"SELECT {TASK} FROM history WHERE id = ANY(:ids) ORDER BY id {_LOCKING}"
_PENDING_PAGE = """
    SELECT id FROM live_tasks
    WHERE queue_id = of_queue AND state = 'pending' AND (run_at, id) > (last_run_at, last_id) AND NOT behind
        AND (lease_ms IS NULL OR token IS NULL)
    ORDER BY run_at, id LIMIT :limit"""
_PENDING_PAGES = Statement(
    f"SELECT {ENTRY} FROM batch CROSS JOIN live_tasks WHERE {among('id', _PENDING_PAGE)} ORDER BY run_at, id",
    batch={"of_queue": "bigint", "last_run_at": "bigint", "last_id": "text"},
)
_REWRITE = Statement(
    f"""UPDATE live_tasks SET {assignments(("headers", "body", "size"), "batch")} FROM batch
        WHERE {looked_up("id", "of_id")}""",
    batch={"of_id": "text", "headers": "text", "body": "bytea", "size": "bigint"},
)


def as_tasks(rows: Sequence[Row]) -> list[Task]:
    return [Task(*row) for row in rows]


async def live_by_id(sql: Sql, ids: Iterable[str]) -> list[Task]:
    return as_tasks(await sql.fetch(_LIVE, ids=sorted(set(ids))))


async def by_id(sql: Sql, ids: Iterable[str], *, lock: bool = False) -> list[Task]:
    """They come in the order of their ids, whether they are live or finished."""
    wanted = sorted(set(ids))
    found = await _lock(sql, wanted) if lock else as_tasks(await sql.fetch(_ANYWHERE, ids=wanted))
    return sorted(found, key=lambda task: task.id)


async def _lock(sql: Sql, wanted: list[str]) -> list[Task]:
    """A task that moves while we wait for its lock seems to be gone, so look again for those that do."""
    locked: dict[str, Task] = {}
    while wanted:
        for query in (_LOCK_LIVE, _LOCK_FINISHED):
            locked |= {task.id: task for task in as_tasks(await sql.fetch(query, ids=wanted))}
            if not (wanted := [id for id in wanted if id not in locked]):
                return list(locked.values())
        wanted = [task.id for task in await by_id(sql, wanted)]
    return list(locked.values())


async def try_lock(sql: Sql, ids: Iterable[str]) -> set[str]:
    wanted = list(ids)
    return await try_lock_rows(sql, "live_tasks", wanted) | await try_lock_rows(sql, "history", wanted)


async def by_idempotency_key(sql: Sql, some: Collection[tuple[int, str]]) -> list[Task]:
    """Each key is a queue's id and a text."""
    task_ids = await keys.task_ids(sql, some) if some else []
    found = await by_id(sql, task_ids) if task_ids else []
    if len(found) < len(task_ids):
        await keys.forget_strays(sql, some)
    return found


async def requests(sql: Sql, ids: Iterable[str]) -> dict[str, Request]:
    query = f"""SELECT id, {REQUEST} FROM live_tasks WHERE id = ANY(:ids)
                UNION ALL SELECT id, {request_in(HISTORY)} FROM history WHERE id = ANY(:ids)"""
    return {task_id: Request(*fields) for task_id, *fields in await sql.fetch(query, ids=list(ids))}


async def rewrite_requests(sql: Sql, by_locked_id: Mapping[str, Request]) -> None:
    """Give live tasks other headers and another body."""
    if by_locked_id:
        await sql.fetch(_REWRITE, [(id, one.headers, one.body, one.size) for id, one in by_locked_id.items()])


async def callbacks(sql: Sql, live_ids: Iterable[str]) -> dict[str, str | None]:
    rows = await sql.fetch("SELECT id, on_complete FROM live_tasks WHERE id = ANY(:ids)", ids=list(live_ids))
    return {row[0]: row[1] for row in rows}


async def with_pending(sql: Sql, queue_ids: Iterable[int]) -> set[int]:
    """Return those of these queues that have unfinished tasks."""
    return await with_more_pending_than(sql, queue_ids, 0)


async def unfinished_in_group(
    sql: Sql, group_id: str, after_id: str | None, limit: int, *, newest_first: bool
) -> list[Task]:
    beyond, direction, start = ("<", "DESC", "~") if newest_first else (">", "ASC", "")
    query = f"""SELECT {TASK} FROM live_tasks
                WHERE group_id = :group_id AND id {beyond} :after AND {UNFINISHED}
                ORDER BY id {direction} LIMIT :limit"""
    return as_tasks(await sql.fetch(query, group_id=group_id, after=after_id or start, limit=limit))


async def in_flight(sql: Sql) -> list[Task]:
    return as_tasks(await sql.fetch(f"SELECT {TASK} FROM live_tasks WHERE {starts.RUNNING}", **NO_FLOORS))


async def expired(
    sql: Sql, now: int, limit: int, skipping: int = 0, *, but_queue_ids: Collection[int] = ()
) -> list[Task]:
    in_others = "AND NOT queue_id = ANY(:queue_ids)" if but_queue_ids else ""
    query = f"""SELECT {TASK} FROM live_tasks
                WHERE expires_at >= :expiry_floor AND expires_at < :now AND {UNFINISHED} AND token IS NULL
                {in_others} ORDER BY expires_at LIMIT :limit OFFSET :skipping"""
    values = {"now": now, "limit": limit, "skipping": skipping, "queue_ids": list(but_queue_ids)}
    return as_tasks(await sql.fetch(query, **values, **sql.hints.floors))


async def with_more_pending_than(sql: Sql, queue_ids: Iterable[int], count: int) -> set[int]:
    query = """
        SELECT id FROM queues WHERE id = ANY(:ids) AND (
            SELECT run_at FROM live_tasks WHERE queue_id = queues.id AND state = 'pending'
            ORDER BY run_at LIMIT 1 OFFSET :count
        ) IS NOT NULL"""
    return {id for (id,) in await sql.fetch(query, ids=list(queue_ids), count=count)}


async def pending_pages(sql: Sql, after: Mapping[int, Entry | None], limit: int) -> list[Entry]:
    """For each queue, a page of the unfinished tasks but those that are behind or detached, soonest first."""
    cursors = [(id, last.run_at, last.id) if last else (id, BOTTOM, "") for id, last in after.items()]
    return [Entry(*row) for row in await sql.fetch(_PENDING_PAGES, cursors, limit=limit)]
