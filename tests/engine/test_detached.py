"""Detached attempts through time, faults and races."""

import pytest

from tests.engine.run import BROKER
from tests.engine.world import OFFERING, TICK_MS
from workly.operations import erasure, group_cancel, groups, long_jobs, queues, tasks
from workly.wire.long_jobs import Completion, Heartbeat
from workly.wire.tasks import BulkErase

ONE_SLOT = {"max_concurrency": 1}
ONE_SLOT_A_LANE = {"max_concurrency": 9, "lanes": {"max_concurrency": 1}}


async def send(world, settings=ONE_SLOT):
    """Return a task whose request waits for its reply. Another waits for its slot."""
    await world.everyone("keep_epoch", "show_api_is_up")  # The first sign of life ends an outage.
    await world.put_queue(**settings)
    task_id, _ = [await world.enqueue(lane="a") for _ in range(2)]
    await world.one.step("dispatch")
    assert world.sent == [task_id]
    return task_id


async def reply_202(world, seconds):
    await world.receiver.waiting[0].answer(202, f"Workly-Lease: {seconds}\r\n")


async def detach(world, seconds, settings=ONE_SLOT):
    task_id = await send(world, settings)
    await reply_202(world, seconds)
    await world.one.do("record", *OFFERING)
    return task_id


async def pass_time(world, seconds):
    for _ in range(seconds * 1000 // TICK_MS):
        await world.wait(TICK_MS)
        await world.everyone("rebuild", "record", *OFFERING, "replay_outbox", "dispatch")


async def beat(world, task_id, **fields):
    await world.api.call(long_jobs.heartbeat_task, task_id, Heartbeat(attempt=1, **fields))
    await world.api.do(*OFFERING)


async def complete(world, task_id):
    await world.api.call(long_jobs.complete_task, task_id, Completion(attempt=1))
    await world.api.do(*OFFERING)


async def test_a_lease_lasts_from_the_last_heartbeat_and_then_times_out(world):
    task_id = await detach(world, 10, ONE_SLOT | {"timeout_seconds": 1})
    assert world.one.engine.shards[0].leases.count_sending == 0

    for fields in {}, {"lease_seconds": 20}, {}:
        await pass_time(world, 8)
        await beat(world, task_id, **fields)
    await pass_time(world, 18)
    assert (await world.outcomes(task_id), world.sent) == ([], [task_id])

    await pass_time(world, 4)
    task = await world.task(task_id)
    assert (task.last_outcome, task.last_error, task.spent) == ("timeout", "no heartbeat", 1)
    assert len(world.sent) == 2
    await world.drain()
    assert await world.outcomes(task_id) == ["timeout", "success"]


async def test_a_heartbeat_can_shorten_a_lease(world):
    task_id = await detach(world, 3600)

    await beat(world, task_id, lease_seconds=5)
    await pass_time(world, 8)

    assert await world.outcomes(task_id) == ["timeout"]


async def test_a_heartbeat_that_overtakes_the_record_of_the_202_sets_the_length(world):
    task_id = await send(world)
    await reply_202(world, 5)

    await beat(world, task_id, lease_seconds=60)
    await pass_time(world, 16)

    assert await world.outcomes(task_id) == []


async def test_a_heartbeat_wins_against_a_reaper_that_has_seen_the_lease_lapse(world):
    task_id = await detach(world, 5)
    await pass_time(world, 4)
    world.clock.now_ms += TICK_MS
    reaping = await world.one.step("reap", until="before transaction")

    await beat(world, task_id)
    await reaping.go()

    assert await world.outcomes(task_id) == []


@pytest.mark.parametrize("settings", [ONE_SLOT, ONE_SLOT_A_LANE], ids=["queue", "lane"])
async def test_it_keeps_its_slot_through_restarts_and_the_loss_of_redis(world, settings):
    task_id = await detach(world, 600, settings)

    for node in list(world.nodes):
        await world.crash(node)
    await pass_time(world, 14)
    await world.restart_redis()
    await pass_time(world, 14)
    assert (await world.outcomes(task_id), world.sent) == ([], [task_id])

    await complete(world, task_id)
    await world.one.step("dispatch")
    assert len(world.sent) == 2


async def test_it_keeps_its_slot_if_redis_is_rebuilt_just_before_it_is_recorded(world):
    task_id = await send(world)
    await reply_202(world, 600)
    await world.restart_redis()
    await world.everyone("keep_epoch", "rebuild")

    await world.one.step("record")
    await pass_time(world, 14)

    assert (await world.outcomes(task_id), world.sent) == ([], [task_id])


async def test_after_an_outage_a_lease_starts_afresh(world):
    task_id = await detach(world, 20)

    await world.wait(60_000, frozen=world.nodes)
    await pass_time(world, 18)
    assert await world.outcomes(task_id) == []

    await pass_time(world, 6)
    assert await world.outcomes(task_id) == ["timeout"]


@pytest.mark.parametrize("dialect", ["postgres"])
async def test_no_lease_runs_while_only_the_api_is_down(world):
    task_id = await detach(world, 20)

    await world.wait(60_000, frozen=[world.api])
    await pass_time(world, 18)
    assert await world.outcomes(task_id) == []

    await pass_time(world, 6)
    assert await world.outcomes(task_id) == ["timeout"]


@pytest.mark.parametrize("dialect", ["postgres"])
async def test_the_restart_of_one_server_among_several_prolongs_no_lease(world):
    task_id = await detach(world, 20)

    await pass_time(world, 16)
    await world.crash(world.one)
    await pass_time(world, 6)

    assert await world.outcomes(task_id) == ["timeout"]


async def test_a_slot_is_freed_although_redis_did_not_hear_of_the_completion(world):
    task_id = await detach(world, 3600)

    world.down = {BROKER}
    await complete(world, task_id)
    world.down = set()
    await pass_time(world, 4)

    assert len(world.sent) == 2


async def test_renewing_does_not_take_back_the_slot_of_an_attempt_that_ended_before_its_reply(world):
    task_id = await send(world)

    await complete(world, task_id)
    await world.one.do("renew", "dispatch")

    assert len(world.sent) == 2


async def test_holding_does_not_take_back_the_slot_of_an_attempt_that_has_just_ended(world):
    task_id = await send(world)
    await reply_202(world, 3600)
    await world.one.step("record")
    holding = await world.one.step("sync_changes", until="before hold")

    await world.api.call(long_jobs.complete_task, task_id, Completion(attempt=1))
    if world.api is not world.one:
        await world.api.do(*OFFERING)
    await holding.go()
    await world.one.step("dispatch")

    assert len(world.sent) == 2


async def test_detaching_counts_as_a_success_for_auto_pause(world):
    await world.put_queue(auto_pause={"after_failures": 2}, **ONE_SLOT | {"max_concurrency": 2})
    await world.enqueue()
    await world.one.step("dispatch")
    await world.answer_all(500)
    await world.one.do("record", *OFFERING, "dispatch")
    assert await world.column("SELECT streak FROM gates") == [1]

    await reply_202(world, 60)
    await world.one.step("record")

    assert not any(await world.column("SELECT streak FROM gates"))


@pytest.mark.parametrize(
    "removal",
    [(erasure.erase_matching, BulkErase(queue="q")), (queues.delete_queue, "q")],
    ids=["erasing", "deleting its queue"],
)
async def test_a_detached_task_can_be_removed(world, removal):
    await detach(world, 3600)

    await world.api.call(*removal)
    await world.everyone("lead", "finish_erasures", "purge_deleted_queues", *OFFERING)

    assert await world.task_ids() == []


async def test_a_cancelled_task_can_be_replayed_at_once(world):
    task_id = await detach(world, 3600)

    await world.api.call(tasks.cancel_task, task_id)
    await world.api.call(tasks.retry_task, task_id)
    await world.work()

    assert await world.outcomes(task_id) == ["lost", "success"]


@pytest.mark.parametrize("ending", ["complete", "cancel", "erase", "cancel its group", "lapse"])
async def test_any_end_frees_its_ordered_lane_and_wakes_those_who_wait_for_it_or_its_group(world, ending):
    await world.put_queue(max_attempts=1, lanes={"ordered": True})
    group_id = (await world.api.call(groups.create_group, groups.wire.NewGroup())).reply.id
    task_id = await world.enqueue(lane="a", group_id=group_id)
    await world.api.call(groups.close_group, group_id)
    behind_id = await world.enqueue(lane="a")
    await world.one.step("dispatch")
    await reply_202(world, 5)
    waiter_ids = []
    for subject in f"task/{task_id}", f"group/{group_id}":
        waiter_ids.append(await world.enqueue("waiters"))
        await world.one.step("dispatch")
        await world.receiver.waiting[0].answer(200, f"Workly-Resume-On: {subject}\r\n")
        await world.one.do("record", *OFFERING)

    await {
        "complete": lambda: complete(world, task_id),
        "cancel": lambda: world.api.call(tasks.cancel_task, task_id),
        "erase": lambda: world.api.call(erasure.erase_matching, BulkErase(queue="q", group_id=group_id)),
        "cancel its group": lambda: world.api.call(group_cancel.cancel_group, group_id),
        "lapse": lambda: pass_time(world, 10),
    }[ending]()
    await world.work()

    assert await world.outcomes(behind_id) == ["success"]
    assert [await world.outcomes(id) for id in waiter_ids] == [["suspended", "success"]] * 2


AUTO_PAUSE = {"auto_pause": {"after_failures": 2}}


@pytest.mark.parametrize("pausing", [AUTO_PAUSE, {"lanes": AUTO_PAUSE}], ids=["queue", "lane"])
@pytest.mark.parametrize(("slots_left", "probes"), [(9, 1), (1, 0)])
async def test_one_probe_goes_beside_a_detached_attempt_if_there_is_a_slot(
    world, pausing, slots_left, probes
):
    await world.everyone("keep_epoch", "show_api_is_up")
    await world.put_queue(max_concurrency=9, **pausing)
    await world.enqueue(lane="a")
    await world.one.step("dispatch")
    await reply_202(world, 3600)
    await world.one.do("record", *OFFERING)
    for _ in range(3):
        await world.enqueue(lane="a")
    await world.work(503)
    await world.put_queue(max_concurrency=slots_left, **pausing)
    sent = len(world.sent)

    await pass_time(world, 34)

    assert len(world.sent) - sent == probes


@pytest.mark.parametrize("pausing", [AUTO_PAUSE, {"lanes": AUTO_PAUSE}], ids=["queue", "lane"])
async def test_only_one_probe_goes_once_the_detached_attempts_have_ended(world, pausing):
    await world.everyone("keep_epoch", "show_api_is_up")
    await world.put_queue(max_concurrency=9, **pausing)
    job_id = await world.enqueue(lane="a")
    await world.one.step("dispatch")
    await reply_202(world, 3600)
    await world.one.do("record", *OFFERING)
    for _ in range(3):
        await world.enqueue(lane="a")
    await world.work(503)
    await world.api.call(tasks.cancel_task, job_id)
    sent = len(world.sent)

    await pass_time(world, 34)

    assert len(world.sent) - sent == 1


async def test_a_heartbeat_that_overtakes_the_202_keeps_its_longer_lease(world):
    task_id = await send(world)
    await beat(world, task_id, lease_seconds=600)
    await beat(world, task_id)
    world.clock.now_ms += 100
    await reply_202(world, 5)
    await world.one.do("record", *OFFERING)
    assert (await world.task(task_id)).lease_ms == 600_000
