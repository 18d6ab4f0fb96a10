"""A schedule that fired while the clock was far ahead would make no run until the clock got there again."""

from workly.domain.cron import Timetable
from workly.domain.errors import Invalid
from workly.domain.timings import CLOCK_STEP_MS
from workly.engine.runtime.pacing import paced
from workly.store import schedules
from workly.store.sql import Sql


async def bring_slots_back(sql: Sql, now: int) -> None:
    async for cron, timezone, stored in paced(await schedules.next_slots_after(sql, now + CLOCK_STEP_MS)):
        try:
            timetable = Timetable.parse(cron, timezone)
        except Invalid:  # The scheduler reports it when it is due.
            continue
        if stored > timetable.next_after(now + CLOCK_STEP_MS):
            await schedules.move_next_slot(sql, cron, timezone, stored, timetable.next_after(now))
