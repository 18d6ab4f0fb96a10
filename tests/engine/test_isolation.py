"""Whatever one queue, lane, group, schedule or stored row does, the others go on."""

import asyncio
import contextlib
import json
from dataclasses import replace

import asyncpg
import pytest

from tests.delivery.peers import until
from tests.engine import workflows as flows
from tests.engine.world import TICK_MS
from tests.store.conftest import on_postgres
from workly.domain.access import ROOT
from workly.domain.clock import MINUTE
from workly.domain.errors import Conflict, LockTimeout, StatementTimeout
from workly.domain.tasks import Task
from workly.engine import deliver, memory, record, schedule, set_aside
from workly.engine.maintenance import cleanup
from workly.engine.workflows import progress
from workly.operations import enqueue, group_cancel, groups, monitoring, queues, schedules, workspaces
from workly.store import postgres, transitions
from workly.wire.groups import GroupCallback, NewGroup
from workly.wire.schedules import ScheduleSettings
from workly.wire.values import OptionalPaging
from workly.wire.workspaces import WorkspaceSettings


@pytest.fixture
def migrated_url(migrated_url, monkeypatch):
    monkeypatch.setattr(postgres, "HOT_LOCK_TIMEOUT_MS", 20)
    monkeypatch.setitem(postgres._QUICK, "lock_timeout", 200)
    return migrated_url


@pytest.fixture
def locked(migrated_url):
    """Keep rows locked from outside, as someone in psql would."""

    @contextlib.asynccontextmanager
    async def lock(rows):
        connection = await asyncpg.connect(migrated_url)
        try:
            await connection.execute(f"BEGIN; SELECT FROM {rows} FOR UPDATE")
            yield
        finally:
            await connection.close()

    return lock


async def work_for(world, ms):
    for _ in range(ms // TICK_MS):
        await world.everyone("lead", "expire", "purge_deleted_queues", "fire_schedules", "fire_schedules")
        await world.work()
        for _ in range(12):  # A batch that is being split takes a step for each part.
            await world.everyone("record_set_aside")
        await world.wait(TICK_MS)


async def states(world, *task_ids):
    return [(await world.task(task_id)).shown_state for task_id in task_ids]


async def schedules_with_runs(world):
    return await world.column(
        """SELECT name FROM queues WHERE id IN (SELECT queue_id FROM live_tasks
           UNION SELECT queue_id FROM history) ORDER BY name"""
    )


# Locks


@on_postgres
async def test_a_call_that_has_a_queue_does_not_wait_for_its_workspace(world, locked):
    """A change of the workspace takes these locks in the other order."""
    await world.api.call(workspaces.put_workspace, "w", WorkspaceSettings())
    [id] = await world.column("SELECT id FROM workspaces WHERE name = 'w'")
    context = world.api.context.for_caller(replace(ROOT, workspace_id=id, workspace_name="w"))
    for name in ("s", "gone"):
        await schedules.put_schedule(context, name, ScheduleSettings(cron="@yearly", url=world.receiver.url))
    for name in ("busy", "idle", "callbacks"):
        await queues.patch_or_create_queue(context, name, {})
    callback = GroupCallback(url=world.receiver.url, queue="callbacks")
    group = (await groups.create_group(context, NewGroup(on_complete=callback))).reply

    async with locked(f"workspaces WHERE id = {id}"):
        await group_cancel.cancel_group(context, group.id)
        await schedules.delete_schedule(context, "gone")
        await queues.delete_queue(context, "busy")
        await queues.delete_idle_queue(context, "idle")
        await schedules.trigger_schedule(context, "s")
        await schedules.pause_schedule(context, "s")

    assert await schedules_with_runs(world) == [f"{id}/callbacks", f"{id}/s"]

    async with locked("schedules"), locked("queues"):
        with pytest.raises(LockTimeout) as waited:
            await world.api.call(workspaces.delete_workspace, "w")
    # As a trigger does, it locks those first.
    assert 'relation "schedules"' in waited.value.__cause__.context


@on_postgres
async def test_a_locked_run_keeps_no_other_waiting_for_a_group_that_has_ended(world, locked, monkeypatch):
    group_id = await world.open_group()
    await flows.put(world, {"only": []})
    stuck, other = await flows.start(world), await flows.start(world)
    await world.one.step("dispatch")
    for delivery in world.receiver.waiting:
        await delivery.answer(200, f"Workly-Wait-For: group/{group_id}\r\n")
    await world.one.step("record")
    with monkeypatch.context() as leaving_all_to_the_leader:
        leaving_all_to_the_leader.setattr(progress, "FOLLOWED_AT_ONCE", 0)
        await world.api.call(groups.close_group, group_id)

    async with locked(f"workflow_runs WHERE id = '{stuck}'"), locked("task_groups"):
        await world.one.do("lead", "wake_the_rest")
        assert [(await flows.statuses(world, id))[0] for id in (stuck, other)] == ["running", "succeeded"]
    await world.one.step("wake_the_rest")
    assert (await flows.statuses(world, stuck))[0] == "succeeded"


@on_postgres
async def test_a_locked_group_keeps_only_its_own_results_waiting(world, locked, warnings):
    await world.put_queue(max_concurrency=10)
    stuck_group = await world.open_group()
    stuck = await world.enqueue(group_id=stuck_group)
    others = [await world.enqueue(group_id=await world.open_group()), await world.enqueue()]
    async with locked(f"task_groups WHERE id = '{stuck_group}'"):
        await work_for(world, 4 * TICK_MS)
        others.append(await world.enqueue())
        await work_for(world, 2 * TICK_MS)
        assert await states(world, stuck, *others) == ["running"] + ["succeeded"] * 3
    (warning,) = warnings()
    assert (warning.kind, stuck_group in warning.error) == ("lock_wait", True)
    await world.drain()
    assert await world.outcomes(stuck) == ["success"]


@on_postgres
async def test_a_locked_group_with_too_many_results_stops_only_its_own_tasks(world, locked, monkeypatch):
    monkeypatch.setattr(set_aside, "MOST_SET_ASIDE", 2)
    monkeypatch.setattr(record, "MOST_WAITING", 2)
    await world.put_queue(max_concurrency=2)
    group_id = await world.open_group()
    stuck = [await world.enqueue(group_id=group_id) for _ in range(8)]
    async with locked(f"task_groups WHERE id = '{group_id}'"):
        await work_for(world, 2 * TICK_MS)
        other = await world.enqueue()
        await work_for(world, 2 * TICK_MS)
        assert await states(world, other) == ["succeeded"]
        assert "pending" in await states(world, *stuck)
    await world.drain()
    assert sorted(world.sent) == [*stuck, other]


@on_postgres
@pytest.mark.parametrize("is_in_flight", [False, True])
async def test_a_locked_task_holds_up_no_other(world, locked, is_in_flight):
    stuck, other = await world.enqueue(), await world.enqueue()
    if is_in_flight:
        await world.one.step("dispatch")
        await world.answer_all()
    async with locked(f"live_tasks WHERE id = '{stuck}'"):
        await work_for(world, 3 * TICK_MS)
        assert await states(world, stuck, other) == ["running" if is_in_flight else "pending", "succeeded"]
    await world.drain()
    assert await world.outcomes(stuck) == ["success"]


@on_postgres
@pytest.mark.parametrize("fields", [{}, {"debounce_key": "key"}])
async def test_a_locked_queue_refuses_only_its_own_enqueues(world, locked, fields, monkeypatch):
    monkeypatch.setattr("workly.engine.locks.STATEMENT_TIMEOUT_MS", 3)
    for name in ("stuck", "other"):
        await world.put_queue(name)
    async with locked("queues WHERE name = 'stuck'"):
        refused, accepted = await asyncio.gather(
            *(
                enqueue.enqueue(world.api.context, name, world.new_task(**fields))
                for name in ("stuck", "other")
            ),
            return_exceptions=True,
        )
    assert isinstance(refused, LockTimeout)
    assert await world.task_ids() == [accepted.reply.id]
    await world.enqueue("stuck", **fields)


async def put_two_steps(world, name, last_queue):
    await flows.put(
        world, {"a": [], "b": ["a"]}, name, fields=lambda step: {"queue": last_queue if step == "b" else "q"}
    )


@on_postgres
async def test_a_locked_queue_holds_up_only_the_runs_whose_next_step_is_in_it(world, locked, warnings):
    for name in ("q", "locked"):
        await world.put_queue(name, max_concurrency=100)
        await put_two_steps(world, name, name)
    held, free = [await flows.start(world, "locked") for _ in range(30)], await flows.start(world, "q")

    async with locked("queues WHERE name = 'locked'"):
        await work_for(world, 2 * TICK_MS)
        assert [(await flows.get(world, id)).status for id in (held[0], free)] == ["running", "succeeded"]
    await work_for(world, 3 * TICK_MS)
    assert {(await flows.get(world, id)).status for id in held} == {"succeeded"}


@on_postgres
async def test_the_start_of_a_run_outwaits_a_lock_as_an_enqueue_does(world, locked):
    await world.put_queue()
    await put_two_steps(world, "flow", "q")
    async with locked("queues WHERE name = 'q'"):
        world.round_trips.clear()
        starting = asyncio.create_task(flows.start(world))
        await until(lambda: world.round_trips.count("transaction") > 2 or starting.done())
    assert (await flows.get(world, await starting)).status == "running"


@on_postgres
async def test_expiry_and_purging_go_past_a_locked_row(world, locked):
    soon = {"delay_seconds": 1, "expires_in_seconds": 1}
    stuck, other = await world.enqueue(**soon), await world.enqueue(**soon)
    unpurged, _ = [await world.enqueue(name, delay_seconds=600) for name in ("deleted-1", "deleted-2")]
    await world.wait(TICK_MS)
    async with locked(f"live_tasks WHERE id IN ('{stuck}', '{unpurged}')"):
        for name in ("deleted-1", "deleted-2"):
            await world.api.call(queues.delete_queue, name)
        await work_for(world, TICK_MS)
        assert await world.task_ids() == [stuck, other, unpurged]
        assert await states(world, stuck, other) == ["pending", "failed"]
    await world.drain()


@on_postgres
async def test_a_locked_schedule_holds_up_no_other(world, locked):
    for name in ("a-stuck", "other"):
        await world.put_schedule(name)
    await world.wait(MINUTE)
    async with locked("schedules WHERE queue_id = (SELECT min(queue_id) FROM schedules)"):
        await work_for(world, TICK_MS)
        assert await schedules_with_runs(world) == ["other"]
    await work_for(world, 2 * TICK_MS)
    assert await schedules_with_runs(world) == ["a-stuck", "other"]


# Batches that fail


async def test_a_batch_of_results_that_times_out_is_split(world, monkeypatch):
    async def slow_save(sql, batch, *more, save=transitions.save):
        if len(batch) > 2:
            raise StatementTimeout("A statement took too long.")
        return await save(sql, batch, *more)

    monkeypatch.setattr(transitions, "save", slow_save)
    await world.put_queue(max_concurrency=10)
    task_ids = [await world.enqueue(group_id=await world.open_group()) for _ in range(7)]
    await work_for(world, TICK_MS)
    assert [await world.outcomes(task_id) for task_id in task_ids] == [["success"]] * 7


@on_postgres
async def test_a_result_whose_text_cannot_be_stored_is_stored_without_it(world, errors):
    await world.db.fetch("ALTER TABLE history ADD CONSTRAINT picky CHECK (response_headers IS NULL)")
    try:
        task_ids = [await world.enqueue() for _ in range(3)]
        await world.one.step("dispatch")
        await world.receiver.waiting[1].answer(200, "Content-Type: unstorable\r\n")
        await world.answer_all()
        await work_for(world, TICK_MS)
    finally:
        await world.db.fetch("ALTER TABLE history DROP CONSTRAINT picky")
    assert [await world.outcomes(task_id) for task_id in task_ids] == [["success"]] * 3
    assert errors() == ["results cannot be recorded"]


async def test_a_request_that_cannot_be_built_ends_its_attempt(world, errors):
    broken, other = await world.enqueue(max_attempts=1), await world.enqueue()
    await world.db.fetch(f"UPDATE live_tasks SET headers = 'no JSON' WHERE id = '{broken}'")
    await world.work()
    await world.one.step("record")
    assert await states(world, broken, other) == ["failed", "succeeded"]
    assert errors() == ["a request could not be built"]


async def test_a_result_that_cannot_be_handled_ends_its_attempt(world, monkeypatch, errors):
    def faulty_retry_at(task, result, *more, retry_at=deliver.retry_at):
        return 1 / 0 if result.error else retry_at(task, result, *more)

    monkeypatch.setattr(deliver, "retry_at", faulty_retry_at)
    task_id = await world.enqueue()
    await world.work(500)
    await world.drain()
    assert (await world.outcomes(task_id))[1:] == ["success"]
    assert errors() == ["a result could not be handled"]


async def test_a_callback_that_cannot_be_read_does_not_keep_its_task_from_ending(world, caplog):
    group_id = await world.open_group()
    task_id = await world.enqueue(on_complete={"url": world.receiver.url}, group_id=group_id)
    await world.api.call(groups.close_group, group_id)
    for table in ("live_tasks", "task_groups"):
        await world.db.fetch(f"UPDATE {table} SET on_complete = '[1'")
    await world.drain()
    assert (world.sent, await states(world, task_id)) == ([task_id], ["succeeded"])
    assert [one.of for one in caplog.records if one.levelname == "WARNING"] == [task_id, group_id]


# Size


async def test_a_hung_lane_of_large_requests_leaves_memory_for_other_lanes_and_queues(
    world, monkeypatch, warnings
):
    large, modest = "x" * 60_000, "x" * 5000
    monkeypatch.setattr(memory, "BUDGET_BYTES", 12 * len(large))
    await world.restart_with(max_payload_bytes=len(large) + 1000)
    await world.put_queue(max_concurrency=100)
    for _ in range(14):
        await world.enqueue(lane="hung", body=large)
    await world.one.do("dispatch", "dispatch")
    hung = len(world.sent)
    others = [await world.enqueue(lane="other", body=modest), await world.enqueue("other", body=large)]
    await world.one.do("dispatch", "dispatch")
    assert 0 < hung < 14
    assert sorted(world.sent[hung:]) == others
    for _ in range(5):
        await world.wait(TICK_MS)
        await world.one.step("dispatch")
    assert [(one.source, one.kind) for one in warnings()] == [("memory", "no_progress")]


def test_a_backlog_that_waits_for_memory_is_spaced_out():
    budget, task = memory.MemoryBudget(0), Task("task", 1, 0, 0, size=10_000)
    budget.take(task)
    waits_ms = [budget.wait_ms(task, now_ms=0) for _ in range(20_000)]
    assert (waits_ms[0], waits_ms[1000], waits_ms[-1]) == (250, 2250, 30_000)


async def test_schedules_with_large_bodies_do_not_head_the_others(world, monkeypatch):
    monkeypatch.setattr(schedule, "_BYTES_AT_ONCE", 100_000)
    for name in ("large-1", "large-2", "large-3"):
        await world.put_schedule(name, body="x" * 200_000)
    await world.put_schedule("small")
    await world.wait(MINUTE)
    await world.one.step("fire_schedules")
    assert await schedules_with_runs(world) == ["large-1", "small"]
    await world.one.do("fire_schedules", "fire_schedules")
    assert len(await schedules_with_runs(world)) == 4


async def test_a_backlog_of_counts_is_folded_in_batches(world, monkeypatch):
    monkeypatch.setattr(cleanup, "FOLDED_AT_ONCE", 2)
    for _ in range(5):
        await world.enqueue()
    await world.one.step("lead")
    for left in (3, 1, 0):
        await world.one.step("fold_counts")
        assert await world.column("SELECT count(*) FROM transitions") == [left]
        assert (await world.api.call(queues.get_queue, "q")).stats.due == 5


# Stored rows


async def test_a_schedule_whose_zone_is_gone_holds_up_no_other(world, warnings):
    for name in ("a-broken", "other"):
        await world.put_schedule(name)
    await world.db.fetch(
        "UPDATE schedules SET timezone = 'Gone/Away' WHERE queue_id = (SELECT min(queue_id) FROM schedules)"
    )
    await world.wait(MINUTE)
    await world.one.step("fire_schedules")
    assert await schedules_with_runs(world) == ["other"]
    assert "a-broken" in warnings()[0].error
    assert len((await world.api.call(schedules.list_schedules, OptionalPaging())).schedules) == 2


async def store_settings(world, name, text):
    query = "UPDATE queues SET settings = :text WHERE name = :name"
    await world.db.fetch(query, text=text, name=name)
    for node in list(world.nodes):
        await world.crash(node)
    await world.restart_redis()


async def test_settings_of_a_newer_server_are_ignored_and_kept(world):
    task_id = await world.enqueue()
    await store_settings(
        world, "q", '{"max_attempts": 9, "new": [1], "lanes": {"by_host": true, "newer": 2}}'
    )
    await world.drain()
    assert world.sent == [task_id]

    assert (await world.api.call(queues.patch_queue, "q", {"max_concurrency": 7})).max_attempts == 9
    stored = json.loads(*await world.column("SELECT settings FROM queues"))
    assert (stored["max_concurrency"], stored["new"], stored["lanes"]["newer"]) == (7, [1], 2)


@pytest.mark.parametrize("text", ["no JSON", "[]", '{"max_concurrency": "many"}'])
async def test_a_queue_with_broken_settings_stops_only_itself_until_a_put_mends_it(world, warnings, text):
    waiting, other = await world.enqueue("broken"), await world.enqueue("other")
    await store_settings(world, "broken", text)
    for _ in range(5):
        await world.everyone("rebuild", "reread_queues")
        await work_for(world, TICK_MS)
    assert world.sent == [other]
    assert any("queue broken" in warning.error for warning in warnings())
    listed = (await world.api.call(queues.list_queues, OptionalPaging())).queues
    assert [bool(queue.settings_error) for queue in listed] == [True, False]
    assert len((await monitoring.read_gauges(world.api.context, 10, is_leader=True)).queues) == 2
    with pytest.raises(Conflict, match="Replace them with a PUT"):
        await world.enqueue("broken")

    await world.put_queue("broken")
    await world.drain()
    assert world.sent == [other, waiting]
