"""The audit log. Ids rise with time, so their order is the order of the entries."""

from collections.abc import Collection, Mapping
from typing import NamedTuple

from workly.domain import ids
from workly.domain.workspaces import DEFAULT_ID
from workly.store.sql import Sql, columns

ERASED_TASK = "task/[erased]"


class Entry(NamedTuple):
    id: str
    workspace_id: int
    written_at: int
    action: str
    subject: str
    key_id: str | None
    key_name: str
    changes: str | None  # A JSON object.


async def add(sql: Sql, entry: Entry, *, lock: bool = True) -> bool:
    """Return False if its workspace has been deleted. The lock rules that out until the commit."""
    locking = "FOR KEY SHARE" if lock and entry.workspace_id != DEFAULT_ID else ""
    query = f"""INSERT INTO audit_log ({columns(Entry._fields)})
                SELECT :id, id, :written_at::bigint, :action, :subject, :key_id, :key_name, :changes
                FROM workspaces WHERE id = :workspace_id AND deleted_at IS NULL {locking} RETURNING id"""
    return bool(await sql.fetch(query, **entry._asdict()))


async def page(
    sql: Sql, workspace_id: int, wanted: Mapping[str, str], before_id: str, limit: int
) -> list[Entry]:
    """Newest first. `wanted` has values by column, in which an empty one is no condition."""
    conditions = "".join(f" AND {column} = :{column}" for column, value in wanted.items() if value)
    rows = await sql.fetch(
        f"""SELECT {columns(Entry._fields)} FROM audit_log
            WHERE workspace_id = :workspace_id AND id < :before {conditions} ORDER BY id DESC LIMIT :limit""",
        workspace_id=workspace_id,
        before=before_id or ids.AUDIT_ENTRY + "~",
        limit=limit,
        **wanted,
    )
    return [Entry(*row) for row in rows]


async def forget_tasks(sql: Sql, workspace_ids: Collection[int], task_ids: Collection[str]) -> None:
    """Their entries stay, but no longer say which task they were about, or name its checkpoints."""
    await sql.fetch(
        """UPDATE audit_log SET subject = :erased,
               changes = CASE WHEN changes NOT LIKE '%"checkpoint"%' THEN changes END
           WHERE workspace_id = ANY(:ids) AND subject = ANY(:subjects)""",
        erased=ERASED_TASK,
        ids=list(workspace_ids),
        subjects=[f"task/{id}" for id in task_ids],
    )


async def remove_older(sql: Sql, before_ms: int, limit: int) -> int:
    query = """DELETE FROM audit_log WHERE id IN (
                   SELECT id FROM audit_log WHERE id < :bound ORDER BY id LIMIT :limit
               ) RETURNING id"""
    return len(await sql.fetch(query, bound=ids.first_id_at(ids.AUDIT_ENTRY, before_ms), limit=limit))
