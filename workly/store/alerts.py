"""Alert channels, what has been reported to them, and what is waiting to be."""

from collections.abc import Collection, Sequence
from typing import Literal, NamedTuple

from workly.store.planner import among
from workly.store.rollups import TOTALS
from workly.store.sql import Sql, Statement, columns, upsert

_MARK = upsert("alert_marks", {"queue_id": "bigint", "reported_until": "bigint"}, ["queue_id"])
# This spares most queues a look into every part of the history.
_HAS_HAD_FAILURES = f"""(queues.id IN (SELECT queue_id FROM transitions
                                     WHERE new_state = 'failed' AND happened_at >= :transitions_floor)
    OR EXISTS (SELECT 1 FROM rollups WHERE width = {TOTALS} AND rollups.queue_id = queues.id
                   AND bucket = 0 AND measure = 'failed'))"""
# Alerts with an event fall due together, at the end of each such period, and so share a message.
_GATHERING_MS = 3000
_ADD_PENDING = Statement(
    f"""INSERT INTO notices (id, subject, body, created_at, workspace_id, event, next_try_at)
        SELECT *, CASE WHEN event IS NULL THEN created_at
                       ELSE (created_at / {_GATHERING_MS} + 1) * {_GATHERING_MS} END
        FROM batch WHERE workspace_id IN (SELECT workspace_id FROM alert_channels)""",
    batch={
        **{"id": "text", "subject": "text", "body": "text"},
        **{"created_at": "bigint", "workspace_id": "bigint", "event": "text"},
    },
)


class Channel(NamedTuple):
    id: str
    type: Literal["email", "slack", "webhook"]
    target: str
    created_at: int
    workspace_id: int
    last_error: str | None = None  # Why its last message could not be sent.
    failed_at: int | None = None


class PendingAlert(NamedTuple):
    id: str
    subject: str
    body: str
    created_at: int
    workspace_id: int
    event: str | None = None  # An `AlertEvent`, as JSON.


async def channels(sql: Sql, workspace_id: int) -> list[Channel]:
    query = f"SELECT {columns(Channel._fields)} FROM alert_channels WHERE workspace_id = :id ORDER BY id"
    return [Channel(*row) for row in await sql.fetch(query, id=workspace_id)]


async def any_channel(sql: Sql) -> bool:
    return bool(await sql.fetch("SELECT 1 FROM alert_channels LIMIT 1"))


async def add_channel(sql: Sql, channel: Channel) -> None:
    query = f"INSERT INTO alert_channels ({columns(Channel._fields)}) VALUES (:{', :'.join(Channel._fields)})"
    await sql.fetch(query, **channel._asdict())


async def note_send(sql: Sql, channel_id: str, error: str | None, now: int) -> None:
    """Keep why a message could not be sent, until one is."""
    query = """UPDATE alert_channels SET last_error = :error, failed_at = :at
               WHERE id = :id AND COALESCE(last_error, :error::text) IS NOT NULL"""
    error = error and error.replace("\0", "")
    await sql.fetch(query, id=channel_id, error=error, at=None if error is None else now)


async def remove_channel(sql: Sql, workspace_id: int, channel_id: str) -> Channel | None:
    query = f"""DELETE FROM alert_channels WHERE id = :id AND workspace_id = :workspace_id
                RETURNING {columns(Channel._fields)}"""
    rows = await sql.fetch(query, id=channel_id, workspace_id=workspace_id)
    return Channel(*rows[0]) if rows else None


async def unreported(sql: Sql, until: int, quiet_ms: int) -> dict[int, int]:
    """The queues that have new failures and have been quiet long enough, and from when to report each.

    Failures count from when the oldest channel of the queue's workspace was added.
    """
    start = "GREATEST(COALESCE(reported_until, 0), watched_since)"
    query = f"""
        SELECT id, {start} FROM queues
        JOIN (SELECT workspace_id, min(created_at) AS watched_since FROM alert_channels GROUP BY workspace_id)
            AS watched USING (workspace_id)
        LEFT JOIN alert_marks ON queue_id = id
        WHERE deleted_at IS NULL AND COALESCE(reported_until, 0) <= :quiet_since AND (
            SELECT finished_at FROM history
            WHERE history.queue_id = queues.id AND state = 'failed' AND finished_at >= {start}
                AND {_HAS_HAD_FAILURES}
            ORDER BY finished_at LIMIT 1
        ) < :until"""
    rows = await sql.fetch(query, until=until, quiet_since=until - quiet_ms, **sql.hints.floors)
    return {row[0]: row[1] for row in rows}


async def mark_reported(sql: Sql, queue_ids: Collection[int], until: int) -> None:
    await sql.fetch(_MARK, [(id, until) for id in queue_ids])


async def bring_marks_back(sql: Sql, later_than: int, now: int) -> None:
    query = "UPDATE alert_marks SET reported_until = :now WHERE reported_until > :later_than"
    await sql.fetch(query, now=now, later_than=later_than)


async def add_pending(sql: Sql, some: Sequence[PendingAlert]) -> None:
    """Store nothing for a workspace that has no channel."""
    await sql.fetch(_ADD_PENDING, some)


async def take_pending(sql: Sql, now: int, next_try_at: int, skipped: list[int]) -> PendingAlert | None:
    """The oldest that is due, in a workspace that is not `skipped`. It is ours until `next_try_at`."""
    due = """SELECT id FROM notices WHERE next_try_at <= :now AND NOT workspace_id = ANY(:skipped)
             ORDER BY id LIMIT 1"""
    if not await sql.fetch(due, now=now, skipped=skipped):
        return None
    query = f"""UPDATE notices SET next_try_at = :later WHERE id = ({due} FOR UPDATE SKIP LOCKED)
                RETURNING {columns(PendingAlert._fields)}"""
    rows = await sql.fetch(query, now=now, later=next_try_at, skipped=skipped)
    return next((PendingAlert(*row) for row in rows), None)


async def take_events(
    sql: Sql, workspace_id: int, now: int, next_try_at: int, limit: int
) -> list[PendingAlert]:
    """As `take_pending`, for the oldest alerts of one workspace that have an event."""
    due = """SELECT id FROM notices WHERE next_try_at <= :now AND workspace_id = :id AND event IS NOT NULL
             ORDER BY id LIMIT :limit FOR UPDATE SKIP LOCKED"""
    query = f"""UPDATE notices SET next_try_at = :later WHERE {among("id", due)}
                RETURNING {columns(PendingAlert._fields)}"""
    rows = await sql.fetch(query, id=workspace_id, now=now, later=next_try_at, limit=limit)
    return [PendingAlert(*row) for row in rows]


async def remove_pending(sql: Sql, *ids: str) -> None:
    await sql.fetch("DELETE FROM notices WHERE id = ANY(:ids)", ids=list(ids))
