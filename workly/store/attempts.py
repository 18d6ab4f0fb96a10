"""Opening and closing attempts: the two statements of the hot path."""

from collections.abc import Collection, Sequence

import orjson

from workly.domain.gates import WHOLE_QUEUE
from workly.domain.percentiles import BIN_EDGES_MS
from workly.domain.tasks import EndedAttempt, OpenAttempt, StoredAttempt
from workly.store.shapes import column_types
from workly.store.sql import Row, Sql, Statement, columns

_STORED_TYPES = column_types(StoredAttempt)
STORED = columns(_STORED_TYPES)
_RENAMED = {
    "task_id": "id",
    "number": "attempt_count",
    "started_at": "attempt_started_at",
    "retried_at": "CASE WHEN retried_after = attempt_count - 1 THEN retried_at END",
}
_OPEN = ", ".join(f"{_RENAMED.get(name, name)} AS {name}" for name in OpenAttempt.__struct_fields__)
OPEN_WIDTH = len(OpenAttempt.__struct_fields__)
_BIN = " ".join(f"WHEN last_duration_ms <= {edge} THEN {number}" for number, edge in enumerate(BIN_EDGES_MS))

# The fence: whatever Redis says, nothing is sent unless all of this holds.
_START = Statement(
    steps={
        "started": f"""
            UPDATE tasks SET token = :token, attempt_count = attempt_count + 1, attempt_started_at = :now,
                started_at = COALESCE(started_at, :now), updated_at = :now
            WHERE id = ANY(:ids) AND finished_at IS NULL AND token IS NULL AND NOT behind
                AND run_at <= :now AND (expires_at IS NULL OR expires_at >= :now) AND size <= :largest
                AND (SELECT epoch FROM installation WHERE id = :installation) = :epoch
                AND (queue_id IN (SELECT id FROM queues WHERE stamp = ANY(:stamps) AND NOT paused)) IS TRUE
                AND (
                    NOT EXISTS (SELECT 1 FROM gates WHERE queue_id = ANY(:queue_ids))
                    OR NOT EXISTS (
                        SELECT 1 FROM gates
                        WHERE gates.queue_id = tasks.queue_id AND gates.lane IN (tasks.lane, '{WHOLE_QUEUE}')
                            AND (paused OR closed_until > :now) LIMIT 1 OFFSET 0
                    )
                )
                -- After waiting for a debounce, this sees the new row, but would read the old request.
                AND (revision = 0 OR revision = (SELECT revision FROM tasks seen WHERE seen.id = tasks.id))
            RETURNING {_OPEN}""",
        "opened": "INSERT INTO open_attempts SELECT task_id FROM started",
    },
    final="""SELECT started.*, method, url, headers, body, traceparent
             FROM started CROSS JOIN requests WHERE requests.task_id = started.task_id""",
)

# A task that was cancelled in flight has ended already: it takes the result, and keeps its state.
_RECORD = Statement(
    batch=_STORED_TYPES | {"token": "text", "next_state": "text", "retry_at": "bigint"},
    steps={
        "moved": """
            UPDATE tasks SET token = NULL, updated_at = batch.finished_at,
                state = CASE WHEN tasks.finished_at IS NULL THEN next_state ELSE state END,
                run_at = COALESCE(CASE WHEN tasks.finished_at IS NULL THEN retry_at END, run_at),
                position = CASE WHEN tasks.finished_at IS NULL AND retry_at IS NOT NULL THEN position END,
                finished_at = COALESCE(
                    tasks.finished_at, CASE WHEN retry_at IS NULL THEN batch.finished_at END
                ),
                spent = CASE WHEN outcome = 'lost' THEN spent ELSE spent + 1 END,
                lost_streak = CASE WHEN outcome = 'lost' THEN lost_streak + 1 ELSE 0 END,
                last_status = status, last_outcome = outcome, last_error = error,
                last_attempt_at = batch.finished_at, last_duration_ms = batch.finished_at - batch.started_at
            FROM batch WHERE tasks.id = task_id AND tasks.token = batch.token
            RETURNING tasks.id AS id, tasks.queue_id AS queue_id, state, last_outcome, last_duration_ms""",
        "remembered": f"""
            INSERT INTO attempts ({STORED}) SELECT {STORED} FROM batch
            WHERE (task_id IN (SELECT id FROM moved)) IS TRUE""",
        "closed": "DELETE FROM open_attempts WHERE task_id = ANY(ARRAY(SELECT id FROM moved))",
        "counted": f"""
            INSERT INTO transitions (queue_id, happened_at, old_state, new_state, duration_bin, tasks)
            SELECT queue_id, :now::bigint, CASE WHEN state = 'cancelled' THEN state ELSE 'pending' END, state,
                CASE WHEN last_outcome = 'lost' THEN NULL {_BIN} END AS bin, count(*)
            FROM moved GROUP BY queue_id, state, bin""",
    },
    final="SELECT id, state FROM moved",
)


async def start(
    sql: Sql,
    ids: list[str],
    *,
    installation: str,
    epoch: str,
    stamps: list[str],
    token: str,
    now: int,
    largest: int,
) -> Sequence[Row]:
    """Each row is the fields of an `OpenAttempt`, then method, URL, headers, body and traceparent."""
    queue_ids = [int(stamp.partition(":")[0]) for stamp in stamps]
    return await sql.fetch(
        _START,
        ids=ids,
        installation=installation,
        epoch=epoch,
        stamps=stamps,
        queue_ids=queue_ids,
        token=token,
        now=now,
        largest=largest,
    )


async def record(sql: Sql, ended: Sequence[EndedAttempt], attempt_ids: list[str], now: int) -> dict[str, str]:
    """Return the state of each task that still held its token. No task may appear twice."""
    rows = []
    for one, attempt_id in zip(ended, attempt_ids, strict=True):
        attempt, result = one.attempt, one.result
        headers = orjson.dumps(result.response_headers).decode() if result.response_headers else None
        rows.append(
            (
                *(attempt.task_id, attempt.number, attempt_id, attempt.queue_id, attempt.started_at),
                *(one.finished_at, result.outcome, result.status, result.error, result.response_body),
                *(headers, attempt.retried_at, attempt.token, one.next_state, one.retry_at),
            )
        )
    rows.sort()  # Others lock tasks in this order too.
    return {row[0]: row[1] for row in await sql.fetch(_RECORD, rows, now=now)}


async def open_among(sql: Sql, task_ids: Collection[str]) -> list[OpenAttempt]:
    query = f"SELECT {_OPEN} FROM tasks WHERE id = ANY(:ids) AND token IS NOT NULL"
    return [OpenAttempt(*row) for row in await sql.fetch(query, ids=list(task_ids))]


async def of_task(sql: Sql, task_id: str, *, from_number: int = 1) -> list[StoredAttempt]:
    query = f"SELECT {STORED} FROM attempts WHERE task_id = :id AND number >= :first ORDER BY number"
    return [StoredAttempt(*row) for row in await sql.fetch(query, id=task_id, first=from_number)]
