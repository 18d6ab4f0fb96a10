"""Finding tasks, runs and attempts by what they are like, a page at a time.

Ids rise with time, so the order of creation is the order of ids. Each page is one statement, so a task that
moves between places meanwhile is on it once. `ranges.py` chooses the indexes.
"""

from itertools import chain
from typing import Any

from workly.domain import ids
from workly.domain.tasks import StoredAttempt, Task
from workly.store import attempts, labels, ranges, workspaces
from workly.store.filters import Filter as Filter
from workly.store.filters import Order as Order
from workly.store.places import ALL_BUT_FORMAT_1, HISTORY, LIVE, TASK
from workly.store.planner import among, as_filter
from workly.store.sql import Sql
from workly.store.tasks import as_tasks

_PLACES = LIVE, HISTORY
_PREFIXES = {"queue": ids.TASK, "schedule": ids.RUN}
# A label that this many tasks have is common: a list in another order will soon meet a page of them.
_COMMON = 2000
_ATTEMPT_ID_LENGTH = len(ids.IdMaker().one(ids.ATTEMPT, 1))


async def _values(sql: Sql, which: Filter, *, counts_label: bool) -> tuple[dict[str, Any], bool]:
    """Return the parameters, with the rarest term of each kind, and whether those terms are common."""
    prefix = _PREFIXES[which.kind]
    before = None if which.created_before is None else which.created_before + ids.MOST_AHEAD_MS
    values = which.values | sql.hints.floors
    values["lowest"] = ids.first_id_at(prefix, which.created_after or 0)
    values["highest"] = prefix + "~" if before is None else ids.first_id_at(prefix, before)
    found = 0
    for kind, terms in labels.terms_of(which.labels or {}).items():
        counts = dict.fromkeys(terms, 0)
        for term in terms if counts_label or len(terms) > 1 else ():
            counts[term] = await _count_entries(sql, which, kind, values | {kind: term})
        values[kind] = min(counts, key=counts.__getitem__, default=None)
        found += min(counts.values(), default=0)
    return values, found >= _COMMON


async def _count_entries(sql: Sql, which: Filter, kind: labels.Kind, values: dict[str, Any]) -> int:
    entries = " UNION ALL ".join(
        f"SELECT 1 {ranges.labelled(place, *one)}"
        for place in _PLACES
        for one in ranges.label_ranges(which, place)
        if one[0] == kind
    )
    query = f"SELECT count(*) FROM ({entries} LIMIT {_COMMON}) AS some_entries"
    return int((await sql.fetch(query, **values))[0][0]) if entries else 0


async def tasks_page(
    sql: Sql, which: Filter, order: Order, after: tuple[int, str] | None, limit: int
) -> list[Task]:
    is_by_id = order.by == "created_at"
    values, is_common = await _values(sql, which, counts_label=not is_by_id)
    if after:
        values["key"], values["id"] = after
        if is_by_id and order.descending:
            values["highest"] = min(values["highest"], after[1])
        elif is_by_id:
            values["lowest"] = max(values["lowest"], after[1])
    by_label = bool(which.labels) and (is_by_id or not is_common)
    is_unfiltered = not (ranges.is_narrowed(which) or which.labels or which.idempotency_key)
    is_all = is_by_id and is_unfiltered and not await workspaces.any_but_default(sql)
    by_place = {
        place: queries
        for place in _PLACES
        if (queries := ranges.Ranges(place, which, order, after, by_label, is_all).queries())
    }
    if not by_place:
        return []
    marked = among("id", f"SELECT {ranges.ID_IN_MARK} FROM marks")
    # Planning a look at the history's parts would cost more than a whole list of unfinished tasks.
    rows = " UNION ALL ".join(f"SELECT {TASK} FROM {place.tasks} WHERE {marked}" for place in by_place)
    queries = list(chain.from_iterable(by_place.values()))
    found = as_tasks(await sql.fetch(_with_marks(queries, order.direction, rows), **values, limit=limit))
    return sorted(found, key=lambda task: (order.key_of(task), task.id), reverse=order.descending)


def _with_marks(queries: list[str], direction: str, rows: str) -> str:
    return f"WITH marks AS ({' UNION ALL '.join(queries)} ORDER BY 1 {direction} LIMIT :limit) {rows}"


async def count_tasks(sql: Sql, which: Filter) -> int:
    values, counts = (await _values(sql, which, counts_label=False))[0], ["0"]
    for place in _PLACES:
        if which.states_in(place):
            few = ranges.few_ids(which, place, by_label=bool(which.labels))
            where = ranges.in_queue_and_state(which, place, is_indexed=not (few or which.group_id))
            where += [*which.conditions(place), *([few] if few else [])]
            if not few:
                where += ranges.id_bounds(which, place)
            counts.append(f"(SELECT count(*) FROM {place.tasks} WHERE {' AND '.join(where)})")
    return int((await sql.fetch(f"SELECT {' + '.join(counts)}", **values))[0][0])


async def matching(sql: Sql, locked_ids: list[str], which: Filter) -> list[Task]:
    """Those of these tasks that still match, in the order of their ids."""
    queries = []
    for place in _PLACES:
        if which.states_in(place):
            where = [*ranges.in_queue_and_state(which, place, is_indexed=False), *which.conditions(place)]
            queries.append(
                f"SELECT {TASK} FROM {place.tasks} WHERE id = ANY(:ids) AND {as_filter(' AND '.join(where))}"
            )
    rows = await sql.fetch(" UNION ALL ".join(queries), ids=locked_ids, **which.values) if queries else []
    return sorted(as_tasks(rows), key=lambda task: task.id)


async def attempts_page(sql: Sql, which: Filter, before_id: str | None, limit: int) -> list[StoredAttempt]:
    queries = [
        ranges.first_of_each(
            f"""SELECT {id} || {task_id} AS mark FROM {table}
                WHERE queue_id = of_queue AND {id} < :id ORDER BY {id} DESC""",
            which.queue_id is not None,
            ["any"],
            "DESC",
        )
        for table, id, task_id in (
            (LIVE.attempts, "id", "task_id"),
            (HISTORY.attempts, "id", "task_id"),
            (ALL_BUT_FORMAT_1 if sql.hints.has_parts else HISTORY.tasks, "attempt_id", "id"),
        )
    ]
    task_ids = f"= ANY(ARRAY(SELECT substr(value, {_ATTEMPT_ID_LENGTH + 1}) FROM marks))"
    query = _with_marks(
        queries, "DESC", attempts.of_tasks(task_ids, as_filter("id || task_id IN (SELECT value FROM marks)"))
    )
    rows = await sql.fetch(query, **which.values, id=before_id or ids.ATTEMPT + "~", limit=limit)
    return sorted([StoredAttempt(*row) for row in rows], key=lambda attempt: attempt.id, reverse=True)
