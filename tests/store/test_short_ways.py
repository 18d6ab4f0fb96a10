"""The short ways of saving first successes, and of taking attempts back, store what the general way does."""

import pytest
from msgspec.structs import replace

from tests.store.rows import NOW, add_queue, insert, save, task_of
from workly.domain import transitions
from workly.domain.ids import IdMaker
from workly.domain.outcomes import Result
from workly.domain.tasks import EndedAttempt, Task
from workly.store import attempts, installation, successes, tasks
from workly.store.places import LAST_ATTEMPT_TYPES, REQUEST, TASK_TYPES

RESULTS = [
    Result("success", 204),
    Result("success", 200, None, "ok", {"Content-Type": "text/plain"}),
    Result("success", 200, "a warning", "\ufffd", exact_body=b"\xff"),
    Result("success", 202, None, "cut", is_truncated=True),
]
FIELDS = [{}, {"lane": "a", "priority": 3}, {"labels": '{"a":"b"}'}, {"idempotency_key": "k", "position": 7}]


async def start(db, queue, ids, now):
    stored = await installation.read(db)
    await installation.replace_epoch(db, stored, "1-a", "redis")
    claim = {"epochs": {stored.id: "1-a"}, "stamps": [queue.stamp], "token": "t", "now": now, "largest": 99}
    return await attempts.start(db, ids, **claim)


async def ended_in_a_new_queue(db, name, waited_ms):
    """The first of them has expired and been replayed, so it has an error and no attempt."""
    queue = await add_queue(db, name)
    new = [task_of(queue, **fields) for fields in FIELDS]
    await insert(db, queue, new)
    await db.fetch(
        "UPDATE live_tasks SET last_error = 'expired', replayed = TRUE WHERE id = :id", id=new[0].id
    )
    rows = sorted(map(tuple, await start(db, queue, [task.id for task in new], NOW)), reverse=True)
    ended = [
        EndedAttempt(Task(*row[: len(TASK_TYPES)]), result, NOW + 10 * number, None, waited_ms * number)
        for number, (row, result) in enumerate(zip(rows, RESULTS, strict=True))
    ]
    return queue, ended, [row[-1] for row in rows]


async def all_that_is_stored(db, queue):
    shared = [
        name for name in TASK_TYPES | LAST_ATTEMPT_TYPES if name not in ("id", "queue_id", "attempt_id")
    ]
    queries = (
        f"SELECT {', '.join(shared)}, {REQUEST} FROM history WHERE queue_id = :id ORDER BY attempt_id",
        "SELECT new_state, duration_bin, tasks FROM transitions WHERE queue_id = :id ORDER BY 1, 2",
        "SELECT count(*) FROM history_labels WHERE queue_id = :id",
        "SELECT count(*) FROM live_labels WHERE queue_id = :id",
    )
    return [list(map(tuple, await db.fetch(query, id=queue.id))) for query in queries]


@pytest.mark.parametrize("waited_ms", [0, 3])
async def test_both_ways_store_the_same(db, waited_ms):
    general, ended, _ = await ended_in_a_new_queue(db, "general", waited_ms)
    await save(db, [transitions.close_attempt(one.task, one) for one in ended])
    short, ended, addresses = await ended_in_a_new_queue(db, "short", waited_ms)
    assert await successes.save(db, ended, addresses, IdMaker(), NOW) == {one.task.id for one in ended}
    stored = await all_that_is_stored(db, short)
    assert len(stored[0]) == len(RESULTS)
    assert stored == await all_that_is_stored(db, general)


async def test_a_task_that_has_changed_since_its_start_is_left_alone(db):
    _, ended, addresses = await ended_in_a_new_queue(db, "q", 0)
    cancelled, taken_over, *others = ended
    await save(db, [transitions.end(cancelled.task, "cancelled", NOW)])
    ended[1] = replace(taken_over, task=replace(taken_over.task, token="an earlier one"))
    assert await successes.save(db, ended, addresses, IdMaker(), NOW) == {one.task.id for one in others}
    left = await tasks.live_by_id(db, [one.task.id for one in ended])
    assert [(task.state, task.token) for task in left] == [("pending", "t"), ("cancelled", "t")]


@pytest.mark.parametrize("has_failed_before", [False, True])
async def test_both_ways_take_back_the_same(db, has_failed_before):
    queue, ended, _ = await ended_in_a_new_queue(db, "q", 0)
    ids = [one.task.id for one in ended]
    if has_failed_before:
        failed = [replace(one, result=Result("http_error", 500), retry_at=NOW) for one in ended]
        await save(db, [transitions.close_attempt(one.task, one) for one in failed])
        await start(db, queue, ids, NOW + 1000)
    started = await tasks.live_by_id(db, ids)
    assert await attempts.take_back(db, started) == set(ids)
    assert await tasks.live_by_id(db, ids) == [transitions.take_back(task).task for task in started]
