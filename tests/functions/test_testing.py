"""`app.testing()`, and the rules of steps, sleeps, waits and maps as it shows them."""

import asyncio
import functools
import socket
import sys
import threading
from datetime import UTC, date, datetime, timedelta
from uuid import UUID, uuid4

import pytest

import workly
from workly import Context
from workly.wire.long_jobs import Heartbeat

DAY = timedelta(days=1)


def test_an_app_with_no_settings_needs_no_network(monkeypatch):
    monkeypatch.setattr(socket.socket, "connect", lambda *args: pytest.fail("It connected."))
    app, mailed = workly.App(), []

    @app.task(queue="emails")
    def send_email(user_id: UUID, subject: str):
        mailed.append((user_id, subject))

    user = uuid4()
    with app.testing() as run:
        send_email.using(lane="acme").enqueue(user, subject="Hi")
        (call,) = run.enqueued
        assert (call.function, call.queue, call.options["lane"]) == ("send_email", "emails", "acme")
        assert (call.arguments, call.state, mailed) == ({"user_id": user, "subject": "Hi"}, "pending", [])
        run.drain()
        assert (call.state, mailed) == ("succeeded", [(user, "Hi")])
    with app.testing() as run:
        assert run.enqueued == []
    with pytest.raises(ValueError, match="no url or target"):
        send_email.enqueue(user, "Outside a test")


def snooze_for_a_day():
    raise workly.Snooze(DAY)


def test_calls_run_when_due_and_by_priority(app, memory):
    seen = []
    note = app.task(name="note", delay=DAY)(lambda word: seen.append(word))
    note.enqueue("tomorrow")
    note.using(run_at=memory.now + 2 * DAY).enqueue("later")
    note.using(delay=None).enqueue("now")
    note.using(delay=0, priority=5).enqueue("first")
    sleeper = app.task(name="sleeper", expires_in_seconds=60)(snooze_for_a_day)
    expiring = sleeper.enqueue()
    cancelled = note.enqueue("never")
    cancelled.cancel()
    memory.drain()
    assert seen == ["first", "now"]
    memory.advance(DAY)
    assert seen == ["first", "now", "tomorrow"]
    memory.advance(DAY)
    assert seen == ["first", "now", "tomorrow", "later"]
    with pytest.raises(workly.TaskFailed, match="expired"):
        expiring.result()
    with pytest.raises(workly.TaskFailed, match="cancelled"):
        cancelled.result()


def test_a_time_from_the_real_clock_is_due_when_it_should_be(app, memory):
    seen = []
    note = app.task(name="note")(lambda word: seen.append(word))
    real = datetime.now(UTC)
    real = real.replace(microsecond=real.microsecond | 1)  # Once in 10,000 it would look round.
    note.using(run_at=real).enqueue("now")
    for word, priority in (("second", 0), ("third", 0), ("first", 9)):
        note.using(run_at=real + DAY, priority=priority).enqueue(word)
    note.using(run_at=memory.now + timedelta(milliseconds=10)).enqueue("soon")
    began = memory.now
    memory.drain()
    assert (seen, memory.now) == (["now"], began)
    memory.advance(DAY)
    assert seen == ["now", "soon", "first", "second", "third"]


def test_a_timedelta_may_stand_for_seconds(app, memory):
    app.task(name="note", expires_in_seconds=DAY)(lambda: None).using(timeout_seconds=DAY / 24).enqueue()
    assert (
        memory.enqueued[0].options.items() >= {"expires_in_seconds": 86_400, "timeout_seconds": 3600}.items()
    )


def test_keys_belong_to_one_function(app, memory):
    one, other = (app.task(name=name)(lambda word: word) for name in ("one", "other"))
    for key in ("42", "long" * 100):
        first = one.using(idempotency_key=key).enqueue("a")
        assert one.using(idempotency_key=key).enqueue("b").id == one.find(key).id == first.id
        assert other.find(key) is None
        assert other.using(idempotency_key=key).enqueue("c").result() == "c"
    debounced = [
        each.using(debounce_key="k").enqueue(word) for each, word in [(one, 1), (other, 2), (one, 3)]
    ]
    assert [handle.result() for handle in debounced] == [3, 2, 3]


@pytest.mark.parametrize(
    ("error", "attempts"), [(KeyError("k"), 3), (SystemExit(1), 3), (workly.Fail("declined"), 1)]
)
def test_an_exception_is_retried_unless_it_is_fail(app, memory, error, attempts):
    @app.task(max_attempts=3)
    def broken():
        raise error

    handle = broken.enqueue()
    with pytest.raises(workly.TaskFailed) as failed:
        handle.result()
    assert (failed.value.task_id, failed.value.state) == (handle.id, "failed")
    assert (failed.value.error, failed.value.__cause__) == (type(error).__name__, error)
    assert memory.enqueued[0].attempt_count == attempts


def test_a_snooze_spends_no_attempt(app, memory):
    @app.task(max_attempts=1)
    def poll(ctx: Context):
        if ctx.attempt < 4:
            raise workly.Snooze(DAY)
        return ctx.task_id

    handle = poll.enqueue()
    memory.advance(2 * DAY)
    with pytest.raises(workly.WaitTimeoutError):
        handle.result()
    memory.advance(DAY)
    assert handle.result() == handle.id


def test_a_step_runs_once_and_always_gives_the_same(app, memory):
    made, seen = [], []

    def today() -> date:
        return date(2030, 1, 2)

    @app.task
    def flaky(ctx: Context):
        values = [
            ctx.step(name, lambda: made.append(1) or (len(made), UUID(int=1))) for name in ("a", "a#2", "a")
        ]
        seen.append([*values, ctx.step("typed", today), ctx.step("none", lambda: made.append(1))])
        assert ctx.attempt == 3

    flaky.enqueue().result()
    one = str(UUID(int=1))
    assert seen == 3 * [[[1, one], [2, one], [3, one], date(2030, 1, 2), None]]
    assert len(made) == 4


@pytest.mark.parametrize("name", ["", "..", "a\nb", "é" * 101])
def test_a_step_with_a_bad_name_does_no_work(app, memory, name):
    @app.task
    def badly_named(ctx: Context):
        ctx.step(name, sys.exit)

    with pytest.raises(workly.TaskFailed, match="ValueError"):
        badly_named.enqueue().result()


def test_one_advance_passes_several_sleeps_and_no_except_catches_them(app, memory):
    @app.task
    def drip(ctx: Context) -> list[datetime]:
        times = []
        for duration in (DAY, 2 * DAY, 400 * DAY, -DAY):
            try:
                ctx.sleep("pause", duration)
            except Exception:
                return []
            times.append(ctx.step("note", lambda: memory.now))
        return times

    start, handle = memory.now, drip.enqueue()
    memory.advance(500 * DAY)
    assert handle.result() == [start + days * DAY for days in (1, 3, 403, 403)]
    assert (memory.now, start.tzinfo) == (start + 500 * DAY, UTC)


@pytest.mark.parametrize(
    ("value", "given"), [({"by": "email"}, {"by": "email"}), (None, True), (False, False)]
)
@pytest.mark.parametrize("is_early", [True, False])
def test_a_wait_gives_the_signals_value(app, memory, value, given, is_early):
    @app.task
    def approve(ctx: Context):
        return ctx.wait_for("ok/é")

    handle = approve.enqueue()
    if not is_early:
        memory.advance(400 * DAY)
        assert memory.enqueued[0].waiting_for == "signal/ok%2F%C3%A9"
    handle.signal("ok/é", value)
    handle.signal("ok/é", "the second changes nothing")
    assert handle.result() == given


def test_a_wait_that_timed_out_stays_so_and_the_next_sees_the_signal(app, memory):
    @app.task
    def remind(ctx: Context):
        first = ctx.wait_for("verified", timeout=DAY)
        ctx.sleep("pause", DAY)
        return first, ctx.wait_for("verified", timeout=DAY)

    handle = remind.enqueue()
    memory.advance(DAY)
    handle.signal("verified")
    memory.advance(DAY)
    assert handle.result() == [None, True]


def test_a_signal_that_came_during_a_step_beats_the_timeout(app, memory):
    @app.task
    def check(ctx: Context):
        ctx.step("slow", lambda: check.handle(ctx.task_id).signal("stop"))
        return ctx.wait_for("stop", timeout=0)

    assert check.enqueue().result() is True


def test_a_map_enqueues_once_and_raises_as_a_result_would(app, memory):
    @app.task(max_attempts=1)
    def invert(number: int) -> timedelta:
        return DAY / number

    @app.task
    def parent(ctx: Context, numbers: list[int]):
        try:
            return repr(ctx.map("all", invert, iter(numbers)))
        except workly.TaskFailed as failed:
            return failed.error
        finally:
            ctx.sleep("again", 0)

    assert parent.enqueue([1, 2]).result() == repr([DAY, DAY / 2])
    assert parent.enqueue([]).result() == "[]"
    assert parent.enqueue([1, 0]).result() == "ZeroDivisionError"
    assert [call.function for call in memory.enqueued].count("invert") == 4


def test_a_function_that_a_decorator_keeps_from_running_says_so(app, memory):
    async def work():
        pass

    def rows():
        yield 1

    for name, function in {"async def": functools.wraps(work)(lambda: work()), "generator": rows}.items():
        with pytest.raises(workly.TaskFailed, match="TypeError") as failed:
            app.task(function, name=name[:5], max_attempts=1).enqueue().result()
        assert name in str(failed.value.__cause__)


def test_a_wait_whose_timeout_a_deploy_has_removed_takes_its_signal(app, memory):
    timeouts = [DAY]

    @app.task
    def approval(ctx: Context):
        return ctx.wait_for("decision", timeout=timeouts[-1])

    handle = approval.enqueue()
    memory.drain()
    timeouts.append(None)
    memory.advance(2 * DAY)
    handle.signal("decision", "yes")
    assert handle.result() == "yes"


def test_a_mapped_function_cannot_have_a_key(app, memory):
    child = app.task(name="child", idempotency_key="k")(lambda item: item)

    @app.task
    def parent(ctx: Context):
        ctx.map("all", child, [1, 2])

    with pytest.raises(workly.TaskFailed, match="ValueError"):
        parent.enqueue().result()
    assert len(memory.enqueued) == 1


def test_a_cancel_ends_the_function_at_its_next_report(app, memory):
    @app.task
    def job(ctx: Context):
        ctx.progress(0.5, "half")
        job.handle(ctx.task_id).cancel()
        try:
            ctx.progress(0.6)
        except Exception:
            pytest.fail("A stale attempt was caught.")
        pytest.fail("It went on.")

    job.enqueue()
    memory.drain()
    (call,) = memory.enqueued
    assert (call.state, call.progress, call.progress_message) == ("cancelled", 0.5, "half")


@pytest.mark.parametrize(
    ("message", "shown"),
    [("a\0b", "a\\x00b"), ("\udcff.txt", "\\udcff.txt"), ("€" * 2000, "€" * 1365)],
    ids=len,
)
def test_any_progress_message_is_made_one_that_workly_accepts(app, memory, message, shown):
    @app.task
    def job(ctx: Context):
        ctx.progress(0.5, message)

    job.enqueue()
    memory.drain()
    assert memory.enqueued[0].progress_message == Heartbeat(attempt=1, message=shown).message


async def test_an_async_function_awaits_its_context(app, memory):
    loop, made = asyncio.get_running_loop(), []

    @app.task
    async def double(number: int) -> int:
        made.append(number)
        return 2 * number

    @app.task
    async def flow(ctx: Context):
        assert asyncio.get_running_loop() is loop
        both = await asyncio.gather(ctx.step("a", lambda: double(1)), ctx.step("a", lambda: double(2)))
        is_on_loop = await ctx.step("plain", lambda: threading.current_thread() is threading.main_thread())
        async with asyncio.TaskGroup() as group:
            group.create_task(ctx.sleep("pause", DAY))
        await ctx.progress(1)
        return both, is_on_loop, await ctx.wait_for("go"), await ctx.map("all", double, [3])

    handle = await flow.using(idempotency_key="k").aenqueue()
    await memory.aadvance(DAY)
    await (await flow.afind("k")).asignal("go", 5)
    assert await handle.aresult() == [[2, 4], False, 5, [6]]
    assert sorted(made) == [1, 2, 3]


async def test_a_step_beside_one_that_fails_is_finished_and_saved_and_no_other_begins(app, memory):
    done, is_charging, has_raised = [], asyncio.Event(), asyncio.Event()

    @app.task(max_attempts=2)
    async def order(ctx: Context):
        async def charge():
            is_charging.set()
            await has_raised.wait()
            await ctx.step("receipt", done.append, "receipt")
            done.append("charge")

        async def charge_and_ship():
            await ctx.step("charge", charge)
            await ctx.step("ship", done.append, f"ship in attempt {ctx.attempt}")

        async def mail():
            await is_charging.wait()
            if ctx.attempt == 1:
                raise ConnectionError

        try:
            await asyncio.gather(charge_and_ship(), ctx.step("mail", mail))
        finally:
            has_raised.set()

    await (await order.aenqueue()).aresult()
    assert done == ["receipt", "charge", "ship in attempt 2"]


@pytest.mark.parametrize(("error", "seconds"), [(KeyError, 0.01), (workly.Fail, 3600)])
async def test_a_step_that_waits_for_the_one_that_failed_does_not_hold_up_the_failure(
    app, memory, monkeypatch, error, seconds
):
    monkeypatch.setattr("workly.sdk.functions.context.FINISHING_SECONDS", seconds)
    is_uploading, has_downloaded = asyncio.Event(), asyncio.Event()

    async def download():
        await is_uploading.wait()
        raise error

    async def upload():
        is_uploading.set()
        await has_downloaded.wait()

    @app.task(max_attempts=1)
    async def copy(ctx: Context):
        await asyncio.gather(ctx.step("download", download), ctx.step("upload", upload))

    with pytest.raises(workly.TaskFailed, match=error.__name__):
        await (await copy.aenqueue()).aresult()


async def test_drain_runs_an_async_function_even_inside_an_async_test(app, memory):
    @app.task
    async def nothing(): ...

    await nothing.aenqueue()
    await (await nothing.aenqueue()).acancel()
    memory.drain()
    assert [call.state for call in memory.enqueued] == ["succeeded", "cancelled"]


def test_a_map_that_died_while_filling_its_group_enqueues_only_the_rest(app, memory, monkeypatch):
    child = app.task(name="child")(lambda item: item)

    @app.task
    def parent(ctx: Context):
        return ctx.map("all", child, "abc")

    def die_midway(group_id, calls):
        monkeypatch.undo()
        memory._server.enqueue(calls[1])
        raise ConnectionError

    monkeypatch.setattr(memory._server, "fill_group", die_midway)
    assert parent.enqueue().result() == ["a", "b", "c"]
    assert [call.arguments.get("item") for call in memory.enqueued] == [None, "b", "a", "c"]


def test_a_deploy_may_add_remove_and_reorder_steps(app, memory):
    names, ran = ["a", "b", "c"], []

    @app.task
    def changing(ctx: Context):
        results = [ctx.step(name, lambda name=name: ran.append(name) or name) for name in names]
        ctx.sleep("pause", DAY)
        return results

    handle = changing.enqueue()
    memory.drain()
    names[:] = ["new", "c", "a"]
    memory.advance(DAY)
    assert (handle.result(), ran) == (["new", "c", "a"], ["a", "b", "c", "new"])


@pytest.mark.parametrize("is_async", [False, True])
def test_a_step_inside_another_does_not_take_the_value_of_an_earlier_one(app, memory, is_async):
    mailed = []

    def mail(user):
        mailed.append(user)
        if mailed == ["ada", "bob"]:
            raise ConnectionError
        return user

    def plain(ctx: Context):
        return [ctx.step("user", ctx.step, "mail", mail, user) for user in ("ada", "bob")]

    async def awaited(ctx: Context):
        return [await ctx.step("user", ctx.step, "mail", mail, user) for user in ("ada", "bob")]

    handle = app.task(awaited if is_async else plain).enqueue()
    assert (handle.result(), mailed) == (["ada", "bob"], ["ada", "bob", "bob"])


def test_a_call_that_would_expire_before_it_is_due_is_refused_as_a_server_does(app, memory):
    with pytest.raises(workly.BadRequestError, match="expire"):
        app.task(name="late", delay=DAY, expires_in_seconds=60)(lambda: None).enqueue()
    assert memory.enqueued == []


def test_the_steps_of_a_task_hold_16_mebibytes_together(app, memory):
    @app.task
    def hoard(ctx: Context, count: int):
        for _ in range(count):
            ctx.step("page", lambda: "x" * 1_000_000)

    hoard.enqueue(16).result()
    with pytest.raises(workly.TaskFailed, match="ResultNotKept"):
        hoard.enqueue(17).result()


def test_awaiting_something_that_was_cancelled_is_a_failure_like_any_other(app, memory):
    @app.task(max_attempts=2)
    async def careless():
        helper = asyncio.create_task(asyncio.Event().wait())
        helper.cancel()
        await helper

    with pytest.raises(workly.TaskFailed, match="CancelledError"):
        careless.enqueue().result()
    assert memory.enqueued[0].attempt_count == 2
