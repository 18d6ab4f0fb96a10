"""Retention by whole parts of the history: what goes with one, what survives it, and who holds it up."""

import contextlib
from unittest.mock import AsyncMock

import asyncpg
import pytest

from tests.store.conftest import on_postgres
from workly.domain.clock import HOUR
from workly.domain.errors import LockTimeout, StatementTimeout
from workly.engine.maintenance import parts as ring
from workly.operations import figures, listing, tasks
from workly.store import parts, queues
from workly.wire.tasks import TasksQuery

pytestmark = on_postgres


@pytest.fixture(autouse=True)
def every_part_is_large(monkeypatch):
    monkeypatch.setattr(ring, "LARGE_BYTES", 0)
    monkeypatch.setattr(ring, "_MOST_SURVIVING", 0)  # Or a page with one task would count as nearly empty.
    monkeypatch.setattr(parts, "_WAIT_FOR_READERS_SECONDS", 0.2)


@pytest.fixture
async def world(world, db):
    await db.fetch("TRUNCATE history_1, history_2")
    await db.fetch("UPDATE history_parts SET opened_at = :now WHERE is_current", now=world.clock.now_ms)
    await world.put_queue(retention={"succeeded_seconds": 3600, "failed_seconds": 3600}, max_concurrency=100)
    return world


async def finish(world, count=1, status=200, queue="q", **fields):
    ids = [await world.enqueue(queue, **fields) for _ in range(count)]
    await world.work(status)
    return ids


async def sweep_after(world, ms):
    world.clock.now_ms += int(ms)
    await world.one.do("lead", "apply_retention")


async def where(world):
    rows = await world.db.fetch("SELECT id, tableoid::regclass::text FROM history")
    return {row[0]: row[1] for row in rows}


async def pages_of(world, number):
    return (await parts.survey(world.db))[number - 1].pages


async def test_a_part_is_sealed_after_an_eighth_of_the_period_and_goes_when_its_last_task_has_expired(world):
    [first] = await finish(world)
    await sweep_after(world, HOUR / 10)
    [second] = await finish(world)
    await sweep_after(world, HOUR / 10)
    [third] = await finish(world)  # Its dispatcher has yet to hear that the part is sealed.
    assert await where(world) == {first: "history_1", second: "history_1", third: "history_2"}

    await sweep_after(world, HOUR * 0.85)
    assert first in await where(world), "it is old, but waits for the second"
    await sweep_after(world, HOUR * 0.06)
    assert await where(world) == {third: "history_2"}
    assert await pages_of(world, 1) == 0


async def test_keys_and_counts_go_with_a_part_and_survivors_leave_it_whole(world, monkeypatch):
    monkeypatch.setattr(ring, "_MOST_SURVIVING", 0.25)
    await world.put_queue("kept", retention={"succeeded_seconds": 0}, max_attempts=2)
    await finish(world, 20)
    await finish(world, 1, 404, idempotency_key="old", labels={"a": "b"})
    survivor = await world.enqueue("kept", idempotency_key="kept", labels={"a": "b"})
    for status in (500, 200):
        await world.everyone("dispatch")
        await world.answer_all(status)
        await world.everyone("record")
    before = await world.api.call(tasks.get_task, survivor)

    await sweep_after(world, 2 * HOUR)

    assert await where(world) == {survivor: "history"}
    assert await pages_of(world, 1) == 0
    assert await world.api.call(tasks.get_task, survivor) == before
    assert await world.outcomes(survivor) == ["http_error", "success"]
    assert (await world.api.call(listing.list_tasks, TasksQuery(label=["a:b"]))).tasks == [before]
    assert await world.column("SELECT idempotency_key FROM idempotency_keys") == ["kept"]
    queue = await queues.named(world.db, "queue", "q")
    assert (await figures.queue_stats(world.api.context, [queue]))[queue.id].failed == 0


async def test_the_tasks_of_a_running_group_survive_their_part(world):
    group_id = await world.open_group()
    members = await finish(world, group_id=group_id)
    await finish(world, 5)
    await sweep_after(world, 2 * HOUR)
    assert await where(world) == dict.fromkeys(members, "history")


async def test_a_part_that_is_mostly_wanted_loses_its_overdue_rows_one_by_one(world):
    await world.put_queue("kept", retention={"succeeded_seconds": 0}, max_concurrency=100)
    kept = await finish(world, 20, queue="kept")
    [old] = await finish(world)
    await sweep_after(world, HOUR * 1.1)
    assert old in await where(world)
    await sweep_after(world, HOUR * 0.1)
    assert await where(world) == dict.fromkeys(kept, "history_1")


@pytest.mark.parametrize("reading", ["SELECT 1", "LOCK TABLE history IN ACCESS SHARE MODE"])
async def test_no_part_is_emptied_under_a_dump_and_rows_go_once_patience_ends(
    world, migrated_url, monkeypatch, reading
):
    old = await finish(world, 3)
    async with contextlib.AsyncExitStack() as stack:
        dump = await asyncpg.connect(migrated_url)
        stack.push_async_callback(dump.close)
        await dump.execute(f"BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1; {reading}")
        await sweep_after(world, 2 * HOUR)
        assert sorted(await where(world)) == old

        monkeypatch.setattr(ring, "PATIENCE_SECONDS", 0)
        await sweep_after(world, 0)
        assert not await where(world)
        assert await dump.fetchval("SELECT count(*) FROM history") == 3
        await dump.execute("COMMIT")
    await sweep_after(world, 0)
    assert await pages_of(world, 1) == 0


async def test_a_leader_that_wakes_late_does_not_empty_a_part_that_has_been_used_again(world):
    await finish(world)
    await sweep_after(world, HOUR / 2)
    as_it_saw_it = (await parts.survey(world.db))[0]
    await sweep_after(world, HOUR)
    [fresh] = await finish(world)
    await sweep_after(world, HOUR / 4)
    assert await where(world) == {fresh: "history_1"}
    assert not (await parts.survey(world.db))[0].is_current

    await parts.empty(world.db, as_it_saw_it, await parts.identity(world.db, world.db), world.clock.now_ms)
    assert fresh in await where(world)


async def test_a_part_is_not_emptied_if_the_database_may_have_lost_the_moves(world):
    [task_id] = await finish(world)
    await sweep_after(world, HOUR / 2)
    sealed = (await parts.survey(world.db))[0]
    await parts.empty(world.db, sealed, "the identity before a failover", world.clock.now_ms)
    assert await where(world) == {task_id: "history_1"}


async def test_a_walk_is_kept_through_a_missed_lock_and_counts_any_number_of_failures(world, monkeypatch):
    monkeypatch.setattr(ring, "_MOST_FAILED", 2)
    monkeypatch.setattr(ring, "_PAGE", 2)
    await finish(world, 5, 404)
    with monkeypatch.context() as blocked:
        blocked.setattr(parts, "wait_for_readers", AsyncMock(side_effect=LockTimeout("A reader.")))
        await sweep_after(world, 2 * HOUR)
    assert len(await where(world)) == 2
    world.round_trips.clear()
    await sweep_after(world, 0)
    assert not await where(world)
    assert world.round_trips.count("page") <= 1, "only the next part, which is empty, may be walked"
    queue = await queues.named(world.db, "queue", "q")
    assert (await figures.queue_stats(world.api.context, [queue]))[queue.id].failed == 0


async def test_a_period_that_grows_while_a_reader_holds_up_the_emptying_saves_its_tasks(world, monkeypatch):
    monkeypatch.setattr(ring, "_MOST_SURVIVING", 0.25)
    await world.put_queue("saved", retention={"succeeded_seconds": 3600})
    await finish(world, 20)
    [saved] = await finish(world, queue="saved", idempotency_key="key")
    with monkeypatch.context() as blocked:
        blocked.setattr(parts, "wait_for_readers", AsyncMock(side_effect=LockTimeout("A reader.")))
        await sweep_after(world, 2 * HOUR)

    await world.put_queue("saved", retention={"succeeded_seconds": 0})
    for _ in range(2):
        await sweep_after(world, 0)

    assert await where(world) == {saved: "history"}
    assert await world.column("SELECT task_id FROM idempotency_keys") == [saved]


async def test_rows_are_deleted_although_the_ring_cannot_turn(world, monkeypatch):
    monkeypatch.setattr(parts, "page", AsyncMock(side_effect=StatementTimeout("Too long.")))
    await finish(world, 3)
    await sweep_after(world, 2 * HOUR)
    assert not await where(world)


async def test_with_no_free_part_the_current_one_goes_on_taking_tasks(world):
    await world.put_queue("slow", retention={"succeeded_seconds": 36_000}, max_concurrency=100)
    await world.db.fetch("UPDATE history_parts SET opened_at = 1 WHERE NOT is_current")
    current = (await parts.survey(world.db))[0]
    assert not await parts.seal(world.db, current, world.clock.now_ms)
    [task_id] = await finish(world, queue="slow")
    assert await where(world) == {task_id: "history_1"}
