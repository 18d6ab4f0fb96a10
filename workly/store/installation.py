"""What the servers that share a database agree on: the epoch, and who does which chore."""

from typing import NamedTuple

from workly.domain.shards import Epochs
from workly.domain.timings import CLOCK_STEP_MS, OUTAGE_AFTER_MS
from workly.store.sql import Database, Sql, Statement

_ONE_IS_CURRENT = "(SELECT epoch FROM installation WHERE id = :epoch_row) = :epoch"
_ALL_ARE_CURRENT = """(
    SELECT count(*) FROM installation WHERE id = ANY(:epoch_rows) AND id || ' ' || epoch = ANY(:epochs)
) = :epoch_count"""
_SILENT_BEFORE = f":now::bigint - {OUTAGE_AFTER_MS}"
_FAR_AHEAD = f":now::bigint + {CLOCK_STEP_MS}"
# When the last outage of all dispatchers, all API processes or the database ended. It is now, during one.
_UP_SINCE = f"""CASE WHEN seen_at >= {_SILENT_BEFORE} AND api_seen_at >= {_SILENT_BEFORE}
                    AND COALESCE(up_since, 0) <= {_FAR_AHEAD}
                THEN up_since ELSE :now::bigint END"""
UP_SINCE = f"(SELECT {_UP_SINCE} FROM installation ORDER BY id LIMIT 1)"
_BEAT = f"""UPDATE installation SET broker_beat = broker_beat + 1, seen_at = :now, up_since = {_UP_SINCE},
                api_seen_at = CASE WHEN :serves_api THEN :now ELSE api_seen_at END
            WHERE epoch = :epoch"""
# However many API processes there are, few of them write.
_BEAT_FOR_API = f"""UPDATE installation SET api_seen_at = :now, up_since = {_UP_SINCE}
                    WHERE id = :id AND COALESCE(api_seen_at, 0)
                        NOT BETWEEN :now::bigint - {OUTAGE_AFTER_MS // 6} AND {_FAR_AHEAD}"""
_TAKE_LOCK = f"""
    INSERT INTO locks VALUES (:name, :holder, :until)
    ON CONFLICT (name) DO UPDATE SET holder = :holder, lapses_at = :until
    WHERE locks.holder = :holder OR locks.lapses_at <= :now
        OR locks.lapses_at > :until::bigint + {CLOCK_STEP_MS} RETURNING name"""
_TAKE_LOCK_AND_BEAT = Statement(_TAKE_LOCK, steps={"beaten": _BEAT})


class Installation(NamedTuple):
    id: str
    epoch: str | None
    broker: str | None
    broker_beat: int
    rebuilt: bool
    is_same_database: bool  # As when the epoch began.
    database_identity: str = ""  # As it is now.


def are_current(epochs: Epochs) -> tuple[str, dict[str, object]]:
    """Return a condition and its parameters. No epochs at all do not pass for current ones."""
    if len(epochs) <= 1:
        row, epoch = next(iter(epochs.items()), ("", ""))
        return _ONE_IS_CURRENT, {"epoch_row": row, "epoch": epoch}
    pairs = list(map(" ".join, epochs.items()))
    return _ALL_ARE_CURRENT, {"epoch_rows": list(epochs), "epochs": pairs, "epoch_count": len(epochs)}


async def read_where(database: Database, condition: str, **values: object) -> list[Installation]:
    query = f"""SELECT id, epoch, broker, broker_beat, rebuilt, database_identity = {database.identity},
                    {database.identity}
                FROM installation WHERE {condition} ORDER BY id"""
    return [Installation(*row) for row in await database.fetch(query, **values)]


async def read(database: Database) -> Installation:
    """The installation's own row. Any others belong to shards."""
    return (await read_where(database, "TRUE"))[0]


async def require_writable(sql: Sql) -> None:
    """A read-only server refuses to lock rows, even when there are none."""
    await sql.fetch("SELECT id FROM installation WHERE id = '' FOR KEY SHARE")


async def replace_epoch(
    database: Database, old: Installation, epoch: str, broker: str, *, within: Sql | None = None
) -> bool:
    """False if another process did so first."""
    query = f"""
        UPDATE installation
        SET epoch = :epoch, broker = :broker, rebuilt = FALSE, database_identity = {database.identity},
            seen_at = NULL
        WHERE id = :id AND COALESCE(epoch, '') = :old RETURNING id"""
    sql = within or database
    return bool(await sql.fetch(query, id=old.id, epoch=epoch, broker=broker, old=old.epoch or ""))


async def beat(sql: Sql, epoch: str, now: int, *, serves_api: bool = False) -> None:
    await sql.fetch(_BEAT, epoch=epoch, now=now, serves_api=serves_api)


async def beat_for_api(sql: Sql, installation_id: str, now: int) -> None:
    await sql.fetch(_BEAT_FOR_API, id=installation_id, now=now)


async def release_broker(sql: Sql, broker: str) -> None:
    await sql.fetch("UPDATE installation SET broker = NULL WHERE broker = :broker", broker=broker)


async def needs_rebuild(database: Database, epochs: Epochs) -> bool:
    rows = await read_where(database, "id = :id", id=max(epochs))
    return any(not row.rebuilt for row in rows)


async def mark_rebuilt(sql: Sql, epochs: Epochs) -> bool:
    query = "UPDATE installation SET rebuilt = TRUE WHERE id = :id AND epoch = :epoch RETURNING id"
    return bool(await sql.fetch(query, id=max(epochs), epoch=epochs[max(epochs)]))


async def take_lock(
    sql: Sql, name: str, holder: str, now: int, for_ms: int, *, beat_for_epoch: str | None = None
) -> bool:
    """Take a lock that is free or has lapsed, or extend one's own. A `beat` can share its commit."""
    query = _TAKE_LOCK_AND_BEAT if beat_for_epoch else _TAKE_LOCK
    beat = {"epoch": beat_for_epoch, "serves_api": False}
    return bool(await sql.fetch(query, name=name, holder=holder, now=now, until=now + for_ms, **beat))


async def is_locked(sql: Sql, name: str, now: int) -> bool:
    return bool(
        await sql.fetch("SELECT 1 FROM locks WHERE name = :name AND lapses_at > :now", name=name, now=now)
    )


async def release_locks(sql: Sql, holder: str | None) -> None:
    """One holder's, or with None everyone's."""
    await sql.fetch("DELETE FROM locks WHERE holder = COALESCE(:holder, holder)", holder=holder)
