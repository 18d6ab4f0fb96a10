"""API keys. Only a hash of each is stored."""

from typing import NamedTuple

from workly.domain.access import Role
from workly.store.sql import Sql, columns


class ApiKey(NamedTuple):
    id: str
    name: str
    role: Role
    queues: str | None  # Patterns, with a space between each two.
    created_at: int
    key_hash: str
    workspace_id: int
    hint: str | None = None
    last_used_at: int | None = None


async def of_workspace(sql: Sql, workspace_id: int) -> list[ApiKey]:
    query = f"SELECT {columns(ApiKey._fields)} FROM api_keys WHERE workspace_id = :id ORDER BY id"
    return [ApiKey(*row) for row in await sql.fetch(query, id=workspace_id)]


async def every(sql: Sql) -> list[tuple[ApiKey, str]]:
    """Each comes with the name of its workspace. The keys of a deleted workspace are left out."""
    query = f"""SELECT {columns(ApiKey._fields, "api_keys")}, workspaces.name
                FROM api_keys JOIN workspaces ON workspaces.id = workspace_id WHERE deleted_at IS NULL"""
    return [(ApiKey(*fields), name) for *fields, name in await sql.fetch(query)]


async def add(sql: Sql, key: ApiKey) -> None:
    query = f"INSERT INTO api_keys ({columns(ApiKey._fields)}) VALUES (:{', :'.join(ApiKey._fields)})"
    await sql.fetch(query, **key._asdict())


async def remove(sql: Sql, workspace_id: int, key_id: str) -> ApiKey | None:
    query = f"""DELETE FROM api_keys WHERE id = :id AND workspace_id = :workspace_id
                RETURNING {columns(ApiKey._fields)}"""
    return next((ApiKey(*row) for row in await sql.fetch(query, id=key_id, workspace_id=workspace_id)), None)


async def note_use(sql: Sql, key_id: str, at: int) -> None:
    query = "UPDATE api_keys SET last_used_at = :at WHERE id = :id AND COALESCE(last_used_at, 0) < :at"
    await sql.fetch(query, id=key_id, at=at)
