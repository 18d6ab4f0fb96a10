"""Reading expired tasks by the thousand, and finding when that many will have expired."""

from typing import NamedTuple

from workly.store.planner import UNFINISHED
from workly.store.sql import Sql

# The last task that was read: its expiry and its id.
Cursor = tuple[int, str]

_PAGE = f"""
    WITH page AS (
        SELECT expires_at, id, queue_id, priority, lane, behind FROM live_tasks
        WHERE (expires_at, id) > (:last_expiry, :last_id) AND expires_at < :until AND token IS NULL
            AND {UNFINISHED}
        ORDER BY expires_at, id LIMIT :limit
    ), last AS (SELECT expires_at, id FROM page ORDER BY expires_at DESC, id DESC LIMIT 1)
    SELECT queue_id, priority, string_agg(CASE WHEN NOT behind THEN id END, ','), lane, count(*),
        (SELECT expires_at FROM last), (SELECT id FROM last)
    FROM page GROUP BY queue_id, priority, lane"""


class Page(NamedTuple):
    # A queue's id, a priority, task ids with commas between them, and a lane. Joining the ids in SQL spares
    # Python an object for each task.
    bundles: list[tuple[int, int, str, str]]
    size: int
    end: Cursor


async def expired_page(sql: Sql, after: Cursor, until: int, limit: int) -> Page:
    """Of the tasks that expired in this period, the first. Those that are behind have no entry."""
    rows = await sql.fetch(_PAGE, last_expiry=after[0], last_id=after[1], until=until, limit=limit)
    end = (rows[0][5], rows[0][6]) if rows else after
    return Page(
        [(row[0], row[1], row[2], row[3]) for row in rows if row[2]], sum(row[4] for row in rows), end
    )


async def nth_expiry(sql: Sql, nth: int, since: int, until: int) -> int | None:
    """The expiry of the nth task to expire in this period, if that many do."""
    query = f"""SELECT expires_at FROM live_tasks
                WHERE expires_at >= :since AND expires_at < :until AND {UNFINISHED}
                ORDER BY expires_at LIMIT 1 OFFSET :skipping"""
    rows = await sql.fetch(query, since=since, until=until, skipping=nth - 1)
    return rows[0][0] if rows else None
