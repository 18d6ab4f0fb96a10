"""Sharing something scarce, so that one user of it cannot fill the line that waits for it."""

import asyncio
from collections.abc import Hashable
from weakref import WeakValueDictionary


class LimitForEach:
    """A semaphore for each key, which lasts only while it is in use."""

    def __init__(self, limit: int) -> None:
        self._limit = limit
        self._in_use = WeakValueDictionary[Hashable, asyncio.Semaphore]()

    def of(self, key: Hashable) -> asyncio.Semaphore:
        if (semaphore := self._in_use.get(key)) is None:
            semaphore = self._in_use[key] = asyncio.Semaphore(self._limit)
        return semaphore
