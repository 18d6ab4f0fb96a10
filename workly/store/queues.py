"""Queues, the hidden ones of schedules included."""

import functools
from collections.abc import Iterable, Sequence

import msgspec

from workly.domain.queues import Kind, Queue, QueueSettings
from workly.store.sql import Row, Sql

_COLUMNS = "id, kind, name, version, settings, paused, created_at, updated_at"
_SELECT = f"SELECT {_COLUMNS} FROM queues WHERE deleted_at IS NULL"
# Whoever holds a queue keeps it at its version, and in existence, until they commit. The row lock does that,
# but would let a stream of holders starve someone who wants to change the queue; the advisory lock is fair.
_STRIPE = f"({0x776B7175 << 32} + id % 64) IS NOT NULL"
HOLD = f"AND pg_advisory_xact_lock_shared{_STRIPE} ORDER BY id FOR KEY SHARE"
_LOCK = f"AND pg_advisory_xact_lock{_STRIPE} FOR UPDATE"


@functools.lru_cache(maxsize=1024)
def _settings(text: str) -> QueueSettings:
    return msgspec.json.decode(text, type=QueueSettings)


def _queues(rows: Sequence[Row]) -> list[Queue]:
    return [
        Queue(
            id=id,
            kind=kind,
            name=name,
            version=version,
            settings=_settings(settings),
            paused=bool(paused),
            created_at=created_at,
            updated_at=updated_at,
        )
        for id, kind, name, version, settings, paused, created_at, updated_at in rows
    ]


async def _one(sql: Sql, query: str, **values: object) -> Queue | None:
    return next(iter(_queues(await sql.fetch(query, **values))), None)


async def named(sql: Sql, kind: Kind, name: str, *, hold: bool = False, lock: bool = False) -> Queue | None:
    locking = _LOCK if lock else HOLD if hold else ""
    return await _one(sql, f"{_SELECT} AND kind = :kind AND name = :name {locking}", kind=kind, name=name)


async def by_id(sql: Sql, ids: Iterable[int], *, hold: bool = False) -> dict[int, Queue]:
    query = f"SELECT {_COLUMNS} FROM queues WHERE id = ANY(:ids) AND stamp <> '' {HOLD * hold}"
    return {queue.id: queue for queue in _queues(await sql.fetch(query, ids=list(ids)))}


async def every(sql: Sql, kind: Kind) -> list[Queue]:
    return _queues(await sql.fetch(f"{_SELECT} AND kind = :kind ORDER BY name", kind=kind))


async def create(sql: Sql, kind: Kind, name: str, settings: QueueSettings, now: int) -> Queue | None:
    """In a transaction. None if the name is taken."""
    made = await _one(
        sql,
        f"""INSERT INTO queues (kind, name, version, settings, created_at, updated_at)
            VALUES (:kind, :name, 1, :settings, :now, :now) ON CONFLICT DO NOTHING RETURNING {_COLUMNS}""",
        kind=kind,
        name=name,
        settings=msgspec.json.encode(settings).decode(),
        now=now,
    )
    if made:
        await sql.fetch("UPDATE queues SET stamp = :stamp WHERE id = :id", stamp=made.stamp, id=made.id)
    return made


async def revise(sql: Sql, queue: Queue, settings: QueueSettings, paused: bool, now: int) -> Queue:
    """Make the next version of a queue that is locked."""
    revised = await _one(
        sql,
        f"""UPDATE queues SET version = version + 1, stamp = id || ':' || (version + 1), settings = :settings,
                paused = :paused, updated_at = GREATEST(:now, updated_at + 1)
            WHERE id = :id RETURNING {_COLUMNS}""",
        id=queue.id,
        settings=msgspec.json.encode(settings).decode(),
        paused=paused,
        now=now,
    )
    assert revised is not None
    return revised


async def mark_deleted(sql: Sql, queue_id: int, now: int) -> None:
    await sql.fetch("UPDATE queues SET deleted_at = :now, stamp = NULL WHERE id = :id", id=queue_id, now=now)


async def deleted_ids(sql: Sql) -> list[int]:
    return [id for (id,) in await sql.fetch("SELECT id FROM queues WHERE deleted_at IS NOT NULL")]
