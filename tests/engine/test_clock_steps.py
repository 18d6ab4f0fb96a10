"""A clock that was far ahead, and is set back."""

import pytest

from workly.domain.clock import DAY, HOUR, MINUTE
from workly.operations import alerts
from workly.store import installation
from workly.wire.admin import NewChannel


@pytest.mark.parametrize("restarts", [False, True])
async def test_a_schedule_fires_again_once_a_clock_that_was_ahead_has_been_set_back(world, restarts):
    await world.put_schedule("s")
    world.clock.now_ms += HOUR
    await world.one.do("keep_epoch", "fire_schedules")
    await world.work()
    world.clock.now_ms -= HOUR
    if restarts:
        await world.restart_with()

    await world.one.step("fire_schedules")
    await world.wait(MINUTE)
    await world.one.step("fire_schedules")

    assert len(await world.task_ids()) == 2


async def test_no_slot_moves_when_one_server_s_own_clock_is_set_back(world):
    world.clock.now_ms += 30 * MINUTE - world.clock.now_ms % HOUR + HOUR
    world.clock.skew_ms = HOUR
    await world.everyone("keep_epoch")
    await world.put_schedule("s", cron="0 * * * *", missed="catch_up")
    await world.one.step("fire_schedules")

    world.clock.skew_ms = 0
    await world.one.step("fire_schedules")
    await world.wait(10_000)
    await world.one.step("fire_schedules")

    assert await world.task_ids() == []


async def test_a_lock_that_was_taken_by_a_clock_far_ahead_is_free(world):
    for holder, now, is_taken in (("ahead", HOUR, True), ("near", HOUR - MINUTE, False), ("right", 0, True)):
        assert await installation.take_lock(world.db, "test", holder, now, 1000) == is_taken


async def test_leases_no_longer_count_from_the_jump_as_from_an_outage(world):
    for step in (0, DAY, -DAY):
        world.clock.now_ms += step
        await world.wait(4000)

    [(up_since,)] = await world.db.fetch(f"SELECT {installation.UP_SINCE}", now=world.clock.now_ms)
    assert up_since <= world.clock.now_ms
    [api_seen_at] = await world.column("SELECT api_seen_at FROM installation")
    assert api_seen_at <= world.clock.now_ms


async def test_a_queue_that_was_reported_meanwhile_is_reported_again(world):
    await world.api.call(alerts.create_channel, NewChannel(type="webhook", target=world.receiver.url))

    for step, wait, notices in ((DAY, 0, 1), (-DAY, HOUR, 2)):
        for ms in (step, wait):
            world.clock.now_ms += ms
            await world.wait(2000)
            await world.one.step("fire_schedules")
        await world.enqueue(max_attempts=1)
        await world.work(500)
        await world.everyone("fold_counts")
        await world.wait(4000)
        await world.one.do("lead", "fold_counts", "check_for_failures")
        assert len(await world.column("SELECT id FROM notices")) == notices
