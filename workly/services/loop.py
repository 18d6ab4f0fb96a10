"""Repeating a step for as long as the process lives, whatever goes wrong in it."""

import asyncio
import logging
import time
from collections.abc import Awaitable, Callable
from typing import NamedTuple

from workly.domain.errors import Unavailable
from workly.operations.engine.link import Bell

log = logging.getLogger(__name__)

_AFTER_FAILURE_SECONDS = 0.5
_BEAT_SECONDS, _TIMER_SLACK_SECONDS = 0.25, 0.005


def _on_the_beat(rest: float) -> float:
    """Shorten a long rest so that loops wake together. Waking is most of what an idle process costs."""
    if rest < _BEAT_SECONDS:
        return rest
    end = time.monotonic() + rest + _TIMER_SLACK_SECONDS
    return rest + _TIMER_SLACK_SECONDS - end % _BEAT_SECONDS


class Loop(NamedTuple):
    step: Callable[[], Awaitable[float]]
    bell: Bell | None = None  # Cuts a rest short.

    async def run(self) -> None:
        while True:
            try:
                rest = _on_the_beat(await self.step())
            except Exception as error:
                # An outage is reported once, by the epoch's keeper, and not by every loop that meets it.
                if not isinstance(error, Unavailable):
                    log.exception("a background step failed", extra={"step": self.step.__qualname__})
                await asyncio.sleep(_AFTER_FAILURE_SECONDS)
            else:
                # Always a turn for the others: on SQLite and fakeredis a step may never have had to wait.
                await asyncio.sleep(0 if self.bell else rest)
                if self.bell and rest:
                    await self.bell.wait(rest)
