"""The migration and the move can be killed, held up or backed up at any point."""

import signal
import sqlite3
import subprocess

import alembic.command
import psutil
import pytest

from tests.cli.conftest import offline  # noqa: F401
from tests.harness import eventually
from tests.migration.conftest import complaints, only_postgres, wait_for_the_move
from tests.migration.databases import PostgresDatabase
from tests.migration.locks import holding, wait_for_a_lock_wait
from tests.migration.replies import Replies
from tests.migration.writing import PATIENCE, TOMORROW
from workly.store import migration_locks
from workly.store.schema import VERSIONS

AS_A_DUMP_DOES = "SET application_name = pg_dump; LOCK TABLE attempts IN ACCESS SHARE MODE"
# What to hold, and the statement of the migration that then waits: from its first to its last.
OBSTACLES = {
    "LOCK TABLE tasks IN SHARE UPDATE EXCLUSIVE MODE": "SHARE UPDATE EXCLUSIVE",
    "LOCK TABLE transitions IN ROW EXCLUSIVE MODE": "ACCESS EXCLUSIVE",
    "CREATE TABLE format_1_requests ()": "RENAME TO format_1_requests",
    "CREATE TABLE history_5 ()": "CREATE TABLE history_5",
    "SELECT FROM workly_version FOR UPDATE": "UPDATE workly_version",
}


@pytest.fixture
def database(written):
    return written.quiet.database.copy()


@pytest.fixture
def migrate(start_server, database):
    return lambda: start_server("migrate", wait=False, WORKLY_DATABASE_URL=database.url)


def assert_upgrades_as_if_undisturbed(serve, written, database, **settings):
    server = serve(database, **settings)
    wait_for_the_move(database)
    assert not Replies(server.api, only_whole_lists=True).differences(written.quiet.replies.whole_lists)
    assert not complaints(server)
    server.kill()


@only_postgres
def test_killed_at_each_stage_of_the_migration_and_of_the_move(written, database, postgres, migrate, serve):
    before = database.contents()
    for obstacle, waiting in OBSTACLES.items():
        with holding(postgres, database.url, obstacle):
            migration = migrate()
            wait_for_a_lock_wait(postgres, database.url, waiting)
            migration.kill()
    assert database.contents() == before
    assert migrate().wait_exit() == 0

    def unmoved():
        return int(database.sql("SELECT count(*) FROM format_1_tasks"))

    at_first = unmoved()
    with holding(postgres, database.url, "SELECT FROM format_1_tasks ORDER BY id DESC LIMIT 1 FOR UPDATE"):
        server = serve(database)
        eventually(unmoved, lambda count: 0 < count < at_first, PATIENCE)
        wait_for_a_lock_wait(postgres, database.url, "format_1_tasks")
        server.kill()
        half_way = database.dump("--format=custom")
    with holding(postgres, database.url, "LOCK TABLE format_1_requests IN ACCESS SHARE MODE"):
        server.start()
        eventually(unmoved, lambda count: not count, PATIENCE)
        server.kill()
    assert not database.has_moved()
    assert_upgrades_as_if_undisturbed(serve, written, database, WORKLY_REDIS_URL=server.redis.url)

    restored = PostgresDatabase(postgres)
    restore = [postgres.programs / "pg_restore", "--no-owner", "--single-transaction", "-d", restored.url]
    subprocess.run(restore, input=half_way, check=True)
    assert not restored.has_moved()
    assert_upgrades_as_if_undisturbed(serve, written, restored, WORKLY_REDIS_URL=server.redis.url)


@pytest.mark.parametrize("kind", ["sqlite"])
def test_killed_at_the_last_statement_on_sqlite(written, database, migrate, serve):
    before, endless = database.contents(), f"SELECT count(*) FROM {', '.join(['rollups'] * 12)}"
    database.sql(f"CREATE TRIGGER endless AFTER UPDATE ON workly_version BEGIN {endless}; END")
    migration = migrate()

    def cpu_seconds():
        return psutil.Process(migration.pid).cpu_times().user

    def is_writing():
        with database.connect() as connection:
            connection.execute("PRAGMA busy_timeout = 0")
            try:
                connection.execute("BEGIN IMMEDIATE")
            except sqlite3.OperationalError:
                return True
        return False

    eventually(is_writing, timeout=PATIENCE)
    at_the_start = cpu_seconds()  # All the statements before the last need a fraction of a second.
    eventually(cpu_seconds, lambda used: used > at_the_start + 1 and is_writing(), PATIENCE)
    migration.kill()

    database.sql("DROP TRIGGER endless")
    assert database.contents() == before
    assert_upgrades_as_if_undisturbed(serve, written, database)


@only_postgres
@pytest.mark.parametrize(
    "obstacle",
    [AS_A_DUMP_DOES, "LOCK TABLE outbox IN ROW EXCLUSIVE MODE"],
    ids=["a dump", "a table that only a later migration changes"],
)
def test_while_it_waits_it_lets_the_old_server_work_and_then_goes_on(
    written, database, postgres, migrate, serve, release, obstacle
):
    old = serve(database, "api", binary=release).api
    with holding(postgres, database.url, obstacle):
        migration, accepted = migrate(), []
        for _ in range(3):
            wait_for_a_lock_wait(postgres, database.url, "ACCESS EXCLUSIVE")
            accepted.append(old.enqueue("waiting", written.receiver.url, **TOMORROW))

    assert migration.wait_exit() == 0
    assert old.get("/readyz").status >= 500
    new = serve(database, "api").api
    assert [new.refresh(task) for task in accepted] == accepted


@only_postgres
@pytest.mark.parametrize("version", ["0001", VERSIONS[-2]])
def test_it_locks_every_table_first(database, postgres, migrate, offline, monkeypatch, version):  # noqa: F811
    upgrade = alembic.command.upgrade
    monkeypatch.setattr(alembic.command, "upgrade", lambda config, _: upgrade(config, version))
    offline("migrate --database-url", database.url)
    assert database.sql("TABLE workly_version") == version
    unlocked = """SELECT relname FROM pg_class WHERE relkind = 'r' AND relnamespace = 'public'::regnamespace
                  AND oid NOT IN (SELECT relation FROM pg_locks WHERE mode = 'AccessExclusiveLock'
                                  AND granted AND locktype = 'relation')"""

    with holding(postgres, database.url, "SELECT FROM workly_version FOR UPDATE"):
        migration = migrate()
        wait_for_a_lock_wait(postgres, database.url, "UPDATE workly_version")
        assert database.sql(unlocked) == "workly_version"
    assert migration.wait_exit() == 0


@only_postgres
def test_one_that_finds_the_work_done_locks_nothing(database, postgres, migrate):
    with holding(postgres, database.url, "SELECT FROM workly_version FOR UPDATE"):
        first = migrate()
        wait_for_a_lock_wait(postgres, database.url, "UPDATE workly_version")
        second = migrate()
        wait_for_a_lock_wait(postgres, database.url, "pg_advisory_xact_lock")
        second.signal(signal.SIGSTOP)
    assert first.wait_exit() == 0
    with holding(postgres, database.url, "SELECT FROM queues"):
        second.signal(signal.SIGCONT)
        assert second.wait_exit() == 0


@only_postgres
def test_behind_a_long_dump_it_gives_up_and_says_why(database, postgres, offline, monkeypatch):  # noqa: F811
    monkeypatch.setattr(migration_locks, "PATIENCE_SECONDS", 0.5)
    with holding(postgres, database.url, AS_A_DUMP_DOES):
        [line] = offline("migrate --database-url", database.url, exits=1).err.splitlines()

    assert "(pg_dump as postgres) keeps a lock on attempts" in line
    assert database.sql("TABLE workly_version") == "0001"


@only_postgres
def test_a_view_that_is_in_the_way_is_named(database, migrate):
    database.sql("CREATE VIEW daily_report AS SELECT * FROM tasks")
    migration = migrate()
    assert migration.wait_exit() == 1
    assert "view daily_report depends on" in migration.log()
