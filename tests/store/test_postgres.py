"""What only Postgres has: plans, locks and connections."""

import asyncio
import contextlib
import itertools

import pytest

from tests.harness.pgbouncer import PgBouncer
from tests.store.conftest import on_postgres
from tests.store.locks import kept_waiting
from tests.store.rows import (
    NOW,
    REQUEST,
    add_queue,
    insert,
    new_id,
    old_task_ids,
    record,
    save,
    start,
    task_of,
)
from workly.domain import transitions
from workly.domain.errors import StatementTimeout
from workly.domain.tasks import FullTask, Request
from workly.store import counts, debounce, insertion, lanes, listing, old, outbox, schema, shrinking, tasks
from workly.store.connection import open_database
from workly.store.places import part
from workly.store.sql import reading_workspace_id
from workly.store.timeouts import timeouts_of

pytestmark = on_postgres
BATCH, BACKLOG = 20, 2000
GROWING = ["live_tasks", "live_attempts", "history", "history_1", "idempotency_keys", "outbox"]


@pytest.fixture(params=["direct", "pooled", "drained"])
async def new_db(request, dialect, postgres, database_url, run):
    """The planner takes its tables for empty: they were never analysed, or analysed when they were."""
    if request.param == "pooled":
        database_url = run(PgBouncer(postgres)).url_for(database_url)
    async with contextlib.aclosing(open_database(database_url)) as db:
        await schema.migrate(db)
        for table in GROWING:
            await db.fetch(f"ALTER TABLE {table} SET (autovacuum_enabled = off)")
        if request.param == "drained":
            queue = await add_queue(db, "drained")
            await insert(db, queue, [task_of(queue) for _ in range(200)])
            await db.fetch("DELETE FROM live_tasks")
            await db.fetch("VACUUM ANALYZE")
        yield db


async def costs(db, work):
    """What `work` returns, and by how much it moves the counters of each table and index."""

    async def read(sql):
        query = """SELECT relname::text, relkind::text, pg_stat_get_xact_numscans(oid),
                       pg_stat_get_xact_tuples_returned(oid), pg_stat_get_xact_tuples_hot_updated(oid)
                   FROM pg_class WHERE relnamespace = 'public'::regnamespace"""
        return {tuple(row)[:2]: tuple(row)[2:] for row in await sql.fetch(query)}

    async def measure(sql):
        before, result = await read(sql), await work(sql)
        after = await read(sql)
        return result, {key: [b - a for a, b in zip(before[key], after[key], strict=True)] for key in after}

    return await db.transact(measure)


async def replay(sql, task_ids):
    await save(sql, [transitions.retry(task, NOW, NOW) for task in await tasks.by_id(sql, task_ids)])


def assert_by_key(moved, *also):
    for (name, kind), (scans, rows_read, _) in moved.items():
        if (
            scans
            and name.startswith(("live_", "history", "idempotency_keys", "outbox"))
            and "parts" not in name
        ):
            assert kind == "i" and (name.endswith("_pkey") or name in also), f"{name} was scanned"
            assert rows_read <= 4 * BATCH, f"{rows_read} entries of {name} were read"


async def test_the_hot_statements_go_by_primary_key_as_tables_grow_and_start_touches_no_index(new_db):
    db = new_db
    queue = await add_queue(db)

    async def one_batch():
        made = [task_of(queue, idempotency_key=task_of(queue).id, lane="a") for _ in range(BATCH)]
        inserted, moved = await costs(db, lambda sql: insert(sql, queue, made))
        assert_by_key(moved)

        opened, moved = await costs(db, lambda sql: start(db, queue, made, sql))
        assert_by_key(moved)
        assert moved["live_tasks", "r"][2] == len(opened) == BATCH, "not every update was heap-only"

        task_ids, outbox_ids = [task.id for task in made], inserted.outbox_ids.values()
        for work in (
            lambda sql: record(sql, opened),
            lambda sql: tasks.by_id(sql, task_ids, lock=True),
            lambda sql: tasks.try_lock(sql, task_ids),
            lambda sql: tasks.requests(sql, task_ids),
            lambda sql: replay(sql, task_ids),
            lambda sql: outbox.remove(sql, outbox_ids, {"": ""}),
        ):
            assert_by_key((await costs(db, work))[1])

    await one_batch()  # The plans are made now, and kept.
    backlog = [task_of(queue, lane="a") for _ in range(BACKLOG)]
    await insert(db, queue, backlog)
    await start(db, queue, backlog[: BACKLOG // 2])
    await one_batch()


async def test_a_result_finds_its_row_by_address_unless_that_has_moved_or_is_another_task_s(new_db):
    queue = await add_queue(new_db)
    await insert(new_db, queue, made := [task_of(queue) for _ in range(4)])
    kept, moved, misplaced, other = await start(new_db, queue, made)
    addresses = dict(await new_db.fetch("SELECT id, ctid::text FROM live_tasks"))
    await new_db.fetch("UPDATE live_tasks SET updated_at = 1 WHERE id = :id", id=moved.id)
    addresses[misplaced.id] = addresses[other.id]

    saved, read = await costs(new_db, lambda sql: record(sql, [kept, moved, misplaced], addresses=addresses))

    assert saved == {kept.id}
    assert not [name for (name, _), (scans, _, _) in read.items() if scans and name.startswith("live_")]


async def test_keys_lanes_and_rebuilds_read_no_backlog(new_db):
    db = new_db
    queue, positions = await add_queue(db), itertools.count(1)

    def in_lane(lane, behind=True):
        key = new_id()
        fields = {"idempotency_key": key, "debounce_key": key, "position": next(positions), "behind": behind}
        return task_of(queue, lane=lane, **fields)

    async def one_batch(head):
        keys = [(queue.id, head.idempotency_key)]
        for work, index in (
            (lambda sql: tasks.by_idempotency_key(sql, keys), "idempotency_keys_pkey"),
            (lambda sql: debounce.lock_matches(sql, [head]), "live_by_debounce_key"),
            (
                lambda sql: debounce.replace(sql, [FullTask(head, REQUEST, queue)], new_id(), NOW),
                "live_by_debounce_key",
            ),
            (lambda sql: lanes.last_positions(sql, [head.lane_key]), "live_by_position"),
            (lambda sql: tasks.pending_pages(sql, {queue.id: None}, 1), "live_by_due_time"),
        ):
            found, moved = await costs(db, work)
            assert found
            assert_by_key(moved, index)
        opened = await start(db, queue, [head])
        saved, moved = await costs(db, lambda sql: record(sql, opened, shortcut=lanes.RELEASING_THE_NEXT))
        assert saved == {head.id}
        assert_by_key(moved, "live_by_position")

    for lane, backlog in (("a", 1), ("b", BACKLOG)):
        head = in_lane(lane, behind=False)
        await insert(db, queue, [head, *(in_lane(lane) for _ in range(backlog))])
        await one_batch(head)


async def test_the_sweeps_read_no_backlog_that_came_after_the_statistics(new_db, database_url):
    db = new_db
    queue = await add_queue(db)

    def finished(count):
        return [task_of(queue, state="succeeded", finished_at=NOW) for _ in range(count)]

    await insert(db, queue, finished(BACKLOG))
    async with contextlib.aclosing(open_database(database_url)) as direct:
        await direct.fetch("VACUUM ANALYZE")
    await insert(db, queue, [task_of(queue, lane="a") for _ in range(BACKLOG)] + finished(BACKLOG))

    for sweep in (
        lambda sql: tasks.expired(sql, NOW, 1000),
        lambda sql: old.queues(sql, "queue", "succeeded", NOW, NOW),
        lambda sql: old_task_ids(sql, queue.id, NOW, 1000),
        lambda sql: old_task_ids(sql, queue.id, NOW + 1, BATCH),
        lambda sql: old.lock_tasks(sql, [task_of(queue).id], NOW + 1),
    ):
        assert_by_key(
            (await costs(db, sweep))[1], "live_by_expiry", *(f"{part(n).tasks}_by_end" for n in range(11))
        )


async def test_counting_and_listing_what_is_running_reads_no_backlog(new_db):
    queue = await add_queue(new_db)
    backlog = [task_of(queue) for _ in range(BACKLOG)]
    await insert(new_db, queue, backlog)
    await start(new_db, queue, backlog[:BATCH])
    running = listing.Filter(queue_id=queue.id, state="running")
    for read in (
        lambda sql: counts.running(sql, [queue.id]),
        lambda sql: listing.tasks_page(sql, running, listing.Order(), None, 50),
    ):
        found, moved = await costs(new_db, read)
        assert found
        assert_by_key(moved)


async def test_a_quiet_queue_reads_no_other_s_burst_while_the_primary_key_is_the_lower_tree(db):
    quiet, busy = await add_queue(db, "quiet"), await add_queue(db, "busy")
    await db.fetch("ALTER TABLE live_tasks SET (autovacuum_enabled = off)")
    await insert(db, busy, [task_of(busy)])
    await db.fetch("DELETE FROM live_tasks")
    await db.fetch("VACUUM ANALYZE live_tasks")
    # `live_by_state` has wider entries, so with this many it has three levels to the primary key's two.
    await insert(db, busy, [task_of(busy) for _ in range(21_000)])
    pending = listing.Filter(queue_id=quiet.id, state="pending")

    for read in (
        lambda sql: listing.tasks_page(sql, pending, listing.Order(), None, 50),
        lambda sql: listing.tasks_page(
            sql, listing.Filter(queue_id=quiet.id), listing.Order("run_at"), None, 50
        ),
        lambda sql: listing.count_tasks(sql, pending),
    ):
        _, moved = await costs(db, read)
        assert not moved["live_tasks_pkey", "i"][1]


async def test_large_payloads_are_compressed_by_the_cheaper_method(new_db):
    queue, request = await add_queue(new_db), Request("POST", "", "", b"[1]" * 40_000, "json")
    await insertion.insert(new_db.hot, [FullTask(task_of(queue), request, queue)], new_id(), NOW)
    assert [
        method for (method,) in await new_db.fetch("SELECT pg_column_compression(body) FROM live_tasks")
    ] == ["lz4"]


async def test_keys_are_taken_in_order_so_that_two_batches_cannot_deadlock(db):
    queue = await add_queue(db)

    async def hold(sql):
        await insert(sql, queue, [task_of(queue, idempotency_key="a")])
        rival = await kept_waiting(sql, insert(db, queue, [task_of(queue, idempotency_key=k) for k in "cba"]))
        await insert(sql, queue, [task_of(queue, idempotency_key="b")])
        return rival

    assert len((await (await db.transact(hold))).task_ids) == 1


async def test_results_lock_their_tasks_in_order(db):
    queue = await add_queue(db)
    made = [task_of(queue) for _ in range(3)]
    await insert(db, queue, made)
    opened = await start(db, queue, made)

    async def hold(sql):
        await tasks.by_id(sql, [made[0].id], lock=True)
        rival = await kept_waiting(sql, record(db, opened[::-1]))
        await tasks.by_id(sql, [task.id for task in made], lock=True)
        return rival

    assert len(await (await db.transact(hold))) == 3


async def test_a_deadlock_is_tried_again(db):
    both_hold, tries = asyncio.Barrier(2), []

    async def lock(sql, first, second):
        tries.append(first)
        await sql.fetch("SET LOCAL deadlock_timeout = '20ms'")
        await sql.fetch(f"SELECT pg_advisory_xact_lock({first})")
        if len(tries) <= 2:
            await both_hold.wait()
        await sql.fetch(f"SELECT pg_advisory_xact_lock({second})")

    await asyncio.gather(db.transact(lambda sql: lock(sql, 1, 2)), db.transact(lambda sql: lock(sql, 2, 1)))
    assert len(tries) >= 3


async def test_a_transaction_has_a_deadline_for_idling_and_leaves_no_state(db):
    show = "SHOW idle_in_transaction_session_timeout"
    queue = await add_queue(db)

    async def work(sql):
        await insert(sql, queue, [task_of(queue)], NOW)
        return (await sql.fetch(show))[0][0]

    assert await db.transact(work) != "0"
    assert (await db.fetch(show))[0][0] == "0"
    held = "SELECT 1 FROM pg_locks WHERE locktype = 'advisory' AND pid = pg_backend_pid()"
    assert not await db.fetch(held)


async def test_slow_reads_cannot_take_the_connections_of_delivery(db):
    queue = await add_queue(db)

    async def hold(sql):
        await sql.fetch("SELECT pg_advisory_xact_lock(1)")
        reads = asyncio.gather(*(db.slow.fetch("SELECT pg_advisory_xact_lock_shared(1)") for _ in range(10)))
        await kept_waiting(sql, reads)
        assert (await insert(db, queue, [task_of(queue)])).task_ids
        return reads

    await (await db.transact(hold))


@pytest.mark.parametrize("statement", ["SELECT 1", "SELECT pg_sleep(3)"])
async def test_a_transaction_that_is_answered_until_its_deadline_is_no_outage(db, monkeypatch, statement):
    await db.fetch("SELECT 1")  # So that the deadline need not wait for a new connection.

    async def work_for_ever(sql):
        while True:
            await sql.fetch(statement)

    with monkeypatch.context() as hurried, pytest.raises(StatementTimeout, match="transaction took too long"):
        hurried.setattr(db._general, "_timeouts", timeouts_of(1))
        await db.transact(work_for_ever)
    assert await db.fetch("SELECT 1")


async def test_workspaces_take_turns_at_slow_reads(db):
    async def read(workspace_id):
        reading_workspace_id.set(workspace_id)
        return (await db.slow.fetch("SELECT clock_timestamp()::text"))[0][0]

    await asyncio.gather(read(7), read(7))  # Now both connections are open.
    *of_the_first, of_the_second = await asyncio.gather(*map(read, [*200 * [7], 8]))
    assert of_the_second < sorted(of_the_first)[-3]


async def test_new_tasks_get_the_pages_that_others_have_left(new_db):
    async def size_after_a_round():
        some = [task_of(queue) for _ in range(300)]
        await insert(new_db, queue, some)
        assert len(await record(new_db, await start(new_db, queue, some))) == len(some)
        await shrinking.free_pages(new_db)
        return (await new_db.fetch("SELECT pg_relation_size('live_tasks')"))[0][0]

    queue = await add_queue(new_db)
    sizes = [await size_after_a_round() for _ in range(2)]
    # Another test's transaction may keep the dead rows a while.
    while sizes[-2] < sizes[-1] and len(sizes) < 100:
        sizes.append(await size_after_a_round())
    assert sizes[-2] == sizes[-1]


async def test_a_long_statement_stays_prepared(db):
    """The one that records successes and failures together has over 15 KB, if a task has labels."""
    query = "SELECT count(*) FROM pg_prepared_statements WHERE length(statement) > 20000" + " " * 20_000
    assert await db.transact(lambda sql: sql.fetch(query)) == [(1,)]
