"""What commits is sent once, and nothing else is."""

import asyncio
import signal
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from datetime import timedelta

import httpx
import pytest
from django.db import transaction
from sqlalchemy.orm import scoped_session, sessionmaker

import workly
from tests.harness import ROOT, clean_environment, now, unique_name
from tests.outbox.databases import Undo
from workly.sdk.functions.outbox import entry, outbox


def on(*kinds):
    return pytest.mark.parametrize("database", kinds, indirect=True)


def raising(error):
    def fail():
        raise error

    return fail


def scheduled_sweep(shop):
    run = shop.client.schedules.trigger(shop.schedule)
    return shop.client.runs.result(run.id, wait=30).json()


def test_only_what_commits_is_sent(shop, database):
    with suppress(Undo), database.transaction() as connection:
        shop.enqueue(connection, "rolled back")
        with database.savepoint(connection):
            shop.enqueue(connection, "released, then rolled back")
        raise Undo
    with database.transaction() as connection:
        shop.enqueue(connection, "before")
        with suppress(Undo), database.savepoint(connection):
            shop.enqueue(connection, "undone")
            raise Undo
        with database.savepoint(connection):
            shop.enqueue(connection, "100% 'kept' ? \0")
        assert shop.wire.enqueues == 0
    if not database.sends_on_commit:
        assert (shop.sent(), database.waiting()) == ([], 2)
        assert scheduled_sweep(shop) == {"sent": 2, "refused": 0}
    assert (shop.sent(), database.waiting(), shop.wire.enqueues) == (["before", "100% 'kept' ? \0"], 0, 1)


def test_an_outage_does_not_reach_the_commit_and_the_schedule_makes_up_for_it(shop, database):
    shop.wire.before = raising(httpx.ConnectError("refused"))
    shop.commit("unreachable")
    assert shop.wire.enqueues == database.sends_on_commit, "A commit waits for no retry."
    with pytest.raises(workly.APIConnectionError):
        shop.app.sweep()
    shop.wire.before, shop.wire.after = lambda: None, raising(httpx.ReadError("reset"))
    shop.commit("no reply")
    assert database.sql("SELECT refusal FROM workly_outbox") == [(None,), (None,)]
    shop.wire.after = lambda: None
    assert scheduled_sweep(shop) == {"sent": 2, "refused": 0}
    assert (sorted(shop.sent()), database.waiting()) == (["no reply", "unreachable"], 0)


def test_a_handle_finds_its_task_once_it_has_committed(shop, database):
    with suppress(Undo), database.transaction() as connection:
        undone = shop.enqueue(connection, "undone")
        with pytest.raises(workly.NotFoundError, match="has not committed"):
            undone.cancel()
        raise Undo
    with pytest.raises(workly.WaitTimeoutError, match="rolled back"):
        undone.result(timeout=0)
    shop.client.queues.resume(shop.name)
    handle, keyed = shop.commit("hello"), shop.commit("keyed", idempotency_key="k")
    assert (handle.result(30), asyncio.run(keyed.aresult(30))) == ("hello", "keyed")
    assert shop.commit("again", idempotency_key="k").id == shop.echo.find("k").id == keyed.id
    shop.app.sweep()
    assert (shop.sent(), database.waiting()) == (["hello", "keyed"], 0)


@on("DBAPI")
def test_a_result_may_be_awaited_before_the_commit(shop, database):
    shop.client.queues.resume(shop.name)
    with ThreadPoolExecutor() as threads:
        with database.transaction() as connection:
            handle = shop.enqueue(connection, "early")
            results = [threads.submit(handle.result), threads.submit(asyncio.run, handle.aresult())]
        assert [each.result() for each in results] == ["early", "early"]


DIES = """
import os, signal, sys
from tests.outbox.conftest import Shop
from tests.outbox.databases import KINDS
url, kind, address, name, moment = sys.argv[1:]
shop = Shop(url, KINDS[kind](address), name=name)
setattr(shop.wire, moment, lambda: os.kill(os.getpid(), signal.SIGKILL))
shop.commit(moment)
shop.app.sweep()
"""


@pytest.mark.parametrize(
    ("database", "address", "moment"),
    [
        ("Django", "postgres", "before"),
        ("Session", "sqlite", "before"),
        ("AsyncSession", "postgres", "after"),
        ("DBAPI", "sqlite", "after"),
    ],
    indirect=["database", "address"],
)
def test_the_application_is_killed_between_its_commit_and_the_end_of_the_send(shop, database, moment):
    arguments = [shop.client.url, type(database).__name__, database.address, shop.name, moment]
    died = subprocess.run([sys.executable, "-c", DIES, *arguments], cwd=ROOT, env=clean_environment())
    assert died.returncode == -signal.SIGKILL
    assert (shop.sent(), database.waiting()) == ([] if moment == "before" else [moment], 1)
    assert [scheduled_sweep(shop)["sent"] for _ in range(2)] == [1, 0]
    assert (shop.sent(), database.waiting()) == ([moment], 0)


@on("DBAPI")
def test_sweeps_that_overlap_send_each_row_once_and_in_order(shop, database):
    words = [str(number) for number in range(130)]
    with database.transaction() as connection:
        for word in words:
            shop.enqueue(connection, word)
    shop.wire.before = threading.Barrier(3, timeout=30).wait  # Each has read the page before any sends it.
    with ThreadPoolExecutor(3) as threads:
        assert [each.result() for each in [threads.submit(shop.app.sweep) for _ in range(3)]] == [130] * 3
    assert (shop.sent(), database.waiting()) == (words, 0)


@on("DBAPI")
def test_a_sweep_finds_a_row_that_commits_after_later_ones(shop, database):
    with database.transaction() as slow:
        shop.enqueue(slow, "slow")
        if database.is_postgres:
            shop.commit("quick")
        assert shop.app.sweep() == database.is_postgres
    assert (shop.app.sweep(), shop.sent()[-1]) == (1, "slow")


@pytest.mark.parametrize(("database", "address"), [("DBAPI", "postgres")], indirect=True)
def test_a_transaction_that_commits_during_a_sweep_keeps_its_order(shop, database):
    with database.transaction() as slow:
        shop.enqueue(slow, "first")
        shop.commit("other")
        shop.enqueue(slow, "second")
        shop.wire.before = slow.commit
        assert shop.app.sweep() == 3
    assert shop.sent() == ["other", "first", "second"]


@on("DBAPI")
def test_a_handle_sends_its_row_behind_the_earlier_ones(shop, database):
    with database.transaction() as connection:
        handles = [shop.enqueue(connection, word) for word in ("create", "charge", "close")]
    assert handles[1].id
    assert (shop.sent(), database.waiting()) == (["create", "charge"], 1)


@on("DBAPI")
def test_a_sweep_that_runs_out_of_time_goes_on_in_another_request(shop, database, monkeypatch):
    monkeypatch.setattr(outbox, "SWEEP_SECONDS", 0)
    shop.commit("late")
    assert scheduled_sweep(shop) == {"sent": 0, "refused": 0}
    assert shop.sent() == ["late"]


@on("DBAPI", "Django", "AsyncSession")
def test_a_refused_row_stays_and_blocks_no_other(shop, database, caplog):
    target = unique_name()
    with database.transaction() as connection:
        shop.enqueue(connection, "first")
        refused = shop.enqueue(connection, "refused", on_complete={"target": target})
        shop.enqueue(connection, "last")
    assert scheduled_sweep(shop)["refused"] == 1
    assert shop.sent() == ["first", "last"]
    [(refusal,)] = database.sql("SELECT refusal FROM workly_outbox")
    assert target in refusal and target in caplog.text
    with pytest.raises(workly.APIError, match=target):
        refused.result()
    shop.client.targets.put(target, url="http://127.0.0.1:1/")
    assert (shop.app.sweep(), shop.sent()[-1], database.waiting()) == (1, "refused", 0)


@on("Session")
@pytest.mark.parametrize(
    "error",
    [
        workly.AuthenticationError(401, "unauthorized", "Wrong key."),
        *(workly.APIError(status, "unknown", "A gateway's page.") for status in (301, 404, 500)),
    ],
    ids=lambda error: str(error.status),
)
def test_a_wrong_key_or_a_gateway_s_outage_marks_no_row(shop, database, error):
    shop.wire.before = raising(error)
    shop.commit("waits")
    with pytest.raises(type(error)):
        shop.app.sweep()
    assert database.sql("SELECT refusal FROM workly_outbox") == [(None,)]


@on("DBAPI")
@pytest.mark.parametrize("status", [403, 422, 500])
def test_a_row_that_a_gateway_objects_to_blocks_no_other(shop, database, monkeypatch, status):
    forward = shop.wire.handle_request

    def screen(request):
        reply = httpx.Response(status) if b"suspect" in request.content else forward(request)
        return httpx.Response(reply.status_code, text="Blocked.") if reply.is_error else reply

    monkeypatch.setattr(shop.wire, "handle_request", screen)
    for word in ("first", "suspect", "last"):
        shop.commit(word)
    assert (shop.app.sweep(), shop.sent()) == (2, ["first", "last"])
    assert "Blocked." in database.sql("SELECT refusal FROM workly_outbox")[0][0]


@on("Session")
def test_a_commit_sends_only_so_many(shop, database, monkeypatch):
    monkeypatch.setattr(entry, "MAX_WAITING", 1)
    with database.transaction() as connection:
        shop.enqueue(connection, "at once"), shop.enqueue(connection, "swept")
    assert (shop.sent(), shop.app.sweep()) == (["at once"], 1)


@on("DBAPI")
def test_a_sweep_leaves_the_rows_of_another_app(shop, database):
    other = workly.App("http://127.0.0.1:1/", name="other", outbox=database.open)
    with database.transaction() as connection:
        other.task(name="noop")(lambda: None).using(connection=connection).enqueue()
    assert (shop.app.sweep(), database.waiting()) == (0, 1)


@on("DBAPI")
def test_times_count_from_the_enqueue(shop):
    shop.client.queues.resume(shop.name)
    before = now() - timedelta(milliseconds=1)
    delayed, expiring = shop.commit("a", delay=timedelta(hours=1)), shop.commit("b", expires_in_seconds=0.001)
    after = now()
    shop.commit("c").result()
    assert before <= shop.client.tasks.get(delayed.id).run_at - timedelta(hours=1) <= after
    with pytest.raises(workly.TaskFailed, match="expired"):
        expiring.result()


@on("Session")
def test_after_a_timeout_commits_leave_their_rows_to_the_sweep(shop):
    shop.wire.before = raising(httpx.ReadTimeout("hung"))
    shop.commit("first"), shop.commit("second")
    shop.wire.before = lambda: None
    assert (shop.wire.enqueues, shop.app.sweep()) == (1, 2)


@on("Session")
def test_a_session_sends_at_each_commit_and_not_when_it_is_closed_without_one(shop, database):
    session = scoped_session(sessionmaker(database.engine))
    for count, word in enumerate("ab", 1):
        shop.enqueue(session, word)
        session.commit()
        assert len(shop.sent()) == count
    shop.enqueue(session, "never committed")
    session.remove()
    assert (shop.sent(), database.waiting()) == (["a", "b"], 0)


@on("Core")
def test_a_connection_sends_what_it_committed_when_it_is_closed(shop, database):
    with database.engine.connect() as connection:
        shop.enqueue(connection, "committed")
        connection.commit()
        shop.enqueue(connection, "never committed")
    assert (shop.sent(), database.waiting()) == (["committed"], 0)


@on("Django")
def test_djangos_other_ways(shop, database):
    shop.enqueue(database.open(), "autocommit")

    async def from_async_code():
        return (await shop.echo.using(connection=database.open()).aenqueue("async")).id

    assert shop.client.tasks.get(asyncio.run(from_async_code())).queue == shop.name
    with database.transaction() as connection:
        savepoint = transaction.savepoint(database.alias)
        shop.enqueue(connection, "undone by hand, which leaves its on_commit in place")
        transaction.savepoint_rollback(savepoint, database.alias)
        shop.enqueue(connection, "kept")
        assert shop.app.sweep() == 0
    connection.set_autocommit(False)
    shop.enqueue(connection, "manual")
    connection.commit()
    connection.set_autocommit(True)
    assert shop.app.sweep() == 1
    assert shop.sent() == ["autocommit", "async", "kept", "manual"]
