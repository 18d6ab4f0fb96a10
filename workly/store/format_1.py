"""The finished tasks that migration 0002 left in the tables of format 1, on Postgres."""

from workly.store import parts
from workly.store.places import MOST_BYTES_OF_TASK
from workly.store.sql import Database, Sql

TABLES = "format_1_tasks", "format_1_requests", "format_1_attempts"


async def ids_after(sql: Sql, after_id: str, most: int, most_bytes: int) -> list[str]:
    query = f"""
        SELECT id FROM (
            SELECT id, sum(size) OVER (ORDER BY id) - size AS bytes_before
            FROM (
                SELECT id, {MOST_BYTES_OF_TASK} AS size FROM format_1_tasks WHERE id > :after
                ORDER BY id LIMIT :most
            ) AS page
        ) AS sized WHERE bytes_before < :most_bytes ORDER BY id"""
    return [id for (id,) in await sql.fetch(query, after=after_id, most=most, most_bytes=most_bytes)]


async def has_room_to_give_back(sql: Sql) -> bool:
    """Vacuum never shrinks an index, so the primary key's size tells of a table that was not truncated."""
    query = f"""
        SELECT bool_and(has_table_privilege(indrelid, 'TRUNCATE'))
            AND max(pg_relation_size(indexrelid)) > {parts.PAGE_BYTES}
        FROM pg_index WHERE indisprimary AND indrelid = ANY(:tables::text[]::regclass[])"""
    return bool((await sql.fetch(query, tables=list(TABLES)))[0][0])


async def truncate(db: Database, identity: str) -> None:
    """Call this once every task has been moved while the database had this identity."""

    async def work(sql: Sql) -> None:
        await parts.lock_briefly(sql, TABLES, "ACCESS EXCLUSIVE")
        if await parts.identity(db, sql) == identity:
            await sql.fetch(f"TRUNCATE {', '.join(TABLES)}")

    await parts.wait_for_readers(db.slow)
    await db.transact(work)
