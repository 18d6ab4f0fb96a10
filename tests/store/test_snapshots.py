"""While someone holds an old snapshot, no statement reads more index entries as dead rows pile up."""

import asyncpg
import pytest
from msgspec.structs import replace

from tests.store.conftest import on_postgres
from tests.store.rows import NOW, REQUEST, add_queue, insert, new_id, record, save, start, task_of
from tests.store.test_postgres import costs
from workly.domain import transitions
from workly.domain.groups import Group
from workly.domain.shards import Shard
from workly.domain.tasks import FullTask
from workly.store import counts, debounce, floors, groups, insertion, lanes, outbox, rollups, starts, tasks

pytestmark = on_postgres
DEAD, FEW = 150, 12
LATER = NOW + 60_000


@pytest.fixture
async def q(db, migrated_url, monkeypatch):
    monkeypatch.setattr(floors, "HELD_FOR_TRANSACTIONS", 0)
    monkeypatch.setattr(floors, "_LAPSES_AFTER_SCANS", 10**9)
    dump = await asyncpg.connect(migrated_url)
    await dump.execute("BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1")
    queue = await add_queue(db)
    await floors.watch(db, NOW)
    assert db.hints.is_snapshot_held
    yield queue
    await dump.close()


async def cheaply(db, work):
    result, moved = await costs(db, work)
    assert not {name: read for (name, _), (_, read, _) in moved.items() if read > FEW}
    return result


async def test_sweeps_and_stats_begin_above_the_dead_rows(db, q):
    for _ in range(DEAD):
        task = task_of(q, expires_at=NOW)
        await insert(db, q, [task])
        await record(db, await start(db, q, [task]))
    await db.fetch("DELETE FROM outbox")
    await starts.trim(db, LATER)
    await db.transact(lambda sql: rollups.fold_in(sql, 1000))
    await floors.watch(db, LATER)
    await floors.of_due_times(db, [q.id])
    fresh = task_of(q, created_at=LATER, run_at=LATER, expires_at=LATER)
    await enqueue_later(db, q, fresh)

    assert await cheaply(db, lambda sql: counts.queue_backlogs(sql, [q.id], LATER, 99)) == {
        q.id: (1, 99, LATER)
    }
    assert not await cheaply(db, lambda sql: counts.running(sql, [q.id]))
    assert await cheaply(db, lambda sql: tasks.expired(sql, LATER + 1, 9)) == [fresh]
    assert await cheaply(db, outbox.oldest) == LATER
    assert await cheaply(db, lambda sql: outbox.left_behind(sql, Shard(0, 1), "", "~", [], 999))
    totals = await cheaply(db, lambda sql: rollups.read(sql, rollups.TOTALS, [q.id]))
    assert totals[q.id, 0, "pending"] == 1
    await cheaply(db, lambda sql: starts.trim(sql, LATER))
    await cheaply(db, lambda sql: floors.of_due_times(sql, [q.id]))


async def enqueue_later(db, q, task):
    await insertion.insert(db, [FullTask(task, REQUEST, q)], new_id(at=task.created_at), task.created_at)


async def test_a_task_that_arrives_below_a_floor_is_found_when_that_lapses(db, q):
    await floors.watch(db, LATER)
    backdated = task_of(q, run_at=0, expires_at=0)
    await insert(db, q, [backdated])
    db.hints.scan_floors = {key: (floor, 0) for key, (floor, _) in db.hints.scan_floors.items()}
    await floors.watch(db, LATER)
    assert await tasks.expired(db, LATER, 9) == [backdated]


async def test_an_ordered_lane_passes_over_the_tasks_that_have_left_it(db, q):
    key = q.id, "a"
    gone = [task_of(q, lane="a", position=number, behind=True) for number in range(1, DEAD)]
    head = task_of(q, lane="a", position=5000, behind=True)
    await insert(db, q, [*gone, head])
    await save(db, [transitions.end(task, "cancelled", NOW) for task in gone])
    assert [entry.id for entry in await lanes.release_heads(db, [key])] == [head.id]
    await record(db, await start(db, q, [head]))

    assert await cheaply(db, lambda sql: lanes.last_positions(sql, [key])) == {key: 5000}
    assert await cheaply(db, lambda sql: lanes.release_heads(sql, [key])) == []


async def test_a_hot_debounce_key_passes_over_its_earlier_versions_and_tasks(db, q):
    task = task_of(q, debounce_key="k", revision=NOW)
    await insert(db, q, [task])

    def again(sql):
        return debounce.replace(sql, [FullTask(task, REQUEST, q)], new_id(), NOW)

    for _ in range(DEAD):
        await again(db)
    [newest] = await cheaply(db, again)
    assert await cheaply(db, lambda sql: debounce.lock_matches(sql, [task])) == [newest]
    assert await cheaply(db, lambda sql: tasks.by_id(sql, [task.id])) == [newest]
    await record(db, await cheaply(db, lambda sql: start(db, q, [task], sql)))

    floors.note_free_key(db.hints, debounce.key_of(task), LATER)
    assert await cheaply(db, again) == []
    await insert(db, q, [replace(task, id=new_id("task_"), revision=LATER)])
    assert await cheaply(db, again)


async def test_a_large_group_passes_over_its_earlier_counts(db, q):
    group = Group("grp_1", NOW, idempotency_key="k", total=groups.LARGE)
    await groups.add(db, group)

    async def count_one(sql):
        [locked] = await groups.by_id(sql, [group.id], lock=True)
        locked.move(None, "pending")
        await groups.save(sql, [locked], NOW)

    for _ in range(DEAD):
        await db.transact(count_one)
    await cheaply(db, count_one)
    counted = await groups.by_key(db, 0, "k")
    assert counted.total == groups.LARGE + DEAD + 1

    ended = replace(counted, status="succeeded", succeeded=counted.total, finished_at=NOW)
    await groups.save(db, [ended], NOW)
    assert await groups.by_id(db, [group.id]) == [ended]
    assert not await db.fetch("SELECT 1 FROM group_counts")
