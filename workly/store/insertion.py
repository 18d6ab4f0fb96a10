"""Storing new tasks: their rows, their requests, their counts and the note to Redis, in one statement."""

import functools
from collections.abc import Sequence
from typing import NamedTuple

from msgspec.structs import astuple

from workly.domain.tasks import Draft
from workly.store.queues import HOLD
from workly.store.sql import Sql, Statement, columns
from workly.store.tasks import REQUEST, REQUEST_TYPES, TASK_TYPES

_GIVEN = list(TASK_TYPES)[: list(TASK_TYPES).index("size") + 1]


class Inserted(NamedTuple):
    task_ids: set[str]
    outbox_ids: dict[int, str]  # By queue.


@functools.cache
def _statement(with_keys: bool) -> Statement:
    # Writers that take keys in the same order cannot deadlock. Of two equal keys, the first is stored.
    on_keys = "ORDER BY idempotency_key, id ON CONFLICT DO NOTHING" if with_keys else ""
    return Statement(
        batch={name: TASK_TYPES[name] for name in _GIVEN} | REQUEST_TYPES | {"version": "bigint"},
        steps={
            "held": f"SELECT id, version FROM queues WHERE stamp = ANY(:stamps) {HOLD}",
            "inserted": f"""
                INSERT INTO tasks ({columns(_GIVEN)}) SELECT {columns(_GIVEN)} FROM batch
                WHERE ((queue_id, version) IN (SELECT id, version FROM held)) IS TRUE {on_keys}
                RETURNING id, queue_id, state""",
            "stored": f"""
                INSERT INTO requests (task_id, {REQUEST}) SELECT id, {REQUEST} FROM batch
                WHERE (id IN (SELECT id FROM inserted)) IS TRUE""",
            "counted": """
                INSERT INTO transitions (queue_id, happened_at, new_state, tasks)
                SELECT queue_id, :now::bigint, state, count(*) FROM inserted GROUP BY queue_id, state""",
        },
        final="""
            INSERT INTO outbox (id, queue_id, written_at, task_ids)
            SELECT :outbox_id::text || ':' || queue_id, queue_id, :now::bigint, string_agg(id, ' ')
            FROM inserted GROUP BY queue_id RETURNING id, queue_id, task_ids""",
    )


async def insert(sql: Sql, drafts: Sequence[Draft], outbox_id: str, now: int) -> Inserted:
    """Leaves out a draft whose idempotency key is taken, or whose queue is no longer at that version."""
    width = len(_GIVEN)
    rows = await sql.fetch(
        _statement(any(draft.task.idempotency_key for draft in drafts)),
        [(*astuple(draft.task)[:width], *astuple(draft.request), draft.queue.version) for draft in drafts],
        stamps=list({draft.queue.stamp for draft in drafts}),
        outbox_id=outbox_id,
        now=now,
    )
    return Inserted(set(" ".join([row[2] for row in rows]).split()), {row[1]: row[0] for row in rows})
