"""Workspaces. A deleted one keeps its row until all that was in it is gone."""

from collections.abc import Collection
from typing import Literal

from workly.domain.workspaces import DEFAULT_ID, Workspace, read_workspace, write_workspace
from workly.store import queues
from workly.store.planner import among
from workly.store.sql import Sql

_SELECT = "SELECT record FROM workspaces WHERE deleted_at IS NULL"
# `keep` holds off a change or a deletion. `turn` does too, and also waits for others who have asked for it.
Lock = Literal["keep", "turn", "change"]
_LOCKS = {None: "", "keep": "FOR KEY SHARE", "turn": "FOR NO KEY UPDATE", "change": "FOR UPDATE"}


async def _where(sql: Sql, condition: str, **values: object) -> list[Workspace]:
    return [read_workspace(record) for (record,) in await sql.fetch(f"{_SELECT} AND {condition}", **values)]


async def named(sql: Sql, name: str, *, lock: bool = False) -> Workspace | None:
    """The lock is for a change. It comes before the locks of the workspace's queues."""
    return next(iter(await _where(sql, f"name = :name {'FOR UPDATE' if lock else ''}", name=name)), None)


async def by_id(sql: Sql, ids: Collection[int], *, lock: bool = False) -> dict[int, Workspace]:
    """The lock is a shared one, which keeps a workspace as it is while something is made in it."""
    found = await _where(sql, f"id = ANY(:ids) ORDER BY id {'FOR KEY SHARE' if lock else ''}", ids=list(ids))
    return {workspace.id: workspace for workspace in found}


async def one(sql: Sql, id: int, lock: Lock | None = None) -> Workspace | None:
    return next(iter(await _where(sql, f"id = :id {_LOCKS[lock]}", id=id)), None)


async def page(sql: Sql, after_name: str, limit: int) -> list[Workspace]:
    return await _where(sql, "name > :after ORDER BY name LIMIT :limit", after=after_name, limit=limit)


async def any_but_default(sql: Sql) -> bool:
    return bool(await sql.fetch(f"SELECT 1 FROM workspaces WHERE id > {DEFAULT_ID} LIMIT 1"))


async def reserve(sql: Sql, name: str) -> int | None:
    """Return the id of a new workspace, or None if the name is taken. The transaction must then `save` it."""
    query = "INSERT INTO workspaces (name, record) VALUES (:name, '') ON CONFLICT DO NOTHING RETURNING id"
    return next((id for (id,) in await sql.fetch(query, name=name)), None)


async def save(sql: Sql, locked: Workspace) -> list[int]:
    """Its queues get new versions, so that no process goes on by an old copy of it. Return their ids."""
    values = {"id": locked.id, "record": write_workspace(locked)}
    await sql.fetch("UPDATE workspaces SET record = :record WHERE id = :id", **values)
    await queues.lock_all_for_change(sql, locked.id)
    query = """UPDATE queues
               SET workspace = :record, version = version + 1, stamp = id || ':' || (version + 1)
               WHERE workspace_id = :id AND deleted_at IS NULL RETURNING id"""
    return [id for (id,) in await sql.fetch(query, **values)]


async def of_queues(sql: Sql, ids: Collection[int]) -> dict[int, int]:
    """Return the workspace's id by the queue's, for the queues of these workspaces, without schedules."""
    query = """SELECT id, workspace_id FROM queues
               WHERE workspace_id = ANY(:ids) AND kind = 'queue' AND deleted_at IS NULL"""
    return {row[0]: row[1] for row in await sql.fetch(query, ids=list(ids))}


async def mark_deleted(sql: Sql, locked_id: int, now: int) -> list[int]:
    """Its queues and schedules are deleted with it, which stops their deliveries. Return their ids."""
    await sql.fetch("UPDATE workspaces SET deleted_at = :now WHERE id = :id", id=locked_id, now=now)
    # Everyone locks a schedule before its queue.
    of_its_queues = among("queue_id", "SELECT id FROM queues WHERE workspace_id = :id AND deleted_at IS NULL")
    await sql.fetch(f"DELETE FROM schedules WHERE {of_its_queues}", id=locked_id)
    await queues.lock_all_for_change(sql, locked_id)
    query = """UPDATE queues SET deleted_at = :now, stamp = NULL
               WHERE workspace_id = :id AND deleted_at IS NULL RETURNING id"""
    return [id for (id,) in await sql.fetch(query, id=locked_id, now=now)]
