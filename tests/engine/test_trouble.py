"""What is reported as failing, as time passes."""

import pytest

from tests.engine.world import OFFERING
from workly.domain.clock import MINUTE
from workly.operations import schedules, trouble
from workly.wire.trouble import TroubleQuery


@pytest.mark.parametrize(
    ("status", "headers", "minutes_late", "reason"),
    [
        pytest.param(403, "", 5, "missed", id="failed, and then no server was up"),
        pytest.param(503, "Retry-After: 3600\r\n", 0, "overlap", id="still retrying"),
    ],
)
async def test_a_skipped_slot_does_not_hide_a_failure(world, status, headers, minutes_late, reason):
    async def last_run():
        return (await world.api.call(schedules.get_schedule, "s")).last_run

    await world.put_schedule("s", cron="*/10 * * * *")
    await world.wait(10 * MINUTE - world.clock.now_ms % (10 * MINUTE))
    await world.one.do("fire_schedules", *OFFERING)
    await world.one.step("dispatch")
    [delivery] = world.receiver.waiting
    await delivery.answer(status, headers)
    await world.one.do("record")
    failing = await last_run()

    await world.wait((10 + minutes_late) * MINUTE)
    await world.one.do("fire_schedules")

    skipped = await world.task((await last_run()).id)
    assert (skipped.state, skipped.skip_reason) == ("skipped", reason)
    [reported] = (await world.api.call(trouble.list_trouble, TroubleQuery())).schedules
    assert (reported.run_id, reported.error[:8]) == (failing.id, f"HTTP {status}")
