"""Workspaces. A deleted one keeps its row until all that was in it is gone."""

from collections.abc import Collection

from workly.domain.workspaces import DEFAULT_ID, Workspace, read_workspace, write_workspace
from workly.store.sql import Sql

_SELECT = "SELECT record FROM workspaces WHERE deleted_at IS NULL"


async def _where(sql: Sql, condition: str, **values: object) -> list[Workspace]:
    return [read_workspace(record) for (record,) in await sql.fetch(f"{_SELECT} AND {condition}", **values)]


async def named(sql: Sql, name: str, *, lock: bool = False) -> Workspace | None:
    """The lock is for a change. It comes before the locks of the workspace's queues."""
    return next(iter(await _where(sql, f"name = :name {'FOR UPDATE' if lock else ''}", name=name)), None)


async def by_id(sql: Sql, ids: Collection[int], *, lock: bool = False) -> dict[int, Workspace]:
    """The lock is a shared one, which keeps a workspace as it is while something is made in it."""
    found = await _where(sql, f"id = ANY(:ids) ORDER BY id {'FOR KEY SHARE' if lock else ''}", ids=list(ids))
    return {workspace.id: workspace for workspace in found}


async def page(sql: Sql, after_name: str, limit: int) -> list[Workspace]:
    return await _where(sql, "name > :after ORDER BY name LIMIT :limit", after=after_name, limit=limit)


async def any_but_default(sql: Sql) -> bool:
    return bool(await sql.fetch(f"SELECT 1 FROM workspaces WHERE id > {DEFAULT_ID} LIMIT 1"))


async def reserve(sql: Sql, name: str) -> int | None:
    """Return the id of a new workspace, or None if the name is taken. The transaction must then `save` it."""
    query = "INSERT INTO workspaces (name, record) VALUES (:name, '') ON CONFLICT DO NOTHING RETURNING id"
    return next((id for (id,) in await sql.fetch(query, name=name)), None)


async def save(sql: Sql, locked: Workspace) -> None:
    """Its queues get new versions, so that no process goes on by an old copy of it."""
    values = {"id": locked.id, "record": write_workspace(locked)}
    await sql.fetch("UPDATE workspaces SET record = :record WHERE id = :id", **values)
    query = """UPDATE queues
               SET workspace = :record, version = version + 1, stamp = id || ':' || (version + 1)
               WHERE workspace_id = :id AND deleted_at IS NULL"""
    await sql.fetch(query, **values)
