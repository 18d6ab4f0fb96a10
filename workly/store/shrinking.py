"""Giving back the disk that a backlog of live tasks once took, on Postgres.

Autovacuum leaves `live_tasks` at its size, since growing it again every minute would cost more than it saves.
"""

from workly.store.parts import lock_briefly
from workly.store.sql import Database, Sql

_LARGE_BYTES, _FEW_TASKS, _QUICK_TO_INDEX_BYTES = 64 << 20, 5000, 8 << 20
_MOST_PASSES = 3
_SIZES = """SELECT pg_relation_size(oid), pg_total_relation_size(oid), pg_has_role(relowner, 'USAGE')
            FROM pg_class WHERE oid = 'live_tasks'::regclass"""
_COUNT = f"SELECT count(*) FROM (SELECT 1 FROM live_tasks ORDER BY id DESC LIMIT {_FEW_TASKS}) AS newest"


async def shrink_live_tasks(db: Database) -> None:
    """Do nothing unless the table is large, has few tasks, and is ours."""
    [(_, total_bytes, is_ours)] = await db.slow.fetch(_SIZES)
    if total_bytes < _LARGE_BYTES or not is_ours or (await db.slow.fetch(_COUNT))[0][0] >= _FEW_TASKS:
        return
    # Tasks keep coming. The first pass makes room for them at the front, so that a later one frees the end.
    for _ in range(_MOST_PASSES):
        await db.run_without_transaction("VACUUM (TRUNCATE) live_tasks")
        if (await db.slow.fetch(_SIZES))[0][0] <= _QUICK_TO_INDEX_BYTES:
            await db.transact(_rebuild_indexes)
            break


async def _rebuild_indexes(sql: Sql) -> None:
    await lock_briefly(sql, ["live_tasks"], "ACCESS EXCLUSIVE")
    await sql.fetch("REINDEX TABLE live_tasks")
