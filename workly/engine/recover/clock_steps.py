"""Times from a clock that was far ahead would stop schedules and alerts until it got there again."""

import math

from workly.domain.clock import Clock
from workly.domain.cron import Timetable
from workly.domain.errors import Invalid
from workly.domain.timings import CLOCK_STEP_MS
from workly.engine.runtime.pacing import paced
from workly.store import alerts, schedules
from workly.store.sql import Sql


class ClockSteps:
    def __init__(self, sql: Sql, clock: Clock) -> None:
        self._sql, self._clock = sql, clock
        self._latest_time = math.inf  # Nobody knows what the clock said before this process began.

    async def follow(self) -> None:
        if (now := self._clock.confirmed_ms()) is None:
            return
        if now < self._latest_time - CLOCK_STEP_MS:
            await _bring_slots_back(self._sql, now)
            await alerts.bring_marks_back(self._sql, now + CLOCK_STEP_MS, now)
            self._latest_time = now
        self._latest_time = max(self._latest_time, now)


async def _bring_slots_back(sql: Sql, now: int) -> None:
    async for cron, timezone, stored in paced(await schedules.next_slots_after(sql, now + CLOCK_STEP_MS)):
        try:
            timetable = Timetable.parse(cron, timezone)
        except Invalid:  # The scheduler reports it when it is due.
            continue
        if stored > timetable.next_after(now + CLOCK_STEP_MS):
            await schedules.move_next_slot(sql, cron, timezone, stored, timetable.next_after(now))
