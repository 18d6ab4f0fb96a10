"""Group commit: the callers who arrive during one commit share the next."""

import asyncio
import time
from collections import deque
from collections.abc import Awaitable, Callable, Sequence
from typing import Generic, NamedTuple, TypeVar

from workly.domain.errors import Overloaded, Unavailable

Item = TypeVar("Item")
Result = TypeVar("Result")

# In bytes. The caller adds a fixed amount for each task, so that these bound the number of tasks too.
BATCH_WEIGHT = 4 << 20
WAITING_WEIGHT = 64 << 20
_ENOUGH_WEIGHT = 200_000  # Nearly a hundred small tasks.
_MOST_JOINING_SECONDS = 0.01
_TURNS_TO_READ_A_REQUEST = 4  # Of the event loop, from its bytes to `submit`.


class _Waiter(NamedTuple, Generic[Item, Result]):
    item: Item
    weight: int
    answer: asyncio.Future[Result]


class Batcher(Generic[Item, Result]):
    """`commit` gives a result for each item, or the error that this item's caller should get."""

    def __init__(self, commit: Callable[[list[Item]], Awaitable[Sequence[Result | Exception]]]) -> None:
        self._commit = commit
        self._waiting: deque[_Waiter[Item, Result]] = deque()
        self._weight = 0
        self._draining: asyncio.Task[None] | None = None

    def submit(self, item: Item, weight: int) -> asyncio.Future[Result]:
        if self._weight > WAITING_WEIGHT:
            raise Overloaded("More is being enqueued than the database can take. Try again shortly.")
        loop = asyncio.get_running_loop()
        answer: asyncio.Future[Result] = loop.create_future()
        self._waiting.append(_Waiter(item, weight, answer))
        self._weight += weight
        if self._draining is None:
            self._draining = loop.create_task(self._drain())
        return answer

    async def _drain(self) -> None:
        try:
            while self._waiting:
                await self._let_others_join()
                await self._settle(self._take(BATCH_WEIGHT))
        finally:
            self._draining = None

    async def _let_others_join(self) -> None:
        """A commit costs as much as dozens of tasks, so requests that are being read may share this one."""
        seen, give_up_at = 0, time.monotonic() + _MOST_JOINING_SECONDS
        while seen < self._weight < _ENOUGH_WEIGHT and time.monotonic() < give_up_at:
            seen = self._weight
            for _ in range(_TURNS_TO_READ_A_REQUEST):
                await asyncio.sleep(0)

    def _take(self, most: float) -> list[_Waiter[Item, Result]]:
        taken, weight = [], 0
        while self._waiting and weight < most:
            taken.append(self._waiting.popleft())
            weight += taken[-1].weight
        self._weight -= weight
        return taken

    async def _settle(self, waiters: list[_Waiter[Item, Result]]) -> None:
        results: Sequence[Result | Exception]
        try:
            results = await self._commit([waiter.item for waiter in waiters])
        except Unavailable as error:
            # Those who queued up meanwhile have waited long enough to hear the same.
            waiters += self._take(float("inf"))
            results = [Unavailable(str(error)) for _ in waiters]
        except Exception as error:
            if len(waiters) > 1:
                for waiter in waiters:  # One of them is to blame, and must not fail the others.
                    await self._settle([waiter])
                return
            results = [error]
        for (_, _, answer), result in zip(waiters, results, strict=True):
            if answer.cancelled():
                continue
            if isinstance(result, Exception):
                answer.set_exception(result)
            else:
                answer.set_result(result)
