"""The one data key, as `vault/wrapping.py` has wrapped it."""

from workly.store.sql import Sql

READ = "SELECT wrapped FROM data_keys WHERE id = 1"


async def read(sql: Sql) -> str | None:
    return next((wrapped for (wrapped,) in await sql.fetch(READ)), None)


async def add(sql: Sql, wrapped: str) -> None:
    """Someone else's may be there first, and then stays."""
    query = "INSERT INTO data_keys (id, wrapped) VALUES (1, :wrapped) ON CONFLICT DO NOTHING"
    await sql.fetch(query, wrapped=wrapped)


async def replace(sql: Sql, old: str, new: str) -> bool:
    """Return False if someone else has changed it since it was read."""
    query = "UPDATE data_keys SET wrapped = :new WHERE id = 1 AND wrapped = :old RETURNING id"
    return bool(await sql.fetch(query, old=old, new=new))
