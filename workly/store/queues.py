"""Queues, the hidden ones of schedules included.

A name here is a full name, which `domain/workspaces.py` makes unique over all workspaces.
"""

from collections.abc import AsyncIterator, Collection, Iterable, Mapping, Sequence

from workly.domain.queues import Kind, Queue, QueueSettings
from workly.domain.workspaces import Workspace, full_name, read_workspace, split_name, write_workspace
from workly.store import queue_settings
from workly.store.planner import as_filter
from workly.store.sql import Row, Sql, Statement

_COLUMNS = "id, kind, name, version, settings, paused, created_at, updated_at, workspace, paused_by"
_SELECT = f"SELECT {_COLUMNS} FROM queues WHERE deleted_at IS NULL"
# A shared lock keeps a queue at its version, and in existence, until the commit. The row lock does that, but
# a stream of sharers would starve someone who wants to change the queue. The advisory lock is granted in
# turn.
_STRIPE = f"({0x776B7175 << 32} + id % 64)"
SHARED_LOCK = f"AND pg_advisory_xact_lock_shared{_STRIPE} IS NOT NULL ORDER BY id FOR KEY SHARE"
# A step, to be named `locked`, and the test for the rows of a batch whose queues it has locked.
LOCK_BY_STAMPS = f"SELECT id, version FROM queues WHERE stamp = ANY(:stamps) {SHARED_LOCK}"
IS_AT_ITS_VERSION = as_filter("(queue_id, version) IN (SELECT id, version FROM locked)")

# The first version is the time in seconds. If a failover loses a queue, its id may go to another, and no
# process may take that one for its cached copy.
_CREATE = Statement(
    f"""INSERT INTO queues (kind, name, version, settings, created_at, updated_at, workspace_id, workspace)
        SELECT :kind, name, 1 + :now::bigint / 1000, settings, :now::bigint, :now::bigint,
            :workspace_id::bigint, :workspace
        FROM batch WHERE TRUE
        ON CONFLICT DO NOTHING RETURNING {_COLUMNS}""",
    batch={"name": "text", "settings": "text"},
)


def _queues(rows: Sequence[Row]) -> list[Queue]:
    return [_queue(*row) for row in rows]


def _queue(
    id: int,
    kind: Kind,
    name: str,
    version: int,
    stored: str,
    paused: bool,
    created_at: int,
    updated_at: int,
    workspace: str | None,
    paused_by: str | None,
) -> Queue:
    settings, error = queue_settings.read(stored)
    return Queue(
        id=id,
        kind=kind,
        name=split_name(name)[1],
        workspace=read_workspace(workspace),
        version=version,
        settings=settings,
        paused=bool(paused),
        paused_by=paused_by,
        created_at=created_at,
        updated_at=updated_at,
        stored_settings=stored,
        settings_error=error,
    )


async def named(sql: Sql, kind: Kind, name: str) -> Queue | None:
    rows = await sql.fetch(f"{_SELECT} AND kind = :kind AND name = :name", kind=kind, name=name)
    return _queue(*rows[0]) if rows else None


async def lock_for_change(sql: Sql, kind: Kind, name: str) -> Queue | None:
    where = f"{_SELECT} AND kind = :kind AND name = :name"
    # Other queues share the advisory lock, so wait for whoever has locked this row before taking that.
    await sql.fetch(f"{where} FOR NO KEY UPDATE", kind=kind, name=name)
    locking = f"AND pg_advisory_xact_lock{_STRIPE} IS NOT NULL FOR UPDATE"
    rows = await sql.fetch(f"{where} {locking}", kind=kind, name=name)
    return _queue(*rows[0]) if rows else None


async def lock_all_for_change(sql: Sql, workspace_id: int) -> None:
    """Other workspaces share the advisory locks, so only those of queues that are in use are taken."""
    every = "SELECT id FROM queues WHERE workspace_id = :id AND deleted_at IS NULL"
    free = {id for (id,) in await sql.fetch(f"{every} FOR UPDATE SKIP LOCKED", id=workspace_id)}
    if in_use := [id for (id,) in await sql.fetch(every, id=workspace_id) if id not in free]:
        these = "SELECT id FROM queues WHERE id = ANY(:ids)"
        await sql.fetch(f"{these} ORDER BY id FOR NO KEY UPDATE", ids=in_use)
        await sql.fetch(f"{these} AND pg_advisory_xact_lock{_STRIPE} IS NOT NULL FOR UPDATE", ids=in_use)


async def by_name(sql: Sql, names: Iterable[str], *, lock: bool = False) -> dict[str, Queue]:
    """The lock is a shared one."""
    query = f"{_SELECT} AND kind = 'queue' AND name = ANY(:names) {SHARED_LOCK if lock else ''}"
    return {queue.full_name: queue for queue in _queues(await sql.fetch(query, names=list(names)))}


async def by_id(sql: Sql, ids: Iterable[int], *, lock: bool = False) -> dict[int, Queue]:
    """The lock is a shared one. A deleted queue is left out."""
    # A queue loses its stamp when it is deleted. Asking for `deleted_at` would tempt the planner to scan the
    # partial index of all names.
    query = (
        f"SELECT {_COLUMNS} FROM queues WHERE id = ANY(:ids) AND stamp <> '' {SHARED_LOCK if lock else ''}"
    )
    return {queue.id: queue for queue in _queues(await sql.fetch(query, ids=list(ids)))}


async def try_lock(sql: Sql, ids: Collection[int]) -> set[int]:
    """Take the shared locks that are free, and return the ids of the other queues."""
    query = f"""
        SELECT id FROM queues WHERE id = ANY(:ids) AND id NOT IN (
            SELECT id FROM queues WHERE id = ANY(:ids) AND pg_try_advisory_xact_lock_shared{_STRIPE}
            FOR KEY SHARE SKIP LOCKED
        )"""
    return {id for (id,) in await sql.fetch(query, ids=list(ids))}


async def page(
    sql: Sql, kind: Kind, after_name: str, limit: int, workspace_id: int | None = None
) -> list[Queue]:
    """Of one workspace, or with None of all."""
    within = "" if workspace_id is None else "AND workspace_id = :workspace_id"
    query = f"{_SELECT} {within} AND kind = :kind AND name > :after ORDER BY name LIMIT :limit"
    return _queues(
        await sql.fetch(query, kind=kind, after=after_name, limit=limit, workspace_id=workspace_id)
    )


async def pages(
    sql: Sql, kind: Kind, *, workspace_id: int | None = None, after: str = "", size: int = 250
) -> AsyncIterator[list[Queue]]:
    """Yield every queue of a kind by name, in pages that are small enough not to stall the event loop."""
    found = await page(sql, kind, after, size, workspace_id)
    while found:
        yield found
        found = await page(sql, kind, found[-1].full_name, size, workspace_id) if len(found) == size else []


async def names(sql: Sql, kind: Kind, workspace_id: int) -> dict[int, str]:
    """By id, the name of each within its workspace. It spares reading their settings."""
    query = "SELECT id, name FROM queues WHERE workspace_id = :id AND kind = :kind AND deleted_at IS NULL"
    rows = await sql.fetch(f"{query} ORDER BY name", id=workspace_id, kind=kind)
    return {id: split_name(name)[1] for id, name in rows}


async def oldest_names(sql: Sql, limit: int) -> list[tuple[str, str]]:
    """Return the kind and the name of each."""
    query = "SELECT kind, name FROM queues WHERE stamp <> '' ORDER BY id LIMIT :limit"
    return [(kind, name) for kind, name in await sql.fetch(query, limit=limit)]


async def create(
    sql: Sql, locked: Workspace, kind: Kind, by_name: Mapping[str, QueueSettings], now: int
) -> list[Queue]:
    """Call this in a transaction, with names within the workspace. One that is taken is left out."""
    # Writers that insert names in the same order cannot deadlock.
    rows = sorted(
        (full_name(locked.id, name), queue_settings.write(settings)) for name, settings in by_name.items()
    )
    made = _queues(
        await sql.fetch(
            _CREATE, rows, kind=kind, now=now, workspace_id=locked.id, workspace=write_workspace(locked)
        )
    )
    if made:
        query = "UPDATE queues SET stamp = id || ':' || version WHERE id = ANY(:ids)"
        await sql.fetch(query, ids=[queue.id for queue in made])
    return made


async def count_against_quota(sql: Sql, workspace_id: int) -> int:
    """Call this in a transaction. Whoever else counts for the workspace waits until that has ended."""
    await sql.fetch(f"SELECT pg_advisory_xact_lock({0x776B7773 << 32} + :id::bigint)", id=workspace_id)
    return (await counts_against_quota(sql, [workspace_id])).get(workspace_id, 0)


async def counts_against_quota(sql: Sql, workspace_ids: list[int]) -> dict[int, int]:
    """By workspace, its schedules, and its queues but for Workly's own, whose names begin with `_`."""
    query = """SELECT workspace_id, count(*) FROM queues WHERE workspace_id = ANY(:ids) AND deleted_at IS NULL
               AND (kind = 'schedule' OR '/' || name NOT LIKE '%/!_%' ESCAPE '!') GROUP BY workspace_id"""
    return {row[0]: int(row[1]) for row in await sql.fetch(query, ids=workspace_ids)}


async def revise(sql: Sql, locked: Queue, settings: QueueSettings | None, paused: bool, now: int) -> Queue:
    """Make the next version of a queue. With None, its stored settings stay exactly as they are."""
    stored = locked.stored_settings
    (row,) = await sql.fetch(
        f"""UPDATE queues SET version = version + 1, stamp = id || ':' || (version + 1), settings = :settings,
                paused = :paused, updated_at = GREATEST(:now, updated_at + 1)
            WHERE id = :id RETURNING {_COLUMNS}""",
        id=locked.id,
        settings=queue_settings.write(settings, replacing=stored) if settings else stored,
        paused=paused,
        now=now,
    )
    return _queue(*row)


async def set_paused_by(sql: Sql, locked: Queue, key_name: str | None) -> None:
    """The transaction must then `revise` the queue, so that its version changes too."""
    await sql.fetch("UPDATE queues SET paused_by = :name WHERE id = :id", id=locked.id, name=key_name)


async def discard_new(sql: Sql, ids: Collection[int]) -> None:
    """Remove queues that this same transaction created, and that got no task."""
    await sql.fetch("DELETE FROM queues WHERE id = ANY(:ids)", ids=list(ids))


async def mark_deleted(sql: Sql, queue_id: int, now: int) -> None:
    await sql.fetch("UPDATE queues SET deleted_at = :now, stamp = NULL WHERE id = :id", id=queue_id, now=now)


async def deleted_ids(sql: Sql) -> list[int]:
    return [id for (id,) in await sql.fetch("SELECT id FROM queues WHERE deleted_at IS NOT NULL")]
