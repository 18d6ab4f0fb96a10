"""A schedule's next slot is stored as a time, which is wrong once an upgrade changes its zone's rules."""

from workly.domain.cron import Timetable
from workly.domain.errors import Invalid
from workly.engine.runtime.pacing import paced
from workly.store import schedules
from workly.store.sql import Sql


async def follow_zone_rules(sql: Sql) -> None:
    """Move each to the nearest slot. The first one after now could repeat a slot, or pass over one."""
    async for cron, timezone, stored in paced(await schedules.next_slots_in_zones(sql)):
        try:
            timetable = Timetable.parse(cron, timezone)
        except Invalid:  # The scheduler reports it when it is due.
            continue
        if (later := timetable.next_after(stored - 1)) != stored:
            earlier = timetable.latest_at_or_before(stored)
            nearest = earlier if stored - earlier < later - stored else later
            await schedules.move_next_slot(sql, cron, timezone, stored, nearest)
