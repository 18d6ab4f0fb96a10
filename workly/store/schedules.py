"""Schedules. Each belongs to a hidden queue, which has its name and holds its runs."""

from collections.abc import Collection

from msgspec.structs import astuple

from workly.domain.schedules import Schedule
from workly.domain.tasks import Request
from workly.store.places import REQUEST_TYPES
from workly.store.planner import among
from workly.store.sql import Sql, Statement, columns, upsert

_OWN_TYPES = {
    "queue_id": "bigint",
    **dict.fromkeys(("cron", "timezone", "overlap", "missed"), "text"),
    **dict.fromkeys(("next_run_at", "paused_at"), "bigint"),
    "last_run_id": "text",
}
_LARGE_BODY_BYTES = 16_384
_TYPES = _OWN_TYPES | REQUEST_TYPES
_SAVE = upsert("schedules", _TYPES, ["queue_id"])
_ADVANCE = Statement(
    "UPDATE schedules SET next_run_at = next_at, last_run_id = run_id FROM batch WHERE queue_id = id",
    batch={"id": "bigint", "next_at": "bigint", "run_id": "text"},
)


async def _where(sql: Sql, condition: str, **values: object) -> list[Schedule]:
    rows = await sql.fetch(f"SELECT {columns(_TYPES)} FROM schedules WHERE {condition}", **values)
    own = len(_OWN_TYPES)
    return [Schedule(request=Request(*row[own:]), **dict(zip(_OWN_TYPES, row, strict=False))) for row in rows]


async def by_queue(sql: Sql, queue_ids: Collection[int], *, lock: bool = False) -> dict[int, Schedule]:
    found = await _where(sql, f"queue_id = ANY(:ids) {'FOR UPDATE' if lock else ''}", ids=list(queue_ids))
    return {schedule.queue_id: schedule for schedule in found}


async def due(sql: Sql, now: int, skipped: Collection[int], limit: int) -> list[tuple[int, int]]:
    """Return the queue's id and the body's size of each. Those with large bodies come last."""
    query = f"""
        SELECT queue_id, length(body) FROM schedules
        WHERE next_run_at <= :now AND queue_id NOT IN (SELECT id FROM queues WHERE id = ANY(:skipped))
        ORDER BY length(body) > {_LARGE_BODY_BYTES}, next_run_at LIMIT :limit"""
    return [(id, size) for id, size in await sql.fetch(query, now=now, skipped=list(skipped), limit=limit)]


async def lock_unless_locked(sql: Sql, queue_ids: Collection[int]) -> list[Schedule]:
    return await _where(sql, "queue_id = ANY(:ids) FOR UPDATE SKIP LOCKED", ids=list(queue_ids))


async def save(sql: Sql, schedule: Schedule) -> None:
    await sql.fetch(_SAVE, [(*(getattr(schedule, name) for name in _OWN_TYPES), *astuple(schedule.request))])


async def save_progress(sql: Sql, locked: Collection[Schedule]) -> None:
    await sql.fetch(_ADVANCE, [(one.queue_id, one.next_run_at, one.last_run_id) for one in locked])


async def next_slots_in_zones(sql: Sql) -> list[tuple[str, str, int]]:
    """Each is a cron expression, a time zone that may change its rules, and a time."""
    query = """SELECT DISTINCT cron, timezone, next_run_at FROM schedules
               WHERE timezone <> 'UTC' AND next_run_at IS NOT NULL"""
    return [(cron, timezone, at) for cron, timezone, at in await sql.fetch(query)]


async def next_slots_after(sql: Sql, time: int) -> list[tuple[str, str, int]]:
    query = "SELECT DISTINCT cron, timezone, next_run_at FROM schedules WHERE next_run_at > :time"
    return [(cron, timezone, at) for cron, timezone, at in await sql.fetch(query, time=time)]


async def move_next_slot(sql: Sql, cron: str, timezone: str, old: int, new: int) -> None:
    """Whoever has one locked is firing or changing it, and works out its next slot anew."""
    unlocked = """SELECT queue_id FROM schedules
                  WHERE next_run_at = :old AND cron = :cron AND timezone = :timezone FOR UPDATE SKIP LOCKED"""
    query = f"UPDATE schedules SET next_run_at = :new WHERE {among('queue_id', unlocked)}"
    await sql.fetch(query, cron=cron, timezone=timezone, old=old, new=new)


async def remove(sql: Sql, queue_id: int) -> None:
    await sql.fetch("DELETE FROM schedules WHERE queue_id = :id", id=queue_id)


async def callbacks(sql: Sql, queue_ids: Collection[int]) -> dict[int, str]:
    query = (
        "SELECT queue_id, on_complete FROM schedules WHERE queue_id = ANY(:ids) AND on_complete IS NOT NULL"
    )
    return {row[0]: row[1] for row in await sql.fetch(query, ids=list(queue_ids))}


async def health(sql: Sql, limit: int) -> list[tuple[str, bool, int | None]]:
    """For each of the oldest schedules: its name, whether it is paused, and when a run last succeeded."""
    query = """
        SELECT name, paused_at IS NOT NULL, (
            SELECT finished_at FROM history
            WHERE history.queue_id = queues.id AND state = 'succeeded' AND finished_at IS NOT NULL
            ORDER BY finished_at DESC LIMIT 1
        ) FROM schedules JOIN queues ON queues.id = schedules.queue_id
        ORDER BY schedules.queue_id LIMIT :limit"""
    rows = await sql.fetch(query, limit=limit)
    return [(name, bool(paused), succeeded_at) for name, paused, succeeded_at in rows]
