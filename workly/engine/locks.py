"""What a transaction can lock. Everyone locks in the order of the ranks, and so no two wait for each other.

    schedules, then queues (10), groups (20), workflow runs (25), lanes (30) and tasks (40)

A reaction that has rows of its own to lock defines a `LockKind` for them, as `reactions/groups.py` does.
"""

import asyncio
import time
from collections.abc import Awaitable, Callable, Collection, Mapping
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

from workly.domain.errors import LockTimeout
from workly.domain.queues import Queue
from workly.domain.tasks import LaneKey, Task
from workly.domain.timings import STATEMENT_TIMEOUT_MS
from workly.store import lanes, queues, tasks
from workly.store.sql import Sql

Key = TypeVar("Key")
Locked = TypeVar("Locked")
T = TypeVar("T")

_RETRY_SECONDS = 0.1


@dataclass(frozen=True, eq=False)
class LockKind(Generic[Key, Locked]):
    """Each function is one statement, however many keys it is given. A lock lasts until the commit."""

    noun: str
    rank: int
    # This waits for the locks, and returns the rows that exist.
    acquire: Callable[[Sql, Collection[Key]], Awaitable[Mapping[Key, Locked]]]
    # This takes the locks that are free, and returns the keys of those that someone else has.
    try_acquire: Callable[[Sql, Collection[Key]], Awaitable[Collection[Key]]]


Lock = tuple[LockKind[Any, Any], Any]  # A kind and a key.


def blocked_by(lock: Lock) -> LockTimeout:
    kind, key = lock
    what = f"lane {key[1]!r} of queue {key[0]}" if kind is LANE else f"{kind.noun} {key}"
    return LockTimeout(f"Another transaction keeps the lock of {what}.")


async def until_unlocked(submit: Callable[[], Awaitable[T]]) -> T:
    """A request that needs someone else's lock waits here, outside of any batch."""
    give_up_at = time.monotonic() + STATEMENT_TIMEOUT_MS / 1000
    while True:
        try:
            return await submit()
        except LockTimeout:
            if time.monotonic() > give_up_at:
                raise
            await asyncio.sleep(_RETRY_SECONDS)


async def _lock_queues(sql: Sql, ids: Collection[int]) -> Mapping[int, Queue]:
    return await queues.by_id(sql, ids, lock=True)


async def _lock_lanes(sql: Sql, keys: Collection[LaneKey]) -> Mapping[LaneKey, None]:
    await lanes.lock(sql, keys)
    return {}


async def _lock_tasks(sql: Sql, ids: Collection[str]) -> Mapping[str, Task]:
    return {task.id: task for task in await tasks.by_id(sql, ids, lock=True)}


# This lock is shared. It keeps a queue from being changed or deleted.
QUEUE = LockKind("queue", 10, _lock_queues, queues.try_lock)
LANE = LockKind("lane", 30, _lock_lanes, lanes.try_lock)
TASK = LockKind("task", 40, _lock_tasks, tasks.try_lock)
