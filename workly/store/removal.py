"""Deleting what is no longer wanted, a batch at a time."""

from collections.abc import Collection, Mapping

from msgspec.structs import astuple

from workly.domain.tasks import Request, Task
from workly.store import checkpoints, keys, labels
from workly.store.places import HISTORY, LIVE, REQUEST_TYPES, RESPONSE_TYPES, TASK
from workly.store.planner import ANY_ID, among, looked_up
from workly.store.sql import Sql, Statement, assignments
from workly.store.tasks import as_tasks

_TRACES = "id, queue_id, state, labels, idempotency_key"
_WITH_ATTEMPTS = "SELECT id FROM finished WHERE attempt_count > 1 OR attempt_count = 1 AND attempt_id IS NULL"
_ERASE = Statement(
    steps={
        "unfinished": f"DELETE FROM live_tasks WHERE id = ANY(:ids) RETURNING {_TRACES}",
        "finished": f"""DELETE FROM history WHERE id = ANY(:ids)
                        RETURNING {_TRACES}, attempt_count, attempt_id, method""",
        "erased": f"SELECT {_TRACES} FROM unfinished UNION ALL SELECT {_TRACES} FROM finished",
        "no_live_attempts": "DELETE FROM live_attempts WHERE "
        + among("task_id", "SELECT id FROM unfinished"),
        "no_attempts": f"DELETE FROM history_attempts WHERE {among('task_id', _WITH_ATTEMPTS)}",
        "no_requests": "DELETE FROM format_1_requests WHERE "
        + among("task_id", "SELECT id FROM finished WHERE method IS NULL"),
        "no_live_labels": labels.removing("unfinished", LIVE),
        "no_labels": labels.removing("finished", HISTORY),
        "no_checkpoints": checkpoints.removing("SELECT id FROM erased"),
        "no_keys": keys.freeing("erased"),
    },
    final="""INSERT INTO transitions (queue_id, happened_at, old_state, tasks)
             SELECT queue_id, :now::bigint, state, count(*) FROM erased GROUP BY queue_id, state""",
)
_NO_RESPONSE = ", ".join(f"{name} = NULL" for name in RESPONSE_TYPES)
_SCRUB = Statement(
    batch={"of_id": "text", **REQUEST_TYPES, "size": "bigint"},
    steps={
        "labelled": "SELECT id, state, labels FROM history WHERE id = ANY(:ids)",
        "no_labels": labels.removing("labelled", HISTORY),
        "no_requests": "DELETE FROM format_1_requests WHERE task_id = ANY(:ids)",
        "no_checkpoints": checkpoints.removing("SELECT id FROM labelled"),
        "no_responses": f"UPDATE history_attempts SET {_NO_RESPONSE} WHERE task_id = ANY(:ids)",
        # In format 1, the key is found by the lack of a request.
        "unmoved": "SELECT id, queue_id, idempotency_key FROM format_1_tasks WHERE id = ANY(:ids)",
        "keyed": keys.taking("unmoved", "TRUE"),
    },
    final=f"""UPDATE history SET {assignments([*REQUEST_TYPES, "size"], "batch")}, labels = NULL,
              {_NO_RESPONSE}, result = NULL, progress = NULL FROM batch WHERE {looked_up("id", "of_id")}""",
)
_REMOVE_QUEUE = Statement(
    "DELETE FROM queues WHERE id = :id",
    steps={
        f"its_{table}": f"DELETE FROM {table} WHERE queue_id = :id"
        for table in ("gates", "alert_marks", "lane_floors")
    },
)


async def erase_tasks(sql: Sql, locked_ids: Collection[str], now: int) -> None:
    if locked_ids:
        await sql.fetch(_ERASE, ids=list(locked_ids), now=now)


async def scrub(sql: Sql, by_locked_id: Mapping[str, Request]) -> None:
    """Give finished tasks other requests, and take their labels and all their responses away."""
    if by_locked_id:
        rows = [(id, *astuple(request), request.size) for id, request in by_locked_id.items()]
        await sql.fetch(_SCRUB, rows, ids=list(by_locked_id))


async def remove_groups(sql: Sql, ids: Collection[str]) -> set[str]:
    """Return those that were removed. One that is locked stays."""
    query = """DELETE FROM task_groups WHERE id = ANY(ARRAY(
                   SELECT id FROM task_groups WHERE id = ANY(:ids) FOR UPDATE SKIP LOCKED
               )) RETURNING id"""
    return {id for (id,) in await sql.fetch(query, ids=list(ids))}


async def some_tasks(sql: Sql, queue_id: int, limit: int) -> list[Task]:
    """Pending tasks come last, or a group would complete with some of the others still in its counts.

    One statement reads both places, so that a queue which has a task never looks empty.
    """
    pages = " UNION ALL ".join(
        f"""SELECT * FROM (
                SELECT {TASK} FROM {table} WHERE queue_id = :id AND {ANY_ID} ORDER BY state, id LIMIT :limit
            ) AS page"""
        for table in (HISTORY.tasks, LIVE.tasks)
    )
    found = as_tasks(await sql.fetch(pages, id=queue_id, limit=limit))
    return sorted(found, key=lambda task: task.state == "pending")[:limit]


async def remove_empty_queue(sql: Sql, queue_id: int) -> None:
    await sql.fetch(_REMOVE_QUEUE, id=queue_id)
