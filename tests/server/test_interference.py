"""Starting and stopping while another server or program is in the way."""

import asyncio
import contextlib
import shutil
import sqlite3

import pytest

from tests.harness import Redis, eventually
from tests.migration.locks import holding, wait_for_a_lock_wait
from workly.domain.errors import LockTimeout
from workly.store import postgres as postgres_store
from workly.store import sqlite
from workly.store.connection import open_database

MIGRATING = f"SELECT pg_advisory_xact_lock({postgres_store._MIGRATION_LOCK})"


@pytest.mark.parametrize("variables", [{}, {"WORKLY_REDIS_URL": None}], ids=["with children", "alone"])
def test_a_server_that_waits_for_a_migration_says_so_and_can_be_stopped(start_server, postgres, variables):
    url = postgres.create_database()
    with holding(postgres, url, MIGRATING):
        server = start_server("serve", wait=False, WORKLY_DATABASE_URL=url, **variables)
        wait_for_a_lock_wait(postgres, url, "advisory")
        assert "waiting for another server's migration" in server.log()
        assert server.stop() == 0


def test_a_server_that_is_still_starting_keeps_its_port(start_server, refusal, postgres):
    url = postgres.create_database()
    with holding(postgres, url, MIGRATING):
        first = start_server("serve", wait=False, WORKLY_DATABASE_URL=url)
        wait_for_a_lock_wait(postgres, url, "advisory")
        assert "in use" in refusal("serve", "--port", first.port)
    first.wait_ready()


async def test_a_migration_that_stands_still_loses_its_locks(postgres, monkeypatch):
    monkeypatch.setattr(postgres_store, "_MIGRATION_IDLE_MS", 500)
    url = postgres.create_database()

    def freeze(connection):
        locks = """SELECT count(*) FROM pg_locks JOIN pg_database ON database = oid
                   WHERE locktype = 'advisory' AND datname = current_database()"""
        eventually(lambda: postgres.sql(locks, url), "0".__eq__)

    async with contextlib.aclosing(open_database(url)) as db:
        with pytest.raises(Exception, match=r"closed|terminating connection"):
            await db.run_with_sqlalchemy(freeze)


async def test_a_write_waits_for_another_programs_lock_on_sqlite_without_blocking(tmp_path, monkeypatch):
    path = tmp_path / "workly.sqlite3"
    async with contextlib.aclosing(sqlite.Sqlite(path)) as db:
        with contextlib.closing(sqlite3.connect(path, isolation_level=None)) as browser:
            browser.execute("CREATE TABLE notes (text)")
            browser.execute("BEGIN IMMEDIATE")
            asyncio.get_running_loop().call_soon(browser.commit)
            await db.fetch("INSERT INTO notes VALUES ('first')")

            browser.execute("BEGIN IMMEDIATE")
            monkeypatch.setattr(sqlite, "_WAIT_FOR_A_LOCK_SECONDS", 0.05)
            with pytest.raises(LockTimeout, match="Another program"):
                await db.fetch("INSERT INTO notes VALUES ('second')")
        assert await db.fetch("SELECT text FROM notes") == [("first",)]


def test_a_sqlite_backup_is_restored_beside_a_redis_that_has_moved_on(start_server, run, endpoint, tmp_path):
    live, backup, hook = tmp_path / "live", tmp_path / "backup", endpoint(200)
    stores = {"WORKLY_DATABASE_URL": f"sqlite://{live}/workly.sqlite3", "WORKLY_REDIS_URL": run(Redis()).url}
    server = start_server("serve", **stores)
    queue = server.api.create_queue(paused=True)
    task = server.api.enqueue(queue, hook.url)
    server.stop()
    shutil.copytree(live, backup)

    def deliver():
        server.start()
        server.api.resume(queue)
        server.api.wait(task, state="succeeded")

    deliver()
    server.stop()
    shutil.rmtree(live)
    backup.rename(live)
    deliver()

    assert len(hook.requests) == 2
