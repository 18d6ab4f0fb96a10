"""The leases of detached attempts.

They are in the rows of their tasks. Only `lease_ms` is a field of `Task`, since no other task needs the rest:

    heartbeat_at        when the lease was last renewed
    asked_lease_ms      what a heartbeat last asked for, in case it has overtaken the 202 or its record
    keeps_whole_result  whether the 202 came with `Workly-Result: whole`
"""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from workly.domain.tasks import EndedAttempt, Request, Task
from workly.store import installation
from workly.store.places import REQUEST, TASK, TASK_TYPES
from workly.store.planner import UNFINISHED, as_filter, looked_up
from workly.store.sql import Sql, Statement

_ASKED = "CASE WHEN heartbeat_at >= attempt_started_at THEN asked_lease_ms END"  # In this attempt.
_BEGIN = Statement(
    batch={"of_id": "text", "replied_at": "bigint", "is_whole": "boolean"},
    final=f"""
        UPDATE live_tasks SET heartbeat_at = :now, keeps_whole_result = is_whole,
            lease_ms = CASE WHEN heartbeat_at >= replied_at THEN COALESCE({_ASKED}, lease_ms)
                ELSE GREATEST(COALESCE({_ASKED}, 0), lease_ms) END
        FROM batch WHERE {looked_up("id", "of_id")}""",
)
_BEAT = Statement(
    batch={"of_id": "text", "of_token": "text", "new_lease_ms": "bigint", "new_progress": "text"},
    steps={"unlocked": "SELECT id FROM live_tasks WHERE id = ANY(:ids) FOR NO KEY UPDATE SKIP LOCKED"},
    final=f"""
        UPDATE live_tasks SET heartbeat_at = :now, updated_at = :now, progress = new_progress,
            asked_lease_ms = COALESCE(new_lease_ms, {_ASKED}),
            lease_ms = CASE WHEN lease_ms IS NOT NULL THEN COALESCE(new_lease_ms, lease_ms) END
        FROM batch WHERE {looked_up("id", "of_id")} AND {as_filter("of_id IN (SELECT id FROM unlocked)")}
            AND token = of_token AND {UNFINISHED}
            AND (:may_shorten OR COALESCE(new_lease_ms >= lease_ms, TRUE))
        RETURNING {TASK}, {REQUEST}""",
)
_DEADLINES = f"""
    SELECT id, token, GREATEST(COALESCE(heartbeat_at, 0), {installation.UP_SINCE}) + lease_ms FROM live_tasks
    WHERE id = ANY(:ids) AND token IS NOT NULL AND lease_ms IS NOT NULL"""


class Beat(NamedTuple):
    task_id: str
    token: str | None
    lease_ms: int | None
    progress: str | None


async def begin(sql: Sql, replies: Sequence[EndedAttempt], now: int) -> None:
    """Call this once the transaction has saved their `lease_ms`."""
    rows = [
        (one.task.id, one.finished_at, bool(one.result.directives and one.result.directives.whole_result))
        for one in replies
    ]
    await sql.fetch(_BEGIN, rows, now=now)


async def beat(
    sql: Sql, beats: Sequence[Beat], now: int, *, may_shorten: bool
) -> dict[str, tuple[Task, Request]]:
    """Return the tasks that took theirs. One that someone else has locked does not, and none may repeat."""
    rows = await sql.fetch(_BEAT, beats, ids=[one.task_id for one in beats], now=now, may_shorten=may_shorten)
    width = len(TASK_TYPES)
    return {row[0]: (Task(*row[:width]), Request(*row[width:])) for row in rows}


async def deadlines(sql: Sql, some: Iterable[Task], now: int) -> dict[str, int]:
    """By task, when its lease lapses. One whose attempt has ended, or is not detached, is left out."""
    tokens = {task.id: task.token for task in some}
    rows = await sql.fetch(_DEADLINES, ids=list(tokens), now=now)
    return {id: deadline for id, token, deadline in rows if token == tokens[id]}


async def keeps_whole_result(sql: Sql, task_id: str) -> bool:
    rows = await sql.fetch("SELECT keeps_whole_result FROM live_tasks WHERE id = :id", id=task_id)
    return any(is_whole for (is_whole,) in rows)
