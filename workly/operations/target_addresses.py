"""Where targets point, for checking enqueues and showing URLs with hardly a read.

What a process has read is trusted for a tenth of a second, and whoever moves or deletes a target waits that
long before replying. So no later request is answered from an old copy, by any process. Since all of it is
dropped that often, it stays small however many targets there are.
"""

import asyncio
import time
from collections.abc import Collection

from workly.domain.targets import Address, TargetKey
from workly.engine.runtime.batcher import WEIGHT_OF_A_TASK, Batcher
from workly.store import targets
from workly.store.sql import Database

_TRUSTED_SECONDS = 0.1
Addresses = dict[TargetKey, Address]


class TargetAddresses:
    def __init__(self, db: Database) -> None:
        self._db = db
        self._known: Addresses = {}
        self._trusted_until = 0.0
        self._reads = Batcher(self._read, key=tuple)

    async def of(self, keys: Collection[TargetKey]) -> Addresses:
        """A target that does not exist is left out. That is never remembered, so a new one works at once."""
        known = self._trusted()
        found = {key: known[key] for key in keys if key in known}
        if unknown := [key for key in keys if key not in found]:
            read = await self._reads.submit(unknown, WEIGHT_OF_A_TASK)
            found |= {key: read[key] for key in unknown if key in read}
        return found

    def at_hand(self, key: TargetKey) -> Address | None:
        return self._trusted().get(key)

    async def wait_until_forgotten(self) -> None:
        """Call this after the commit that has moved or deleted a target."""
        self._known = {}
        if not self._db.is_private:
            await asyncio.sleep(_TRUSTED_SECONDS)

    def _trusted(self) -> Addresses:
        if (now := time.monotonic()) > self._trusted_until:
            self._known, self._trusted_until = {}, now + _TRUSTED_SECONDS
        return self._known

    async def _read(self, requests: list[list[TargetKey]]) -> list[Addresses]:
        known = self._trusted()  # Before the read, so that a slow one cannot outlive its time.
        if unknown := {key for keys in requests for key in keys} - known.keys():
            known.update(await targets.addresses(self._db, unknown))
        return [known] * len(requests)
