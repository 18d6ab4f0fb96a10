"""What a schedule keeps through retention, and through a change in its time zone's rules."""

from datetime import timedelta

import pytest

from workly.domain.clock import HOUR
from workly.engine.maintenance import parts as ring
from workly.operations import schedules
from workly.store import schedules as stored


@pytest.mark.parametrize("large_bytes", [0, ring.LARGE_BYTES], ids=["by part", "by row"])
async def test_its_last_success_outlives_retention_while_later_runs_fail(world, monkeypatch, large_bytes):
    monkeypatch.setattr(ring, "LARGE_BYTES", large_bytes)
    await world.restart_with(run_retention=timedelta(minutes=1))
    await world.put_schedule("s")
    runs = []
    for status in (200, 200, 404, 404):
        runs.append((await world.api.call(schedules.trigger_schedule, "s")).reply.id)
        await world.work(status)
        await world.wait(1000)
    before = await stored.health(world.db, 9)

    world.clock.now_ms += HOUR
    await world.one.do("lead", "apply_retention")

    assert await world.task_ids() == [runs[1], runs[3]]
    assert await stored.health(world.db, 9) == before


@pytest.mark.parametrize("shift", [-HOUR, HOUR])
async def test_a_slot_that_was_worked_out_under_older_rules_moves_when_a_dispatcher_starts(world, shift):
    await world.put_schedule("s", cron="0 9 1 1 *", timezone="Europe/Berlin")
    [slot] = await world.column("SELECT next_run_at FROM schedules")
    await world.db.fetch("UPDATE schedules SET next_run_at = :at", at=slot + shift)

    await world.one.do("fire_schedules")

    assert await world.column("SELECT next_run_at FROM schedules") == [slot]
