"""Which queues a group reaches into."""

from workly.store.places import HISTORY, LIVE
from workly.store.sql import Sql


async def ids_of(sql: Sql, group_id: str) -> list[int]:
    """This reads every task of the group."""
    query = " UNION ".join(
        f"SELECT queue_id FROM {place.tasks} WHERE group_id = :id" for place in (LIVE, HISTORY)
    )
    return [queue_id for (queue_id,) in await sql.fetch(query, id=group_id)]
