"""Turning the ring of the history's parts: sealing the current one, and emptying those that have expired.

Emptying a part costs next to nothing, where deleting its rows would write most of them to the WAL again. So
a part spans an eighth of its tasks' period, and the first of them wait that much longer for the last.
"""

import contextlib
import logging
import math
import statistics
import time
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from enum import Enum, auto

from workly.domain.errors import LockTimeout
from workly.domain.timings import POLL_SECONDS
from workly.engine.maintenance.periods import RetentionPeriods, cutoff
from workly.store import checkpoints, moves, old, parts, queues, shrinking
from workly.store.parts import PAGE_BYTES, Finished, Part
from workly.store.places import MOST_BYTES_MOVED_AT_ONCE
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
_PAGE = 2500
# The failed tasks of a part are counted while it is locked. Any more than this are deleted beforehand.
_MOST_FAILED = 2_000_000
_SHRINKS = 8  # For this many sweeps after a part was emptied, the live table may give back its disk too.
_WALKING_SECONDS = 5  # In one sweep.
# For this long we wait for a reader to let a part be emptied. Then its rows are deleted after all.
PATIENCE_SECONDS = 60.0

_QueueAndState = tuple[int, str]


class Rows(Enum):
    """When retention is to delete the rows that no emptying has taken."""

    ON_TIME = auto()
    AFTER_GRACE = auto()
    NOT_NOW = auto()


@dataclass
class _Walk:
    """Going through a sealed part, to take out what must not be truncated. It can span many sweeps."""

    sealed: Part
    identity: str
    is_overdue: bool
    after_id: str | None = ""  # None at the end.
    failed: int = 0
    kept: int = 0
    shortest_periods: dict[_QueueAndState, float] = field(default_factory=dict)  # That it has gone by.


class Ring:
    def __init__(self, db: Database, periods: RetentionPeriods) -> None:
        self._db, self._periods = db, periods
        self._walk: _Walk | None = None
        self._blocked_since = math.inf
        self._shrinks_left = 0
        self._is_walking = False

    @property
    def longest_rest_seconds(self) -> float:
        return 0 if self._is_walking else POLL_SECONDS if self._shrinks_left else math.inf

    async def turn(self, now: int) -> Rows:
        used = [one for one in await parts.survey(self._db.slow) if one.opened_at and one.may_be_emptied]
        large = [one for one in used if not one.is_current or one.total_bytes >= LARGE_BYTES]
        rest_at, self._is_walking, has_emptied = time.monotonic() + _WALKING_SECONDS, False, False
        try:
            # The current part comes last, since it can be sealed only if another is free.
            for one in sorted(large, key=lambda one: (one.is_current, one.opened_at)):
                has_emptied |= await self._tend(one, now, rest_at)
        except LockTimeout:
            self._blocked_since = min(self._blocked_since, time.monotonic())
            is_patient = time.monotonic() - self._blocked_since < PATIENCE_SECONDS
            return Rows.NOT_NOW if is_patient else Rows.AFTER_GRACE
        self._blocked_since = math.inf
        if self._is_walking and self._walk and self._walk.is_overdue:
            return Rows.NOT_NOW
        self._shrinks_left = _SHRINKS if has_emptied else max(0, self._shrinks_left - 1)
        if self._shrinks_left:
            with contextlib.suppress(LockTimeout):
                await shrinking.shrink_live_tasks(self._db)
        return Rows.AFTER_GRACE if large else Rows.ON_TIME

    async def _tend(self, one: Part, now: int, rest_at: float) -> bool:
        """Return whether the part was emptied."""
        sample = await parts.sample(self._db.slow, one, _SAMPLED_PAGES)
        periods = await self._periods_of(sample)
        is_overdue = any(
            task.finished_at + (1 + GRACE) * period < now
            for task, period in zip(sample, periods, strict=True)
        )
        has_expired = _has_expired(sample, periods, min(one.pages, _SAMPLED_PAGES), now, is_overdue)
        if one.is_current:
            is_full = has_expired or now - (one.opened_at or 0) >= _SPAN * statistics.median(periods)
            if not (is_full and await parts.seal(self._db, one, now)):
                return False
        if not has_expired or self._is_walking:
            return False
        identity, walk = await parts.identity(self._db, self._db), self._walk
        if not walk or (walk.sealed[:2], walk.identity) != (one[:2], identity):
            self._walk = walk = _Walk(one, identity, is_overdue)
        while walk.after_id is not None:
            if time.monotonic() > rest_at:
                self._is_walking = True
                return False
            await self._walk_on(walk, now)
        await parts.wait_for_readers(self._db.slow)
        latest = await self._read_periods(walk.shortest_periods)
        if any(latest[pair] > period for pair, period in walk.shortest_periods.items()):
            self._walk = None  # The next walk takes out what is now to be kept.
            return False
        await parts.empty(self._db, one, identity, now)
        log.info("history part emptied", extra={"bytes": one.total_bytes, "tasks_kept": walk.kept})
        self._walk = None
        return True

    async def _read_periods(self, pairs: Collection[_QueueAndState]) -> dict[_QueueAndState, float]:
        owners = await queues.by_id(self._db, {id for id, _ in pairs})
        return {(id, state): self._periods.of_queue(owners.get(id), state) or math.inf for id, state in pairs}

    async def _periods_of(self, some: Sequence[Finished]) -> list[float]:
        periods = await self._read_periods({(task.queue_id, task.state) for task in some})
        return [periods[task.queue_id, task.state] for task in some]

    async def _walk_on(self, walk: _Walk, now: int) -> None:
        db, number = self._db, walk.sealed.number
        cutoffs = cutoff(now, self._periods.failed_task_ms), cutoff(now, self._periods.task_ms)
        found = await parts.page(db.slow, number, walk.after_id or "", _PAGE, cutoffs)
        with_checkpoints = await checkpoints.tasks_with_any(db.slow, [task.id for task in found])
        survivors, one_by_one, keyed, size, last_id = list[str](), list[str](), list[str](), 0, None
        for task, period in zip(found, await self._periods_of(found), strict=True):
            last_id, is_failed, pair = task.id, task.state == "failed", (task.queue_id, task.state)
            walk.shortest_periods[pair] = min(period, walk.shortest_periods.get(pair, period))
            if task.is_spared or task.finished_at + period >= now:
                survivors.append(task.id)
                size += task.size
            elif task.id in with_checkpoints or (is_failed and walk.failed >= _MOST_FAILED):
                one_by_one.append(task.id)
                size += task.size
            else:
                walk.failed += is_failed
                keyed += [task.id] * task.has_key
            if size > MOST_BYTES_MOVED_AT_ONCE:
                break
        if survivors:
            await moves.out_of_part(db, survivors, number)
        if one_by_one and len(await old.erase(db, one_by_one, now, now)) < len(one_by_one):
            # The page is read again, since a TRUNCATE would leave that task's checkpoints behind.
            raise LockTimeout("Another transaction has locked a task that has expired.")
        if keyed:
            await parts.free_keys(db, number, keyed)
        walk.after_id, walk.kept = last_id, walk.kept + len(survivors)


def _has_expired(
    sample: Sequence[Finished], periods: Sequence[float], pages: int, now: int, is_overdue: bool
) -> bool:
    """Whether little would survive, and waiting for more to expire is useless or would take too long."""
    surviving_bytes, is_worth_waiting = 0, False
    for task, period in zip(sample, periods, strict=True):
        left_ms = task.finished_at + period - now
        if left_ms >= 0:
            surviving_bytes += _ROW_OVERHEAD + min(task.size, _LARGEST_ROW)
        is_worth_waiting |= 0 <= left_ms < _SPAN * period
    return surviving_bytes <= _MOST_SURVIVING * pages * PAGE_BYTES and (is_overdue or not is_worth_waiting)
