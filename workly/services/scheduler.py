"""Firing schedules. Every dispatcher does, and they share the work by skipping each other's locked rows."""

from workly.domain.clock import MINUTE, SECOND
from workly.domain.tasks import Draft
from workly.operations.engine.change import Change, apply
from workly.operations.engine.context import Context
from workly.operations.firing import fire_due
from workly.store import schedules

_FIRED_AT_ONCE = 500


class Scheduler:
    def __init__(self, context: Context) -> None:
        self._context = context

    async def fire(self) -> float:
        context, now = self._context, self._context.clock.now_ms()
        if await schedules.any_due(context.db, now) and (runs := await apply(context, _fire_some)):
            for run in runs:
                context.meter.fired(run.queue.name, run.task.created_at - (run.task.scheduled_for or 0))
            return 0
        # Slots fall on whole minutes. Looking more often catches those that a dead dispatcher had locked.
        next_minute = now - now % MINUTE + MINUTE
        return min(max(next_minute - context.clock.now_ms(), 1), SECOND) / 1000


async def _fire_some(change: Change) -> list[Draft]:
    return await fire_due(change, await schedules.lock_due(change.sql, change.now, _FIRED_AT_ONCE))
