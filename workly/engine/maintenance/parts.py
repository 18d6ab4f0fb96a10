"""Turning the ring of the history's parts: sealing the current one, and emptying those that have expired.

Emptying a part costs next to nothing, where deleting its rows would write most of them to the WAL again. So
a part spans an eighth of its tasks' period, and the first of them wait that much longer for the last.
"""

import contextlib
import logging
import math
import statistics
import time
from collections.abc import Sequence
from enum import Enum, auto

from workly.domain.errors import LockTimeout
from workly.engine.maintenance.periods import RetentionPeriods, cutoff
from workly.store import moves, parts, queues, shrinking
from workly.store.parts import PAGE_BYTES, Finished, Part
from workly.store.sql import Database

log = logging.getLogger(__name__)

# In a smaller part, rows are cheap enough to delete one by one, and so go on time.
LARGE_BYTES = 8 << 20
_SPAN = 1 / 8
GRACE = 1 / 6  # How much longer than its period a task may wait for its part.
_SAMPLED_PAGES = 50
# The survivors of a part are copied, so they may fill at most this much of it.
_MOST_SURVIVING = 0.25
_ROW_OVERHEAD, _LARGEST_ROW = 250, 2000
_PAGE, _BYTES_AT_ONCE = 2500, 16 << 20
# For this long we wait for a reader to let a part be emptied. Then its rows are deleted after all.
PATIENCE_SECONDS = 60.0


class Rows(Enum):
    """When retention is to delete the rows that no emptying has taken."""

    ON_TIME = auto()
    AFTER_GRACE = auto()
    NOT_NOW = auto()


class Ring:
    def __init__(self, db: Database, periods: RetentionPeriods) -> None:
        self._db, self._periods = db, periods
        self._blocked_since = math.inf

    async def turn(self, now: int) -> Rows:
        used = [one for one in await parts.survey(self._db.slow) if one.opened_at and one.may_be_emptied]
        large = [one for one in used if not one.is_current or one.total_bytes >= LARGE_BYTES]
        try:
            # The current part comes last, since it can be sealed only if another is free.
            emptied = [await self._tend(one, now) for one in sorted(large, key=lambda one: one.is_current)]
        except LockTimeout:
            self._blocked_since = min(self._blocked_since, time.monotonic())
            is_patient = time.monotonic() - self._blocked_since < PATIENCE_SECONDS
            return Rows.NOT_NOW if is_patient else Rows.AFTER_GRACE
        self._blocked_since = math.inf
        if any(emptied):
            with contextlib.suppress(LockTimeout):
                await shrinking.shrink_live_tasks(self._db)
        return Rows.AFTER_GRACE if large else Rows.ON_TIME

    async def _tend(self, one: Part, now: int) -> bool:
        """Return whether the part was emptied."""
        sample = await parts.sample(self._db.slow, one, _SAMPLED_PAGES)
        periods = await self._periods_of(sample)
        has_expired = _has_expired(sample, periods, min(one.pages, _SAMPLED_PAGES), now)
        if one.is_current:
            is_full = has_expired or now - (one.opened_at or 0) >= _SPAN * statistics.median(periods)
            if not (is_full and await parts.seal(self._db, one, now)):
                return False
        if has_expired:
            await self._empty(one, now)
        return has_expired

    async def _periods_of(self, some: Sequence[Finished]) -> list[float]:
        owners = await queues.by_id(self._db, {task.queue_id for task in some})
        pairs = {(task.queue_id, task.state) for task in some}
        periods = {(id, state): self._periods.of_queue(owners.get(id), state) for id, state in pairs}
        return [periods[task.queue_id, task.state] or math.inf for task in some]

    async def _empty(self, sealed: Part, now: int) -> None:
        db, after, moved = self._db, "", 0
        await parts.wait_for_readers(db.slow)  # Or all that follows might be done in vain, again and again.
        cutoffs = cutoff(now, self._periods.failed_task_ms), cutoff(now, self._periods.task_ms)
        while found := await parts.page(db.slow, sealed.number, after, _PAGE, cutoffs):
            survivors, size, keyed_ids = list[str](), 0, list[str]()
            for task, period in zip(found, await self._periods_of(found), strict=True):
                after = task.id
                if task.is_spared or task.finished_at + period >= now:
                    survivors.append(task.id)
                    if (size := size + task.size) > _BYTES_AT_ONCE:
                        break
                elif task.has_key:
                    keyed_ids.append(task.id)
            if survivors:
                await moves.out_of_part(db, survivors, sealed.number)
                moved += len(survivors)
            if keyed_ids:
                await parts.free_keys(db, sealed.number, keyed_ids)
        await parts.wait_for_readers(db.slow)
        await parts.empty(db, sealed, now)
        log.info("history part emptied", extra={"bytes": sealed.total_bytes, "tasks_kept": moved})


def _has_expired(sample: Sequence[Finished], periods: Sequence[float], pages: int, now: int) -> bool:
    """Whether little would survive, and waiting for more to expire is useless or would take too long."""
    surviving_bytes, is_worth_waiting, is_overdue = 0, False, False
    for task, period in zip(sample, periods, strict=True):
        left_ms = task.finished_at + period - now
        if left_ms >= 0:
            surviving_bytes += _ROW_OVERHEAD + min(task.size, _LARGEST_ROW)
        is_worth_waiting |= 0 <= left_ms < _SPAN * period
        is_overdue |= -left_ms > GRACE * period
    return surviving_bytes <= _MOST_SURVIVING * pages * PAGE_BYTES and (is_overdue or not is_worth_waiting)
