"""Storing tasks, finding them, opening and closing their attempts, and erasing them."""

from unittest.mock import ANY

import pytest
from msgspec.structs import replace

from tests.store.rows import (
    NOW,
    REQUEST,
    add_queue,
    insert,
    old_task_ids,
    record,
    save,
    start,
    store,
    task_of,
)
from workly.domain import transitions
from workly.domain.gates import WHOLE_QUEUE, Gate
from workly.domain.outcomes import LEASE_LAPSED, Result
from workly.domain.shards import Shard
from workly.domain.tasks import EndedAttempt, Entry, Request, StoredAttempt, Task
from workly.domain.transitions import Transition
from workly.store import attempts, debounce, lanes, listing, old, outbox, places, queues, removal, tasks

AWKWARD = 'o\'brien \\ "é😀" :now ?1 %s, batch'


def ids(some):
    return [one.id for one in some]


@pytest.fixture
async def q(db):
    return await add_queue(db)


async def test_every_field_comes_back_as_it_was_stored(db, q):
    values = {"text": AWKWARD, "bigint": 7, "boolean": True}
    task = Task(**{name: values[kind] for name, kind in places.TASK_TYPES.items()} | {"queue_id": q.id})
    task.id, task.run_at, task.labels = "task_1", -(2**50), '{"a":"b"}'
    await store(db, q, task)
    assert await tasks.by_id(db, [task.id, "task_missing"]) == [task]
    assert await tasks.requests(db, [task.id]) == {task.id: REQUEST}
    ended = replace(task, token=None)
    await save(db, [Transition(task, ended)])
    assert await db.fetch("SELECT id FROM history") and await tasks.by_id(db, [task.id]) == [ended]
    assert await tasks.requests(db, [task.id]) == {task.id: REQUEST}
    replaced = Request("PUT", AWKWARD, "{}", b"", "text", "00-a", "{}")
    await removal.scrub(db, {task.id: replaced})
    assert await tasks.requests(db, [task.id]) == {task.id: replaced}


async def test_a_key_holds_within_its_queue_and_the_first_task_takes_it(db, q):
    other = await add_queue(db, "other")
    first, second, plain = task_of(q, idempotency_key="k"), task_of(q, idempotency_key="k"), task_of(q)
    assert (await insert(db, q, [second, first, plain])).task_ids == {first.id, plain.id}
    assert await insert(db, q, [task_of(q, idempotency_key="k")]) == (set(), {})
    assert (await insert(db, other, [task_of(other, idempotency_key="k")])).task_ids
    assert await tasks.by_idempotency_key(db, [(q.id, "k"), (q.id, "unused")]) == [first]
    assert await tasks.requests(db, [second.id]) == {}
    row, _ = await outbox.left_behind(db, Shard(), "", "~", (), 1000)
    assert (row.queue_id, sorted(row.task_ids)) == (q.id, [first.id, plain.id])


async def test_nothing_is_stored_under_an_old_version_of_a_queue_or_in_a_deleted_one(db, q):
    revised = await db.transact(lambda sql: queues.revise(sql, q, q.settings, False, NOW))
    assert not (await insert(db, q, [task_of(q)])).task_ids
    await queues.mark_deleted(db, q.id, NOW)
    assert not (await insert(db, revised, [task_of(q)])).task_ids


async def test_a_transaction_that_fails_leaves_nothing(db, q):
    async def work(sql):
        await insert(sql, q, [task_of(q)])
        raise KeyError

    with pytest.raises(KeyError):
        await db.transact(work)
    assert not await db.fetch("SELECT id FROM live_tasks UNION ALL SELECT id FROM outbox")


async def test_start_takes_only_what_may_be_sent_now(db, q):
    gates = Gate(q.id, "paused", paused=True), Gate(q.id, "held", held_until=NOW + 1)
    await lanes.save_gates(db, [*gates, Gate(q.id, "was held", held_until=NOW)])
    ready = [task_of(q), task_of(q, expires_at=NOW), task_of(q, lane="was held"), task_of(q, revision=2)]
    others = [
        *(task_of(q, run_at=NOW + 1), task_of(q, expires_at=NOW - 1), task_of(q, size=1001)),
        *(task_of(q, token="other"), task_of(q, behind=True), task_of(q, state="failed", finished_at=NOW)),
        *(task_of(q, lane="paused"), task_of(q, lane="held")),
    ]
    await store(db, q, *ready, *others)
    opened = await start(db, q, ready + others)
    assert [(one.id, one.attempt_count, one.token) for one in opened] == [(id, 1, "t") for id in ids(ready)]
    assert await tasks.by_id(db, ids(ready)) == opened
    assert await tasks.by_id(db, ids(others)) == others
    assert sorted(ids(await tasks.in_flight(db))) == ids([*ready, others[3]])

    await lanes.save_gates(db, [Gate(q.id, WHOLE_QUEUE, next_probe_at=NOW + 1)])
    assert await start(db, q, await store(db, q, task_of(q))) == []


async def test_record_moves_each_task_on_and_remembers_its_attempt(db, q):
    made = await store(db, q, *(task_of(q, position=n) for n in range(1, 6)))
    opened = await start(db, q, made)
    cancel = transitions.end(opened[3], "cancelled", NOW + 1)
    await save(db, [cancel])
    opened[4].token = "stale"
    failure = Result("http_error", 500, AWKWARD, "body", {"A": "b"})
    fates = [
        (failure, None),
        (failure, NOW + 99),
        (LEASE_LAPSED, NOW + 5),
        (failure, NOW + 99),
        (failure, None),
    ]
    ended = [EndedAttempt(one, result, NOW + 5, at) for one, (result, at) in zip(opened, fates, strict=True)]

    assert await save(db, [transitions.close_attempt(one.task, one) for one in ended]) == set(ids(made[:3]))
    assert await save(db, [transitions.close_attempt(cancel.task, ended[3])]) == {made[3].id}
    states = [task.state for task in await tasks.by_id(db, ids(made))]
    assert states == ["failed", "pending", "pending", "cancelled", "pending"]
    assert [
        (task.run_at, task.finished_at, task.position, task.spent, task.lost_streak, task.token)
        for task in await tasks.by_id(db, ids(made))
    ] == [
        (NOW, NOW + 5, None, 1, 0, None),
        (NOW + 99, None, 2, 1, 0, None),
        (NOW + 5, None, 3, 0, 1, None),
        (NOW, NOW + 1, None, 1, 0, None),
        (NOW, None, 5, 0, 0, "t"),
    ]
    stored = made[0].id, 1, ANY, q.id, NOW, NOW + 5, "http_error", 500, AWKWARD, "body", '{"A":"b"}', None
    assert await attempts.of_task(db, made[0].id) == [StoredAttempt(*stored)]
    assert (
        await attempts.of_task(db, made[0].id, from_number=2) == await attempts.of_task(db, made[4].id) == []
    )
    assert ids(await tasks.in_flight(db)) == [made[4].id]


async def test_only_a_task_that_was_never_tried_or_replayed_can_be_debounced(db, q):
    others = {"attempt_count": 1}, {"replayed": True}, {"state": "cancelled", "finished_at": NOW}
    fresh, *_ = await store(db, q, *(task_of(q, debounce_key="k", **fields) for fields in ({}, *others)))
    assert await debounce.lock_matches(db, [fresh]) == [fresh]
    assert (
        await debounce.lock_matches(db, [replace(fresh, queue_id=q.id + 1), replace(fresh, lane="a")]) == []
    )


async def test_pending_tasks_are_paged_soonest_first_and_expired_ones_found(db, q):
    idle = await add_queue(db, "idle")
    due = [task_of(q, run_at=at, expires_at=at) for at in (NOW, -5, NOW, NOW - 1, NOW + 1)]
    flying = task_of(q, run_at=NOW + 2, token="t", expires_at=0)
    await store(
        db,
        q,
        *due,
        flying,
        task_of(q, behind=True),
        task_of(q, state="failed", finished_at=NOW, expires_at=0),
    )
    found = []
    while page := await tasks.pending_pages(db.slow, {q.id: found[-1] if found else None, idle.id: None}, 3):
        found += page
    in_order = sorted([*due, flying], key=lambda task: (task.run_at, task.id))
    assert found == [Entry(task.id, q.id, "", 0, task.run_at) for task in in_order]
    assert await tasks.expired(db, NOW, 10) == [due[1], due[3]]
    assert await tasks.expired(db, NOW, 10, skipping=1) == [due[3]]
    assert await tasks.with_pending(db, [q.id, idle.id]) == {q.id}


async def test_old_tasks_are_erased_with_all_that_is_theirs(db, q):
    aged, flying, kept = await store(db, q, task_of(q), task_of(q), task_of(q))
    opened = await start(db, q, [aged, flying, kept])
    await record(db, opened[:1], duration_ms=1)
    await record(db, opened[2:], duration_ms=2)
    assert list(await old.queues(db.slow, "queue", "succeeded", NOW + 1, NOW + 9)) == []
    assert list(await old.queues(db.slow, "queue", "succeeded", NOW + 2, NOW + 9)) == [q.id]
    assert await old_task_ids(db, q.id, NOW + 2) == [aged.id]
    assert await old.lock_tasks(db, ids([aged, flying, kept]), NOW + 2) == {aged.id}
    assert sorted(ids(await removal.some_tasks(db, q.id, 2))) == ids([aged, kept])

    await removal.erase_tasks(db, ids([aged, flying]), NOW)
    assert list(await tasks.requests(db, ids([aged, flying, kept]))) == [kept.id]
    assert [
        one.task_id for one in await listing.attempts_page(db.slow, listing.Filter(queue_id=q.id), None, 9)
    ] == [kept.id]
    assert not await tasks.in_flight(db)


async def test_the_head_of_an_ordered_lane_is_released_once(db, q):
    line = [task_of(q, lane="a", position=n, behind=True) for n in (7, 3, 5)]
    await store(
        db,
        q,
        *line,
        task_of(q, lane="b", position=1, token="t"),
        task_of(q, lane="b", position=2, behind=True),
    )
    places = [(q.id, lane) for lane in "abc"]
    assert await lanes.last_positions(db, places) == dict(zip(places, (7, 2, 0), strict=True))
    assert ids(await lanes.release_heads(db, places)) == [line[1].id]
    assert await lanes.release_heads(db, places) == []


async def test_busy_lanes_are_found_in_the_order_of_their_bytes(db, q):
    names = sorted(["a", "B", "a b", "é", AWKWARD])
    soonest = [task_of(q, lane=name, run_at=NOW - 1) for name in names]
    later = [task_of(q, lane=name) for name in ("", *names)]
    await store(db, q, *later, *soonest, task_of(q, lane="done", state="failed"))
    assert await lanes.busy_names(db.slow, q.id, "", 10) == names
    assert await lanes.busy_names(db.slow, q.id, names[1], 2) == names[2:4]
    assert sorted(ids(await lanes.soonest_of_each(db, [(q.id, name) for name in names]))) == ids(soonest)
