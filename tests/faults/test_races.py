"""Interleavings too narrow for a signal to hit, played step by step on a real Postgres and Redis."""

import asyncio
import contextlib

import pytest

from workly.broker.broker import Demand
from workly.domain.errors import Unavailable
from workly.domain.shards import Shard
from workly.domain.tasks import FullTask, Task
from workly.server.process import open_process
from workly.server.settings import load
from workly.store import installation, outbox, schema
from workly.store.connection import open_database
from workly.wire.requests import RequestFields

ANY_NUMBER = Demand(5000, 5000, 5000)


@pytest.fixture
async def process(database_url, redis_server):
    """A dispatcher's process, with none of its loops running."""
    flags = {"database_url": database_url, "redis_url": redis_server.url, "signing_secret": "secret"}
    async with contextlib.aclosing(open_database(database_url)) as db:
        await schema.migrate(db)
        installation_id = (await installation.read(db)).id
        async with open_process(
            load("serve", flags), db, installation_id, sockets=1, dispatches=True
        ) as process:
            steps = {loop.name: loop.step for loop in process.loops}
            await steps["keep_epoch"]()
            await steps["rebuild"]()
            yield process


async def add_tasks(process, count):
    """Redis has heard of them, and their row is still in the outbox."""
    request = RequestFields(url="http://127.0.0.1/never-sent").to_request(1000)

    async def add(transaction):
        (queue,) = (await transaction.lock_or_create_queues(["q"])).created
        now = transaction.now
        new = [Task(transaction.new_id("task_"), queue.id, now, now - 1000) for _ in range(count)]
        await transaction.create([FullTask(task, request, queue) for task in new])

    await process.engine.transactions.run(add)
    await process.engine.shards[0].offerer.send_offers()


async def test_replaying_a_cleared_row_into_a_full_redis_strands_nothing(process, redis_server):
    await add_tasks(process, 1500)
    (row,) = await outbox.left_behind(process.context.db, Shard(), "", "z", [], 100_000)
    await process.engine.shards[0].offerer.clear_outbox()

    redis_server.call("CONFIG", "SET", "maxmemory", 1)
    await process.engine.shards[0].offerer.sync_rows([row._replace(task_ids=row.task_ids[:100])])

    (ready,) = redis_server.call("KEYS", "*:ready:")
    assert redis_server.call("ZCARD", ready) == 1500


async def test_nothing_is_claimed_from_a_snapshot_before_the_restart_is_noticed(process, redis_server):
    """The snapshot knows nothing of the slots that have been taken since."""
    await add_tasks(process, 1)
    redis_server.call("SAVE")
    redis_server.restart()

    for _ in range(3):  # The first may only find its connection closed.
        with pytest.raises(Unavailable):
            await process.engine.links.all[0].broker.claim(ANY_NUMBER)


@pytest.mark.slow
@pytest.mark.parametrize("frozen", ["between two statements", "before it has read a large reply"])
async def test_a_frozen_process_does_not_keep_its_row_locks(postgres, database_url, frozen):
    postgres.sql("CREATE TABLE rows AS SELECT 0 AS number", database_url)
    waiters = "SELECT count(*) FROM pg_stat_activity WHERE datname = current_database() AND wait_event = "

    def freeze_until_the_row_is_free():
        postgres.sql("SET lock_timeout = '30s'; UPDATE rows SET number = number + 1", database_url)

    async def lock_and_freeze(sql):
        await sql.fetch("UPDATE rows SET number = 10")
        freeze_until_the_row_is_free()

    async with contextlib.aclosing(open_database(database_url)) as db:
        if frozen == "between two statements":
            work = asyncio.create_task(db.transact(lock_and_freeze))
        else:
            large = "UPDATE rows SET number = 10 RETURNING pg_sleep(2)::text, repeat('x', 50000000)"
            work = asyncio.create_task(db.fetch(large))
            while postgres.sql(f"{waiters} 'PgSleep'", database_url) == "0":
                assert not work.done()
                await asyncio.sleep(0.01)
            freeze_until_the_row_is_free()
        with pytest.raises(Unavailable):
            await work

    assert postgres.sql("SELECT number FROM rows", database_url) == "1"
