"""Erasing the finished tasks, groups and runs, of schedules and workflows, that are past their retention.

`parts.py` first empties whole parts of the history, if it can. What is left is deleted row by row.
"""

import time
from collections import defaultdict
from collections.abc import Awaitable, Callable
from functools import partial
from typing import NamedTuple

from workly.domain.clock import MINUTE, Clock
from workly.domain.errors import Refused, StatementTimeout
from workly.domain.tasks import FINISHED_STATES
from workly.domain.timings import POLL_SECONDS
from workly.engine.maintenance.batch_size import BatchSize
from workly.engine.maintenance.parts import GRACE, Ring, Rows
from workly.engine.maintenance.periods import RetentionPeriods, cutoff
from workly.store import old, removal, workflow_runs, workflows
from workly.store.old import Cursor, Old
from workly.store.sql import Database

_BATCH = 1000
_LONGEST_REST_SECONDS = 10.0
# A start that has read a version just before it was retired has long been committed by then.
_RETIRED_VERSIONS_STAY_MS = 10 * MINUTE
# What is spared is read again by every sweep, so the more there is, the longer we rest between sweeps.
_SPARED_PER_SECOND_OF_REST = 10_000
# The same goes for the look into every part of the history, for each of many queues.
_REST_PER_SECOND_OF_LOOKING = 10


class _Page(NamedTuple):
    found: list[Old]
    erased: set[str]
    is_full: bool


class Retention:
    def __init__(self, db: Database, clock: Clock, periods: RetentionPeriods) -> None:
        self._db, self._clock, self._group_ms = db, clock, periods.task_ms
        self._run_ms, self._workflows_due_at = periods.run_ms, 0
        self._ring = Ring(db, periods) if db.hints.has_parts else None
        self._server_ms = {
            (kind, state): periods.of_server(kind, state)
            for kind, states in FINISHED_STATES.items()
            for state in states
            if kind == "queue" or periods.run_ms  # A schedule has no period of its own.
        }
        self._spared = 0  # In this sweep.
        self._sizes = defaultdict[str, BatchSize](BatchSize)  # By what is erased.

    async def apply_retention(self) -> float:
        """Go on until nothing old is left, so that this keeps up with any rate of delivery."""
        now = self._clock.now_ms()
        if now >= self._workflows_due_at:
            await self._erase_of_workflows(now)
        if self._ring is None:
            return await self._erase_rows(now, 1)
        try:
            rows = await self._ring.turn(now)
        except (StatementTimeout, Refused):  # Whatever keeps the ring from turning, the disk must not fill.
            await self._erase_rows(now, 1 + GRACE)
            raise
        rest = POLL_SECONDS
        if rows is not Rows.NOT_NOW:
            rest = await self._erase_rows(now, 1 if rows is Rows.ON_TIME else 1 + GRACE)
        return min(rest, self._ring.longest_rest_seconds)

    async def _erase_rows(self, now: int, stretch: float) -> float:
        """Each period counts as `stretch` times as long. Return the seconds to rest."""
        periods, self._spared, looking_seconds = set(self._server_ms.values()), 0, 0.0
        for (kind, state), server_ms in self._server_ms.items():
            server_before = cutoff(now, round(stretch * server_ms))
            by_period, began = defaultdict(list), time.monotonic()
            for queue_id, own in (await old.queues(self._db.slow, kind, state, server_before, now)).items():
                by_period[own.period_ms(state, server_ms)].append(queue_id)
            looking_seconds += time.monotonic() - began
            periods.update(by_period)
            for period, queue_ids in by_period.items():
                before = cutoff(now, round(stretch * period))
                await _clear_queues(queue_ids, partial(self._erase_tasks, state, before, server_before))
        if self._group_ms:
            await _clear(partial(self._erase_groups, now - self._group_ms))
        shortest_seconds = min(periods - {0}, default=float("inf")) / 1000
        rest = min(max(shortest_seconds / 20, POLL_SECONDS), _LONGEST_REST_SECONDS)
        return max(
            rest, self._spared / _SPARED_PER_SECOND_OF_REST, looking_seconds * _REST_PER_SECOND_OF_LOOKING
        )

    async def _erase_tasks(
        self, state: str, before: int, server_before: int, queue_ids: list[int], cursor: Cursor
    ) -> _Page:
        find = partial(
            old.tasks,
            self._db,
            queue_ids,
            cursor,
            state=state,
            before=before,
            open_groups_before=server_before,
        )
        return await self._erase_page(
            f"{state} tasks", find, lambda ids: old.erase(self._db, ids, before, self._clock.now_ms())
        )

    async def _erase_groups(self, before: int, cursor: Cursor) -> _Page:
        find = partial(old.groups, self._db, cursor, before=before)
        return await self._erase_page("groups", find, partial(removal.remove_groups, self._db))

    async def _erase_of_workflows(self, now: int) -> None:
        if self._run_ms:
            await _clear(partial(self._erase_workflow_runs, now - self._run_ms))
        await workflows.remove_unused(self._db, now - _RETIRED_VERSIONS_STAY_MS)
        self._workflows_due_at = now + min(self._run_ms // 20 or MINUTE, MINUTE)

    async def _erase_workflow_runs(self, before: int, cursor: Cursor) -> _Page:
        find = partial(workflow_runs.old, self._db, cursor, before=before)
        return await self._erase_page(
            "runs", find, partial(workflow_runs.remove_old, self._db, before=before)
        )

    async def _erase_page(
        self,
        what: str,
        find: Callable[[int], Awaitable[list[Old]]],
        erase: Callable[[list[str]], Awaitable[set[str]]],
    ) -> _Page:
        with self._sizes[what].up_to(_BATCH) as most:
            found = await find(most)
            unspared = [one.id for one in found if not one.is_spared]
            self._spared += len(found) - len(unspared)
            return _Page(found, await erase(unspared) if unspared else set(), len(found) == most)


async def _clear_queues(
    queue_ids: list[int], erase_page: Callable[[list[int], Cursor], Awaitable[_Page]]
) -> None:
    """Queues with little to erase share a page. The one that fills it is then cleared by itself."""
    while queue_ids and (page := await erase_page(queue_ids, Cursor())).is_full:
        filling_id = page.found[-1].queue_id
        await _clear(partial(erase_page, [filling_id]))
        queue_ids = [id for id in queue_ids if id > filling_id]


async def _clear(erase_page: Callable[[Cursor], Awaitable[_Page]]) -> None:
    """Each page begins past what the last one left, so whatever is spared never blocks what is behind it."""
    cursor = Cursor()
    while (page := await erase_page(cursor)).is_full:
        last = page.found[-1].finished_at
        left = sum(one.finished_at == last and one.id not in page.erased for one in page.found)
        cursor = Cursor(last, left + (cursor.skipping if last == cursor.since else 0))
