"""Writing transitions of stored tasks: their rows, the attempts that they close and their counts.

It is one statement, whatever caused the transitions. It decides nothing, and is only given the columns that
differ between the tasks before and after. A task that is over moves to the history in that same statement.
New tasks are in `insertion.py`, and erased ones in `removal.py`.
"""

import functools
import hashlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from itertools import compress, groupby
from operator import attrgetter, ne
from typing import NamedTuple

import orjson
from msgspec.structs import astuple

from workly.domain import ids
from workly.domain.ids import IdMaker
from workly.domain.outcomes import Result
from workly.domain.percentiles import BIN_EDGES_MS
from workly.domain.results import may_be_inexact
from workly.domain.tasks import Entry, Task
from workly.domain.transitions import Transition
from workly.store import moves
from workly.store.attempts import first_with_body
from workly.store.outbox import ID_FOR_QUEUE, announcing
from workly.store.places import (
    ATTEMPT,
    ATTEMPT_FROM_TASK,
    LAST_ATTEMPT_TYPES,
    LIVE,
    NO_PART,
    REQUEST_TYPES,
    TASK_TYPES,
    Place,
    part,
)
from workly.store.planner import as_filter, looked_up
from workly.store.sql import Columns, Row, Sql, Statement, assignments, columns
from workly.store.tasks import ENTRY

_SHORTEST_SHARED_BODY = 64
_RESPONSE_COLUMNS = [name for name in LAST_ATTEMPT_TYPES if name != "attempt_id"]
# What an attempt's own row takes from its task, besides the ids.
_SAID_BY_TASK = (
    *("attempt_count", "attempt_started_at", "last_attempt_at", "last_outcome", "last_status", "last_error"),
    *("retried_at", "retried_after"),
)
_DURATION_BIN = "CASE WHEN last_outcome = 'lost' THEN NULL {} END".format(
    " ".join(f"WHEN last_duration_ms <= {edge} THEN {number}" for number, edge in enumerate(BIN_EDGES_MS))
)
_SAVED_IDS = "COALESCE(string_agg(id, ' '), '')"
_AS_WE_READ_IT = "live_tasks.state = old_state AND COALESCE(live_tasks.token, '') = COALESCE(old_token, '')"


@dataclass(frozen=True, eq=False)
class Shortcut:
    """More steps for the statement, with which a reaction can do without a transaction.

    They read the tasks from `batch`, and the last reads the ids of those that were saved from `saved`.
    """

    columns: Sequence[str] = ()  # These are in the batch as they will be, and as they were under `old_NAME`.
    earlier_steps: Mapping[str, str] = field(default_factory=dict)
    condition: str = "TRUE"  # A task for which this does not hold is not saved.
    # The last step. It makes other tasks ready to be offered, and returns their entries.
    released: str | None = None


class Saved(NamedTuple):
    task_ids: set[str]
    offers: dict[str, list[Entry]]  # By the id of their outbox row.


NO_SHORTCUT = Shortcut()


class Needs(NamedTuple):
    """What a batch has in it. Its statement has no step that it does not need."""

    changed: tuple[str, ...]
    closes_attempts: bool
    some_stay: bool = False
    some_leave: bool = False
    has_earlier_attempts: bool = False
    has_labels: bool = False
    some_awaited: bool = False
    has_addresses: bool = False


def _body_unless_repeated(rows: str) -> str:
    earlier = first_with_body(LIVE, "1", f"{rows}.id", f"{rows}.response_digest")
    return f"CASE WHEN {rows}.response_digest IS NULL OR {earlier} IS NULL THEN {rows}.response_body END"


def _staying(needs: Needs, condition: str) -> dict[str, str]:
    steps = {
        "stayed": f"""UPDATE live_tasks SET {assignments(needs.changed, "batch")} FROM batch
                      WHERE {condition} RETURNING batch.*"""
    }
    if needs.closes_attempts:
        sources = ATTEMPT_FROM_TASK | {"response_body": _body_unless_repeated("stayed")}
        steps["added"] = (
            f"INSERT INTO live_attempts ({ATTEMPT}) SELECT {columns(sources.values())} FROM stayed"
        )
    return steps


def _leaving(needs: Needs, target: Place, condition: str) -> dict[str, str]:
    sources = {
        name: f"{'batch' if name in needs.changed else 'live_tasks'}.{name}"
        for name in TASK_TYPES | REQUEST_TYPES
    }
    if needs.closes_attempts:
        sources |= {name: f"batch.{name}" for name in LAST_ATTEMPT_TYPES}
        if needs.has_earlier_attempts:
            sources["response_body"] = _body_unless_repeated("batch")
    returned = ", ".join(f"{source} AS {name}" for name, source in sources.items())
    steps = {
        "ended": f"DELETE FROM live_tasks USING batch WHERE {condition} RETURNING old_state, {returned}",
        "placed": f"INSERT INTO {target.tasks} ({columns(sources)}) SELECT {columns(sources)} FROM ended",
    }
    if needs.has_earlier_attempts:
        with_rows = f"SELECT id FROM ended WHERE attempt_count > {int(needs.closes_attempts)}"
        steps |= moves.carrying_attempts(with_rows, LIVE, target)
    if needs.has_labels:
        steps |= moves.carrying_labels("ended", LIVE, target)
    return steps


@functools.cache
def _statement(needs: Needs, part_number: int, shortcut: Shortcut) -> Statement:
    needed = ["id", "queue_id", "state", *needs.changed, *shortcut.columns]
    own_types = {f"old_{name}": TASK_TYPES[name] for name in ("state", "token", *shortcut.columns)}
    # A task that someone else has ended, or taken over, since we read it is left alone.
    # So is one that has come to be awaited. A batch that knows of such a task has locked all of its own.
    unchanged = (
        _AS_WE_READ_IT if needs.some_awaited else f"{_AS_WE_READ_IT} AND live_tasks.is_awaited IS NULL"
    )
    found = looked_up("live_tasks.id", "batch.id")
    if needs.has_addresses:
        own_types["address"] = "text"
        found = f"live_tasks.ctid = batch.address::tid AND {as_filter('live_tasks.id = batch.id')}"
    condition = f"""{found} AND {moves.is_current(part_number)}
                    AND {as_filter(f"{unchanged} AND ({shortcut.condition})")}"""
    steps, is_mixed = dict(shortcut.earlier_steps), needs.some_stay and needs.some_leave
    if is_mixed:
        own_types["stays"] = "boolean"
    if needs.some_stay:
        steps |= _staying(needs, condition + " AND stays" * is_mixed)
    if needs.some_leave:
        steps |= _leaving(needs, part(part_number), condition + " AND NOT stays" * is_mixed)
    duration_bin = "NULL::integer"
    if needs.closes_attempts:
        needed += ["last_outcome", "last_duration_ms", *(_SAID_BY_TASK if needs.some_stay else ())]
        own_types |= LAST_ATTEMPT_TYPES
        duration_bin = _DURATION_BIN
    steps["saved"] = " UNION ALL ".join(
        f"SELECT id, queue_id, old_state, state, {duration_bin} AS bin FROM {one}"
        for one in ("stayed", "ended")
        if one in steps
    )
    steps["counted"] = f"""
        INSERT INTO transitions (queue_id, happened_at, old_state, new_state, duration_bin, tasks)
        SELECT queue_id, :now::bigint, old_state, state, bin, count(*) FROM saved
        WHERE {needs.closes_attempts} OR state <> old_state GROUP BY queue_id, old_state, state, bin"""
    batch = {name: TASK_TYPES[name] for name in needed} | own_types
    if not shortcut.released:
        return Statement(f"SELECT {_SAVED_IDS} FROM saved", batch=batch, steps=steps)
    steps["released"] = shortcut.released
    steps["announced"] = announcing("released")
    no_entry = ", NULL" * len(Entry.__struct_fields__)
    final = f"SELECT {ID_FOR_QUEUE}, {ENTRY} FROM released UNION ALL SELECT {_SAVED_IDS}{no_entry} FROM saved"
    return Statement(final, batch=batch, steps=steps)


async def save(
    sql: Sql,
    transitions: Sequence[Transition],
    id_maker: IdMaker,
    now: int,
    shortcut: Shortcut = NO_SHORTCUT,
    addresses: Mapping[str, str] | None = None,
) -> Saved:
    """All or none of the transitions must close an attempt, and no task may repeat.

    A transition of a task in the history needs a transaction, which has locked it.

    `addresses` says where Start left each task's row, which spares a walk down the index. A row that has been
    written since is no longer there, so its task is not saved.
    """
    closes_attempts = transitions[0].attempt is not None
    by_id = sorted(transitions, key=attrgetter("task.id"))  # Everyone locks tasks in this order.
    tasks, befores = [one.task for one in by_id], [one.before or one.task for one in by_id]
    old, new = _by_field(befores), _by_field(tasks)
    changed = tuple(compress(new, map(ne, old.values(), new.values())))
    new |= {f"old_{name}": old[name] for name in ("state", "token", *shortcut.columns)}
    new["stays"] = stays = [task.is_live for task in tasks]
    if addresses:
        new["address"] = list(map(addresses.__getitem__, new["id"]))
    if closes_attempts:
        new |= _attempt_columns(transitions, by_id, id_maker.many(ids.ATTEMPT, now, len(by_id)))
    elif finished_ids := [one.before.id for one in by_id if one.before and not one.before.is_live]:
        await moves.take_back(sql, finished_ids)
    needs = Needs(
        changed or ("updated_at",),
        closes_attempts,
        some_stay=any(stays),
        some_leave=not all(stays),
        has_earlier_attempts=max(new["attempt_count"]) > closes_attempts,
        has_labels=any(new["labels"]),
        some_awaited=any(old["is_awaited"]),
        has_addresses=bool(addresses),
    )
    return await save_columns(sql, needs, new, id_maker, now, shortcut)


async def save_columns(
    sql: Sql,
    needs: Needs,
    by_name: Mapping[str, Row],
    id_maker: IdMaker,
    now: int,
    shortcut: Shortcut = NO_SHORTCUT,
) -> Saved:
    """The columns are in the order of the tasks' ids."""
    while True:
        number = sql.hints.part if needs.some_leave else NO_PART
        statement = _statement(needs, number, shortcut)
        batch = Columns(list(map(by_name.__getitem__, statement.batch)))
        saved = _as_saved(await sql.fetch(statement, batch, now=now, outbox_id=id_maker.one("", now)))
        if saved.task_ids or not await moves.has_part_changed(sql, number):
            return saved


def _as_saved(rows: Sequence[Row]) -> Saved:
    saved = Saved(set(), {})
    for text, *entry in rows:
        if entry and entry[0]:
            saved.offers.setdefault(text, []).append(Entry(*entry))
        else:
            saved.task_ids.update(text.split())
    return saved


def _by_field(tasks: list[Task]) -> dict[str, Row]:
    return dict(zip(Task.__struct_fields__, zip(*map(astuple, tasks), strict=True), strict=True))


def _attempt_columns(
    as_ended: Sequence[Transition], by_id: list[Transition], attempt_ids: list[str]
) -> dict[str, Row]:
    # The list of all attempts goes by their ids, so these rise in the order in which the attempts ended.
    id_of_task = dict(zip([one.task.id for one in as_ended], attempt_ids, strict=True))
    results = [one.attempt.result for one in by_id if one.attempt]
    responses = response_columns(results, [one.task.state for one in by_id])
    return responses | {"attempt_id": [id_of_task[one.task.id] for one in by_id]}


def response_columns(results: Sequence[Result], new_states: Row) -> dict[str, Row]:
    rows: list[Row] = []
    for alike, run in groupby(zip(results, new_states, strict=True)):
        rows += [_response_row(*alike)] * len(list(run))
    return dict(zip(_RESPONSE_COLUMNS, zip(*rows, strict=True), strict=True))


def _response_row(result: Result, state: str) -> Row:
    headers = orjson.dumps(result.response_headers).decode() if result.response_headers else None
    digest = None if result.outcome == "success" else _digest(result.response_body)
    is_truncated = result.is_truncated or (False if may_be_inexact(result.response_body) else None)
    return (
        result.response_body,
        headers,
        digest,
        is_truncated,
        result.exact_body if state == "succeeded" else None,
    )


def _digest(body: str | None) -> int | None:
    if body is None or len(body) < _SHORTEST_SHARED_BODY:
        return None
    return int.from_bytes(hashlib.sha256(body.encode()).digest()[:8], signed=True)
