"""A step that keeps failing, or never ends, is logged once a minute with its cause, and shows in a metric."""

import asyncio
import contextlib
import logging

import pytest

from tests.broker.rig import make_queue
from tests.engine.clock import Clock
from tests.store.conftest import on_postgres
from workly.domain.errors import LockTimeout, Outage, Refused, StatementTimeout
from workly.domain.tasks import Task
from workly.engine import reporting
from workly.engine.runtime import loop
from workly.engine.runtime.problems import Problems
from workly.metrics import Meter


@pytest.fixture
def clock(monkeypatch):
    return Clock(monkeypatch)


async def test_a_loop_that_keeps_failing_says_so_once_a_minute(clock, warnings, monkeypatch):
    monkeypatch.setattr(loop, "_AFTER_FAILURE_SECONDS", 0)
    meter, failures, ages, recovered = Meter(), iter(range(150)), [], asyncio.Event()
    problems = Problems(meter)

    async def step():
        clock.now_ms += 1000
        if next(failures, None) is None:
            problems.review()
            ages.append(meter.stalled_seconds["fold"])
            recovered.set()
            return loop.UNTIL_WOKEN
        raise Refused("The disk is full.")

    running = asyncio.create_task(loop.Loop("fold", step).run(problems))
    await recovered.wait()
    running.cancel()

    assert [(one.seconds, one.count) for one in warnings()] == [(3, 4), (63, 64), (123, 124), (150, 150)]
    assert {(one.source, one.kind, one.error) for one in warnings()} == {
        ("fold", "refused", "The disk is full.")
    }
    assert (ages, meter.stalled_seconds["fold"]) == ([150], 0)


async def test_a_stop_ends_a_loop_whose_step_swallows_the_cancellation():
    began = asyncio.Event()

    async def step():
        began.set()
        with contextlib.suppress(asyncio.CancelledError):
            await asyncio.Event().wait()
        return loop.UNTIL_WOKEN

    stubborn = loop.Loop("reap", step)
    running = asyncio.create_task(stubborn.run(Problems(Meter())))
    await began.wait()
    stubborn.is_stopping = True
    running.cancel()
    assert (await asyncio.wait([running], timeout=30))[0] == {running}


def test_an_outage_of_a_moment_is_not_logged_but_a_bug_is(clock, caplog):
    problems = Problems(Meter())
    problems.report("renew", "it fails", Outage("Redis is away."))
    problems.resolve("renew")
    problems.report("renew", "it fails", KeyError("oops"))
    assert [(one.levelname, one.kind, bool(one.exc_info)) for one in caplog.records] == [
        ("ERROR", "bug", True)
    ]


async def test_tasks_that_a_debounce_has_put_off_are_no_problem(world, warnings):
    await world.put_queue(max_concurrency=1)
    for delay in (1, 600):
        for key in range(110):
            await world.enqueue(debounce_key=str(key), delay_seconds=delay)
    await world.wait(2000)
    for _ in range(110):
        await world.one.step("dispatch")
        world.clock.now_ms += 1000
    assert (world.sent, warnings()) == ([], [])


async def test_a_step_that_never_ends_is_reported(clock, warnings):
    problems = Problems(Meter())
    stuck = loop.Loop("dispatch", asyncio.Event().wait)
    running = asyncio.create_task(stuck.run(problems))
    await asyncio.sleep(0)
    clock.now_ms += 1000 * (loop.STUCK_AFTER_SECONDS + 1)
    await loop.Watchdog([stuck], problems).watch()
    running.cancel()
    assert [(one.source, one.kind) for one in warnings()] == [("dispatch", "no_progress")]


@on_postgres
@pytest.mark.parametrize(
    ("statements", "kind"),
    [
        (["SET LOCAL statement_timeout = 1", "SELECT pg_sleep(1)"], StatementTimeout),
        (["SET LOCAL lock_timeout = 1", "SELECT pg_advisory_xact_lock(1)"], LockTimeout),
        (["SET TRANSACTION READ ONLY", "DELETE FROM outbox"], Refused),
        (["SELECT pg_terminate_backend(pg_backend_pid())"], Outage),
    ],
)
async def test_postgres_fails_in_ways_that_are_told_apart(db, statements, kind):
    async def fail(sql):
        for statement in statements:
            await sql.fetch(statement)

    async def beside_a_lock(sql):
        await sql.fetch("SELECT pg_advisory_xact_lock(1)")
        with pytest.raises(kind) as raised:
            await db.transact(fail)
        return raised.type

    assert await db.transact(beside_a_lock) is kind


async def test_failures_beyond_a_queues_share_of_the_log_are_summed_up(caplog):
    caplog.set_level(logging.INFO, "workly.attempts")
    attempt_log, failed = reporting.AttemptLog(), Task("task", 1, 0, 0, last_error="HTTP 500")
    for _ in range(reporting.LINES_FOR_A_QUEUE + 900):
        attempt_log.add(make_queue(1), failed)
    attempt_log.add(make_queue(2), failed)
    await attempt_log.sum_up_failures()

    *_, of_other_queue, summary = caplog.records
    assert len(caplog.records) == reporting.LINES_FOR_A_QUEUE + 2
    assert (of_other_queue.queue, summary.queue, summary.count, summary.error) == (
        "q2",
        "q1",
        900,
        "HTTP 500",
    )
