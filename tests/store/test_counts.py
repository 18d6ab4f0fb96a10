"""Counts, rollups and the stats that are made of them."""

from types import SimpleNamespace

import pytest

from tests.store.rows import NOW, add_queue, insert, record, start, store, task_of
from workly.domain.clock import DAY, HOUR
from workly.domain.percentiles import BIN_EDGES_MS
from workly.operations import figures
from workly.operations.large_counts import EXACT_UP_TO, LargeCounts
from workly.store import counts, removal, rollups
from workly.store.counts import Backlog, Failures

MANY = EXACT_UP_TO + 5


async def totals(db, queue):
    read = await rollups.read(db.slow, rollups.TOTALS, [queue.id])
    return read[queue.id, 0, "pending"], read[queue.id, 0, "failed"]


async def count_as_created(db, queue, count, at):
    query = "INSERT INTO transitions VALUES (:id, :at, NULL, 'pending', NULL, :count)"
    await db.fetch(query, id=queue.id, at=at, count=count)


async def fold_in(db, limit=1000):
    return await db.transact(lambda sql: rollups.fold_in(sql, limit))


async def test_backlogs_by_queue_and_by_lane(db):
    queue, idle = await add_queue(db), await add_queue(db, "idle")
    await store(
        db,
        queue,
        task_of(queue, run_at=NOW - 9, lane="a", token="t"),
        task_of(queue, run_at=NOW - 5, lane="a"),
        task_of(queue, run_at=NOW - 7),
        task_of(queue, run_at=NOW, lane="b"),
        task_of(queue, run_at=NOW + 1, lane="a"),
        task_of(queue, lane="a", state="failed", finished_at=NOW),
        task_of(queue, lane="b", state="cancelled", finished_at=NOW, token="t"),
    )
    backlogs = await counts.queue_backlogs(db.slow, [queue.id, idle.id], NOW, 100)
    assert backlogs == {queue.id: Backlog(4, 1, NOW - 7), idle.id: Backlog(0, 0, None)}
    assert (await counts.queue_backlogs(db.slow, [queue.id], NOW, 2))[queue.id].due == 2
    assert await counts.scheduled(db.slow, queue.id, NOW) == 1
    assert await counts.running(db.slow, [queue.id]) == {(queue.id, "a"): 1}
    assert await counts.lane_counts(db.slow, queue.id, "abc", NOW) == {
        "a": (1, Backlog(2, 1, NOW - 5)),
        "b": (0, Backlog(1, 0, NOW)),
        "c": (0, Backlog(0, 0, None)),
    }


async def test_ended_tasks_by_time_and_by_error(db):
    queue, errors = await add_queue(db), ["old", "x", "y", "x", None, "late"]
    made = [
        task_of(queue, state="failed", finished_at=NOW + n, last_error=error, last_duration_ms=n)
        for n, error in enumerate(errors)
    ]
    await store(db, queue, *made, task_of(queue, state="succeeded", finished_at=NOW + 3))
    assert await counts.ended_since(db.slow, queue.id, "failed", NOW + 1) == 5
    assert await counts.latest_durations(db.slow, queue.id, "failed", NOW, 3) == [5, 4, 3]
    assert await counts.failures(db.slow, queue.id, NOW + 1, NOW + 5) == [
        Failures("x", 2, NOW + 3, made[3].id),
        Failures("", 1, NOW + 4, made[4].id),
        Failures("y", 1, NOW + 2, made[2].id),
    ]


@pytest.mark.parametrize(("due", "scheduled"), [(MANY, 3), (3, MANY), (MANY, MANY + 1)])
async def test_stats_are_exact_above_ten_thousand(db, due, scheduled):
    queue = await add_queue(db)
    await db.fetch(
        """INSERT INTO live_tasks
               (id, queue_id, created_at, run_at, state, lane, priority, size, has_callback, behind)
           WITH RECURSIVE made (n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM made WHERE n < :count)
           SELECT 'task_' || n, :id::bigint, 0, :now::bigint + n - :due, 'pending', 'a', 0, 0, FALSE, FALSE
           FROM made""",
        **{"count": due + scheduled, "due": due, "id": queue.id, "now": NOW},
    )
    await count_as_created(db, queue, due + scheduled, NOW)
    await store(db, queue, task_of(queue, lane="a", token="t"))
    context = SimpleNamespace(db=db, clock=SimpleNamespace(now_ms=lambda: NOW), large_counts=LargeCounts())
    of_queue = (await figures.queue_stats(context, [queue]))[queue.id]
    assert (of_queue.due, of_queue.scheduled, of_queue.running) == (due, scheduled, 1)
    assert (await figures.lane_stats(context, queue, ["a"]))["a"] == of_queue


@pytest.mark.parametrize("folded", [False, True])
async def test_rollups_follow_the_tasks_whether_or_not_they_are_folded_in(db, folded):
    async def check(pending, failed):
        if folded:
            await fold_in(db)
            assert not await db.fetch("SELECT 1 FROM transitions")
        assert await totals(db, queue) == (pending, failed)

    queue = await add_queue(db)
    made = [task_of(queue) for _ in range(6)]
    await insert(db, queue, made, now=NOW - HOUR)
    await check(6, 0)
    opened = await start(db, queue, made)
    await record(db, opened[:2], 200, duration_ms=BIN_EDGES_MS[9])
    await record(db, opened[2:5], 404, duration_ms=BIN_EDGES_MS[9] + 1)
    await record(db, opened[5:], 500, duration_ms=0, retry_at=NOW)
    await record(db, opened, 404)  # A repeat changes no row, and so no count.
    await check(1, 3)
    await removal.erase_tasks(db, [made[0].id, made[2].id], NOW)
    await check(1, 2)

    hour = NOW - NOW % HOUR
    measures = {(queue.id, hour - HOUR, "created"): 6, (queue.id, hour, "succeeded"): 2}
    measures[queue.id, hour, "failed"] = 3
    durations = {(queue.id, hour, "9"): 2, (queue.id, hour, "10"): 3, (queue.id, hour, "0"): 1}
    assert await rollups.read(db.slow, HOUR, [queue.id], durations=True) == measures | durations


async def test_pruning_drops_what_no_chart_shows_and_the_totals_of_queues_that_are_gone(db):
    queue, gone = await add_queue(db), await add_queue(db, "gone")
    for one in queue, gone:
        await count_as_created(db, one, 1, NOW - 2 * DAY)
    await fold_in(db)
    await removal.remove_empty_queue(db, gone.id)
    await rollups.prune(db.slow, NOW)
    kept = [
        name
        for name, scale in rollups.SCALES.items()
        if await rollups.read(db.slow, scale.width_ms, [queue.id])
    ]
    assert kept == ["7d"]
    assert (await totals(db, queue), await totals(db, gone)) == ((1, 0), (0, 0))


async def test_counts_are_folded_in_batches_and_are_right_after_each(db):
    queue = await add_queue(db)
    for _ in range(7):
        await count_as_created(db, queue, 2, NOW)
    for expected in 3, 3, 1, 0:
        assert await fold_in(db, limit=3) == expected
        assert await totals(db, queue) == (14, 0)


async def test_a_fold_of_several_statements_keeps_every_count(db, monkeypatch):
    monkeypatch.setattr(rollups, "_SUMS_IN_A_STATEMENT", 2)
    queues = [await add_queue(db, f"q{number}") for number in range(3)]
    for hours in range(3):
        for count, queue in enumerate(queues, 1):
            await count_as_created(db, queue, count, NOW - hours * HOUR)
    assert await fold_in(db) == 9
    assert [await totals(db, queue) for queue in queues] == [(3, 0), (6, 0), (9, 0)]
