"""What delivering through targets asks of the stores, and what happens when they fail."""

import msgspec
import pytest

from tests.engine import workflows as flows
from tests.engine.run import DATABASE
from tests.engine.world import OFFERING
from workly.domain.clock import DAY, Clock, show_time
from workly.domain.gates import probe_delay_ms
from workly.domain.ids import IdMaker
from workly.domain.outcomes import Result
from workly.engine.locks import TASK
from workly.engine.targets import cache
from workly.engine.targets.health import TargetHealth
from workly.engine.workflows.progress import RUN
from workly.metrics import Meter
from workly.operations import enqueue, targets, tasks
from workly.store import targets as stored
from workly.wire.targets import TargetSettings
from workly.wire.tasks import NewTask

READS = {"versions", "by_key"}
STEPS = ("read_targets", "postpone_attempts", "judge_targets")


@pytest.fixture(autouse=True)
async def wide_queue(world):
    await world.put_queue(max_concurrency=100, max_attempts=1)


async def put(world, name="t", **settings):
    body = msgspec.convert({"url": world.receiver.url, **settings}, TargetSettings)
    await world.api.call(targets.put_target, name, body)


async def add(world, name="t", **fields):
    made = await world.api.call(enqueue.enqueue, "q", NewTask(target=name, **fields))
    await world.api.do(*OFFERING)
    return made.reply.id


async def calls_in(world, node, *steps):
    world.round_trips.clear()
    await node.do(*steps)
    return list(world.round_trips)


async def attempt(world, node, status):
    await add(world)
    await node.do("dispatch", "read_targets")
    await world.answer_all(status)
    await node.do("record", "dispatch")


async def read(world):
    return await stored.named(world.db, 0, "t")


async def test_tasks_by_url_and_idleness_cost_nothing(world):
    await put(world)
    await world.enqueue()
    assert not READS.intersection(await calls_in(world, world.one, "dispatch"))
    await world.answer_all()
    assert await calls_in(world, world.one, *STEPS) == []


async def test_the_targets_of_a_claim_are_read_in_one_statement(world):
    for name in "abc":
        await put(world, name)
        await add(world, name)
    await world.one.step("dispatch")
    assert await calls_in(world, world.one, "read_targets") == ["by_key"]
    assert len(world.sent) == 3


async def test_a_backlog_looks_at_its_target_again_within_two_seconds(world):
    await world.put_queue(max_concurrency=1)
    await put(world)
    for _ in range(4):
        await add(world)

    async def reads_for_the_next():
        reads = [
            name for name in await calls_in(world, world.one, "dispatch", "read_targets") if name in READS
        ]
        await world.answer_all()
        return reads

    assert [await reads_for_the_next(), await reads_for_the_next()] == [["by_key"], []]
    world.clock.now_ms += 1700
    assert await reads_for_the_next() == ["versions"]
    await world.api.call(targets.disable_target, "t")
    world.clock.now_ms += 1700
    assert (await reads_for_the_next(), len(world.sent)) == (["versions", "by_key"], 3)


@pytest.mark.parametrize("fields", [{}, {"debounce_key": "k"}], ids=["new", "replaced"])
async def test_a_task_that_was_due_before_its_target_changed_gets_the_change(world, fields):
    await put(world)
    if fields:
        await add(world, delay_seconds=60, **fields)
    world.clock.now_ms += 10
    await attempt(world, world.one, 200)
    world.clock.now_ms += 10
    await put(world, headers={"X-Version": "2"})
    await add(world, run_at=show_time(world.clock.now_ms - 5000), **fields)

    assert "by_key" in await calls_in(world, world.one, "dispatch", "read_targets")


async def test_tasks_of_a_disabled_target_do_not_use_up_the_probes_of_their_queue(world):
    await world.put_queue(max_attempts=1, auto_pause={"after_failures": 1})
    for name in ("t", "disabled"):
        await put(world, name)
    await attempt(world, world.one, 500)
    refused = [await add(world, "disabled") for _ in range(3)]
    world.clock.now_ms += 10
    healthy = await add(world)
    await world.api.call(targets.disable_target, "disabled")

    began = world.clock.now_ms
    await world.drain(within_ms=DAY)

    assert probe_delay_ms(0) - 1000 < world.clock.now_ms - began < probe_delay_ms(1)
    assert [await world.outcomes(id) for id in (*refused, healthy)] == [*[["network_error"]] * 3, ["success"]]


async def test_a_full_cache_forgets_the_oldest(world, monkeypatch):
    monkeypatch.setattr(cache, "MOST_BYTES", 3000)  # Enough for two.
    reads = []
    for name in "abc":
        await put(world, name)
    for name in "abcca":
        await add(world, name)
        await world.one.step("dispatch")
        reads += await calls_in(world, world.one, "read_targets")
    assert (reads[3:], len(world.sent)) == (["versions", "by_key"], 5)


async def test_a_target_that_cannot_be_decrypted_waits_alone(world, warnings):
    await put(world, "good", headers={"X-Key": "k"})
    await put(world, headers={"X-Key": "k"})
    await world.db.fetch("UPDATE targets SET credentials = 'damaged' WHERE name = 't'")
    waiting, other = await add(world), await add(world, "good")

    await world.work()

    task = await world.task(waiting)
    assert (task.is_waiting, task.attempt_count, task.started_at, world.sent) == (True, 0, None, [other])
    assert [(one.source, one.kind) for one in warnings()] == [("targets", "unreadable")]
    await put(world, headers={"X-Key": "again"})
    await world.drain()
    assert await world.outcomes(waiting) == ["success"]


@pytest.mark.parametrize(
    ("down_for", "outcomes"),
    [(STEPS[:1], ["success"]), (STEPS[:2], ["lost", "success"])],
)
async def test_an_outage_of_the_database_spends_no_attempt(world, down_for, outcomes):
    await put(world)
    task_id = await add(world)
    await world.one.step("dispatch")

    world.down.add(DATABASE)
    await world.one.do(*down_for)
    world.down.clear()
    await world.drain()

    assert (await world.outcomes(task_id), world.sent) == (outcomes, [task_id])


async def test_a_task_that_is_cancelled_before_it_is_taken_back_ends(world):
    await put(world)
    task_id = await add(world)
    await world.one.step("dispatch")
    world.down.add(DATABASE)
    await world.one.step("read_targets")
    world.down.clear()

    await world.api.call(tasks.cancel_task, task_id)
    await world.drain()

    assert ((await world.task(task_id)).state, world.sent) == ("cancelled", [])


async def put_back(world, *, meanwhile=None):
    """Start what is due, and have it taken back, since its target cannot be read."""
    await world.one.step("dispatch")
    world.down.add(DATABASE)
    await world.one.step("read_targets")
    world.down.clear()
    await (meanwhile or world.one.step)("postpone_attempts")


async def test_a_head_that_is_taken_back_stays_first_with_its_attempt_number(world):
    await world.put_queue(lanes={"ordered": True})
    await put(world)
    head, following = await add(world), await add(world)

    await put_back(world)
    await world.drain()

    assert [(one.task_id, one.number) for one in world.receiver.deliveries] == [(head, 1), (following, 1)]


async def test_a_task_that_is_taken_back_can_expire(world):
    await put(world)
    task_id = await add(world, expires_in_seconds=2)

    await put_back(world)
    await world.drain()

    task = await world.task(task_id)
    assert (task.state, task.last_error, task.attempt_count, world.sent) == ("failed", "expired", 0, [])


async def add_step(world):
    await flows.put(world, {"a": []}, fields=lambda name: {"url": None, "target": "t", "queue": "q"})
    return (await flows.get(world, await flows.start(world))).steps[0].task_id


@pytest.mark.parametrize("make", [add, add_step])
async def test_a_task_that_is_taken_back_waits_before_it_is_started_again(world, make):
    await put(world)
    task_id = await make(world)
    await put_back(world)
    await world.one.do(*OFFERING, "dispatch")
    assert (await world.task(task_id)).is_waiting
    await world.drain()
    assert await world.outcomes(task_id) == ["success"]


@pytest.mark.parametrize("dialect", ["postgres"])
@pytest.mark.parametrize("make", [add, add_step])
async def test_a_locked_row_does_not_keep_other_tasks_from_being_taken_back(world, make):
    await put(world)
    locked, other = await make(world), await make(world)
    run_id = (await world.task(locked)).workflow_run_id

    async def step_under_a_lock(name):
        async def hold(transaction):
            await transaction.lock([(RUN, run_id) if run_id else (TASK, locked)])
            await world.one.step(name)

        await world.other.engine.transactions.run(hold)

    await put_back(world, meanwhile=step_under_a_lock)
    await world.drain()

    assert [await world.outcomes(id) for id in (locked, other)] == [["lost", "success"], ["success"]]


async def test_only_the_start_and_the_end_of_a_run_of_failures_are_written(world):
    await put(world, disable_after_seconds=3600)
    writes = []
    for status in 200, 200, 500, 500, 200, 200:
        await attempt(world, world.one, status)
        writes.append("save" in await calls_in(world, world.one, "judge_targets"))
    assert writes == [False, False, True, False, True, False]

    world.clock.now_ms += 3000
    await world.one.step("judge_targets")
    assert await calls_in(world, world.one, *STEPS) == []


async def test_the_time_of_failing_outlasts_a_crash(world):
    await put(world, disable_after_seconds=86_400)
    await attempt(world, world.one, 500)
    await world.one.step("judge_targets")
    world.clock.now_ms += DAY
    await world.restart_with()
    await world.wait(8000)

    await attempt(world, world.one, 500)
    await world.one.step("judge_targets")

    assert (await read(world)).disabled_reason.startswith("every attempt has failed since 2030-")


async def test_news_outlasts_an_outage(world):
    await put(world, disable_after_seconds=3600)
    await attempt(world, world.one, 500)
    world.down.add(DATABASE)
    await world.one.step("judge_targets")
    world.down.clear()
    await world.one.step("judge_targets")
    assert (await read(world)).failing_since


@pytest.mark.parametrize("dialect", ["postgres"])
async def test_a_success_on_one_server_ends_a_failure_that_another_writes_later(world):
    await put(world, disable_after_seconds=3600)
    await attempt(world, world.one, 500)
    await attempt(world, world.other, 200)
    await world.other.step("judge_targets")
    await world.one.step("judge_targets")
    assert (await read(world)).failing_since

    world.clock.now_ms += 2000
    await world.other.step("judge_targets")

    assert (await read(world)).failing_since is None


async def test_a_late_410_for_an_older_version_does_not_hide_that_of_the_newest(world):
    health, sent_to = TargetHealth(world.db, Clock(), IdMaker(), Meter()), []
    for number in ("1", "2"):
        await put(world, external=True, headers={"X-Number": number})
        target = await read(world)
        sent_to.append(
            cache.ReadyTarget(target.id, target.version, target.url, True, None, None, None, DAY, 0)
        )

    for ready in reversed(sent_to):
        health.note(ready, Result("http_error", status=410))
    await health.judge_targets()

    assert (await read(world)).disabled_reason == "HTTP 410 Gone"
