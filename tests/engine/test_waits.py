"""No wake-up is lost: in one batch, in transactions that overlap, through faults, and for any number."""

import pytest
from msgspec import Raw

from tests.engine.test_locks import migrated_url
from tests.engine.test_round_trips import FEW, MANY, counted
from tests.engine.world import OFFERING
from tests.store.conftest import on_postgres
from tests.store.locks import kept_waiting
from workly.domain.checkpoints import MAX_VALUES
from workly.domain.directives import MAX_SUSPENSIONS
from workly.domain.errors import TooLarge
from workly.engine import suspension
from workly.engine.locks import TASK
from workly.engine.reactions import waits
from workly.operations import checkpoints, groups, tasks
from workly.wire.checkpoints import NewSignal

__all__ = ["migrated_url"]


@pytest.fixture
async def world(world):
    await world.put_queue(max_concurrency=100)
    return world


async def send(world, count=1, **fields):
    """Return the deliveries of new tasks, which wait for their answers."""
    task_ids = [await world.enqueue(**fields) for _ in range(count)]
    await world.one.step("dispatch")
    by_id = {delivery.task_id: delivery for delivery in world.receiver.waiting}
    return [by_id[task_id] for task_id in task_ids]


async def wait_for(delivery, subject):
    await delivery.answer(200, f"Workly-Resume-On: {subject}\r\n")


async def signal(world, task_id, name="go"):
    return await world.api.call(checkpoints.signal_task, task_id, name, NewSignal(value=Raw(b"1")))


def numbers(first, last):
    rows = f"SELECT {first} UNION ALL SELECT n + 1 FROM numbers WHERE n < {last}"
    return f"(WITH RECURSIVE numbers (n) AS ({rows}) SELECT n FROM numbers) AS numbers"


@pytest.mark.parametrize("kind", ["task", "group"])
async def test_a_subject_that_ends_in_the_batch_of_its_waiter_wakes_it(world, kind):
    await world.put_queue(max_concurrency=2, auto_pause={"after_failures": 9})  # Its results share a batch.
    group_id = (await world.api.call(groups.create_group, groups.wire.NewGroup())).reply.id
    [subject], [waiter] = await send(world, group_id=group_id), await send(world)
    await world.api.call(groups.close_group, group_id)

    await subject.answer()
    await wait_for(waiter, f"task/{subject.task_id}" if kind == "task" else f"group/{group_id}")
    assert (await counted(world, world.one.step("record"))).count("transaction") == 1
    await world.work()

    assert await world.outcomes(waiter.task_id) == ["suspended", "success"]


@on_postgres
@pytest.mark.parametrize("kind", ["signal", "task", "group"])
async def test_an_end_that_runs_into_a_suspension_wakes_it(world, monkeypatch, kind):
    group_id = (await world.api.call(groups.create_group, groups.wire.NewGroup())).reply.id
    subject_id = await world.enqueue()
    await world.other.step("dispatch")
    await (
        world.answer_all()
    )  # The other dispatcher has it as Start read it, and will try the plain statement.
    [waiter] = await send(world)
    subject, end = {
        "signal": ("signal/go", lambda: signal(world, waiter.task_id)),
        "task": (f"task/{subject_id}", lambda: world.other.step("record")),
        "group": (f"group/{group_id}", lambda: world.api.call(groups.close_group, group_id)),
    }[kind]
    check, endings = suspension.checked, []

    async def check_and_be_run_into(transaction, attempts):
        checked = await check(transaction, attempts)
        if attempts[0].task.id == waiter.task_id and not endings:
            endings.append(await kept_waiting(transaction.sql, end()))
        return checked

    monkeypatch.setattr(suspension, "checked", check_and_be_run_into)
    await wait_for(waiter, subject)
    await world.one.step("record")
    await endings[0]
    await world.work()

    assert await world.outcomes(waiter.task_id) == ["suspended", "success"]


@pytest.mark.parametrize("fault", ["crash", "wipe"])
async def test_a_wake_up_that_redis_never_heard_of_is_not_lost(world, fault):
    [subject], waiters = await send(world), await send(world, 2)
    await wait_for(waiters[0], "signal/go")
    await wait_for(waiters[1], f"task/{subject.task_id}")
    await world.one.do("record", *OFFERING)
    await subject.answer()
    await world.one.step("record")
    await signal(world, waiters[0].task_id)

    if fault == "crash":
        for node in list(world.nodes):
            await world.crash(node)
    else:
        await world.everyone(*OFFERING)
        await world.restart_redis()
    await world.drain()

    assert [await world.outcomes(one.task_id) for one in waiters] == [["suspended", "success"]] * 2


async def test_the_leader_wakes_the_waiters_that_are_too_many_for_one_commit(world, monkeypatch):
    monkeypatch.setattr(waits, "WOKEN_AT_ONCE", 2)
    [subject], waiters = await send(world), await send(world, 5)
    for waiter in waiters:
        await wait_for(waiter, f"task/{subject.task_id}")
    await world.one.step("record")

    await world.work()
    for left in (3, 1, 0):
        assert len(await world.column("SELECT id FROM live_tasks")) == left
        await world.one.do("lead", "wake_the_rest")
        await world.work()

    assert await world.column("SELECT subject FROM owed_wakeups") == []


@on_postgres
async def test_a_locked_waiter_holds_up_neither_its_subject_nor_the_others(world):
    [subject], (locked, free) = await send(world), await send(world, 2)
    for waiter in (locked, free):
        await wait_for(waiter, f"task/{subject.task_id}")
    await world.one.step("record")

    async def work_while_locking(sql):
        await TASK.acquire(sql, [locked.task_id])
        await world.work()
        await world.one.do("lead", "wake_the_rest")

    await world.db.transact(work_while_locking)
    assert await world.column("SELECT id FROM live_tasks") == [locked.task_id]
    await world.one.step("wake_the_rest")
    await world.work()
    assert await world.column("SELECT id FROM live_tasks") == []


async def test_suspending_and_waking_take_the_same_round_trips_however_many_subjects(world):
    async def trips(count):
        subjects, waiters = await send(world, count), await send(world, 3 * count)
        group_ids = [await world.open_group() for _ in range(count)]
        names = [f"task/{one.task_id}" for one in subjects] + [f"group/{id}" for id in group_ids]
        for waiter, subject in zip(waiters, names + ["signal/go"] * count, strict=True):
            await wait_for(waiter, subject)
        suspending = await counted(world, world.one.step("record"))
        await world.answer_all()
        waking = await counted(world, world.one.do("record", *OFFERING))
        await world.work()
        return suspending, waking

    assert await trips(FEW) == await trips(MANY)


async def test_a_snooze_takes_the_plain_statement(world):
    [delivery] = await send(world)
    await delivery.answer(200, "Workly-Snooze: 60\r\n")

    assert await counted(world, world.one.step("record")) == ["save_columns", "offer"]


@pytest.mark.parametrize("status", [200, None], ids=["by a reply", "by a report"])
async def test_the_suspension_after_the_last_fails_the_task_and_a_replay_counts_afresh(world, status):
    task_id, earlier = await world.enqueue(), MAX_SUSPENSIONS  # One of these is a failure.
    await world.db.fetch(
        f"""INSERT INTO live_attempts (task_id, number, id, queue_id, started_at, finished_at, outcome)
            SELECT id, n, 'att_' || n, queue_id, 0, 0, CASE n WHEN 1 THEN 'timeout' ELSE 'suspended' END
            FROM live_tasks, {numbers(1, earlier)}"""
    )
    await world.db.fetch(f"UPDATE live_tasks SET attempt_count = {earlier}")

    async def snooze():
        await world.everyone(*OFFERING)
        await world.one.step("dispatch")
        await world.receiver.waiting[0].answer(200, "Workly-Snooze: 0\r\n")
        await world.one.step("record")
        return await world.task(task_id)

    assert (await snooze()).last_outcome == "suspended"
    failed = await snooze()
    assert (failed.state, failed.last_outcome) == ("failed", "http_error")
    assert failed.last_error.startswith("Workly-Snooze")
    await world.api.call(tasks.retry_task, task_id)
    await world.db.fetch("UPDATE live_attempts SET status = :status WHERE error IS NOT NULL", status=status)
    assert (await snooze()).last_outcome == "suspended"


async def test_a_task_holds_a_thousand_checkpoints_and_signals(world):
    task_id = await world.enqueue()
    await world.db.fetch(
        f"""INSERT INTO checkpoints SELECT id, 'checkpoint', 'step ' || n, n, 0, body
            FROM live_tasks, {numbers(2, MAX_VALUES)}"""
    )

    assert (await signal(world, task_id, "last")).created
    with pytest.raises(TooLarge):
        await signal(world, task_id, "one more")
    assert not (await signal(world, task_id, "last")).created
