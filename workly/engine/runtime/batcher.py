"""Group commit: the callers who arrive during one commit share the next."""

import asyncio
import time
from collections import Counter, deque
from collections.abc import Awaitable, Callable, Hashable, Sequence
from copy import copy
from typing import Generic, TypeVar

import msgspec

from workly.domain.errors import Overloaded, Unavailable
from workly.domain.workspaces import DEFAULT_ID
from workly.engine.runtime.splitting import run_in_parts

Item = TypeVar("Item")
Result = TypeVar("Result")

# A weight is in bytes. Each task adds a fixed amount to it, so that it bounds the number of tasks too.
WEIGHT_OF_A_TASK = 2048
BATCH_WEIGHT = 2 << 20
WAITING_WEIGHT = 64 << 20
_ENOUGH_WEIGHT = 200_000  # This is nearly a hundred small tasks.
_MOST_JOINING_SECONDS = 0.01
_TURNS_TO_READ_A_REQUEST = 4  # The turns of the event loop from a request's bytes to `submit`.


class _Waiter(msgspec.Struct, Generic[Item, Result]):
    item: Item
    weight: int
    answer: asyncio.Future[Result]
    workspace_id: int

    def resolve(self, result: Result | Exception) -> None:
        if self.answer.done():  # Its caller has given up, or has been answered already.
            return
        if isinstance(result, Exception):
            self.answer.set_exception(result)
        else:
            self.answer.set_result(result)


class Batcher(Generic[Item, Result]):
    """`commit` gives a result for each item, or the error that this item's caller should get.

    A batch whose commit fails is split, first between the items that `key` tells apart. After each batch,
    the next waits for `gap_seconds`.
    """

    def __init__(
        self,
        commit: Callable[[list[Item]], Awaitable[Sequence[Result | Exception]]],
        key: Callable[[Item], Hashable],
        gap_seconds: float = 0,
    ) -> None:
        self._commit, self._key, self._gap_seconds = commit, key, gap_seconds
        self._waiting: deque[_Waiter[Item, Result]] = deque()
        self._weight = 0
        self._was_alone = False  # After a batch of one task, the next lone caller waits for no others.
        self._draining: asyncio.Task[None] | None = None

    @property
    def has_room_in_next_batch(self) -> bool:
        return self._weight < BATCH_WEIGHT

    def submit(self, item: Item, weight: int, workspace_id: int = DEFAULT_ID) -> asyncio.Future[Result]:
        if self._weight > WAITING_WEIGHT:
            raise Overloaded("More is being enqueued than the database can take. Try again shortly.")
        loop = asyncio.get_running_loop()
        answer: asyncio.Future[Result] = loop.create_future()
        self._waiting.append(_Waiter(item, weight, answer, workspace_id))
        self._weight += weight
        if self._draining is None:
            self._draining = loop.create_task(self._drain())
        return answer

    async def _drain(self) -> None:
        try:
            while self._waiting:
                if len(self._waiting) > 1 or not self._was_alone:
                    await self._let_others_join()
                self._was_alone = self._weight < 2 * WEIGHT_OF_A_TASK and len(self._waiting) == 1
                if self._weight > BATCH_WEIGHT:
                    self._take_turns()
                await self._commit_and_answer(self._take(BATCH_WEIGHT))
                if self._gap_seconds and self._weight < _ENOUGH_WEIGHT:
                    await asyncio.sleep(self._gap_seconds)
        finally:
            self._draining = None

    async def _let_others_join(self) -> None:
        """A commit costs as much as dozens of tasks, so requests that are being read may share this one."""
        seen, give_up_at = 0, time.monotonic() + _MOST_JOINING_SECONDS
        while seen < self._weight < _ENOUGH_WEIGHT and time.monotonic() < give_up_at:
            seen = self._weight
            for _ in range(_TURNS_TO_READ_A_REQUEST):
                await asyncio.sleep(0)

    def _take_turns(self) -> None:
        """Not all fit into the next batch, so give each workspace an equal part of it, in its own order."""
        ahead = Counter[int]()

        def weight_ahead_of(waiter: _Waiter[Item, Result]) -> int:
            ahead[waiter.workspace_id] += waiter.weight
            return ahead[waiter.workspace_id] - waiter.weight

        self._waiting = deque(sorted(self._waiting, key=weight_ahead_of))

    def _take(self, most: float) -> list[_Waiter[Item, Result]]:
        if self._weight <= most:
            taken, self._waiting, self._weight = list(self._waiting), deque(), 0
            return taken
        taken, weight = [], 0
        while self._waiting and weight < most:
            taken.append(self._waiting.popleft())
            weight += taken[-1].weight
        self._weight -= weight
        return taken

    async def _commit_and_answer(self, waiters: list[_Waiter[Item, Result]]) -> None:
        async def commit(part: list[_Waiter[Item, Result]]) -> None:
            results = await self._commit([waiter.item for waiter in part])
            for waiter, result in zip(part, results, strict=True):
                waiter.resolve(result)

        try:
            for waiter, error in await run_in_parts(waiters, commit, lambda waiter: self._key(waiter.item)):
                waiter.resolve(copy(error) if isinstance(error, Unavailable) else error)
        except Unavailable as error:
            # Those who have queued up meanwhile have waited long enough to hear the same.
            for waiter in waiters + self._take(float("inf")):
                waiter.resolve(copy(error))
