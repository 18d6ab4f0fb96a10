"""Deploying, mistakes, `app.testing()`, and the reference page."""

import asyncio
import sqlite3
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from datetime import timedelta

import psycopg
import pytest
import sqlalchemy
from sqlalchemy.ext.asyncio import AsyncSession

import workly
from tests.functions.test_guides import blocks
from tests.harness import ROOT, closed_port_url
from tests.outbox.conftest import Shop
from tests.outbox.databases import DBAPI, Undo
from tests.outbox.test_transactions import on


@on("DBAPI")
def test_deploy_makes_the_table_and_the_schedule(workly_url, database):
    with closing(Shop(workly_url, database)) as shop:
        assert shop.app.deploy(dry_run=True).put == [shop.schedule]
        with pytest.raises(Exception, match=r"app\.deploy\(\) makes it"):
            shop.commit("too early")
        with ThreadPoolExecutor(4) as replicas:
            list(replicas.map(lambda _: shop.app.deploy(), range(4)))
        assert (database.waiting(), shop.client.schedules.get(shop.schedule).cron) == (0, "* * * * *")
        without = workly.App("http://127.0.0.1:1/", name=shop.name, client=shop.client)
        assert without.deploy().deleted == [shop.schedule]


@on("Core")
@pytest.mark.parametrize("way", ["begin", "raw_connection"])
def test_outbox_may_give_a_context_manager_or_a_pools_connection(shop, database, way):
    shop.wire.before = lambda: 1 / 0
    shop.commit("waits")
    shop.wire.before = lambda: None
    assert workly.App(name=shop.name, client=shop.client, outbox=getattr(database.engine, way)).sweep() == 1
    assert database.waiting() == 0


def test_mistakes_raise_and_write_nothing(tmp_path):
    database = DBAPI(str(tmp_path / "shop.db"))
    shop = Shop(closed_port_url(), database)
    with shop.app.testing(), database.transaction() as connection:
        inside = shop.echo.using(connection=connection)
        with pytest.raises(ValueError, match="debounce_key"):
            inside.using(debounce_key="k").enqueue("a")
        with pytest.raises(ValueError, match="debounce_key"):
            asyncio.run(inside.using(debounce_key="k").aenqueue("a"))
        with pytest.raises(TypeError, match="argument word"):
            inside.enqueue(42)
        for wrong in (
            "shop.db",
            sqlalchemy.create_engine("sqlite://"),
            object.__new__(psycopg.AsyncConnection),
        ):
            with pytest.raises(TypeError, match="connection must be"):
                shop.echo.using(connection=wrong).enqueue("a")
        with pytest.raises(TypeError, match="await aenqueue"):
            shop.echo.using(connection=AsyncSession()).enqueue("a")
        with pytest.raises(ValueError, match="no outbox"):
            workly.App().task(name="noop", connection=connection)(lambda: None).enqueue()
        with pytest.raises(TypeError, match="a function that opens"):
            workly.App(outbox=connection)
    with pytest.raises(TypeError, match="outbox must return"):
        workly.App(outbox=lambda: None).sweep()
    assert database.sql("SELECT name FROM sqlite_master") == []


def test_a_function_with_a_connection_cannot_be_mapped(tmp_path):
    shop = Shop(closed_port_url(), DBAPI(str(tmp_path / "shop.db")))

    @shop.app.task(max_attempts=1)
    def parent(ctx: workly.Context):
        with shop.database.transaction() as connection:
            ctx.map("all", shop.echo.using(connection=connection), ["a"])

    with shop.app.testing(), pytest.raises(workly.TaskFailed, match="ValueError"):
        parent.enqueue().result()


def test_under_testing_it_needs_no_server_and_no_deploy(database):
    shop = Shop(closed_port_url(), database)
    with shop.app.testing() as run:
        with suppress(Undo), database.transaction() as connection:
            undone = shop.enqueue(connection, "undone")
            assert run.enqueued == []
            raise Undo
        assert run.enqueued == []
        now, _ = shop.commit("now"), shop.commit("later", delay=timedelta(hours=1))
        database.sql("INSERT INTO workly_outbox VALUES ('0', 'real', 'q', '{}', NULL, NULL)")
        run.drain()
        assert [(call.arguments["word"], call.state) for call in run.enqueued] == [
            ("now", "succeeded"),
            ("later", "pending"),
        ]
        assert now.result() == "now"
        with pytest.raises(workly.WaitTimeoutError):
            undone.result()
    assert (database.waiting(), shop.wire.enqueues) == (1, 0)


def test_an_app_with_an_outbox_imports_no_framework():
    program = "import sys, workly; workly.App(outbox=print); print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", program], cwd=ROOT, text=True).split()
    assert not {"django", "sqlalchemy", "psycopg", "asgiref"} & set(loaded)


def test_the_reference_page(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    page = (ROOT / "docs/reference/outbox.md").read_text()
    defining, enqueuing, testing = blocks(page, "python")
    names = {"__name__": __name__}
    with closing(sqlite3.connect("shop.db")) as connection:
        connection.execute("CREATE TABLE orders (id INTEGER)")
        for program in (defining, enqueuing, testing):
            exec(program, names)
        names["test_an_order_gets_a_receipt"]()
        assert connection.execute(blocks(page, "sql")[0]).fetchall() == []
    names["engine"].dispose()


@pytest.mark.parametrize("pool", [sqlalchemy.StaticPool, sqlalchemy.SingletonThreadPool])
def test_a_look_at_the_calls_commits_nothing_of_a_database_in_memory(pool):
    engine = sqlalchemy.create_engine("sqlite://", poolclass=pool)
    app = workly.App(outbox=engine.connect)
    note = app.task(name="note")(lambda: None)
    with app.testing() as run:
        for _ in range(2):
            with engine.connect() as connection:
                note.using(connection=connection).enqueue()
                assert run.enqueued == []
        with engine.begin() as connection:
            note.using(connection=connection).enqueue()
        assert len(run.enqueued) == 1
        engine.dispose()
        assert len(run.enqueued) == 1
