"""The ring of parts that holds the history on Postgres. `engine/maintenance/parts.py` turns it.

A part is free, then current, then sealed, and then emptied and free again. The ring is fixed, so a running
server makes no tables: it need not own them, and grants, publications and dumps never meet a new one.
"""

import asyncio
import time
from collections.abc import Iterable
from typing import NamedTuple

from workly.domain.errors import LockTimeout
from workly.store import keys
from workly.store.old import SPARED_BY_ITS_SCHEDULE, spared_by_its_group_or_run
from workly.store.places import MOST_BYTES_OF_TASK, part
from workly.store.sql import Database, Sql

PAGE_BYTES, _MOST_ROWS_ON_A_PAGE = 8192, 40
# Those who come after us queue behind our wait for a lock, so it must be short.
_BRIEF_WAIT = "SET LOCAL lock_timeout = 100"
_WAIT_FOR_READERS_SECONDS = 3
# A transaction that has a snapshot, or any lock on a table, by the id that lasts only as long as it does.
_OPEN_TRANSACTIONS = """
    SELECT DISTINCT virtualtransaction FROM pg_locks JOIN pg_stat_activity USING (pid)
    WHERE datname = current_database() AND usesysid IS NOT NULL AND pid <> pg_backend_pid()
        AND (backend_xmin IS NOT NULL OR locktype = 'relation')"""


class Part(NamedTuple):
    number: int
    opened_at: int | None  # None while it is free.
    is_current: bool
    pages: int  # Of its tasks' rows.
    total_bytes: int
    may_be_emptied: bool


class Finished(NamedTuple):
    id: str
    queue_id: int
    state: str
    finished_at: int
    size: int
    is_spared: bool = False
    has_key: bool = False


async def identity(db: Database, within: Sql) -> str:
    """A failover or a restore can undo moves. So truncate only under the identity that they were made in."""
    return str((await within.fetch(f"SELECT {db.identity}"))[0][0])


async def survey(sql: Sql) -> list[Part]:
    tables = [f"('{table}_' || number)" for table in part(0)]
    query = f"""
        SELECT number, opened_at, is_current, pg_relation_size({tables[0]}) / {PAGE_BYTES},
            CASE WHEN opened_at IS NULL THEN 0
                ELSE {" + ".join(f"pg_total_relation_size({table})" for table in tables)} END,
            {" AND ".join(f"has_table_privilege({table}, 'TRUNCATE')" for table in tables)}
        FROM history_parts ORDER BY number"""
    return [Part(*row) for row in await sql.fetch(query)]


async def sample(sql: Sql, one: Part, most_pages: int) -> list[Finished]:
    """Return the rows on this many pages, which lie evenly from the first to the last."""
    pages = (
        {number * (one.pages - 1) // (most_pages - 1) for number in range(most_pages)} if one.pages else ()
    )
    query = f"""
        SELECT id, queue_id, state, finished_at, size FROM {part(one.number).tasks} WHERE ctid = ANY(ARRAY(
            SELECT ('(' || page || ',' || item || ')')::tid
            FROM unnest(:pages::bigint[]) AS page, generate_series(1, {_MOST_ROWS_ON_A_PAGE}) AS item))"""
    return [Finished(*row) for row in await sql.fetch(query, pages=list(pages))]


async def page(sql: Sql, number: int, after_id: str, limit: int, cutoffs: tuple[int, int]) -> list[Finished]:
    """`cutoffs` are the server's, for the tasks that failed and for the others."""
    spared = spared_by_its_group_or_run(
        "CASE task.state WHEN 'failed' THEN :failed::bigint ELSE :other::bigint END"
    )
    query = f"""
        SELECT id, queue_id, state, finished_at, {MOST_BYTES_OF_TASK}, {spared} OR {SPARED_BY_ITS_SCHEDULE},
            idempotency_key IS NOT NULL
        FROM {part(number).tasks} AS task WHERE id > :after ORDER BY id LIMIT :limit"""
    rows = await sql.fetch(query, after=after_id, limit=limit, failed=cutoffs[0], other=cutoffs[1])
    return [Finished(*row) for row in rows]


async def free_keys(sql: Sql, number: int, task_ids: list[str]) -> None:
    # A task that is replayed just now finds its key still taken, and then loses it. It had expired anyway.
    theirs = f"SELECT id, queue_id, idempotency_key FROM {part(number).tasks} WHERE id = ANY(:ids)"
    await sql.fetch(f"WITH theirs AS ({theirs}) {keys.freeing('theirs')}", ids=task_ids)


async def lock_briefly(sql: Sql, tables: Iterable[str], mode: str) -> None:
    names = ", ".join(tables)
    # This lock holds up nobody, so it can wait for as long as it takes autovacuum to give way.
    await sql.fetch(f"LOCK TABLE {names} IN SHARE UPDATE EXCLUSIVE MODE")
    await sql.fetch(_BRIEF_WAIT)
    await sql.fetch(f"LOCK TABLE {names} IN {mode} MODE")


async def _is_still(sql: Sql, one: Part, *, is_current: bool) -> bool:
    """Another leader may have turned the ring since our survey."""
    query = "SELECT 1 FROM history_parts WHERE number = :number AND opened_at = :at AND is_current = :current"
    return bool(await sql.fetch(query, number=one.number, at=one.opened_at, current=is_current))


async def seal(db: Database, current: Part, now: int) -> bool:
    """Make a free part the current one. The lock waits for the last writes to the old one."""

    async def turn(sql: Sql) -> bool:
        await lock_briefly(sql, [part(current.number).tasks], "SHARE")
        free = await sql.fetch("SELECT number FROM history_parts WHERE opened_at IS NULL ORDER BY number")
        if not free or not await _is_still(sql, current, is_current=True):
            return False
        query = """UPDATE history_parts
                   SET is_current = (number = :next), opened_at = COALESCE(opened_at, :now)
                   WHERE is_current OR number = :next"""
        await sql.fetch(query, next=free[0][0], now=now)
        return True

    return await db.transact(turn)


async def wait_for_readers(sql: Sql) -> None:
    """Raise `LockTimeout` unless the transactions that are open now end soon.

    TRUNCATE empties a table for older snapshots too. A dump that began before the survivors of a part were
    moved, and had yet to lock it, would find them in neither place.
    """
    waited_for = {id for (id,) in await sql.fetch(_OPEN_TRANSACTIONS)}
    give_up_at = time.monotonic() + _WAIT_FOR_READERS_SECONDS
    while waited_for := waited_for & {id for (id,) in await sql.fetch(_OPEN_TRANSACTIONS)}:
        if time.monotonic() > give_up_at:
            raise LockTimeout(
                "Another transaction has been open for a while, and may be reading the history."
            )
        await asyncio.sleep(0.05)


async def empty(db: Database, sealed: Part, walked_in: str, now: int) -> None:
    """Whatever must stay has been moved out of it, and the keys of the rest have been freed."""
    place = part(sealed.number)

    async def truncate(sql: Sql) -> None:
        await lock_briefly(sql, place, "EXCLUSIVE")  # Reads go on while we count.
        if not await _is_still(sql, sealed, is_current=False) or await identity(db, sql) != walked_in:
            return
        query = f"""
            INSERT INTO transitions (queue_id, happened_at, old_state, tasks)
            SELECT queue_id, :now::bigint, state, count(*) FROM {place.tasks} WHERE state = 'failed'
            GROUP BY queue_id, state"""
        await sql.fetch(query, now=now)
        await sql.fetch(f"TRUNCATE {', '.join(place)}")
        await sql.fetch("UPDATE history_parts SET opened_at = NULL WHERE number = :it", it=sealed.number)

    await db.transact(truncate)
