"""Whatever ends a process: a signal, its parent's death, or a failure in `on_ready`."""

import asyncio
import signal
import threading
from collections.abc import Callable, Coroutine
from typing import Any, TypeVar

from workly.server.supervisor import BEAT_SECONDS, Lifeline

T = TypeVar("T")


class Stop:
    def __init__(self, lifeline: Lifeline | None) -> None:
        self._loop = asyncio.get_running_loop()
        self._asked = asyncio.Event()
        self._error: BaseException | None = None
        self._loop.add_signal_handler(signal.SIGTERM, self._asked.set)
        if lifeline is None:
            self._loop.add_signal_handler(signal.SIGINT, self._on_interrupt)
        else:
            self._loop.add_reader(lifeline.fd, self._on_orphaned, lifeline.fd)
            self._beat(lifeline)

    def _beat(self, lifeline: Lifeline) -> None:
        lifeline.beat()
        self._loop.call_later(BEAT_SECONDS, self._beat, lifeline)

    def _on_interrupt(self) -> None:
        self._asked.set()
        self._loop.remove_signal_handler(signal.SIGINT)
        # A second Ctrl-C does not wait, and loses nothing either.
        signal.signal(signal.SIGINT, signal.SIG_DFL)

    def _on_orphaned(self, lifeline: int) -> None:
        self._loop.remove_reader(lifeline)
        self._asked.set()

    def run_in_thread(self, work: Callable[[], None]) -> None:
        def run() -> None:
            try:
                work()
            except BaseException as error:
                if not self._asked.is_set():
                    self._error = error
                    self._loop.call_soon_threadsafe(self._asked.set)

        threading.Thread(target=run, daemon=True).start()

    async def wait(self) -> None:
        await self._asked.wait()
        if self._error:
            raise self._error

    async def unless_asked(self, work: Coroutine[Any, Any, T]) -> T | None:
        """For a start, which may wait for another server's migration. None if a stop came first."""
        working, asked = asyncio.create_task(work), asyncio.create_task(self._asked.wait())
        asked.add_done_callback(lambda _: working.cancel())
        await asyncio.wait([working])
        asked.cancel()
        return None if working.cancelled() or self._asked.is_set() else working.result()
