"""Groups.

A large group's counts change with every batch of its tasks, and an old snapshot would keep each version of
its row for every later lookup to walk. So until it ends they are in `group_counts`, where the newest is found
first. The group's own row stays the one that is locked.
"""

from collections.abc import Collection

from msgspec.structs import astuple

from workly.domain.groups import Group
from workly.store.planner import among, as_filter, looked_up, unindexed_number
from workly.store.shapes import column_types
from workly.store.sql import Sql, Statement, assignments, columns, try_lock_rows

_TYPES = column_types(Group)
_GROUP = columns(_TYPES)
# Everything else is written back, so that a new field cannot be forgotten.
_CHANGING = [name for name in _TYPES if name not in ("id", "idempotency_key", "workspace_id")]
_ADD = Statement(
    f"INSERT INTO task_groups ({_GROUP}) SELECT * FROM batch WHERE TRUE ON CONFLICT DO NOTHING RETURNING id",
    batch=_TYPES,
)
LARGE = 100
_COUNTS = ("total", "succeeded", "failed", "cancelled")


def _newest(selected: str, group_id: str) -> str:
    return f"(SELECT {selected} FROM group_counts WHERE group_id = {group_id} ORDER BY revision DESC LIMIT 1)"


_WITH_NEWEST_COUNTS = ", ".join(
    f"COALESCE(CASE WHEN total >= {LARGE} AND finished_at IS NULL THEN {_newest(name, 'id')} END, {name})"
    if name in _COUNTS
    else name
    for name in _TYPES
)
_SAVE = Statement(
    batch=_TYPES,
    steps={
        "rewritten": f"""
            UPDATE task_groups SET {assignments(_CHANGING, "batch")} FROM batch
            WHERE {looked_up("task_groups.id", "batch.id")}
                AND (task_groups.total < {LARGE} OR batch.total < {LARGE}
                    OR task_groups.status <> batch.status)
            RETURNING task_groups.id AS id""",
        "former": f"""
            SELECT batch.*, {_newest("ctid", "id")} AS row_id, {_newest("revision", "id")} AS revision
            FROM batch""",
        "outdated": f"DELETE FROM group_counts WHERE {among('ctid', 'SELECT row_id FROM former')}",
    },
    final=f"""INSERT INTO group_counts (group_id, revision, {columns(_COUNTS)})
              SELECT id, COALESCE(revision + 1, :now::bigint), {columns(_COUNTS)} FROM former
              WHERE finished_at IS NULL AND {as_filter("id NOT IN (SELECT id FROM rewritten)")}""",
)


async def _where(sql: Sql, condition: str, **values: object) -> list[Group]:
    rows = await sql.fetch(f"SELECT {_WITH_NEWEST_COUNTS} FROM task_groups WHERE {condition}", **values)
    return [Group(*row) for row in rows]


async def add(sql: Sql, group: Group) -> bool:
    """False if its idempotency key is taken."""
    return bool(await sql.fetch(_ADD, [astuple(group)]))


async def by_id(sql: Sql, ids: Collection[str], *, lock: bool = False) -> list[Group]:
    condition = "id = ANY(:ids) ORDER BY id"
    if lock:
        rows = await sql.fetch(
            f"SELECT {_GROUP} FROM task_groups WHERE {condition} FOR NO KEY UPDATE", ids=list(ids)
        )
        locked = [Group(*row) for row in rows]
        # Only a statement that begins after the lock was granted sees what its last holder counted.
        if all(group.total < LARGE for group in locked):
            return locked
    return await _where(sql, condition, ids=list(ids))


async def try_lock(sql: Sql, ids: Collection[str]) -> set[str]:
    return await try_lock_rows(sql, "task_groups", ids)


async def by_key(sql: Sql, workspace_id: int, key: str) -> Group | None:
    return next(
        iter(
            await _where(
                sql,
                f"idempotency_key = :key AND {unindexed_number('workspace_id')} = :id",
                key=key,
                id=workspace_id,
            )
        ),
        None,
    )


async def page(
    sql: Sql, workspace_id: int, status: str, name: str, before_id: str, limit: int
) -> list[Group]:
    condition = """workspace_id = :id AND (:status = '' OR status = :status) AND (:name = '' OR name = :name)
                   AND (:before = '' OR id < :before) ORDER BY id DESC LIMIT :limit"""
    return await _where(
        sql, condition, id=workspace_id, status=status, name=name, before=before_id, limit=limit
    )


async def save(sql: Sql, locked: Collection[Group], now: int) -> None:
    if locked:
        await sql.fetch(_SAVE, [astuple(group) for group in locked], now=now)
