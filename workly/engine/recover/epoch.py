"""Keeping to the epoch under which Redis and SQL agree, and beginning a new one when they may not.

Every process follows the epoch. Only dispatchers replace it.
"""

import re
import time
from dataclasses import dataclass, field

from workly.broker import signals
from workly.broker.broker import Broker, Status
from workly.domain.clock import Clock
from workly.domain.errors import Store, Unavailable
from workly.domain.ids import random_token
from workly.domain.shards import Epochs
from workly.domain.timings import IDLE_POLL_SECONDS, LEASE_MS, POLL_SECONDS, TAKEOVER_SECONDS
from workly.engine.recover.store_log import StoreLog
from workly.engine.runtime.caches import VersionedCaches
from workly.engine.runtime.link import BrokerLink, BrokerLinks
from workly.engine.runtime.wakeup import Wakeup
from workly.metrics import Meter
from workly.store import installation
from workly.store.installation import Installation
from workly.store.sql import Database

_NO_EPOCH = "0"


@dataclass(frozen=True)
class KeeperTools:
    """What the keepers of one process share."""

    db: Database
    links: BrokerLinks
    clock: Clock
    meter: Meter
    process_id: str
    dispatches: bool
    caches: VersionedCaches
    log: StoreLog = field(default_factory=StoreLog)


class EpochKeeper:
    def __init__(self, tools: KeeperTools, link: BrokerLink) -> None:
        self._tools, self._link = tools, link
        self._db, self._links, self._clock = tools.db, tools.links, tools.clock
        self._followed: str | None = None  # The last epoch that this process worked under.
        self._beat_seen: tuple[object, float] = None, 0.0
        self._listened_at = self._checked_at = 0.0
        self.needs_rebuild = False
        self.has_new_epoch = Wakeup()

    async def keep_epoch(self) -> float:
        try:
            await self._keep()
        except Unavailable as error:
            if error.store == "redis":
                self._report("database", None)
                self._note_whether_up(False)
                self._follow(self._link.broker.at(None))
                self._report("redis", self._describe(error))
            else:
                self._report("database", str(error))
        else:  # A read that works is not enough, since a standby refuses only the writes that follow.
            self._report("database", None)
        return POLL_SECONDS if self._link.broker.epoch else POLL_SECONDS / 5

    async def _keep(self) -> None:
        stored, link = await self._read(), self._link
        self._tools.caches.follow(stored.database_identity)
        is_as_before = stored.epoch == link.broker.epoch and stored.rebuilt and stored.is_same_database
        is_recent = time.monotonic() - self._checked_at < IDLE_POLL_SECONDS
        if link.idleness.is_idle and is_as_before and is_recent:
            return
        self._checked_at = time.monotonic()
        broker = await self._locate()
        status = await self._status(broker.at(stored.epoch or _NO_EPOCH))
        self._note_whether_up(True)
        if status.has_work or not is_as_before:
            link.idleness.end()
        # The first release stored the run id alone, whatever its database.
        is_here = status.has_epoch and stored.broker in (status.identity, status.run_id)
        if stored.epoch and is_here and stored.is_same_database:
            self.needs_rebuild = not stored.rebuilt
            self._adopt(stored, stored.epoch, broker, status)
            await self._beat()
            return
        had_epoch = link.broker.epoch is not None
        self._follow(broker.at(None))
        if not self._tools.dispatches:
            if had_epoch and not link.embedded:  # An idle dispatcher may not have noticed yet.
                await signals.publish(broker, signals.WORK)
            self._report(
                "redis", "No dispatcher is using this Redis. Tasks are accepted, and delivery waits."
            )
        elif not await self._replace(stored, broker, status):
            self._report(
                "redis", "Another server delivers through another broker. This one waits for it to stop."
            )

    # A shard of a cluster does these five in a way of its own.

    async def _read(self) -> Installation:
        return await installation.read(self._db)

    async def _locate(self) -> Broker:
        return self._link.broker

    def _describe(self, error: Unavailable) -> str:
        return f"{error} Tasks are accepted, and delivery waits."

    def _epochs_with(self, stored: Installation, epoch: str) -> Epochs:
        return {stored.id: epoch}

    async def _replace(self, stored: Installation, broker: Broker, status: Status) -> bool:
        """False if the installation is another broker's."""
        is_ours = stored.broker == status.identity or bool(stored.epoch and stored.epoch == self._followed)
        if not is_ours and not self._is_free(stored):
            return False
        await self._begin(stored, broker, status, waits_for_survivors=is_ours)
        return True

    async def _status(self, broker: Broker) -> Status:
        # The nodes of a cluster each have a clock, and the process can follow only one.
        clock = self._clock if self._links.first_in_use in (None, self._link) else Clock()
        status = await broker.status(clock, embedded=self._link.embedded)
        return status._replace(run_id=self._tools.process_id) if self._link.embedded else status

    async def _beat(self) -> None:
        """While the process is idle, the heartbeat goes with the statement of `maintenance/leader.py`."""
        is_needed = self._tools.dispatches and not self._link.idleness.is_idle
        if is_needed and self._links.first_in_use is self._link:
            epoch, is_whole_server = (
                str(self._links.installation_epoch),
                self._link.embedded or self._db.is_private,
            )
            await installation.beat(self._db, epoch, self._clock.now_ms(), serves_api=is_whole_server)

    def _is_free(self, stored: Installation) -> bool:
        return stored.broker is None or self._db.is_private or self._is_abandoned(stored)

    def _is_abandoned(self, stored: Installation) -> bool:
        beat, now = (stored.epoch, stored.broker_beat), time.monotonic()
        # Silence counts only while we were listening: an outage of the database silences everyone.
        if beat != self._beat_seen[0] or now - self._listened_at > TAKEOVER_SECONDS / 2:
            self._beat_seen = beat, now
        self._listened_at = now
        return now - self._beat_seen[1] > TAKEOVER_SECONDS

    def _name_after(self, epoch: str | None) -> str:
        # Names rise, so that a sweep can tell an older epoch's keys from a newer one's.
        last_began = int(re.split(r"\D", epoch or _NO_EPOCH)[0])
        return f"{max(self._clock.now_ms(), last_began + 1)}-{random_token()[:4]}"

    async def _begin(
        self, stored: Installation, broker: Broker, status: Status, *, waits_for_survivors: bool
    ) -> None:
        """Survivors are processes with attempts in flight, whose leases the new epoch has yet to hear of."""
        epoch = self._name_after(stored.epoch)
        is_first_of_its_database = self._db.is_private and not self._followed
        wait_ms = LEASE_MS if waits_for_survivors and not is_first_of_its_database else 0
        await broker.at(epoch).begin_epoch(wait_ms)
        if not await installation.replace_epoch(self._db, stored, epoch, status.identity):
            await broker.at(epoch).end_epoch()
            return
        self.needs_rebuild = True
        self._adopt(stored, epoch, broker, status)
        await broker.at(stored.epoch or _NO_EPOCH).end_epoch()

    def _adopt(self, stored: Installation, epoch: str, broker: Broker, status: Status) -> None:
        run_id = None if self._link.embedded else status.run_id
        self._follow(broker.at(epoch, run_id, self._epochs_with(stored, epoch)))
        self._report("redis", None)

    def _follow(self, broker: Broker) -> None:
        link = self._link
        if (broker.epoch, broker.client) != (link.broker.epoch, link.broker.client):
            link.broker, self._followed = broker, broker.epoch or self._followed
            link.idleness.end()
            link.has_work.set()
            self.has_new_epoch.set()

    def _note_whether_up(self, is_up: bool) -> None:
        self._link.is_up = is_up
        self._tools.meter.broker_up = all(link.is_up for link in self._links.all)

    def _report(self, store: Store, trouble: str | None) -> None:
        self._tools.log.report(store, self._link.shard, trouble)

    async def hand_over(self) -> None:
        """An embedded broker ends with its process, so the next one need not wait to be sure of that."""
        if self._link.embedded:
            await installation.release_broker(self._db, self._tools.process_id)
