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
        return self._in_use.setdefault(key, asyncio.Semaphore(self._limit))
