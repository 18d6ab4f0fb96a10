"""Starting attempts while those before them are in flight."""

import pytest

from tests.delivery.peers import until
from tests.engine import workflows as flows
from tests.engine.world import OFFERING
from workly.domain.access import ROOT
from workly.domain.timings import SEND_AHEAD_SECONDS
from workly.engine import ahead, transaction
from workly.operations import bulk, erasure, queues, tasks, workflow_runs
from workly.store import attempts
from workly.wire.tasks import BulkCancel, BulkErase

SLOTS, LENGTH = 2, 4
TOO_LATE_MS = round(1000 * SEND_AHEAD_SECONDS) + 1


@pytest.fixture
def lined_up(world, monkeypatch):
    """Gives the ids of ten tasks. The first two are done, two are in flight, and four wait in the line."""

    def always_quick(line, slots):
        line.length = LENGTH

    async def line_up(last_fields=(), **settings):
        monkeypatch.setattr(ahead, "MOST_AHEAD", LENGTH)
        monkeypatch.setattr(ahead.Line, "measure", always_quick)
        await world.put_queue(max_concurrency=SLOTS, **settings)
        ids = [await world.enqueue(**dict(last_fields if number == 7 else ())) for number in range(10)]
        await world.one.step("dispatch")
        await world.answer_all()
        await world.one.step("dispatch")
        assert world.sent == ids[:4]
        assert await world.column("SELECT id FROM live_tasks WHERE token IS NULL ORDER BY id") == ids[8:]
        return ids

    return line_up


async def answer_first(world, *reply):
    first = world.receiver.waiting[0]
    await first.arrived.wait()
    await first.answer(*reply)
    await world.progressed(None)


async def attempt_counts(world, ids):
    return [(await world.task(id)).attempt_count for id in ids]


async def test_each_answer_lets_one_more_go_with_no_round_trip(world, lined_up):
    ids = await lined_up()
    world.round_trips.clear()
    for sent in range(5, 9):
        await answer_first(world)
        assert world.sent == ids[:sent]
        assert len(world.receiver.waiting) == SLOTS
    assert world.round_trips == []
    await world.drain()
    assert sorted(world.sent) == ids


async def test_an_attempt_begins_when_it_is_sent(world, lined_up):
    ids = await lined_up()
    world.clock.now_ms += 7
    await answer_first(world)
    await world.drain()
    [answered], [waited] = await attempts.of_task(world.db, ids[2]), await attempts.of_task(world.db, ids[4])
    assert waited.started_at == answered.finished_at == (await world.task(ids[4])).started_at


async def test_those_behind_hung_attempts_go_back_unspent_and_keep_their_place(world, lined_up):
    ids = await lined_up()
    world.clock.now_ms += TOO_LATE_MS
    await until(lambda: world.one.engine.dispatcher._postponer.held_queues)
    await world.answer_all()
    await world.one.step("dispatch")
    assert world.sent == ids[:4]
    await world.one.step("postpone_attempts")
    assert await attempt_counts(world, ids[4:]) == [0] * 6
    world.clock.now_ms += 1000
    await world.drain()
    assert world.sent == ids
    assert await attempt_counts(world, ids) == [1] * 10


@pytest.mark.parametrize("call", ["cancel", "cancel again", "erase", "pause"])
async def test_nothing_is_sent_once_a_call_that_forbids_it_is_answered(world, lined_up, monkeypatch, call):
    async def outwait_lines():
        world.clock.now_ms += TOO_LATE_MS

    ids = await lined_up()
    monkeypatch.setattr(transaction, "outwait_lines", outwait_lines)
    if call == "cancel again":
        await world.api.call(tasks.cancel_task, ids[4])  # The engine's own context does not wait.
    world.api.context = world.api.context.for_caller(ROOT)
    if call == "pause":
        await world.api.call(queues.pause_queue, "q")
    elif call == "erase":
        await world.api.call(erasure.erase_matching, BulkErase(queue="q"))
    else:
        await world.api.call(tasks.cancel_task, ids[4])
    await world.answer_all()
    assert world.sent == ids[:4]


@pytest.mark.parametrize("is_in_a_group", [False, True])
async def test_a_task_that_is_cancelled_in_the_line_has_no_attempt(world, lined_up, is_in_a_group):
    ids = await lined_up({"group_id": await world.open_group()} if is_in_a_group else {})
    await world.api.call(tasks.cancel_task, ids[7])
    world.clock.now_ms += TOO_LATE_MS
    await until(lambda: world.one.engine.dispatcher._postponer.held_queues)
    await world.one.step("postpone_attempts")
    await world.drain()
    cancelled = await world.task(ids[7])
    assert (cancelled.state, cancelled.attempt_count, cancelled.started_at) == ("cancelled", 0, None)
    assert await world.outcomes(ids[7]) == []
    assert world.sent == ids[:7] + ids[8:]
    assert await world.column("SELECT id FROM live_tasks") == []


@pytest.mark.parametrize("ending", ["cancelled", "failed"])
async def test_the_steps_in_the_line_are_skipped_when_their_run_ends(world, monkeypatch, ending):
    async def outwait_lines():
        world.clock.now_ms += TOO_LATE_MS

    monkeypatch.setattr(ahead.Line, "measure", lambda line, slots: setattr(line, "length", LENGTH))
    monkeypatch.setattr(transaction, "outwait_lines", outwait_lines)
    await world.put_queue(max_concurrency=SLOTS)
    await flows.put(world, {f"s{number}": [] for number in range(8)}, fields=lambda name: {"queue": "q"})
    run_id = await flows.start(world)
    await world.one.step("dispatch")
    await world.answer_all()
    await world.one.step("dispatch")
    assert await world.column("SELECT id FROM live_tasks WHERE token IS NULL") == []
    if ending == "cancelled":
        world.api.context = world.api.context.for_caller(ROOT)
        await world.api.call(workflow_runs.cancel_workflow_run, run_id)
    else:
        world.clock.now_ms += TOO_LATE_MS
        await answer_first(world, 400)
    await world.answer_all()
    await world.one.do("record", "postpone_attempts")
    await world.drain()
    status, steps = await flows.statuses(world, run_id)
    assert (status, len(world.sent), list(steps.values()).count("skipped")) == (ending, 4, 4)


async def test_those_that_were_taken_back_go_on_though_a_cancelled_one_meets_an_outage(world, lined_up):
    ids = await lined_up()
    await world.api.call(tasks.cancel_task, ids[7])
    world.clock.now_ms += TOO_LATE_MS
    await until(lambda: world.one.engine.dispatcher._postponer.held_queues)
    await (await world.one.step("postpone_attempts", until="before transaction")).fail()
    await world.drain()
    assert world.sent == ids[:7] + ids[8:]


async def test_a_slot_that_is_kept_while_the_next_are_being_started_is_not_used(world, monkeypatch):
    monkeypatch.setattr(ahead.Line, "measure", lambda line, slots: setattr(line, "length", LENGTH))
    await world.put_queue(max_concurrency=1)
    ids = [await world.enqueue() for _ in range(10)]
    await world.one.step("dispatch")
    world.clock.now_ms += 1000  # It is time to forget the lines that are not in use.
    starting = await world.one.step("dispatch", until="after start")
    await answer_first(world, 202, "Workly-Lease: 60\r\n")
    await starting.go()
    assert world.sent == ids[:1]


async def test_a_shutdown_puts_back_those_that_wait(world, lined_up):
    ids = await lined_up()
    await world.one.engine.dispatcher.stop(grace_seconds=-1, recording_seconds=-1)
    await world.one.do("postpone_attempts", "record")
    assert await attempt_counts(world, ids[4:]) == [0] * 6


async def test_a_bulk_cancel_takes_those_that_come_back_from_the_line(world, lined_up):
    ids = await lined_up()
    cancelling = await world.api.ask(bulk.cancel_matching, "q", BulkCancel(), until="after transaction")
    world.clock.now_ms += TOO_LATE_MS
    await until(lambda: world.one.engine.dispatcher._postponer.held_queues)
    await world.one.step("postpone_attempts")
    counts = (await cancelling.go()).result
    assert (counts.matched, counts.cancelled) == (6, 6)
    await world.drain()
    assert world.sent == ids[:4]


async def test_a_task_that_expires_in_the_line_is_not_sent(world, lined_up):
    expires_in_ms = 10_000
    ids = await lined_up({"expires_in_seconds": expires_in_ms / 1000})
    world.clock.skew_ms = expires_in_ms  # The monotonic clock does not move.
    await world.answer_all()
    await world.answer_all()
    assert world.sent == ids[:7]


@pytest.mark.parametrize(
    "reply", [(500,), (202, "Workly-Lease: 60\r\n")], ids=["a failure that may pause", "a detached attempt"]
)
async def test_an_answer_that_keeps_its_slot_empties_the_line(world, lined_up, reply):
    ids = await lined_up(auto_pause={"after_failures": 1})
    await answer_first(world, *reply)
    await answer_first(world)
    await world.one.do("postpone_attempts", "record", *OFFERING)
    assert world.sent == ids[:4]
    assert await attempt_counts(world, ids[4:]) == [0] * 6


async def test_a_crash_loses_none_that_waited_and_spends_none_of_their_attempts(world, lined_up):
    ids = await lined_up(max_attempts=1)
    await world.crash(world.one)
    await world.drain()
    assert [(await world.task(id)).state for id in ids] == ["succeeded"] * 10


def test_a_line_is_as_long_as_what_was_lately_answered(world, monkeypatch):
    monkeypatch.setattr(ahead, "MOST_AHEAD", 128)

    def length_after(answers, ms):
        line = ahead.Line(None, None, None)
        line._answered = answers
        world.clock.now_ms += ms
        line.measure(slots=3)
        return line.length

    assert [length_after(*one) for one in ((3, 100), (3, 10), (50, 10), (5000, 10))] == [0, 0, 41, 128]
