"""Keeping the table of live tasks small, on Postgres.

Autovacuum leaves `live_tasks` at its size, since growing it again every minute would cost more than it saves.
"""

from workly.store.parts import lock_briefly
from workly.store.sql import Database, Sql

_LARGE_BYTES, _FEW_TASKS, _QUICK_TO_INDEX_BYTES = 64 << 20, 5000, 8 << 20
_QUICK_TO_VACUUM_BYTES = 256 << 20
# The name has its schema, since behind a pooler the URL's `search_path` holds only within a transaction.
_SIZES = """SELECT pg_relation_size(oid), pg_total_relation_size(oid), pg_has_role(relowner, 'USAGE'),
                relnamespace::regnamespace::text || '.live_tasks'
            FROM pg_class WHERE oid = 'live_tasks'::regclass"""
_COUNT = f"SELECT count(*) FROM (SELECT 1 FROM live_tasks ORDER BY id DESC LIMIT {_FEW_TASKS}) AS newest"


async def free_pages(db: Database) -> None:
    """Let new tasks have the pages that others have left. A table with a backlog is left to autovacuum."""
    if db.hints.has_parts and not db.hints.is_snapshot_held:
        [(_, total_bytes, is_ours, table)] = await db.slow.fetch(_SIZES)
        if is_ours and total_bytes <= _QUICK_TO_VACUUM_BYTES:
            await db.run_without_transaction(f"VACUUM (SKIP_LOCKED, INDEX_CLEANUP ON) {table}", is_brief=True)


async def shrink_live_tasks(db: Database) -> None:
    """Give back the disk that a backlog took, if the table is large, has few tasks, and is ours.

    While tasks keep coming, one call only makes room for them at the front, and a later one frees the end.
    """
    [(_, total_bytes, is_ours, table)] = await db.slow.fetch(_SIZES)
    if total_bytes < _LARGE_BYTES or not is_ours or (await db.slow.fetch(_COUNT))[0][0] >= _FEW_TASKS:
        return
    # With few dead rows, vacuum would skip the indexes, and leave stubs that keep the last page in use.
    await db.run_without_transaction(f"VACUUM (TRUNCATE, INDEX_CLEANUP ON) {table}")
    if (await db.slow.fetch(_SIZES))[0][0] <= _QUICK_TO_INDEX_BYTES:
        await db.transact(_rebuild_indexes)


async def _rebuild_indexes(sql: Sql) -> None:
    await lock_briefly(sql, ["live_tasks"], "ACCESS EXCLUSIVE")
    await sql.fetch("REINDEX TABLE live_tasks")
