"""API keys. Only a hash of each is stored."""

from typing import NamedTuple

from workly.domain.access import Role
from workly.store.sql import Sql, columns


class ApiKey(NamedTuple):
    id: str
    name: str
    role: Role
    queues: str | None  # Names, with a space between each two.
    created_at: int
    key_hash: str


async def every(sql: Sql) -> list[ApiKey]:
    return [
        ApiKey(*row) for row in await sql.fetch(f"SELECT {columns(ApiKey._fields)} FROM api_keys ORDER BY id")
    ]


async def add(sql: Sql, key: ApiKey) -> None:
    query = "INSERT INTO api_keys VALUES (:id, :name, :role, :queues, :created_at, :key_hash)"
    await sql.fetch(query, **key._asdict())


async def remove(sql: Sql, key_id: str) -> bool:
    return bool(await sql.fetch("DELETE FROM api_keys WHERE id = :id RETURNING id", id=key_id))
