"""Workflows through time and races."""

import asyncio
from datetime import timedelta

import msgspec
import pytest

from tests.engine import workflows as flows
from tests.engine.test_round_trips import FEW, MANY, counted
from tests.engine.world import OFFERING, TICK_MS
from workly.domain.clock import MINUTE
from workly.engine.workflows import launching, progress
from workly.operations import groups, long_jobs, queues, schedules, tasks, workflow_runs, workflows
from workly.store import results
from workly.wire.long_jobs import Completion
from workly.wire.schedules import ScheduleSettings
from workly.wire.workflow_runs import NewWorkflowRun

DETACH = "Workly-Lease: 3600\r\n"


async def answer_by_step(world, **replies):
    await world.one.step("dispatch")
    for delivery in world.receiver.waiting:
        if reply := replies.get(delivery.json()["step"]):
            await delivery.answer(*reply)
    await world.one.do("record", *OFFERING)


async def test_round_trips_do_not_grow_with_the_number_of_runs(world):
    async def life_of_runs(count):
        names = [f"{count}-{number}" for number in range(count)]
        for name in names:
            await world.put_queue(name)
            await flows.put(world, flows.DIAMOND, name, fields=lambda step, name=name: {"queue": name})
        body = NewWorkflowRun(input=msgspec.Raw("1"), idempotency_key="k")
        starts = (workflow_runs.trigger_workflow(world.api.context, name, body) for name in names)
        trips = [await counted(world, asyncio.gather(*starts))]
        await world.api.do(*OFFERING)
        for _ in range(3):
            await world.one.step("dispatch")
            await world.answer_all()
            trips.append(await counted(world, world.one.do("record", *OFFERING)))
        return trips

    assert await life_of_runs(FEW) == await life_of_runs(MANY)
    assert await world.column("SELECT status FROM workflow_runs") == ["succeeded"] * (FEW + MANY)


@pytest.mark.parametrize("dialect", ["postgres"])
async def test_two_parents_that_end_together_on_two_servers_start_their_child_once(world):
    await flows.put(world, {"left": [], "right": [], "join": ["left", "right"]})
    await world.put_queue("_workflows", max_concurrency=1)
    run_id = await flows.start(world)
    await world.one.step("dispatch")
    await world.put_queue("_workflows", max_concurrency=2)
    await world.api.do(*OFFERING)
    await world.other.step("dispatch")
    assert [delivery.node for delivery in world.receiver.waiting] == [world.one, world.other]
    await world.answer_all()

    await asyncio.gather(world.one.step("record"), world.other.step("record"))

    await world.drain()
    assert [delivery.json()["step"] for delivery in world.receiver.deliveries] == ["left", "right", "join"]
    assert (await flows.get(world, run_id)).status == "succeeded"


async def test_a_deadline_fails_the_waiting_steps_and_skips_the_others(world):
    group_id, graph = (
        await world.open_group(),
        {"waiting": [], "flying": [], "detached": [], "next": ["flying"]},
    )
    await flows.put(world, graph, max_duration_seconds=3)
    run_id = await flows.start(world)
    await answer_by_step(
        world, waiting=(200, f"Workly-Wait-For: group/{group_id}\r\n"), detached=(202, DETACH)
    )
    await world.one.do("lead", "enforce_deadlines")
    assert (await flows.get(world, run_id)).status == "running"

    await world.wait(2 * TICK_MS)
    await world.one.do("lead", "enforce_deadlines")

    ended = {"waiting": "failed", "flying": "running", "detached": "skipped", "next": "skipped"}
    assert await flows.statuses(world, run_id) == ("failed", ended)
    assert (await flows.get(world, run_id)).error == "deadline exceeded"
    await world.api.call(workflow_runs.retry_workflow_run, run_id)
    await world.one.step("enforce_deadlines")
    again = {"waiting": "waiting", "flying": "running", "detached": "pending", "next": "blocked"}
    assert await flows.statuses(world, run_id) == ("running", again)
    await world.api.call(groups.close_group, group_id)
    await world.drain()
    assert (await flows.get(world, run_id)).status == "succeeded"


async def test_a_detached_step_outlasts_a_failure_but_not_a_cancel(world):
    await flows.put(world, {"job": [], "other": []})
    failing, cancelled = await flows.start(world), await flows.start(world)
    await answer_by_step(world, job=(202, DETACH))

    await world.api.call(workflow_runs.cancel_workflow_run, cancelled)
    await answer_by_step(world, other=(400,))

    assert await flows.statuses(world, cancelled) == ("cancelled", {"job": "skipped", "other": "failed"})
    assert await flows.statuses(world, failing) == ("failed", {"job": "running", "other": "failed"})
    job = (await flows.get(world, failing)).steps[0]
    await world.api.call(long_jobs.complete_task, job.task_id, Completion(attempt=1))
    assert await flows.statuses(world, failing) == ("failed", {"job": "succeeded", "other": "failed"})
    await world.drain()


async def test_timings_run_to_now_until_their_end(world):
    group_id = await world.open_group()
    await flows.put(world, {"a": [], "b": ["a"]})
    run_id = await flows.start(world)

    async def seconds():
        run = await flows.get(world, run_id)
        spans = [run.duration_ms] + [
            getattr(step, f"{span}_ms") for step in run.steps for span in ("blocked", "duration", "waiting")
        ]
        return [span if span is None else round(span / 1000) for span in spans]

    await world.wait(TICK_MS)
    assert await seconds() == [2, 0, 2, None, 2, None, None]
    await answer_by_step(world, a=(200, f"Workly-Wait-For: group/{group_id}\r\n"))
    await world.wait(TICK_MS)
    assert await seconds() == [4, 0, 4, 2, 4, None, None]
    await world.api.call(groups.close_group, group_id)
    await world.wait(TICK_MS)
    await world.work()
    await world.wait(TICK_MS)
    assert await seconds() == [6, 0, 4, 2, 4, 2, None]


async def test_retention_keeps_what_is_going_and_each_workflow_s_newest_run(world):
    await world.restart_with(run_retention=timedelta(seconds=3))
    for name in ("kept", "deleted"):
        await flows.put(world, {"a": []}, name)
    _, newest, _ = [await flows.start(world, name) for name in ("kept", "kept", "deleted")]
    await world.work()
    await flows.put(world, {"b": []}, "going")
    going, _ = await flows.start(world, "going"), await flows.put(world, {"b": []}, "kept")
    for name in ("deleted", "going"):
        await world.api.call(workflows.delete_workflow, name)

    world.clock.now_ms += 11 * MINUTE
    await world.one.do("lead", "apply_retention")

    assert await world.column("SELECT id FROM workflow_runs ORDER BY id") == [newest, going]
    assert await world.column("SELECT run_id FROM workflow_inputs ORDER BY run_id") == [newest, going]
    versions = await world.column("SELECT name || version FROM workflows ORDER BY id")
    assert versions == ["kept1", "going1", "kept2"]


async def test_retention_spares_the_steps_of_a_run_until_it_ends(world):
    await world.restart_with(retention=timedelta(seconds=1))
    await flows.put(world, {"quick": [], "slow": [], "join": ["quick", "slow"]})
    await flows.start(world)
    await answer_by_step(world, quick=(200,))
    before = await world.task_ids()

    await world.wait(TICK_MS)
    await world.one.do("lead", "apply_retention")

    assert await world.task_ids() == before
    await world.drain()
    await world.wait(TICK_MS)
    await world.one.do("lead", "apply_retention")
    assert await world.task_ids() == []


@pytest.mark.parametrize(("overlap", "second"), [("skip", "skipped"), ("allow", "succeeded")])
async def test_a_slot_overlaps_the_workflow_s_run(world, overlap, second):
    async def next_slot():
        await world.wait(MINUTE)
        await world.one.do("fire_schedules", *OFFERING, "dispatch")
        while world.one.engine.meter.in_flight:  # The start is no request, so the world cannot wait for it.
            await asyncio.sleep(0)
        await world.one.step("record")
        last_run = (await world.api.call(schedules.get_schedule, "s")).last_run
        return last_run.state, last_run.workflow_run_id

    await world.put_queue("later")
    await world.api.call(queues.pause_queue, "later")
    await flows.put(world, {"a": []}, fields=lambda _: {"queue": "later"})
    await world.api.call(
        schedules.put_schedule, "s", ScheduleSettings(cron="* * * * *", workflow="flow", overlap=overlap)
    )

    (_, run_id), (state, _) = await next_slot(), await next_slot()

    assert state == second
    if overlap == "skip":
        await world.put_schedule("s")  # It now has a URL, and its workflow's run is still going.
        assert (await next_slot())[0] == "skipped"
        await world.api.call(schedules.put_schedule, "s", ScheduleSettings(cron="* * * * *", workflow="flow"))
    await world.api.call(workflow_runs.cancel_workflow_run, run_id)
    assert (await next_slot())[0] == "succeeded"


async def test_a_schedule_s_run_that_has_started_its_workflow_does_not_fail_once_that_is_deleted(world):
    async def start():
        await world.api.do(*OFFERING)
        await world.one.step("dispatch")
        while world.one.engine.meter.in_flight:
            await asyncio.sleep(0)
        await world.drain()

    await flows.put(world, {"a": []})
    await world.api.call(schedules.put_schedule, "s", ScheduleSettings(cron="@yearly", workflow="flow"))
    run_id = (await world.api.call(schedules.trigger_schedule, "s")).reply.id
    await start()
    await world.api.call(workflows.delete_workflow, "flow")

    await world.api.call(tasks.retry_run, run_id)
    await start()

    assert await world.outcomes(run_id) == ["success", "success"]


@pytest.mark.parametrize(("children", "at_once"), [(0, 2), (1, 2), (3, 1)])
async def test_the_end_of_a_group_moves_some_runs_on_and_leaves_the_rest_to_the_leader(
    world, monkeypatch, children, at_once
):
    monkeypatch.setattr(progress, "FOLLOWED_AT_ONCE", 2)
    group_id = await world.open_group()
    await world.put_queue("_workflows", max_concurrency=100)
    await flows.put(world, {"first": [], **{f"child-{number}": ["first"] for number in range(children)}})
    run_ids = [await flows.start(world) for _ in range(5)]
    await answer_by_step(world, first=(200, f"Workly-Wait-For: group/{group_id}\r\n"))

    await world.api.call(groups.close_group, group_id)

    firsts = [(await flows.statuses(world, id))[1]["first"] for id in run_ids]
    assert sorted(firsts) == ["succeeded"] * at_once + ["waiting"] * (5 - at_once)
    await world.one.do("lead", *5 * ["wake_the_rest"])
    await world.drain()
    assert await world.column("SELECT status FROM workflow_runs") == ["succeeded"] * 5
    assert not await world.column("SELECT run_id FROM workflow_waits UNION ALL SELECT id FROM owed_wakeups")


async def test_steps_with_the_same_parents_do_not_each_read_their_results(world, monkeypatch):
    await world.restart_with(max_payload_bytes=4000)
    monkeypatch.setattr(launching, "_BYTES_AT_ONCE", 3500)
    parents, result, reads, read = ["a", "b", "c"], "x" * 3000, [], results.of_tasks
    monkeypatch.setattr(results, "of_tasks", lambda *args, **more: reads.append(1) or read(*args, **more))
    await flows.put(world, dict.fromkeys(parents, ()) | dict.fromkeys(["x", "y", "z"], parents))
    await flows.start(world)
    await world.one.step("dispatch")
    for delivery in world.receiver.waiting:
        delivery.write(200, body=result.encode())
        await delivery.ended.wait()
    await world.drain()

    given = [delivery.json()["results"] for delivery in world.receiver.deliveries[3:]]
    assert given == [{"a": result, "b": None, "c": None}] * 3
    assert len(reads) == len(parents)


async def test_a_retry_outlasts_the_old_attempt_that_ends_with_an_awaited_group(world):
    await world.put_queue("ordered", lanes={"ordered": True})
    group_id = await world.open_group()
    await flows.put(world, {"waiting": [], "cancelled": []})
    run_id = await flows.start(world)
    await answer_by_step(world, waiting=(200, f"Workly-Wait-For: group/{group_id}\r\n"))
    [in_flight] = world.receiver.waiting
    await world.enqueue("ordered", group_id=group_id)
    await world.api.call(groups.close_group, group_id)
    await world.one.step("dispatch")
    await world.api.call(tasks.cancel_task, in_flight.task_id)
    await world.api.call(workflow_runs.retry_workflow_run, run_id)

    await world.answer_all()
    await world.drain()

    assert await flows.statuses(world, run_id) == (
        "succeeded",
        {"waiting": "succeeded", "cancelled": "succeeded"},
    )
