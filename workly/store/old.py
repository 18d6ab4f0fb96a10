"""Finding the tasks and groups that have outlived a retention period, oldest first."""

from collections.abc import Collection
from functools import partial
from typing import NamedTuple

from workly.domain.queues import Kind, RetentionSettings
from workly.store import checkpoints, queue_settings, removal
from workly.store.planner import unindexed_number
from workly.store.sql import Pool, Sql


class Old(NamedTuple):
    id: str
    finished_at: int
    is_spared: bool
    queue_id: int = 0


class Cursor(NamedTuple):
    """Where a page begins: at this time, past so many rows that ended at it and are still there."""

    since: int = 0
    skipping: int = 0


_ONE_PAGE = "LIMIT :limit OFFSET :skipping"
# A schedule keeps its newest run, and its newest success, whose time the metrics show, however old they are.
SPARED_BY_ITS_SCHEDULE = """(run_trigger IS NOT NULL AND (
    id = (SELECT last_run_id FROM schedules WHERE schedules.queue_id = task.queue_id)
    OR state = 'succeeded' AND (
        SELECT later.finished_at FROM history AS later
        WHERE later.queue_id = task.queue_id AND later.state = 'succeeded'
            AND later.finished_at > task.finished_at ORDER BY later.finished_at LIMIT 1
    ) IS NULL
)) IS TRUE"""


def spared_by_its_group_or_run(open_groups_before: str) -> str:
    """A condition on a finished task that is named `task`. An open group spares it only for a while."""
    return f"""(group_id IS NOT NULL AND (
        SELECT status = 'running' OR (status = 'open' AND task.finished_at >= {open_groups_before}) OR (
            SELECT callback.finished_at IS NULL FROM live_tasks AS callback
            WHERE callback.id = task_groups.callback_task_id
        ) FROM task_groups WHERE task_groups.id = task.group_id
    ) IS TRUE OR workflow_run_id IS NOT NULL AND (
        SELECT run.finished_at IS NULL FROM workflow_runs AS run WHERE run.id = task.workflow_run_id
    ) IS TRUE)"""


async def queues(sql: Sql, kind: Kind, state: str, before: int, now: int) -> dict[int, RetentionSettings]:
    """Those with a task that ended before this time, or with any ended task and periods of their own.

    A queue whose settings are damaged is left out, since they may have asked us to keep its tasks.
    """
    query = """
        SELECT id, settings FROM queues WHERE kind = :kind AND deleted_at IS NULL AND (
            SELECT finished_at FROM history
            WHERE queue_id = queues.id AND state = :state AND finished_at IS NOT NULL
            ORDER BY finished_at LIMIT 1
        ) < CASE WHEN settings LIKE '%"retention"%' THEN :now::bigint ELSE :before::bigint END ORDER BY id"""
    rows = await sql.fetch(query, kind=kind, state=state, before=before, now=now)
    readings = {id: queue_settings.read(stored) for id, stored in rows}
    return {
        id: one.settings.retention or RetentionSettings() for id, one in readings.items() if not one.error
    }


async def tasks(
    sql: Sql,
    queue_ids: list[int],
    cursor: Cursor,
    limit: int,
    *,
    state: str,
    before: int,
    open_groups_before: int,
) -> list[Old]:
    """They come queue by queue."""
    query = f"""
        SELECT id, finished_at, {spared_by_its_group_or_run(":open_groups_before")}, queue_id
        FROM history AS task
        WHERE queue_id = ANY(:queue_ids) AND state = :state
            AND finished_at >= :since AND finished_at < :before
            AND NOT ({SPARED_BY_ITS_SCHEDULE})
        ORDER BY queue_id, finished_at {_ONE_PAGE}"""
    values = {"state": state, "before": before, "open_groups_before": open_groups_before, "limit": limit}
    return [Old(*row) for row in await sql.fetch(query, queue_ids=queue_ids, **values, **cursor._asdict())]


async def lock_tasks(sql: Sql, ids: Collection[str], before: int) -> set[str]:
    """Leave out those that are locked already, or that have been replayed since they were found."""
    query = f"""SELECT id FROM history WHERE id = ANY(:ids) AND {unindexed_number("finished_at")} < :before
                FOR UPDATE SKIP LOCKED"""
    return {id for (id,) in await sql.fetch(query, ids=list(ids), before=before)}


async def erase(db: Pool, ids: Collection[str], before: int, now: int) -> set[str]:
    """Return those that were erased."""

    async def work(some: list[str], sql: Sql) -> set[str]:
        locked = await lock_tasks(sql, some, before)
        await removal.erase_tasks(sql, locked, now)
        return locked

    erased, left = set[str](), list(ids)
    while count := await checkpoints.count_removable(db, left):
        erased |= await db.transact(partial(work, left[:count]))
        del left[:count]
    return erased


async def groups(sql: Sql, cursor: Cursor, limit: int, *, before: int) -> list[Old]:
    """A group is spared for as long as any task of it is there."""
    query = f"""
        SELECT id, finished_at, COALESCE(
            (SELECT group_id FROM live_tasks WHERE group_id = task_groups.id ORDER BY group_id LIMIT 1),
            (SELECT group_id FROM history WHERE group_id = task_groups.id ORDER BY group_id LIMIT 1)
        ) IS NOT NULL FROM task_groups
        WHERE finished_at >= :since AND finished_at < :before ORDER BY finished_at {_ONE_PAGE}"""
    return [Old(*row) for row in await sql.fetch(query, before=before, limit=limit, **cursor._asdict())]
