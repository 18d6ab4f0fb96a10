"""Claiming from the shards that have work, and joining their claims so that one Start opens them all."""

import time
from collections.abc import Sequence
from dataclasses import dataclass

from workly.broker.broker import NO_DEMAND, Claim, Demand
from workly.broker.encoding import Lease
from workly.domain.ids import random_token
from workly.domain.timings import POLL_SECONDS
from workly.engine.leases import BrokerLeases
from workly.engine.runtime.wakeup import Wakeup
from workly.engine.shards.calls import ShardCalls


@dataclass
class _Source:
    leases: BrokerLeases
    due_at: float = 0  # When it is worth asking again, on the monotonic clock.
    served_at: float = 0
    given_room_at: float = 0  # When it last had a part of what is not reserved.
    lacks_room: bool = False  # It used all of that part, and left tasks waiting.
    shunned_until: float = 0  # After a failure, so that it cannot take the demand of the others.
    is_being_asked: bool = False

    @property
    def can_be_asked(self) -> bool:
        is_in_use = self.leases.link.broker.epoch is not None
        return is_in_use and not self.is_being_asked and self.shunned_until <= time.monotonic()

    def is_worth_asking(self, demand: Demand, now: float) -> bool:
        # Or the shard that has freed a slot would always refill it.
        if self.lacks_room and demand.unreserved:
            return True
        return self.due_at <= now or self.leases.link.has_work.is_set or self.leases.has_any_to_hand_back


class ShardedClaims:
    def __init__(self, shards: Sequence[BrokerLeases], calls: ShardCalls, has_work: Wakeup) -> None:
        self._sources = [_Source(leases) for leases in shards]
        self._calls, self._has_work = calls, has_work
        self._answers: list[Claim] = []  # Those with leases, which nobody has taken yet.
        self._is_waiting = False
        self._rounds = 0

    async def claim(self, demand: Demand) -> Claim:
        """The claim may be one that an earlier call gave up waiting for."""
        if not self._answers:
            await self._ask(demand)
        # A statement has one token, and only the claims of one call share theirs.
        joined = [claim for claim in self._answers if claim.token == self._answers[0].token]
        self._answers = [claim for claim in self._answers if claim.token != joined[0].token]
        return Claim(
            epochs={row: epoch for claim in joined for row, epoch in claim.epochs.items()},
            token=joined[0].token if joined else "",
            asked_at=min((claim.asked_at for claim in joined), default=0),
            # By the clock that is furthest ahead, every one of these tasks is due.
            now_ms=max((claim.now_ms for claim in joined), default=0),
            wait_ms=0 if self._answers else self._wait_ms(),
            leases=[lease for claim in joined for lease in claim.leases],
            stamps=[stamp for claim in joined for stamp in claim.stamps],
            lacked_slots=any(claim.lacked_slots for claim in joined),
            ahead={queue_id for claim in joined for queue_id in claim.ahead},
        )

    def take_late_leases(self) -> list[Lease]:
        answers, self._answers = self._answers, []
        return [lease for claim in answers for lease in claim.leases]

    async def hand_back(self) -> None:
        await self._ask(NO_DEMAND)

    def _wait_ms(self) -> int | None:
        soonest = min((source.due_at for source in self._sources if source.can_be_asked), default=None)
        return None if soonest is None else max(0, int((soonest - time.monotonic()) * 1000) + 1)

    async def _ask(self, demand: Demand) -> None:
        """The shards share the demand evenly. What is left over goes to those that have waited longest."""
        now, token, calls = time.monotonic(), random_token(), []
        self._rounds += 1
        due = [
            source for source in self._sources if source.can_be_asked and source.is_worth_asking(demand, now)
        ]
        due.sort(key=lambda source: source.given_room_at if demand.unreserved else source.served_at)
        for place, source in enumerate(due):
            wanted, unreserved = (len(range(place, whole, len(due))) for whole in demand[:2])
            if wanted or source.leases.has_any_to_hand_back:
                source.is_being_asked = True
                share = self._part_of_shares(demand, place, len(due))
                share = share._replace(wanted=wanted, unreserved=unreserved)
                calls.append((source.leases.link.shard, self._ask_one(source, share, token)))
            else:
                source.due_at = now
        self._is_waiting = True
        try:
            await self._calls.run(calls)
        finally:
            self._is_waiting = False

    def _part_of_shares(self, demand: Demand, place: int, shards: int) -> Demand:
        if demand.share is None:
            return demand
        # A workspace's work may be on any shard, so what does not divide evenly goes round them.
        place = (place + self._rounds) % shards
        shares = {id: len(range(place, most, shards)) for id, most in demand.shares.items()}
        # Every shard may give one, so that a workspace with nothing in flight does not wait for its turn.
        share = max(len(range(place, demand.share, shards)), min(1, demand.share))
        return demand._replace(share=share, shares=shares)

    async def _ask_one(self, source: _Source, demand: Demand, token: str) -> None:
        source.leases.link.has_work.clear()  # This claim answers every wake-up so far.
        try:
            claim = await source.leases.claim(demand, token)
            source.due_at = time.monotonic() + claim.rest_seconds
            if demand.wanted:
                source.served_at = time.monotonic()
                source.lacks_room = claim.lacked_slots and demand.unreserved <= len(claim.leases)
            if demand.unreserved:
                source.given_room_at = time.monotonic()
            if claim.leases:
                self._answers.append(claim)
        except Exception:
            source.due_at = source.shunned_until = time.monotonic() + POLL_SECONDS / 2
            raise
        finally:
            source.is_being_asked = False
            if not self._is_waiting or source.leases.link.has_work.is_set:
                self._has_work.set()
