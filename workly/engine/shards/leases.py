"""The leases of all shards, as one. Each is kept and handed back by the shard of its queue."""

from collections import Counter, defaultdict
from collections.abc import Collection, Mapping, Sequence

from workly.broker.broker import Claim, Demand
from workly.broker.encoding import Lease, lane_key_of
from workly.domain.shards import shard_number
from workly.engine.leases import BrokerLeases, Retry
from workly.engine.runtime.problems import Problems
from workly.engine.runtime.queue_cache import QueueCache
from workly.engine.runtime.wakeup import Wakeup
from workly.engine.shards.calls import ShardCalls
from workly.engine.shards.claims import ShardedClaims


class ShardedLeases:
    def __init__(
        self,
        shards: Sequence[BrokerLeases],
        queue_cache: QueueCache,
        has_work: Wakeup,
        problems: Problems,
        max_in_flight: int,
    ) -> None:
        self._shards, self._queue_cache, self._max_in_flight = shards, queue_cache, max_in_flight
        self._calls = ShardCalls(problems)
        self._claims = ShardedClaims(shards, self._calls, has_work)

    @property
    def count_sending(self) -> int:
        return sum(shard.count_sending for shard in self._shards)

    @property
    def count_recording(self) -> int:
        return sum(shard.count_recording for shard in self._shards)

    async def claim(self, demand: Demand) -> Claim:
        """No shard knows what the others give, and one that answers late was asked to fill another room."""
        claim = await self._claims.claim(demand)
        try:
            beyond = await self._beyond_shares(claim, demand)
        except Exception:  # Start needs the same queues, and knows what to do if they cannot be read.
            beyond = set()
        await self._give_back(claim, beyond)
        if (excess := self.count_sending - self._max_in_flight) > 0:
            await self._give_back(claim, set(claim.leases[-excess:]))
        return claim

    async def _beyond_shares(self, claim: Claim, demand: Demand) -> set[Lease]:
        if demand.share is None:
            return set()
        queues, taken, beyond = await self._queue_cache.at_least(claim.stamps), Counter[int](), set()
        for lease in claim.leases:
            if queue := queues.get(lane_key_of(lease)[0]):
                workspace_id = queue.workspace.id
                taken[workspace_id] += 1
                if taken[workspace_id] > demand.shares.get(workspace_id, demand.share):
                    beyond.add(lease)
        return beyond

    async def _give_back(self, claim: Claim, unused: set[Lease]) -> None:
        if unused:
            claim.leases[:] = [lease for lease in claim.leases if lease not in unused]
            self.refund(unused)
            self.free_slots(unused)
            await self.sync_and_end(unused)

    async def hand_back(self) -> None:
        # Nothing can be started now, and these would be renewed for as long as that lasts.
        self.abandon(self._claims.take_late_leases())
        await self._claims.hand_back()

    def free_slots(self, leases: Collection[Lease], are_needed: bool = True) -> None:
        for shard, part in self._by_shard(leases).items():
            shard.free_slots(part, are_needed)

    def refund(self, unused: Collection[Lease]) -> None:
        for shard, part in self._by_shard(unused).items():
            shard.refund(part)

    def abandon(self, leases: Collection[Lease]) -> None:
        for shard, part in self._by_shard(leases).items():
            shard.abandon(part)

    def let_go(self, detached: Collection[Lease]) -> None:
        for shard, part in self._by_shard(detached).items():
            shard.let_go(part)

    async def end_recorded(self, over: Collection[Lease], retries: Sequence[Retry]) -> None:
        for shard, part in self._by_shard(over).items():
            await shard.end_recorded(part, ())  # Without retries it calls nobody.
        by_shard = defaultdict(list)
        for retry in retries:
            by_shard[self._of(retry.lease)].append(retry)
        await self._calls.run((one.link.shard, one.end_recorded((), part)) for one, part in by_shard.items())

    async def sync_and_end(
        self, leases: Collection[Lease], not_before: Mapping[str, int] | None = None
    ) -> None:
        parts = self._by_shard(leases).items()
        await self._calls.run((one.link.shard, one.sync_and_end(part, not_before)) for one, part in parts)

    def _of(self, lease: Lease) -> BrokerLeases:
        return self._shards[shard_number(lane_key_of(lease)[0], len(self._shards))]

    def _by_shard(self, leases: Collection[Lease]) -> dict[BrokerLeases, list[Lease]]:
        parts = defaultdict(list)
        for lease in leases:
            parts[self._of(lease)].append(lease)
        return parts
