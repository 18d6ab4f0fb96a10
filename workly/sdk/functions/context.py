"""What a function can ask of the task that runs it."""

import asyncio
import contextlib
import functools
import inspect
from collections.abc import Awaitable, Callable, Coroutine, Iterable
from datetime import timedelta
from typing import TYPE_CHECKING, Any, Protocol, TypeVar, TypeVarTuple, overload

from workly.sdk.functions.handle import Handle
from workly.sdk.functions.journal import MISSING, Journal
from workly.sdk.functions.mapping import MapCheckpoints, run_map
from workly.sdk.functions.options import seconds
from workly.sdk.functions.outcomes import kept
from workly.sdk.functions.parameters import result_loader
from workly.sdk.functions.threads import in_thread

Item = TypeVar("Item", contravariant=True)
Result = TypeVar("Result", covariant=True)
T = TypeVar("T")
Args = TypeVarTuple("Args")

Later = Coroutine[Any, Any, T]

MAX_MESSAGE_BYTES = 4096
FINISHING_SECONDS = 10.0


def _as_stored(message: str) -> str:
    """A file's name or a program's output may be text that Workly refuses, and must not fail the work."""
    encoded = message.replace("\0", "\\x00").encode(errors="backslashreplace")
    return encoded[:MAX_MESSAGE_BYTES].decode(errors="ignore")


class Mappable(Protocol[Item, Result]):
    """A Function that can be called with one argument."""

    def enqueue(self, item: Item, /) -> Handle[Result]: ...


class Context:
    """Given to a function whose first parameter has this type. In an async function, await its methods.

    They return `Any` because one signature serves both kinds of function. `SyncContext` and
    `AsyncContext` have exact types, for one kind each.
    """

    def __init__(self, journal: Journal) -> None:
        self._journal = journal

    @property
    def task_id(self) -> str:
        """The id of the task, or of the schedule's run."""
        return self._journal.attempt.task_id

    @property
    def attempt(self) -> int:
        """1 on the first delivery, and one more after each failure or suspension."""
        return self._journal.attempt.number

    def step(self, name: str, function: Callable[[*Args], object], *args: *Args) -> Any:
        """Run `function(*args)` and save its result, unless an earlier delivery did. Return it either way."""
        return self._step(self._journal.claim(name), functools.partial(function, *args))

    def sleep(self, name: str, duration: timedelta | float) -> Any:
        """Suspend the task. The function later runs from the top, and passes this point."""
        return self._do(self._journal.sleep, self._journal.claim(name, "sleep:"), seconds(duration))

    def wait_for(self, name: str, timeout: timedelta | float | None = None) -> Any:
        """Suspend until that signal comes. Return its value, True if it has none, or None on timing out."""
        checkpoints = self._journal.claim(name, "wait:"), self._journal.claim(name, "timeout:")
        timeout_seconds = None if timeout is None else seconds(timeout)
        return self._do(self._journal.wait_for, name, *checkpoints, timeout_seconds)

    def map(self, name: str, function: Mappable[Item, object], items: Iterable[Item]) -> Any:
        """Run a task for each item, and suspend until all have ended. Return the list of their results."""
        if not hasattr(function, "enqueue"):
            raise TypeError("ctx.map takes a function that @app.task has decorated.")
        checkpoints = MapCheckpoints(
            *(self._journal.claim(name, kind) for kind in ("map:", "group:", "items:"))
        )
        return self._do(run_map, self._journal, checkpoints, function, items)

    def progress(self, fraction: float, message: str | None = None) -> Any:
        """Show on the task how far it is, from 0 to 1. If it has been cancelled, the function ends here."""
        if not 0 <= fraction <= 1:
            raise ValueError(f"The fraction must be from 0 to 1, not {fraction}.")
        message = message and _as_stored(message)
        return self._do(self._journal.backend.progress, self._journal.attempt, fraction, message)

    def _do(self, blocking: Callable[..., Any], *args: Any) -> Any:
        return blocking(*args)

    def _step(self, checkpoint: str, function: Callable[[], Any]) -> Any:
        if (saved := self._journal.get(checkpoint)) is MISSING:
            with self._journal.inside(checkpoint):
                result = function()
            saved = self._save_step(checkpoint, result)
        return result_loader(function)(saved)

    def _save_step(self, checkpoint: str, result: Any) -> Any:
        return self._journal.save(checkpoint, kept(result, f"the result of step {checkpoint}"))


class SyncContext(Context):
    """The context of a plain function."""

    if TYPE_CHECKING:

        def step(self, name: str, function: Callable[[*Args], T], *args: *Args) -> T: ...
        def sleep(self, name: str, duration: timedelta | float) -> None: ...
        def map(self, name: str, function: Mappable[Item, T], items: Iterable[Item]) -> list[T]: ...
        def progress(self, fraction: float, message: str | None = None) -> None: ...


class AsyncContext(Context):
    """The context of an async function.

    Names are still claimed at the call, so steps that run side by side get the same ones each time.
    """

    if TYPE_CHECKING:

        @overload
        def step(self, name: str, function: Callable[[*Args], Awaitable[T]], *args: *Args) -> Later[T]: ...
        @overload
        def step(self, name: str, function: Callable[[*Args], T], *args: *Args) -> Later[T]: ...
        def step(self, name: str, function: Callable[[*Args], object], *args: *Args) -> Any: ...
        def sleep(self, name: str, duration: timedelta | float) -> Later[None]: ...
        def wait_for(self, name: str, timeout: timedelta | float | None = None) -> Later[Any]: ...
        def map(self, name: str, function: Mappable[Item, T], items: Iterable[Item]) -> Later[list[T]]: ...
        def progress(self, fraction: float, message: str | None = None) -> Later[None]: ...

    def __init__(self, journal: Journal) -> None:
        super().__init__(journal)
        self._running_steps: set[asyncio.Event] = set()
        self._has_ended = False

    def _do(self, blocking: Callable[..., Any], *args: Any) -> Any:
        return in_thread(blocking, *args)

    async def _step(self, checkpoint: str, function: Callable[[], Any]) -> Any:
        if (saved := await in_thread(self._journal.get, checkpoint)) is MISSING:
            if self._has_ended and not self._journal.is_inside_a_step:
                raise asyncio.CancelledError  # Its result could not be saved.
            self._running_steps.add(ended := asyncio.Event())
            try:
                saved = await in_thread(self._save_step, checkpoint, await self._call(checkpoint, function))
            finally:
                self._running_steps.remove(ended)
                ended.set()
        return result_loader(function)(saved)

    async def _call(self, checkpoint: str, function: Callable[[], Any]) -> Any:
        with self._journal.inside(checkpoint):
            result = function() if inspect.iscoroutinefunction(function) else await in_thread(function)
            return await result if inspect.isawaitable(result) else result

    async def _finish_steps(self, *, may_wait: bool) -> None:
        """`gather` raises while its other steps run on, and the next delivery repeats any not saved."""
        self._has_ended = True
        if not (may_wait and self._running_steps):
            return
        with contextlib.suppress(TimeoutError):  # One may be waiting for the step that failed.
            async with asyncio.timeout(FINISHING_SECONDS):
                while self._running_steps:
                    await next(iter(self._running_steps)).wait()
