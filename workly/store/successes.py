"""Saving first attempts that have succeeded, which most are, with no `Transition` for each.

It is the statement of `transitions.py`. This only spares making, comparing and dropping a copy of each task,
which is over half of the Python that the general way takes.
"""

from collections.abc import Sequence
from operator import attrgetter, itemgetter

from workly.domain import ids
from workly.domain.ids import IdMaker
from workly.domain.tasks import EndedAttempt
from workly.domain.transitions import close_first_successes
from workly.store import transitions
from workly.store.sql import Row, Sql

_as_started = attrgetter("task.id", "task.queue_id", "task.token", "task.labels")


async def save(
    sql: Sql, attempts: Sequence[EndedAttempt], addresses: Sequence[str], id_maker: IdMaker, now: int
) -> set[str]:
    """The attempts are in the order in which they ended. Return the ids of the tasks that were saved."""
    count = len(attempts)
    rows = zip(
        map(_as_started, attempts), attempts, addresses, id_maker.many(ids.ATTEMPT, now, count), strict=True
    )
    as_started, attempts, addresses, attempt_ids = zip(*sorted(rows, key=itemgetter(0)), strict=True)
    task_ids, queue_ids, tokens, labels = zip(*as_started, strict=True)
    changes = close_first_successes(attempts)
    columns: dict[str, Row] = {
        **changes,
        **transitions.response_columns([one.result for one in attempts], changes["state"]),
        **{"id": task_ids, "queue_id": queue_ids, "address": addresses, "attempt_id": attempt_ids},
        **{"old_state": ["pending"] * count, "old_token": tokens},
    }
    needs = transitions.Needs(
        tuple(changes), closes_attempts=True, some_leave=True, has_labels=any(labels), has_addresses=True
    )
    return (await transitions.save_columns(sql, needs, columns, id_maker, now)).task_ids
