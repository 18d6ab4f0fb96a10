"""The two quotas on enqueuing. Callbacks, steps of workflows and runs of schedules never meet them.

Neither asks a store about each request. A process reads a count now and then, and adds what it has accepted
since. It takes its allowance from Redis a little ahead.
"""

import asyncio
import math
import time
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

from msgspec import UNSET

from workly.domain.errors import QuotaExceeded, RateExceeded, Unavailable
from workly.domain.shards import shard_number
from workly.domain.workspaces import Workspace
from workly.engine.runtime.link import BrokerLinks
from workly.store import rollups
from workly.store.sql import Sql

# How old a count may be, and how old when it is about to refuse someone.
_COUNT_LASTS_SECONDS, FULL_COUNT_LASTS_SECONDS = 2.0, 0.25
# A process takes this much of the rate ahead, and after a refusal does not ask for at least as long.
_AHEAD_SECONDS = 0.05
# If Redis does not answer in the first time, enqueues go on without it for the second.
_PATIENCE_SECONDS, _WITHOUT_REDIS_SECONDS = 0.25, 2.0


@dataclass
class _Count:
    tasks: int = 0
    read_at: float = -math.inf
    uncommitted: int = 0  # Those of `tasks` that are on their way to the database.

    async def read_again(self, sql: Sql, workspace_id: int) -> None:
        self.read_at, uncommitted = -math.inf, None  # So no more set out meanwhile.
        while uncommitted != self.uncommitted:  # A commit during the read may or may not show in it.
            now, uncommitted = time.monotonic(), self.uncommitted
            stored = await rollups.unfinished_in(sql, workspace_id)
        self.tasks, self.read_at = stored + self.uncommitted, now

    def add_ahead_of(self, commit: asyncio.Future[Any], tasks: int) -> None:
        def settle(_: object) -> None:
            self.uncommitted -= tasks

        self.tasks += tasks
        self.uncommitted += tasks
        commit.add_done_callback(settle)


class UnfinishedCounts:
    """`max_unfinished_tasks`."""

    def __init__(self) -> None:
        self._counts: dict[int, _Count] = {}

    def is_known_to_fit(self, workspace: Workspace, tasks: int) -> bool:
        if (most := workspace.settings.max_unfinished_tasks) is UNSET:
            return True
        count = self._counts.get(workspace.id) or _Count()
        return time.monotonic() - count.read_at < _COUNT_LASTS_SECONDS and count.tasks + tasks <= most

    def add(self, workspace: Workspace, tasks: int) -> None:
        if count := self._counts.get(workspace.id):
            count.tasks += tasks

    def add_ahead_of(self, commit: asyncio.Future[Any], workspace: Workspace, tasks: int) -> None:
        """Count them now, so that the next request sees them."""
        if count := self._counts.get(workspace.id):
            count.add_ahead_of(commit, tasks)

    async def refresh(self, sql: Sql, wanted: Iterable[tuple[Workspace, int]]) -> None:
        """Call this before `require_room`, with how many tasks each workspace may be about to get."""
        for workspace, tasks in wanted:
            if not self.is_known_to_fit(workspace, tasks):
                count = self._counts.setdefault(workspace.id, _Count())
                if time.monotonic() - count.read_at >= FULL_COUNT_LASTS_SECONDS:
                    await count.read_again(sql, workspace.id)

    def require_room(self, workspace: Workspace, tasks: int) -> None:
        most = workspace.settings.max_unfinished_tasks
        if most is not UNSET and self._counts[workspace.id].tasks + tasks > most:
            raise QuotaExceeded(f"max_unfinished_tasks: this workspace may have {most} unfinished tasks.")


@dataclass
class _Allowance:
    rate: float
    left: int = 0
    refused_until: float = 0
    unlimited_until: float = 0
    one_call_at_a_time: asyncio.Lock = field(default_factory=asyncio.Lock)

    def try_to_spend(self, tasks: int) -> bool:
        if self.left >= tasks:
            self.left -= tasks
            return True
        now = time.monotonic()
        if now < self.refused_until:
            raise RateExceeded(self.rate, self.refused_until - now)
        return now < self.unlimited_until


class EnqueueRates:
    """`max_enqueues_per_second`. `lua/take_allowance.lua` has the bucket that all servers share."""

    def __init__(self, links: BrokerLinks) -> None:
        self._links = links
        self._allowances: dict[int, _Allowance] = {}

    def spend_at_hand(self, workspace: Workspace, tasks: int) -> bool:
        """Spend these tasks, if that needs no call to Redis."""
        if (rate := workspace.settings.max_enqueues_per_second) is UNSET:
            return True
        allowance = self._allowances.get(workspace.id)
        if allowance and allowance.left >= tasks and allowance.rate == rate:
            allowance.left -= tasks
            return True
        return False

    async def spend(self, workspace: Workspace, tasks: int) -> None:
        if (rate := workspace.settings.max_enqueues_per_second) is UNSET:
            return
        allowance = self._allowances.get(workspace.id)
        if allowance is None or allowance.rate != rate:
            allowance = self._allowances[workspace.id] = _Allowance(rate)
        if not allowance.try_to_spend(tasks):
            async with allowance.one_call_at_a_time:
                while not allowance.try_to_spend(tasks):
                    await self._take(workspace.id, allowance, tasks)

    async def _take(self, workspace_id: int, allowance: _Allowance, needed: int) -> None:
        links, spare = self._links.all, int(allowance.rate * _AHEAD_SECONDS)
        broker = links[shard_number(workspace_id, len(links))].broker
        returned, allowance.left = allowance.left, 0
        try:
            async with asyncio.timeout(None if self._links.embedded else _PATIENCE_SECONDS):
                allowance.left, wait_ms = await broker.take_allowance(
                    workspace_id, allowance.rate, returned=returned, needed=needed, spare=spare
                )
        except (Unavailable, TimeoutError):
            allowance.unlimited_until = time.monotonic() + _WITHOUT_REDIS_SECONDS
        else:
            if not allowance.left:
                allowance.refused_until = time.monotonic() + max(wait_ms / 1000, _AHEAD_SECONDS)
