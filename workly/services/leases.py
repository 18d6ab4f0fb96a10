"""The leases that this process holds, and what it has yet to hand back.

A lease is *sending*, and holds a slot, until its response ends; then it is *recording* until Redis agrees
with its task's row. One that is abandoned lapses, and a reaper finishes the work.
"""

import asyncio
from collections import defaultdict
from collections.abc import Collection

from workly.broker.broker import LEASE_MS, Broker, Claim, Demand
from workly.broker.encoding import Lease
from workly.operations.engine.link import Link

_RENEWAL_SECONDS = LEASE_MS / 4000


class Leases:
    def __init__(self, link: Link) -> None:
        self._link = link
        self.sending: set[Lease] = set()
        self.recording: set[Lease] = set()
        self._freed: list[Lease] = []
        self._refunded: list[Lease] = []
        self._ended: dict[str | None, list[Lease]] = defaultdict(list)
        # A renewal that overtook a claim would bring back what that claim hands in.
        self._turn = asyncio.Lock()

    async def claim(self, demand: Demand) -> Claim:
        """Hand back what has finished, in the same call."""
        async with self._turn:
            broker, freed, refunded, ended = self._link.broker, self._freed, self._refunded, self._ended
            self._freed, self._refunded, self._ended = [], [], defaultdict(list)
            try:
                # Only the epoch that heard of a task's fate may let its lease go.
                claim = await broker.claim(demand, freed, ended[broker.epoch], refunded)
            except Exception:
                self._freed += freed
                raise
            self.sending.update(claim.leases)
            return claim

    async def renew(self) -> float:
        async with self._turn:
            if self.sending or self.recording:
                await self._link.broker.renew(self.sending, self.recording)
        return _RENEWAL_SECONDS

    def free(self, lease: Lease) -> None:
        self.sending.discard(lease)
        self.recording.add(lease)
        self._freed.append(lease)
        self._link.work.ring()

    def refund(self, unused: Collection[Lease]) -> None:
        self._refunded += unused

    def end(self, leases: Collection[Lease], heard_by: Broker) -> None:
        self.abandon(leases)
        self._ended[heard_by.epoch] += leases

    def abandon(self, leases: Collection[Lease]) -> None:
        for lease in self.sending.intersection(leases):
            self.free(lease)
        self.recording.difference_update(leases)
