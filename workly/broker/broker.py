"""One typed call for each script. After an `Outage`, the script may have run."""

import contextlib
import time
from collections.abc import Collection, Iterable, Mapping, Sequence, Set
from types import MappingProxyType
from typing import Any, NamedTuple

from redis import exceptions
from redis.asyncio import Redis

from workly.broker import encoding, scripts
from workly.broker.connection import close_idle_connections
from workly.broker.encoding import Lease, lines
from workly.broker.errors import REDIS_FAILURES, is_from_a_replica, translate
from workly.domain.clock import Clock
from workly.domain.errors import Outage, Refused
from workly.domain.gates import Gate
from workly.domain.ids import random_token
from workly.domain.queues import Queue
from workly.domain.shards import Epochs
from workly.domain.tasks import Entry, Task
from workly.domain.timings import LEASE_MS, POLL_SECONDS

Offers = Mapping[Queue, Sequence[Entry | Task]]
_ANY_SHARE = 2**31


class Status(NamedTuple):
    has_epoch: bool
    has_work: bool
    run_id: str
    eviction_policy: str
    version: tuple[int, ...]
    database: int = 0

    @property
    def identity(self) -> str:
        """Which broker this is. The databases of one Redis share its run id, and none of their keys."""
        return f"{self.run_id}/{self.database}" if self.database else self.run_id


class Ahead(NamedTuple):
    """Asks for tasks of a queue beyond its concurrency. See `engine/ahead.py`."""

    most: int
    ours: Set[Lease]  # It is granted only if these are all the leases that take its slots.


class Demand(NamedTuple):
    """What a dispatcher can take."""

    wanted: int
    # Beyond `unreserved` tasks, only a queue with fewer than `small` in flight is served.
    unreserved: int
    small: int
    skipped_queues: Collection[int] = ()  # These keep their turn, for other dispatchers or for later.
    # The most for any one workspace, and by their ids the workspaces that may have less than that.
    share: int | None = None
    shares: Mapping[int, int] = MappingProxyType({})
    ahead: Mapping[int, Ahead] = MappingProxyType({})  # By queue.


NO_DEMAND = Demand(0, 0, 0)


class Claim(NamedTuple):
    epochs: Epochs
    token: str
    asked_at: float  # On the monotonic clock. Its leases last from no earlier than this.
    now_ms: int
    wait_ms: int | None  # Until it is worth asking again; None if only an offer can bring work.
    leases: list[Lease]
    stamps: list[str]
    lacked_slots: bool = True  # Whether it left a task waiting for a slot of its lane, queue or dispatcher.
    ahead: Collection[int] = ()  # The queues whose leases may be beyond their concurrency.

    @property
    def rest_seconds(self) -> float:
        """A wake-up can be missed, so we never rest for longer than the poll."""
        return POLL_SECONDS if self.wait_ms is None else min(self.wait_ms / 1000, POLL_SECONDS)


class Broker:
    """The scripts, under one epoch. An epoch of None is a Redis that cannot be used now."""

    def __init__(
        self,
        client: Redis,
        tag: str,
        epoch: str | None = None,
        run_id: str | None = None,
        epochs: Epochs | None = None,
    ) -> None:
        self.client, self.tag, self.epoch = client, tag, epoch
        self.epochs = epochs or {}  # What SQL must say for work under this epoch to count.
        self._marker = self.name_of(str(epoch))
        self._run_id = run_id  # Of the Redis on which the epoch began.

    def at(self, epoch: str | None, run_id: str | None = None, epochs: Epochs | None = None) -> "Broker":
        return Broker(self.client, self.tag, epoch, run_id, epochs)

    def name_of(self, key_or_channel: str) -> str:
        # The braces keep all keys of a shard on one node of a cluster.
        return f"workly:{{{self.tag}}}:{key_or_channel}"

    async def offer(self, offers: Offers, *, insist: bool = False) -> set[int]:
        """Return the queues for which Redis had no room. Insist for tasks that were there a moment ago."""
        words: list[str | int] = ["insist" if insist else "ask"]
        for queue, entries in offers.items():
            words += queue.id, encoding.queue_text(queue), encoding.entries_text(entries)
        return set(map(int, await self._run("offer", *words))) if offers else set()

    async def withdraw(self, entries: Sequence[Entry], leases: Collection[Lease] = ()) -> None:
        if entries:
            await self._run("withdraw", LEASE_MS, lines(leases), encoding.withdrawals_text(entries))

    async def demote(self, bundles: Sequence[tuple[int, int, str, str]]) -> None:
        """Each bundle is a queue's id, a priority, task ids with commas between them, and a lane."""
        if bundles:
            await self._run("demote", lines([" ".join(map(str, bundle)) for bundle in bundles]))

    async def set_gates(
        self,
        gates: Iterable[Gate],
        leases: Collection[Lease] = (),
        detached: Mapping[tuple[int, str], int] = MappingProxyType({}),
    ) -> None:
        words: list[int | str] = []
        for gate in gates:
            key = gate.queue_id, gate.lane
            words += *key, encoding.gate_text(gate, detached.get(key, 0))
        await self._run("set_gates", LEASE_MS, lines(leases), *words)

    async def drop_queues(self, queue_ids: Collection[int]) -> None:
        while queue_ids:
            queue_ids = await self._run("drop_queues", *queue_ids)

    async def claim(
        self,
        demand: Demand,
        freed: Collection[Lease] = (),
        ended: Collection[Lease] = (),
        refunded: Collection[Lease] = (),
        token: str | None = None,
    ) -> Claim:
        token, asked_at = token or random_token(), time.monotonic()
        limits = demand.wanted, demand.unreserved, demand.small, " ".join(map(str, demand.skipped_queues))
        share = _ANY_SHARE if demand.share is None else demand.share
        shares = " ".join([f"{id}:{most}" for id, most in demand.shares.items()])
        handed_back = lines(freed), lines(ended), lines(refunded)
        ahead = [word for id, (most, ours) in demand.ahead.items() for word in (id, most, lines(ours))]
        now_ms, wait_ms, leases, stamps, lacked_slots = await self._run(
            "claim", token, LEASE_MS, *limits, *handed_back, share, shares, *ahead
        )
        wait = None if wait_ms < 0 else wait_ms
        claimed = leases.split("\n") if leases else []
        return Claim(
            self.epochs,
            token,
            asked_at,
            now_ms,
            wait,
            claimed,
            stamps.split(),
            bool(lacked_slots),
            demand.ahead,
        )

    async def end(self, leases: Collection[Lease]) -> None:
        if leases:
            await self.claim(NO_DEMAND, ended=leases)

    async def renew(self, sending: Collection[Lease], recording: Collection[Lease]) -> list[Lease]:
        """Return those of `sending` that were missing."""
        return list(await self._run("renew", LEASE_MS, lines(sending), lines(recording)))

    async def hold(self, lapsing_at: Mapping[Lease, int]) -> None:
        if lapsing_at:
            await self._run("hold", lines(lapsing_at), lines([str(ms) for ms in lapsing_at.values()]))

    async def release(self, leases: Collection[Lease]) -> None:
        """End leases for which no dispatcher is waiting to refill the slots."""
        if leases:
            await self._run("release", lines(leases))

    async def adopt(self, leases: Collection[Lease]) -> None:
        if leases:
            await self._run("adopt", LEASE_MS, lines(leases))

    async def reap(self, most: int) -> list[Lease]:
        return list(await self._run("reap", LEASE_MS, most))

    async def take_allowance(
        self, workspace_id: int, rate: float, *, returned: int, needed: int, spare: int
    ) -> tuple[int, int]:
        """Return how many tasks the caller may enqueue, and if none, the ms until there is one."""
        taken, wait_ms = await self._run("take_allowance", workspace_id, rate, returned, needed, spare)
        return taken, wait_ms

    async def begin_epoch(self, wait_ms: int) -> None:
        await self._run("begin_epoch", wait_ms)

    async def open_epoch(self) -> None:
        await self._run("open_epoch")

    async def end_epoch(self) -> None:
        await self.call("UNLINK", self._marker)

    async def sweep(self, cursor: int) -> int:
        return int(await self._run("sweep", cursor))

    async def status(self, clock: Clock, *, embedded: bool) -> Status:
        """Also sets the clock by Redis's. fakeredis has no INFO, and is new with each process."""
        asked_at = time.time()
        has_epoch, has_work, seconds, microseconds, text = await self._run(
            "status", *(() if embedded else ("server", "memory"))
        )
        clock.align(int(seconds) * 1000 + int(microseconds) / 1000, asked_at, time.time())
        info = dict(line.split(":", 1) for line in text.splitlines() if ":" in line)
        version = tuple(map(int, info.get("redis_version", "7.0").split(".")[:2]))
        return Status(
            bool(has_epoch),
            bool(has_work),
            info.get("run_id", ""),
            info.get("maxmemory_policy", "noeviction"),
            version,
            int(self.client.connection_pool.connection_kwargs.get("db") or 0),
        )

    async def _run(self, name: str, *words: object) -> Any:
        if self.epoch is None:
            raise Outage("Redis is not in use at the moment.", "redis")
        script = scripts.load(name)
        try:
            return await self.call("EVALSHA", script.sha, 1, self._marker, *words)
        except Refused as error:
            if not isinstance(error.__cause__, exceptions.NoScriptError):
                raise
        # A missing script may be the first sign of a restart, and a snapshot holds the epoch but not
        # the slots that have been taken since.
        if (
            self._run_id
            and (await self.at(self.epoch).status(Clock(), embedded=False)).run_id != self._run_id
        ):
            raise Outage("Redis has been restarted or replaced.", "redis")
        return await self.call("EVAL", script.source, 1, self._marker, *words)

    async def call(self, *words: Any) -> Any:
        try:
            return await self.client.execute_command(*words)  # type: ignore[no-untyped-call]
        except REDIS_FAILURES as error:
            if is_from_a_replica(str(error)):
                await self.hang_up()
            raise translate(error) from error

    async def hang_up(self) -> None:
        """A hosted Redis fails over by moving its name, and leaves us connected to the replica."""
        with contextlib.suppress(*REDIS_FAILURES):
            await close_idle_connections(self.client)
