"""Finding and waking suspended tasks. A wait is the `waiting_for` of a live task, which has an index."""

from collections.abc import Collection

from workly.domain.tasks import Entry
from workly.store.planner import among, as_filter
from workly.store.sql import Sql, Statement
from workly.store.tasks import ENTRY

# A task that is in flight again, after its timeout, waits no longer.
_IS_WAITING = "token IS NULL"
_WAKING = """UPDATE live_tasks SET waiting_for = NULL, updated_at = :now,
             run_at = CASE WHEN run_at < :now THEN run_at ELSE :now END"""
_SOME_WAITERS = f"""SELECT id FROM live_tasks WHERE waiting_for = ANY(:subjects) AND {_IS_WAITING}
                    LIMIT :limit FOR NO KEY UPDATE SKIP LOCKED"""
_OWE = """INSERT INTO owed_wakeups (id, subject)
          SELECT :id::text, value FROM unnest(:subjects::text[]) AS value"""
_WAKE_WAITERS = Statement(
    steps={
        "woken": f"{_WAKING} WHERE {among('id', _SOME_WAITERS)} RETURNING id, queue_id",
        "owed": f"""
            {_OWE} WHERE (
                SELECT id FROM live_tasks WHERE waiting_for = value AND {_IS_WAITING}
                    AND {as_filter("id NOT IN (SELECT id FROM woken)")} LIMIT 1
            ) IS NOT NULL""",
    },
    final="SELECT queue_id, id FROM woken",
)
_COUNT_SUSPENSIONS = """
    SELECT value, (
        SELECT count(*) FROM live_attempts WHERE task_id = value AND outcome = 'suspended' AND number > (
            SELECT COALESCE(max(number), 0) FROM live_attempts
            WHERE task_id = value AND error = :error AND COALESCE(status, 200) < 300
        )
    ) FROM unnest(:ids::text[]) AS value"""


async def mark_tasks(sql: Sql, locked_ids: Collection[str]) -> None:
    if locked_ids:
        await sql.fetch("UPDATE live_tasks SET is_awaited = TRUE WHERE id = ANY(:ids)", ids=list(locked_ids))


async def mark_groups(sql: Sql, locked_ids: Collection[str]) -> None:
    if locked_ids:
        await sql.fetch("UPDATE task_groups SET is_awaited = TRUE WHERE id = ANY(:ids)", ids=list(locked_ids))


async def wake_task(sql: Sql, locked_id: str, now: int) -> Entry:
    [row] = await sql.fetch(f"{_WAKING} WHERE id = :id RETURNING {ENTRY}", id=locked_id, now=now)
    return Entry(*row)


async def wake_waiters(
    sql: Sql, subjects: Collection[str], limit: int, owed_id: str, now: int
) -> list[tuple[int, str]]:
    """Return the queue and the id of each task that was woken.

    A subject that has waiters beyond the limit, or one that is locked, gets a row in `owed_wakeups`.
    """
    rows = await sql.fetch(_WAKE_WAITERS, subjects=list(subjects), limit=limit, id=owed_id, now=now)
    return [(queue_id, task_id) for queue_id, task_id in rows]


async def owe(sql: Sql, subjects: Collection[str], owed_id: str) -> None:
    await sql.fetch(_OWE, subjects=list(subjects), id=owed_id)


async def any_owed(sql: Sql) -> bool:
    return bool(await sql.fetch("SELECT 1 FROM owed_wakeups LIMIT 1"))


async def take_owed(sql: Sql, limit: int) -> set[str]:
    oldest = "SELECT ctid FROM owed_wakeups ORDER BY id LIMIT :limit FOR UPDATE SKIP LOCKED"
    query = f"DELETE FROM owed_wakeups WHERE {among('ctid', oldest)} RETURNING subject"
    return {subject for (subject,) in await sql.fetch(query, limit=limit)}


async def count_suspensions(sql: Sql, live_ids: Collection[str], since_error: str) -> dict[str, int]:
    """Count each task's suspensions since its last attempt that had this error."""
    rows = await sql.fetch(_COUNT_SUSPENSIONS, ids=list(live_ids), error=since_error) if live_ids else []
    return {row[0]: row[1] for row in rows}
