"""Step 3, Claim: take due tasks from Redis, as many as this dispatcher has room for.

`lua/claim.lua` decides which, by the turns and the limits of their workspaces, queues and lanes.
"""

import asyncio
import logging
import time
from collections.abc import Callable

from workly.broker.broker import NO_DEMAND, Demand
from workly.domain.errors import Outage, Refused
from workly.domain.timings import POLL_SECONDS
from workly.engine.deliver import Deliverer
from workly.engine.leases import Leases
from workly.engine.memory import MemoryBudget
from workly.engine.postponing import Postponer
from workly.engine.record import Recorder
from workly.engine.runtime.link import BrokerLinks
from workly.engine.runtime.loop import UNTIL_WOKEN
from workly.engine.runtime.queue_cache import QueueCache
from workly.engine.sharing import Sharing, slots_for
from workly.engine.start import Starter
from workly.store import installation
from workly.store.sql import Database

log = logging.getLogger(__name__)


class Dispatcher:
    def __init__(
        self,
        db: Database,
        links: BrokerLinks,
        queue_cache: QueueCache,
        leases: Leases,
        starter: Starter,
        deliverer: Deliverer,
        recorder: Recorder,
        memory: MemoryBudget,
        sharing: Sharing,
        postponer: Postponer,
        max_in_flight: int,
    ) -> None:
        self._db, self._links, self._queue_cache, self._leases = db, links, queue_cache, leases
        self._starter, self._deliverer, self._recorder = starter, deliverer, recorder
        self._memory, self._sharing, self._max_in_flight = memory, sharing, max_in_flight
        self._postponer = postponer
        # The last tenth is kept for queues that have little in flight, so that a hung one cannot take it all.
        self._reserve = -(-max_in_flight // 10)
        # A workspace with many hung queues could still take it all, so half of it is kept for the others.
        self._kept_for_workspaces = -(-self._reserve // 2)
        self._doubts_database = False
        self._is_stopping = False

    async def dispatch(self) -> float:
        if self._doubts_database:
            # Wait until it answers, or an outage would have us claim and abandon a whole backlog.
            await self._leases.hand_back()
            await installation.read(self._db)
            self._doubts_database = False
        if self._is_near_a_limit:
            await self._sharing.look_for_workspaces()
        await self._deliverer.wait_until_ready_for_more()
        self._links.has_work.clear()  # This claim answers every wake-up so far.
        demand = self._demand()
        claim = await self._leases.claim(demand)
        if claim.leases:
            self._links.idleness.end()
            try:
                self._sharing.note_claim(claim.leases, await self._starter.start(claim))
            except (Outage, Refused):
                self._doubts_database = True
                raise
        elif self._links.idleness.is_idle:
            return UNTIL_WOKEN
        return claim.rest_seconds if demand.wanted else POLL_SECONDS

    @property
    def _room(self) -> int:
        return self._max_in_flight - self._leases.count_sending

    @property
    def _is_near_a_limit(self) -> bool:
        is_nearly_full = self._room <= self._kept_for_workspaces
        return is_nearly_full or self._recorder.has_backlog or not self._memory.free_for_anyone

    def _demand(self) -> Demand:
        is_shared, room = self._sharing.is_needed, self._room
        backlog = self._recorder.backlog(is_shared=is_shared)
        if self._is_stopping or backlog.is_full:
            return NO_DEMAND
        demand = Demand(
            wanted=self._sharing.limit_claim(min(room, self._starter.batch_size)),
            unreserved=max(0, room - self._reserve),
            small=max(1, self._reserve // 10),
            skipped_queues=[*backlog.queues, *self._queue_cache.unreadable, *self._postponer.held_queues],
            ahead=self._deliverer.lines.wanted(),
        )
        kept = self._kept_for_workspaces
        if not is_shared or (demand.wanted <= room - kept and not backlog.workspaces):
            return demand
        share = slots_for(0, room, kept)
        in_flight = self._deliverer.count_by_workspace()
        shares = {id: most for id, n in in_flight.items() if (most := slots_for(n, room, kept)) < share}
        return demand._replace(share=share, shares=shares | dict.fromkeys(backlog.workspaces, 0))

    async def stop(self, grace_seconds: float, recording_seconds: float) -> None:
        """Let the attempts in flight end, or cut them off, and wait until their results are written."""
        self._is_stopping = True
        leases, cut_off_at = self._leases, time.monotonic() + grace_seconds
        await _until_none(cut_off_at, lambda: leases.count_sending)
        self._deliverer.cut_off()
        # What is left of the grace may see the end of an outage of the database.
        await _until_none(
            cut_off_at + recording_seconds, lambda: leases.count_sending + leases.count_recording
        )
        if left := leases.count_sending + leases.count_recording:
            log.warning("results were not recorded, so their tasks will be sent again", extra={"count": left})


async def _until_none(deadline: float, count: Callable[[], int]) -> None:
    while True:
        await asyncio.sleep(0.02)  # This comes first, so that a claim that is under way shows up.
        if not count() or time.monotonic() > deadline:
            return
