"""Choosing the one dispatcher that does the maintenance, by a lock that expires."""

import time

from workly.domain.clock import Clock
from workly.domain.timings import IDLE_POLL_SECONDS, LEADER_LOCK_MS, POLL_SECONDS
from workly.engine.runtime.link import BrokerLinks
from workly.engine.runtime.loop import Step
from workly.store import installation
from workly.store.sql import Sql

# Servers that can work side by side must agree on this name. The first release, which cannot, has another.
_LOCK = "maintenance"


class Leadership:
    def __init__(self, sql: Sql, links: BrokerLinks, clock: Clock, process_id: str) -> None:
        self._sql, self._links, self._clock, self._process_id = sql, links, clock, process_id
        self.is_leader = False
        self._written_at = 0.0

    async def lead(self) -> float:
        is_leader, is_idle = False, self._links.idleness.is_idle
        try:
            now = self._clock.now_ms()
            if is_idle and await self._may_skip(now):
                is_leader = self.is_leader
            else:
                self._written_at = time.monotonic()
                epoch = self._links.installation_epoch if is_idle else None
                is_leader = await installation.take_lock(
                    self._sql, _LOCK, self._process_id, now, LEADER_LOCK_MS, beat_for_epoch=epoch
                )
        finally:
            self.is_leader = is_leader
        return POLL_SECONDS

    async def _may_skip(self, now: int) -> bool:
        """An idle dispatcher writes less often, unless there is a lapsed lock to take."""
        is_recent = time.monotonic() - self._written_at < IDLE_POLL_SECONDS
        return is_recent and (self.is_leader or await installation.is_locked(self._sql, _LOCK, now))

    def only_when_leading(self, step: Step) -> Step:
        async def step_if_leading() -> float:
            return await step() if self.is_leader else POLL_SECONDS

        return step_if_leading
