"""The leases that this process has, and those that it has yet to hand back.

A lease is *sending*, and takes a slot, until its response ends. Then it is *recording*, until Redis agrees
with its task's row. A lease that is abandoned lapses, and a reaper finishes the work. One whose attempt is
detached is let go with its slot.
"""

import asyncio
from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple, Protocol

from workly.broker.broker import NO_DEMAND, Ahead, Broker, Claim, Demand
from workly.broker.encoding import Lease, lane_key_of, open_lease_of, task_id_of
from workly.domain.clock import Clock
from workly.domain.errors import Unavailable
from workly.domain.gates import WHOLE_QUEUE
from workly.domain.queues import Queue
from workly.domain.tasks import Task
from workly.domain.timings import LEASE_MS
from workly.engine.runtime.link import BrokerLink
from workly.engine.sync import RedisSync
from workly.store import tasks
from workly.store.sql import Sql

_RENEW_EVERY_SECONDS = LEASE_MS / 4000


class Retry(NamedTuple):
    lease: Lease
    queue: Queue
    task: Task  # As its last attempt has left it.


class Leases(Protocol):
    @property
    def count_sending(self) -> int: ...

    @property
    def count_recording(self) -> int: ...

    async def claim(self, demand: Demand) -> Claim:
        """Take new leases, and hand back those that are over in the same call."""

    async def hand_back(self) -> None: ...

    def free_slots(self, leases: Collection[Lease], are_needed: bool = True) -> None:
        """Those that are not needed yet are handed back with the next claim, and do not bring that about."""

    def refund(self, unused: Collection[Lease]) -> None:
        """Give back the rate tokens of leases that sent nothing."""

    def abandon(self, leases: Collection[Lease]) -> None: ...

    def let_go(self, detached: Collection[Lease]) -> None:
        """Stop renewing these, and leave their slots taken."""

    async def end_recorded(self, over: Collection[Lease], retries: Sequence[Retry]) -> None:
        """A task that will be retried is offered first, so that Redis always has its lease or its entry."""

    async def sync_and_end(
        self, leases: Collection[Lease], not_before: Mapping[str, int] | None = None
    ) -> None:
        """End leases whose tasks were not as we expected, by making Redis agree with what is there instead.

        `not_before` postpones tasks in Redis, by their ids. If a store fails, the leases are left to a
        reaper.
        """


class BrokerLeases:
    """The leases from one Redis, or from one shard of a cluster."""

    def __init__(self, link: BrokerLink, sync: RedisSync, sql: Sql, clock: Clock) -> None:
        self.link, self._sync, self._sql, self._clock = link, sync, sql, clock
        self.sending: set[Lease] = set()
        self.recording: set[Lease] = set()
        self._freed: list[Lease] = []
        # Nothing waits for the slots of these, so freeing one is not worth a call. Any task that comes to
        # need it is offered first, and an offer brings a claim, which hands the slot back.
        self._unawaited: set[Lease] = set()
        self._refunded: list[Lease] = []
        self._ended: dict[str | None, list[Lease]] = defaultdict(list)  # By the epoch that may end them.
        # A renewal that overtook a claim would bring back what that claim hands in.
        self._one_call_at_a_time = asyncio.Lock()

    @property
    def count_sending(self) -> int:
        return len(self.sending)

    @property
    def count_recording(self) -> int:
        return len(self.recording)

    @property
    def has_any_to_hand_back(self) -> bool:
        return bool(self._freed or self._refunded or any(self._ended.values()))

    async def hand_back(self) -> None:
        await self.claim(NO_DEMAND)

    async def claim(self, demand: Demand, token: str | None = None) -> Claim:
        async with self._one_call_at_a_time:
            broker, freed, refunded, ended = self.link.broker, self._freed, self._refunded, self._ended
            self._freed, self._refunded, self._ended = [], [], defaultdict(list)
            self._unawaited = set()
            if demand.ahead:  # Some of its attempts may have ended while we waited for the lock.
                still_ours = {
                    id: Ahead(most, ours & self.sending) for id, (most, ours) in demand.ahead.items()
                }
                demand = demand._replace(ahead=still_ours)
            try:
                # Only the epoch that heard of a task's fate may let its lease go.
                claim = await broker.claim(demand, freed, ended[broker.epoch], refunded, token)
            except Exception:
                self._freed += freed
                raise
            self.sending.update(claim.leases)
            if not claim.lacked_slots and claim.wait_ms != 0 and len(claim.leases) < demand.wanted:
                self._unawaited = set(claim.leases)
            return claim

    async def renew(self) -> float:
        async with self._one_call_at_a_time:
            has_any = self.sending or self.recording
            missing = await self.link.broker.renew(self.sending, self.recording) if has_any else []
        if missing:
            await self._free_closed(missing)
        return _RENEW_EVERY_SECONDS

    async def _free_closed(self, missing: Sequence[Lease]) -> None:
        """A handler may end its attempt before it replies, and renewing has just taken that slot again."""
        still_open = set(map(open_lease_of, await tasks.live_by_id(self._sql, map(task_id_of, missing))))
        for lease in set(missing) - still_open:
            is_ours = lease in self.sending or lease in self.recording
            self.free_slots([lease])
            if not is_ours:
                self.abandon([lease])

    def let_go(self, detached: Collection[Lease]) -> None:
        self.sending.difference_update(detached)
        self.recording.difference_update(detached)
        self.link.has_work.set()

    def free_slots(self, leases: Collection[Lease], are_needed: bool = True) -> None:
        self.sending.difference_update(leases)
        self.recording.update(leases)
        self._freed += leases
        if are_needed and not self._unawaited.issuperset(leases):
            self.link.has_work.set()

    def refund(self, unused: Collection[Lease]) -> None:
        self._refunded += unused

    def _end(self, leases: Collection[Lease], heard_by: Broker) -> None:
        """Call this once that broker agrees with the rows of their tasks."""
        self.abandon(leases)
        self._ended[heard_by.epoch] += leases

    def abandon(self, leases: Collection[Lease]) -> None:
        self.free_slots(self.sending.intersection(leases))
        self.recording.difference_update(leases)

    async def end_recorded(self, over: Collection[Lease], retries: Sequence[Retry]) -> None:
        broker = self.link.broker
        self._end(over, broker)
        if not retries:
            return
        retrying, offers = [retry.lease for retry in retries], defaultdict(list)
        for _, queue, task in retries:
            offers[queue].append(task)
        try:
            await broker.offer(offers, insist=True)
        except Unavailable:
            self.abandon(retrying)
        else:
            self._end(retrying, broker)
            self.link.note_offer()

    async def sync_and_end(
        self, leases: Collection[Lease], not_before: Mapping[str, int] | None = None
    ) -> None:
        if not leases:
            return
        broker, keys = self.link.broker, set(map(lane_key_of, leases))
        try:
            queues = await self._sync.queues(broker, {queue_id for queue_id, _ in keys})
            gates = keys | {(queue_id, WHOLE_QUEUE) for queue_id in queues}
            await self._sync.gates(broker, [key for key in gates if key[0] in queues and key[1]])
            read = await tasks.live_by_id(self._sql, map(task_id_of, leases))
            for task in read:
                task.run_at = max(task.run_at, (not_before or {}).get(task.id, task.run_at))
            await self._sync.tasks(broker, read, queues, insist=True)
            still_open = set(map(open_lease_of, read))
            # A task that has expired is not offered, but a dispatcher that froze with a claim on it may yet
            # start it. So it keeps a lease until maintenance has failed it.
            now = self._clock.now_ms()
            expired = {task.id for task in read if task.is_waiting and task.has_expired(now)}
            self._end([one for one in set(leases) - still_open if task_id_of(one) not in expired], broker)
            self.link.note_offer()
        except Unavailable:
            pass
        finally:
            self.abandon(leases)
