"""Alert channels, what has been reported to them, and what is waiting to be."""

from collections.abc import Collection, Sequence
from typing import Literal, NamedTuple

from workly.store.rollups import TOTALS
from workly.store.sql import Sql, Statement, upsert

_MARK = upsert("alert_marks", {"queue_id": "bigint", "reported_until": "bigint"}, ["queue_id"])
# This spares most queues a look into every part of the history.
_HAS_HAD_FAILURES = f"""(queues.id IN (SELECT queue_id FROM transitions
                                     WHERE new_state = 'failed' AND happened_at >= :transitions_floor)
    OR EXISTS (SELECT 1 FROM rollups WHERE width = {TOTALS} AND rollups.queue_id = queues.id
                   AND bucket = 0 AND measure = 'failed'))"""
_ADD_PENDING = Statement(
    "INSERT INTO notices (id, subject, body, created_at, next_try_at)"
    " SELECT *, created_at FROM batch WHERE EXISTS (SELECT 1 FROM alert_channels)",
    batch={"id": "text", "subject": "text", "body": "text", "created_at": "bigint"},
)


class Channel(NamedTuple):
    id: str
    type: Literal["email", "slack", "webhook"]
    target: str
    created_at: int


class PendingAlert(NamedTuple):
    id: str
    subject: str
    body: str
    created_at: int


async def channels(sql: Sql) -> list[Channel]:
    return [
        Channel(*row)
        for row in await sql.fetch("SELECT id, type, target, created_at FROM alert_channels ORDER BY id")
    ]


async def lock_channels(sql: Sql) -> list[Channel]:
    await sql.fetch("SELECT id FROM installation ORDER BY id LIMIT 1 FOR UPDATE")
    return await channels(sql)


async def add_channel(sql: Sql, channel: Channel) -> None:
    await sql.fetch(
        "INSERT INTO alert_channels (id, type, target, created_at) VALUES (:id, :type, :target, :created_at)",
        **channel._asdict(),
    )


async def remove_channel(sql: Sql, channel_id: str) -> bool:
    return bool(await sql.fetch("DELETE FROM alert_channels WHERE id = :id RETURNING id", id=channel_id))


async def unreported(sql: Sql, since: int, until: int, quiet_ms: int) -> dict[int, int]:
    """The queues that have new failures and have been quiet long enough, and from when to report each."""
    start = "GREATEST(COALESCE(reported_until, 0), :since)"
    query = f"""
        SELECT id, {start} FROM queues LEFT JOIN alert_marks ON queue_id = id
        WHERE deleted_at IS NULL AND COALESCE(reported_until, 0) <= :quiet_since AND (
            SELECT finished_at FROM history
            WHERE history.queue_id = queues.id AND state = 'failed' AND finished_at >= {start}
                AND {_HAS_HAD_FAILURES}
            ORDER BY finished_at LIMIT 1
        ) < :until"""
    rows = await sql.fetch(query, since=since, until=until, quiet_since=until - quiet_ms, **sql.hints.floors)
    return {row[0]: row[1] for row in rows}


async def mark_reported(sql: Sql, queue_ids: Collection[int], until: int) -> None:
    await sql.fetch(_MARK, [(id, until) for id in queue_ids])


async def add_pending(sql: Sql, some: Sequence[PendingAlert]) -> None:
    """Store nothing if there is no channel to send them to."""
    await sql.fetch(_ADD_PENDING, some)


async def take_pending(sql: Sql, now: int, next_try_at: int) -> PendingAlert | None:
    """The oldest that is due. No one else gets it until `next_try_at`."""
    due = "SELECT id FROM notices WHERE next_try_at <= :now ORDER BY id LIMIT 1"
    if not await sql.fetch(due, now=now):
        return None
    query = f"""UPDATE notices SET next_try_at = :later WHERE id = ({due} FOR UPDATE SKIP LOCKED)
                RETURNING id, subject, body, created_at"""
    return next((PendingAlert(*row) for row in await sql.fetch(query, now=now, later=next_try_at)), None)


async def remove_pending(sql: Sql, alert_id: str) -> None:
    await sql.fetch("DELETE FROM notices WHERE id = :id", id=alert_id)
